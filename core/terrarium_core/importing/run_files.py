"""A transcript as a run file, and back. Each message's text is held by one event."""

from __future__ import annotations

import sqlite3
import time
from collections import Counter, defaultdict, deque
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from terrarium_core.engine.outcome import summarise
from terrarium_core.importing.transcripts import Transcript
from terrarium_core.log.events import (
    Board,
    BoardEntry,
    Criterion,
    End,
    Event,
    ModelReply,
    ModelRequest,
    Notice,
    Post,
    RequestedCall,
    Score,
    Sent,
    Start,
    ToolCall,
    Usage,
)
from terrarium_core.log.format import event_row, text_ref
from terrarium_core.log.reader import Match, RunReader
from terrarium_core.log.setup import Setup
from terrarium_core.log.state import stored_tables
from terrarium_core.log.summary import IMPORTED_LABEL, Summary
from terrarium_core.log.tables import Tables
from terrarium_core.log.tally import Tally
from terrarium_core.log.writer import INSERTS, create_run_file
from terrarium_core.models.chat_messages import Call, Json, Message, Result
from terrarium_core.models.json_values import Unreadable, storable
from terrarium_core.seeding import content_hash

WORLD = "transcript"
UNKNOWN_MODEL = "unknown model"
SCHEMA = """
CREATE TABLE about (field TEXT PRIMARY KEY, value TEXT);
CREATE TABLE metadata (field TEXT PRIMARY KEY, value TEXT);
CREATE TABLE messages (number INTEGER PRIMARY KEY, text_event INTEGER, fields TEXT);
"""
"""Values are JSON. ``fields`` is a message as it came, less a content that ``text_event`` holds."""


@dataclass(frozen=True)
class Entry:
    """A transcript with its place in an import."""

    transcript: Transcript
    id: str
    name: str
    sample: str
    """Runs that share this are one trial, and count once."""
    has_verdict: bool


def _json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def paired_calls(messages: list[Message]) -> dict[int, tuple[Call, int]]:
    """Each result's call, and the number of the message that made it, by the result's ``id()``.

    Transcripts reuse ids and leave them out, so the latest message with a fitting call is taken.
    """
    waiting: dict[tuple[str, str | None], list[deque[tuple[Call, int]]]] = defaultdict(list)
    answered: set[int] = set()
    pairs = {}
    for number, message in enumerate(messages):
        made: dict[tuple[str, str | None], deque[tuple[Call, int]]] = defaultdict(deque)
        for call in message.calls:
            for key in (("id", call.id), ("tool", call.tool), ("tool", None)):
                made[key].append((call, number))
        for key, calls in made.items():
            waiting[key].append(calls)
        for result in message.results:
            # An id that no call has may still be that of a call which gave none.
            by_id = waiting.get(("id", result.id), waiting["id", None])
            stack = waiting["tool", result.tool] if result.id is None else by_id
            while stack and id(result) not in pairs:
                if not stack[-1]:
                    stack.pop()
                elif id((found := stack[-1].popleft())[0]) not in answered:
                    answered.add(id(found[0]))
                    pairs[id(result)] = found
    return pairs


def _arguments(text: str) -> dict[str, Any] | str:
    try:
        parsed: dict[str, Any] = storable(msgspec.json.decode(text or "{}", type=dict))
    except (msgspec.MsgspecError, RecursionError, Unreadable):
        return text
    return parsed


class _Log:
    """The events of one transcript. Each message is a turn, and a result is in its call's turn."""

    def __init__(self, transcript: Transcript, board: Board) -> None:
        self.events: list[Event] = []
        self.rows: list[tuple[int, int | None, str]] = []
        self.tools = _json([tool.get("function", tool) for tool in transcript.tools or []])
        self._transcript = transcript
        self._pairs = paired_calls(transcript.messages)
        self._answered = {id(call) for call, _ in self._pairs.values()}
        self._turns: list[int] = []
        self._entries = 0
        self.add(Start(WORLD, "", list(board.members), [board]))
        for number, message in enumerate(transcript.messages, 1):
            first = len(self.events)
            self._turns.append((self._turns or [0])[-1] + (message.role != "tool"))
            self._add_message(message)
            content = message.source.get("content")
            holders = (e.seq for e in self.events[first:] if content and _text(e) == content)
            seq = next(holders, None)
            fields = message.source | ({"content": None} if seq else {})
            self.rows.append((number, seq, _json(fields)))

    def add(self, event: Event, agent: str | None = None, turn: int | None = None) -> None:
        event.seq, event.time = len(self.events) + 1, None
        event.agent, event.turn = agent, turn or None
        self.events.append(event)

    def _add_message(self, message: Message) -> None:
        who, turn = message.speaker, self._turns[-1]
        own = {id(call) for call in message.calls}
        later: list[Result] = []  # Results of this message's own calls follow its reply.
        for result in message.results:
            if (pair := self._pairs.get(id(result))) and id(pair[0]) in own:
                later.append(result)
            else:
                self._add_result(result)
        replies = message.role == "assistant" or bool(message.calls or message.thoughts)
        if replies:
            tools = text_ref(self.tools) if self._transcript.tools else None
            self.add(ModelRequest("", [], tools, sent=Sent()), who, turn)
            calls = tuple(RequestedCall(call.tool, call.arguments) for call in message.calls)
            model, reasoning = self._transcript.model or UNKNOWN_MODEL, "\n".join(message.thoughts)
            self.add(ModelReply(model, "", reasoning, calls, latency=None), who, turn)
        if message.text or not (replies or message.results):
            kind = Notice if message.role == "system" else Post
            self.add(kind(0, who, message.text, self._entries, sent=Sent()), who, turn)
            self._entries += 1
        for result in later:
            self._add_result(result)
        for call in message.calls:
            if id(call) not in self._answered:
                unanswered = ToolCall(call.tool, _arguments(call.arguments), latency=None)
                unanswered.sent = Sent()
                self.add(unanswered, who, turn)

    def _add_result(self, result: Result) -> None:
        call, number = self._pairs.get(id(result), (Call(None, result.tool or "tool", ""), None))
        event = ToolCall(
            call.tool, _arguments(call.arguments), latency=None, sent=Sent(result.text)
        )
        if result.failed:
            event.error, event.code = result.text, "failed"
        else:
            event.result = result.text
        if number is None:
            self.add(event, None, self._turns[-1])
        else:
            self.add(event, self._transcript.messages[number].speaker, self._turns[number])


def _text(event: Event) -> Any:
    if isinstance(event, ToolCall):
        return event.result if event.ok else event.error
    return event.text if isinstance(event, BoardEntry) else None


def _score(entry: Entry) -> Score | None:
    score = entry.transcript.score
    if score is None:
        return None
    criteria = []
    if entry.has_verdict:
        said = f"the transcript's own score is {score:g}"
        criteria = [Criterion("score", "PASS" if score else "FAIL", said, "imported")]
    return Score(score, criteria=criteria, details=dict(entry.transcript.further_scores))


def write_run(path: Path, entry: Entry) -> Summary:
    transcript, agents = entry.transcript, entry.transcript.speakers
    board = Board(0, tuple(agents))
    log, tally = _Log(transcript, board), Tally()
    for last in filter(None, [_score(entry), End()]):
        log.add(last)
    for event in log.events:
        tally.add(event)
    tables = _tables(transcript, log)
    hashes = {
        "task": content_hash(transcript.task),
        "world": tables.content_hash(),
        "sample": entry.sample,
    }
    # A full graph of many speakers would be most of the file, and the board says the same.
    edges = [(agents[0], other) for other in agents[1:]]
    place = transcript.place.replace(str(transcript.path), transcript.path.name, 1)
    notes = [f"Imported from {storable(place)}."]  # A run may be shared, so it names no folder.
    setup = Setup(entry.name, WORLD, {}, agents, edges, [board], hashes, "imported", notes=notes)
    replies = [event for event in log.events if isinstance(event, ModelReply)]
    labels = {"task": transcript.task, "repeat": transcript.trial}
    summary = Summary(
        id=entry.id,
        status="finished",
        live=False,
        name=entry.name,
        world=WORLD,
        model=f"{transcript.model or UNKNOWN_MODEL} {IMPORTED_LABEL}",
        seed=1,
        agents=len(agents),
        created=time.time(),
        seconds=transcript.seconds,
        max_turns=tally.turns,
        model_calls=len(replies),
        tokens=transcript.usage.tokens if transcript.usage else None,
        usage=transcript.usage or Usage(),
        hashes=hashes,
        code=[],
        labels={key: value for key, value in labels.items() if value is not None} or None,
        notes=notes,
    )
    summarise(summary, tally)

    def fill(db: sqlite3.Connection) -> None:
        db.executemany(INSERTS["events"], map(event_row, log.events))
        db.executemany(INSERTS["recordings"], _recordings(replies))
        db.executemany(
            INSERTS["texts"], [(text_ref(log.tools), log.tools)] * bool(transcript.tools)
        )

    create_run_file(path, {"setup": setup, "summary": summary}, tables.snapshot(), fill)
    return summary


def _recordings(replies: list[ModelReply]) -> list[tuple[int, int, str]]:
    rows, calls = [], Counter[int]()
    for reply in replies:
        said = {"model": reply.model, "reasoning": reply.reasoning, "calls": reply.calls}
        rows.append((turn := reply.turn or 0, calls[turn], _json(said)))
        calls[turn] += 1
    return rows


_ABOUT = ("task", "trial", "score", "model", "tools")


def _tables(transcript: Transcript, log: _Log) -> Tables:
    tables = Tables.create(SCHEMA)
    about = {name: value for name in _ABOUT if (value := getattr(transcript, name)) is not None}
    for table, fields in (("about", about), ("metadata", transcript.metadata)):
        rows = [(name, _json(value)) for name, value in fields.items()]
        tables.connection.executemany(f"INSERT INTO {table} VALUES (?, ?)", rows)
    tables.connection.executemany("INSERT INTO messages VALUES (?, ?, ?)", log.rows)
    return tables


def read_record(run: RunReader) -> Json:
    """An imported run's messages, facts and other fields, as they came."""
    db = stored_tables(run)
    texts = {e.seq: _text(e) for e in run.events(Match(kinds=("post", "notice", "tool_call")))}
    try:
        about, metadata = (
            {row["field"]: run.decode(row["value"], object) for row in db.rows(table)}
            for table in ("about", "metadata")
        )
        messages = [
            run.decode(row["fields"], dict)
            | ({"content": texts[row["text_event"]]} if row["text_event"] else {})
            for row in db.rows("messages")
        ]
    except (KeyError, sqlite3.Error) as error:
        raise run.damaged(f"its transcript is not whole: {error}") from error
    return {
        "messages": messages,
        **{name: about.get(name) for name in _ABOUT},
        "metadata": metadata,
    }
