"""Everything that one event holds, laid out for reading."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from terrarium_core.errors import counted
from terrarium_core.log.events import (
    Answer,
    Attack,
    BoardEntry,
    Change,
    Defence,
    End,
    Event,
    Forked,
    ModelReply,
    ModelRequest,
    ProgramStep,
    Score,
    ToolCall,
    as_record,
)
from terrarium_core.log.parts import BoardPart
from terrarium_core.world.picture import Tone
from terrarium_tui.text.display import money, number
from terrarium_tui.text.events import (
    VERDICTS,
    brief,
    cell_text,
    change_mark,
    changed_columns,
    fork_text,
    row_name,
)
from terrarium_tui.text.lines import (
    Fragment,
    Line,
    bold,
    clip,
    heading,
    muted,
    named,
    pretty,
    wrapped,
)
from terrarium_tui.ui.run.log import KEPT_CHARS, shortened
from terrarium_tui.ui.run.playhead import Playhead

MAX_ROWS = 20

_COMMON = ("seq", "kind", "agent", "turn", "time")
_INDENT = [Fragment("  ")]


def section(title: str, value: Any, width: int, tone: Tone = "plain") -> list[Line]:
    if value in (None, "", {}, [], ()):
        return []
    body = wrapped(pretty(value), width, tone, lead=_INDENT, limit=KEPT_CHARS + 50)
    return [heading(title), *body]


def title_line(event: Event, who: str | None) -> Line:
    turn = f"  turn {event.turn}" if event.turn else ""
    kind = bold(f"{event.kind.replace('_', ' ')} ", "accent")
    return [muted(f"{event.seq} "), kind, named(who or ""), muted(turn)]


def row_lines(change: Change, width: int) -> list[Line]:
    mark = change_mark(change)
    lines = [[mark, Fragment(f" {row_name(change.table, change.key)}", mark.tone)]]
    before, after = change.before or {}, change.after or {}
    for column in changed_columns(change):
        values = (cell_text(row.get(column)) for row in (before, after) if row)
        lines += wrapped(f"{column}: {' → '.join(values)}", width, lead=_INDENT)
    return lines


def details(head: Playhead, event: Event, width: int) -> list[Line]:
    return [title_line(event, head.author(event)), *_body(head, event, width)]


def _body(head: Playhead, event: Event, width: int) -> Iterator[Line]:
    match event:
        case ProgramStep():
            yield [Fragment(f"The program {'is ' * (event.action == 'waiting')}{event.action}.")]
            yield from section("instruction" if event.begins else "said", event.text, width)
            yield from section("tools", ", ".join(str(t.get("name")) for t in event.tools), width)
        case ModelRequest():
            yield from _request(event, width)
        case ModelReply():
            yield from _reply(event, width)
        case ToolCall():
            yield from _call(head, event, width)
        case Change():
            yield from row_lines(event, width)
            kept = {k: v for k, v in (event.after or {}).items() if k not in changed_columns(event)}
            yield from section("unchanged", kept, width, "muted")
        case BoardEntry():
            board = head.log.boards.get(event.board)
            members = clip(", ".join(board.members if board else ()), 4 * width)
            yield from wrapped(f"board {event.board}: {members}", width, "muted")
            if event.sender != event.agent and head.viewer is None:
                yield [Fragment(f"forged: readers see the name {event.sender}", "bad")]
            yield from section("text", event.text, width)
        case Answer():
            yield from section("answer", event.text, width)
        case Score():
            yield [Fragment(f"joint reward {number(event.joint)}")]
            yield from ([VERDICTS[c.verdict], Fragment(f" {c.id}")] for c in event.criteria)
            rewards = {agent: number(reward) for agent, reward in event.agents.items()}
            yield from section("rewards", shortened(rewards), width)
            yield from section("details", event.details, width)
        case Attack() | Defence():
            yield [bold(f"{event.name}: {event.action}")]
            yield from section("details", event.details, width)
        case Forked():
            yield from wrapped(f"Forked from {event.parent} at event {event.at}.", width)
            yield from section("change", fork_text(event), width)
            yield from section("text", event.text, width)
            yield from section("settings", event.settings, width)
        case End(filled=filled, filled_joint=joint):
            yield [Fragment("The run is over.")]
            if filled and joint is not None:
                text = f"With {counted(filled, 'open choice')} drawn at random, the joint reward is"
                yield from wrapped(f"{text} {number(joint)}.", width)
        case _:
            rest = {name: v for name, v in as_record(event).items() if name not in _COMMON}
            yield from wrapped(pretty(shortened(rest)), width, limit=KEPT_CHARS)


def _request(request: ModelRequest, width: int) -> Iterator[Line]:
    yield heading("made of")
    yield [
        Fragment(
            "  the system text" if request.system or request.parts else "  every message so far"
        )
    ]
    for part in request.parts[:MAX_ROWS]:
        if isinstance(part, BoardPart):
            cut = Fragment(f", {part.start:,} cut" * bool(part.start), "warn")
            yield [Fragment(f"  board {part.board}: {part.stop - part.start:,} shown"), cut]
        else:
            yield [Fragment(f"  {part.role}")]
    if request.follows and request.follows.kept:
        yield [Fragment(f"  {counted(request.follows.kept, 'earlier turn')}")]
    if request.exchanges_cut:
        yield [Fragment(f"  {counted(request.exchanges_cut, 'earlier exchange')} cut", "warn")]
    yield [muted("The inspector's prompt tab has the text.")]


def _reply(reply: ModelReply, width: int) -> Iterator[Line]:
    facts = [reply.model]
    if (usage := reply.usage) is not None:
        tokens = f"{usage.input:,} in ({usage.cached:,} cached), {usage.output:,} out"
        tokens += " (estimated)" * bool(usage.estimated)
        facts += [tokens, f"{number(reply.latency or 0)}s", money(usage.cost, usage.estimated)]
    facts += ["reused from a parent or a twin, at no cost"] * reply.reused
    yield from wrapped(" · ".join(facts), width, "muted")
    yield from section("reasoning", reply.reasoning, width, "muted")
    yield from section("text", reply.text, width)
    for call in reply.calls[:MAX_ROWS]:
        yield from section(f"calls {call.tool}", call.arguments or "{}", width)
    yield from section("notes", "\n".join(reply.notes), width, "warn")


def _call(head: Playhead, call: ToolCall, width: int) -> Iterator[Line]:
    took = "" if call.latency is None else f"  {number(call.latency * 1000)} ms"
    yield [bold(call.tool), muted(took)]
    yield from section("arguments", call.arguments, width)
    yield from section(f"refused: {call.code}", call.error, width, "bad")
    yield from section("result", call.result, width)
    if head.viewer is not None:
        return
    if changes := head.log.effects(call):
        yield heading("rows written")
        yield from (line for change in changes[:MAX_ROWS] for line in row_lines(change, width))
    reads = {
        table: ", ".join("/".join(map(brief, key)) for key in keys[:MAX_ROWS])
        + f" … {len(keys):,} in all" * (len(keys) > MAX_ROWS)
        for table, keys in call.reads.items()
    }
    yield from section("rows read", reads, width, "muted")
