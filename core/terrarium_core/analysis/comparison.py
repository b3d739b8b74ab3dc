"""Two runs side by side: where they part, and how their rows, criteria and costs differ."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import islice, zip_longest
from typing import Any

import msgspec
from msgspec import Struct

from terrarium_core.analysis.edits import Edit, prompt_edits
from terrarium_core.analysis.settings import SettingDifference, setting_differences
from terrarium_core.log.events import Change, Criterion, Event, ModelRequest, Row, as_record
from terrarium_core.log.format import row_label
from terrarium_core.log.prompts import stored_prompt
from terrarium_core.log.reader import Match, RunReader
from terrarium_core.log.state import CHANGES, StateCursor, net_changes
from terrarium_core.log.summary import Summary
from terrarium_core.seeding import canonical_json

ACTIONS = ("tool_call", "post", "answer")
"""What agents did, leaving out how they were prompted and who played them."""

WINDOW = 120
"""Alignment looks this many events ahead, which keeps its cost in step with the runs' length."""

PROMPTS_SEARCHED = 200
"""The first changed prompt is looked for among this many, from where the runs part."""

_PLACE = {"seq": 0, "turn": None}


class Pair(Struct, frozen=True):
    """Counterparts in two runs. One is ``None`` where only the other run has such an event."""

    a: Event | None
    b: Event | None
    same: bool = False

    @property
    def seq(self) -> int:
        first = self.a or self.b
        return first.seq if first else 0

    @property
    def differences(self) -> dict[str, tuple[Any, Any]]:
        """Both values of each field that differs, leaving out times and places in the log."""
        a, b = (as_record(_unplaced(event)) if event else {} for event in (self.a, self.b))
        return {name: (a.get(name), b.get(name)) for name in a | b if a.get(name) != b.get(name)}

    def as_json(self) -> dict[str, Any]:
        sides = {"a": self.a and as_record(self.a), "b": self.b and as_record(self.b)}
        return {"seq": self.seq, **sides}


class PromptChange(Struct, frozen=True):
    """The parts that differ in a prompt, which is event ``a`` of one run and ``b`` of the other."""

    a: int
    b: int
    agent: str | None
    parts: dict[str, list[Edit]]

    def as_json(self) -> dict[str, Any]:
        parts = {part: [edit._asdict() for edit in edits] for part, edits in self.parts.items()}
        return msgspec.structs.asdict(self) | {"parts": parts}


class RowDifference(Struct, frozen=True):
    """A row as each run leaves it. ``None`` means that the run has no such row."""

    table: str
    key: list[Any]
    a: Row | None
    b: Row | None

    @property
    def columns(self) -> list[str]:
        a, b = self.a or {}, self.b or {}
        return [column for column in a | b if a.get(column) != b.get(column)]


class CriterionPair(Struct, frozen=True):
    id: str
    a: Criterion | None
    b: Criterion | None

    @property
    def same(self) -> bool:
        return self.a is not None and self.b is not None and self.a.verdict == self.b.verdict


class Effort(Struct, frozen=True):
    """``model_seconds`` and ``tool_seconds`` are sums; ``seconds`` is the run's own time."""

    events: int
    tool_calls: int
    refused_calls: int
    model_calls: int
    tokens: int | None
    cost: float | None
    model_seconds: float | None
    tool_seconds: float | None
    seconds: float | None


class Comparison(Struct, frozen=True):
    a: Summary
    b: Summary
    divergence: Pair | None
    """The first events that differ in any way. ``None`` if the logs are the same."""

    first_action: Pair | None
    """The first call, post or answer that differs."""

    rows: list[RowDifference] | None
    """``None`` for runs of different worlds, whose tables cannot be compared."""

    criteria: list[CriterionPair]
    effort: tuple[Effort, Effort]
    settings: list[SettingDifference]
    first_prompt: PromptChange | None

    @property
    def different_hashes(self) -> list[str]:
        names = ["task"] if self.a.is_imported else self.a.hashes  # Its tables are no world.
        return [name for name in names if self.a.hashes.get(name) != self.b.hashes.get(name)]

    def as_json(self) -> dict[str, Any]:
        efforts = [msgspec.structs.asdict(each) for each in self.effort]
        rows = [msgspec.to_builtins(row) | {"columns": row.columns} for row in self.rows or []]
        return {
            "a": self.a.as_json(),
            "b": self.b.as_json(),
            "identical": self.divergence is None,
            "different_hashes": self.different_hashes,
            "settings": msgspec.to_builtins(self.settings),
            "first_changed_prompt": self.first_prompt and self.first_prompt.as_json(),
            "first_divergence": self.divergence and self.divergence.as_json(),
            "first_different_action": self.first_action and self.first_action.as_json(),
            "rows": None if self.rows is None else rows,
            "criteria": [msgspec.to_builtins(each) | {"same": each.same} for each in self.criteria],
            **{name: {"a": efforts[0][name], "b": efforts[1][name]} for name in efforts[0]},
        }


def compare(a: RunReader, b: RunReader) -> Comparison:
    first, second = a.summary(), b.summary()
    divergence = first_divergence(a, b)
    shared = divergence.seq - 1 if divergence else 0
    return Comparison(
        first,
        second,
        divergence,
        divergence and _first_different_action(a, b, shared),
        [] if divergence is None else row_differences(a, b, after=shared),
        criterion_pairs(first.criteria or [], second.criteria or []),
        (effort(a), effort(b)),
        setting_differences(a.setup, b.setup),
        _first_changed_prompt(a, b, shared) if divergence else None,
    )


def first_divergence(a: RunReader, b: RunReader) -> Pair | None:
    """It reads only as far as the runs agree, and skips what a fork took from its parent."""
    first, second = a.summary(), b.summary()
    if first.status == second.status == "finished" and first.digest == second.digest:
        return None
    after = min(_inherited(first, second), a.last_seq(), b.last_seq())
    for left, right in zip_longest(a.events(after=after), b.events(after=after)):
        if left is None or right is None or left.fingerprint() != right.fingerprint():
            return Pair(left, right)
    return None


def _first_different_action(a: RunReader, b: RunReader, after: int) -> Pair | None:
    for left, right in zip_longest(*(run.events(Match(ACTIONS), after=after) for run in (a, b))):
        if left is None or right is None or _content(left) != _content(right):
            return Pair(left, right)
    return None


def prompt_change(a: RunReader, b: RunReader, pair: Pair) -> PromptChange | None:
    """``None`` unless both events are prompts. If those are the same, it has no parts."""
    if not (isinstance(pair.a, ModelRequest) and isinstance(pair.b, ModelRequest)):
        return None
    parts = prompt_edits(stored_prompt(a, pair.a), stored_prompt(b, pair.b))
    return PromptChange(pair.a.seq, pair.b.seq, pair.a.agent, parts)


def _first_changed_prompt(a: RunReader, b: RunReader, after: int) -> PromptChange | None:
    """Prompts are counterparts if they have one place in one turn, and one purpose."""

    def place(request: Event) -> object:
        return request.agent, request.turn, getattr(request, "purpose", None)

    ours, theirs = (
        run.page(Match(("model_request",)), after=after, limit=PROMPTS_SEARCHED) for run in (a, b)
    )
    waiting: dict[object, deque[Event]] = defaultdict(deque)
    for request in theirs:
        waiting[place(request)].append(request)
    for request in ours:
        others = waiting[place(request)]
        found = prompt_change(a, b, Pair(request, others.popleft() if others else None))
        if found is not None and found.parts:
            return found
    return None


def _inherited(a: Summary, b: Summary) -> int:
    related = a.parent is not None and a.parent == b.parent
    forks = [run for run, other in ((a, b), (b, a)) if related or run.parent == other.id]
    return max(0, min((run.forked_at or 0 for run in forks), default=0) - 1)


def aligned(
    a: RunReader, b: RunReader, kinds: Sequence[str] = (), after: int = 0
) -> Iterator[Pair]:
    """Each run's events in order, paired where they correspond. It reads as it is consumed."""
    streams = [run.events(Match(kinds=tuple(kinds)), after=after) for run in (a, b)]
    left: list[Event] = []
    right: list[Event] = []
    while True:
        left += islice(streams[0], WINDOW - len(left))
        right += islice(streams[1], WINDOW - len(right))
        if not left and not right:
            return
        pairs = list(_paired(left, right))
        if WINDOW in (len(left), len(right)):
            # Events near the end of a window may have their counterparts in the next one.
            matched = [n for n, pair in enumerate(pairs, 1) if pair.a and pair.b]
            settled = matched[-1] if matched else len(pairs)
            pairs = pairs[: max(settled, WINDOW // 4)]
        yield from pairs
        del left[: sum(pair.a is not None for pair in pairs)]
        del right[: sum(pair.b is not None for pair in pairs)]


def _paired(left: list[Event], right: list[Event], exact: bool = True) -> Iterator[Pair]:
    """Equal events anchor the alignment. Between them, events of one sort are paired."""
    ours, theirs = (list(map(_content if exact else _sort, side)) for side in (left, right))
    if ours == theirs:
        yield from (Pair(a, b, exact) for a, b in zip(left, right, strict=True))
        return
    for tag, i, j, k, m in SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes():
        if tag == "equal":
            yield from (Pair(a, b, exact) for a, b in zip(left[i:j], right[k:m], strict=True))
        elif exact:
            yield from _paired(left[i:j], right[k:m], exact=False)
        else:
            yield from (Pair(a, None) for a in left[i:j])
            yield from (Pair(None, b) for b in right[k:m])


def _unplaced(event: Event) -> Event:
    """What happened, wherever in the log it stands."""
    place = _PLACE | ({"index": 0} if hasattr(event, "index") else {})
    return msgspec.structs.replace(event, **event.volatile, **place)


def _content(event: Event) -> bytes:
    return canonical_json(_unplaced(event))


def _sort(event: Event) -> bytes:
    marks = [getattr(event, name, None) for name in ("tool", "table", "board")]
    return canonical_json([event.kind, event.agent, *marks])


def row_differences(a: RunReader, b: RunReader, after: int = 0) -> list[RowDifference] | None:
    """Rows that the runs leave different. ``after`` is an event up to which they are the same.

    From the same first state, only the changes are read, however large the world.
    """
    if a.setup.world != b.setup.world:
        return None
    if a.setup.mode == "imported":
        return []  # Its tables only describe the transcript, and nothing changes them.
    if a.setup.hashes.get("world") == b.setup.hashes.get("world"):
        left, right = (_by_row(net_changes(run.events(CHANGES, after=after))) for run in (a, b))
    else:
        left, right = _every_row(a), _every_row(b)
    found = []
    for label, change in (left | right).items():
        ends = (side[label].after if label in side else change.before for side in (left, right))
        if (difference := RowDifference(change.table, change.key, *ends)).a != difference.b:
            found.append(difference)
    return sorted(found, key=lambda row: (row.table, [_sortable(part) for part in row.key]))


def _sortable(part: Any) -> str:
    return f"{part:020}" if isinstance(part, int) else str(part)


def _by_row(changes: list[Change]) -> dict[str, Change]:
    return {row_label(change.table, change.key): change for change in changes}


def _every_row(run: RunReader) -> dict[str, Change]:
    db = StateCursor(run, run.last_seq()).tables
    return _by_row(
        [
            Change(table, db.layout(table).key_of(row), None, row)
            for table, rows in db.dump().items()
            for row in rows
        ]
    )


def criterion_pairs(a: Sequence[Criterion], b: Sequence[Criterion]) -> list[CriterionPair]:
    left, right = ({each.id: each for each in side} for side in (a, b))
    return [CriterionPair(name, left.get(name), right.get(name)) for name in left | right]


def effort(run: RunReader) -> Effort:
    sql = (
        "SELECT count(*), count(failed), total(json_extract(CAST(data AS TEXT), '$.latency')) "
        "FROM events WHERE kind = ?"
    )
    [(calls, refused, tool_seconds)] = run.query(sql, ["tool_call"])
    [(_, _, model_seconds)] = run.query(sql, ["model_reply"])
    summary = run.summary()
    return Effort(
        events=run.last_seq(),
        tool_calls=calls,
        refused_calls=refused,
        model_calls=summary.use.model_calls,
        tokens=summary.use.tokens,
        cost=summary.use.cost,
        model_seconds=None if summary.is_imported else round(model_seconds, 4),
        tool_seconds=None if summary.is_imported else round(tool_seconds, 6),
        seconds=summary.seconds,
    )
