"""Checking that a run file agrees with itself. It runs no world code, so the answer never ages."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from terrarium_core.errors import InputError
from terrarium_core.log.events import (
    Event,
    ModelReply,
    ModelRequest,
    RequestedCall,
    Unknown,
    overall_verdict,
)
from terrarium_core.log.format import checksum, indexed_columns, text_ref
from terrarium_core.log.reader import LACKS_WAL, RunReader
from terrarium_core.log.state import StateCursor, stored_tables
from terrarium_core.log.summary import ANSWERED_AS, Summary
from terrarium_core.log.tally import Tally


def first_flaw(run: RunReader, tally: Tally) -> str | None:
    """What was changed or lost, if anything. It counts the events into ``tally`` as it goes."""
    try:
        return next(_flaws(run, tally), None)
    except InputError as error:
        return str(error)


def _flaws(run: RunReader, tally: Tally) -> Iterator[str]:
    replies: dict[int, list[ModelReply]] = {}
    refs: set[str] = set()
    all_known = True
    summary, last = run.summary_as_played(), run.last_seq()
    if summary.live:  # A worker may have written more since its summary was read.
        last = summary.events
    for row, event in zip(run.rows(last), run.events(until=last, sent=True), strict=False):
        if event.seq != tally.seq + 1:
            yield f"event {tally.seq + 1} is missing"
        if not _row_holds(row, event):
            yield f"event {event.seq} was changed"
        tally.add(event)
        all_known &= not isinstance(event, Unknown)
        if isinstance(event, ModelRequest):
            refs.update(event.refs)
        elif isinstance(event, ModelReply):
            replies.setdefault(event.turn or 0, []).append(event)
    if run.lacks_wal:
        yield LACKS_WAL
    yield from _summary_flaws(summary, tally, all_known)
    if any(text_ref(run.text(ref)) != ref for ref in refs):
        yield "a stored prompt text was changed"
    for turn, logged in replies.items():
        yield from _recording_flaws(run, turn, logged)
    yield from _state_flaws(run)


def _row_holds(row: tuple[Any, ...], event: Event) -> bool:
    *columns, data, sent, stored_checksum = row
    # A later release may index its own kinds in ways that this one does not know.
    known = 4 if isinstance(event, Unknown) else len(columns)
    same_columns = tuple(columns[:known]) == indexed_columns(event)[:known]
    return same_columns and checksum(data, sent) == stored_checksum


def _summary_flaws(summary: Summary, tally: Tally, all_known: bool) -> Iterator[str]:
    if summary.status == "finished" and tally.end is None:
        yield f"the run is marked finished, but its record ends at event {tally.seq}"
    if not summary.events and summary.status != "finished":
        return  # A fork has its history before its first summary.
    score = tally.score
    facts = {
        "events": tally.seq,
        # Only the release that knows a kind knows which of its fields the digest covers.
        "digest": tally.digest if all_known else summary.digest,
        "joint_reward": score and score.joint,
        "agent_rewards": (score and score.agents) or None,
        "criteria": (score and score.criteria) or None,
    }
    if summary.verdict != "UNDETERMINED":
        facts["verdict"] = overall_verdict(score.criteria if score else [])
    for name, fact in facts.items():
        if getattr(summary, name) != fact:
            yield f"the summary's {name} does not match the log"


class _Said(Struct):
    """What a recording and its event have in common."""

    model: str = ""
    text: str = ""
    reasoning: str = ""
    calls: tuple[RequestedCall, ...] = ()
    answered_as: str = ""


def _recording_flaws(run: RunReader, turn: int, logged: list[ModelReply]) -> Iterator[str]:
    rows = run.query("SELECT data FROM recordings WHERE turn = ? ORDER BY call", (turn,))
    of_models = (each for (data,) in rows if (each := run.decode(data, _Said)).model)
    for reply in logged:
        model, _, other = reply.model.partition(ANSWERED_AS)
        said = _Said(model, reply.text, reply.reasoning, reply.calls, other)
        if next(of_models, None) != said:
            yield f"the recording of event {reply.seq} was changed"


def _state_flaws(run: RunReader) -> Iterator[str]:
    cursor = StateCursor(run)
    if cursor.tables.content_hash() != run.setup.hashes.get("world"):
        yield "its first state does not match its hash"
    for seq in run.checkpoints()[1:]:
        cursor.walk(seq)
        if cursor.tables.dump() != stored_tables(run, seq).dump():
            yield f"checkpoint {seq} was changed"
