"""Runs as chat-format records, which import again."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from terrarium_core.analysis.metrics import PASS_RATE
from terrarium_core.importing.run_files import read_record
from terrarium_core.log.events import (
    Answer,
    Event,
    ModelReply,
    ModelRequest,
    RequestedCall,
    ToolCall,
)
from terrarium_core.log.parts import MessagePart
from terrarium_core.log.prompts import Prompt, stored_prompt
from terrarium_core.log.reader import Match, RunReader
from terrarium_core.models.chat_messages import Json
from terrarium_core.models.json_values import as_text
from terrarium_core.sweeps.results import Results

_COLUMNS = (
    "messages", "tools", "task", "trial", "score", "model", "source", "run", "agent", "turn",
    "metadata",
)  # fmt: skip
_OF_THE_PLAYER = ("model", "provider", "llm", "played by")
_TALK = Match(kinds=("model_request", "model_reply", "tool_call", "answer"))


def message_records(results: Results) -> Iterator[Json]:
    """One for each imported run, and one for each conversation that an agent of the lab had."""
    trials: Counter[tuple[str, str]] = Counter()
    done: set[str] = set()
    named = {"config", *(key for key in results.keys if _shows_in_the_model(key, results))}
    for row in results.rows:
        # Repeats are tries of their seed. With none, the seeds are the tries.
        by_seed = 1 < len({cell.seed for cell in row.runs}) < len(row.runs)
        labels = [label for key, label in row.labels.items() if key not in named]
        for cell in row.runs:
            if (summary := cell.summary) is None or cell.run_id in done:
                continue
            if cell.run_id in row.copies and not summary.is_imported:
                continue  # It would come back as a further trial.
            done.add(cell.run_id)
            with RunReader(Path(summary.path)) as run:
                facts: Json = {"run": summary.id, "source": summary.name}
                if not summary.is_imported:
                    task = " · ".join([summary.name, *labels, *[f"seed {cell.seed}"] * by_seed])
                    trials[summary.model, task] += 1
                    score = cell.values.get(PASS_RATE if summary.verdict else "joint_reward")
                    facts |= {"task": task, "trial": trials[summary.model, task], "score": score}
                    facts |= {"model": summary.model, "metadata": {"seed": cell.seed}}
                for record in [read_record(run)] if summary.is_imported else _conversations(run):
                    yield dict.fromkeys(_COLUMNS) | facts | record


def _shows_in_the_model(key: str, results: Results) -> bool:
    """Such a key stays out of a task's name, so that an import pairs the models by task."""
    if key.partition(".")[0] not in _OF_THE_PLAYER:
        return False
    cells = ((row, cell) for row in results.rows for cell in row.runs)
    pairs = {(cell.summary.model, row.labels.get(key)) for row, cell in cells if cell.summary}
    return len(pairs) == len(dict(pairs))


def _conversations(run: RunReader) -> Iterator[Json]:
    turns: dict[tuple[str | None, int], list[Event]] = defaultdict(list)
    prompted = run.setup.mode == "turns"
    for event in run.events(_TALK, sent=True):
        if event.agent is not None and getattr(event, "purpose", "turn") == "turn":
            turns[event.agent, (event.turn or 0) if prompted else 0].append(event)
    records: dict[tuple[str | None, int], list[Json]] = {}
    for (agent, turn), events in turns.items():
        if not (requests := [event for event in events if isinstance(event, ModelRequest)]):
            records[agent, turn] = [{"messages": [m for e in events for m in _unprompted(e)]}]
            continue
        records[agent, turn] = found = list(_prompted(run, requests, events[-1].seq))
        earlier = records.get((agent, requests[0].follows.turn)) if requests[0].follows else None
        if earlier and _extends(found[0], earlier[-1]):
            earlier.pop()
    for (agent, turn), found in records.items():
        yield from ({"agent": agent, "turn": turn} | each for each in found)


def _extends(later: Json, earlier: Json) -> bool:
    start = later["messages"][: len(earlier["messages"])]
    return bool(start == earlier["messages"] and later["tools"] == earlier["tools"])


def _prompted(run: RunReader, requests: list[ModelRequest], end: int) -> Iterator[Json]:
    """A turn is one conversation, unless a prompt was cut and so does not extend the last."""

    def opening(each: ModelRequest, parts: int) -> object:
        return each.system, each.parts[:parts], each.tools, each.exchanges_cut, each.follows

    def goes_on(request: ModelRequest, following: ModelRequest) -> bool:
        """A program's request lists its messages, so the next has more of them."""
        listed = any(isinstance(part, MessagePart) for part in request.parts)
        parts = len(request.parts)
        grew = len(following.parts) > parts
        return grew == listed and opening(following, parts) == opening(request, parts)

    for request, following in zip_longest(requests, requests[1:]):
        if following is None or not goes_on(request, following):
            prompt = stored_prompt(run, request, following.seq - 1 if following else end)
            tools = [{"type": "function", "function": tool} for tool in prompt.tools]
            yield {"messages": list(_messages(run, prompt)), "tools": tools or None}


def _messages(run: RunReader, prompt: Prompt) -> Iterator[Json]:
    yield from [{"role": "system", "content": prompt.system}] if prompt.system else []
    waiting: list[Json] = []
    for role, passages in prompt.messages:
        event = run.event(seq, sent=True) if role != "user" and (seq := passages[0].seq) else None
        if isinstance(event, ModelReply):
            yield (reply := _reply(event.seq, event.text, event.calls, event.reasoning))
            waiting = list(reply.get("tool_calls", []))
        elif isinstance(event, ToolCall) and waiting:
            yield _result(waiting.pop(0), event) | {"content": passages[0].text}
        else:
            yield {"role": role, "content": "".join(passage.text for passage in passages)}


def _unprompted(event: Event) -> list[Json]:
    """What a plan or an outside client did. The lab sent it only results."""
    if isinstance(event, ToolCall):
        reply = _reply(event.seq, "", (RequestedCall(event.tool, as_text(event.arguments)),))
        return [reply, _result(reply["tool_calls"][0], event)]
    return [_reply(event.seq, event.text)] if isinstance(event, Answer) else []


def _reply(seq: int, text: str, calls: tuple[RequestedCall, ...] = (), reasoning: str = "") -> Json:
    listed = [
        {
            "id": f"call_{seq}_{place}",
            "type": "function",
            "function": {"name": call.tool, "arguments": call.arguments},
        }
        for place, call in enumerate(calls)
    ]
    more = {"reasoning_content": reasoning, "tool_calls": listed}
    content = text or (None if calls else "")
    return {"role": "assistant", "content": content} | {k: v for k, v in more.items() if v}


def _result(call: Json, event: ToolCall) -> Json:
    return {"role": "tool", "tool_call_id": call["id"], "content": event.sent_text}
