"""Playing a stored run again from its recorded replies, to check that the file is true."""

from __future__ import annotations

from dataclasses import dataclass

from terrarium_core.engine.engine import Lab
from terrarium_core.engine.outcome import summarise
from terrarium_core.engine.recorder import Divergence
from terrarium_core.engine.replies import NothingRecorded
from terrarium_core.engine.scenario import restore
from terrarium_core.errors import Halt, InputError, explained
from terrarium_core.log.events import Event
from terrarium_core.log.reader import RunReader
from terrarium_core.log.sink import Sink
from terrarium_core.log.summary import Summary
from terrarium_core.log.tables import Tables
from terrarium_core.runs.trust import require_trust


@dataclass(frozen=True)
class Verification:
    id: str
    ok: bool
    digest: str
    replayed_digest: str
    events: int
    problem: str | None = None


class _PastTheEnd(Halt):
    """The replay has matched every stored event, and has one more."""


class _Auditor(Sink):
    """The recorder compares events; this compares what they refer to."""

    def __init__(self, run: RunReader) -> None:
        self._run = run
        self.texts_differ = False
        self.bad_checkpoint: int | None = None

    def event(self, event: Event) -> None:
        raise _PastTheEnd("the stored events ended")

    def text(self, ref: str, text: str) -> None:
        stored = self._run.query("SELECT text FROM texts WHERE ref = ?", (ref,))
        self.texts_differ |= bool(stored) and stored[0][0] != text

    def checkpoint(self, seq: int, snapshot: bytes) -> None:
        if seq in self._run.checkpoints():
            stored, replayed = map(Tables.from_snapshot, (self._run.snapshot(seq), snapshot))
            if stored.dump() != replayed.dump():
                self.bad_checkpoint = seq


async def verify(run: RunReader, *, trust: bool = False) -> Verification:
    """It calls no model and no server. An unfinished run is checked as far as it goes."""
    if not trust:
        require_trust(run, models=False)
    stored = run.summary()
    if stored.live:
        raise InputError(f"run {stored.id} still has a worker; verify it once it has ended")
    scenario, auditor = restore(run), _Auditor(run)
    lab = Lab(scenario, auditor, pool=None, stored=run)
    problem = None
    try:
        await lab.play()
    except (_PastTheEnd, NothingRecorded):
        if stored.status == "finished":
            problem = f"the run is marked finished, but its record ends at event {lab.recorder.seq}"
    except Divergence as divergence:
        problem = str(divergence)
    except Exception as error:  # noqa: BLE001  A world is not written for tampered tables.
        if stored.status != "failed" or lab.recorder.replaying:
            problem = f"it cannot be played past event {lab.recorder.seq}: {explained(error)}"
    replayed = Summary(id=stored.id)
    summarise(replayed, lab)
    claims = (
        ("digest", "events", "joint_reward", "agent_rewards", "verdict") if stored.events else ()
    )
    faults = {
        f"the events after {lab.recorder.seq} cannot be played again": lab.recorder.replaying,
        "a stored prompt text was changed": auditor.texts_differ,
        f"checkpoint {auditor.bad_checkpoint} was changed": auditor.bad_checkpoint is not None,
        **{
            f"the summary's {name} does not match the log": getattr(stored, name)
            != getattr(replayed, name)
            for name in claims
        },
    }
    problem = problem or next((message for message, found in faults.items() if found), None)
    return Verification(
        stored.id, problem is None, stored.digest, replayed.digest, stored.events, problem
    )
