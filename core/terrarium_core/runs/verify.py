"""Checking a stored run: that its file is intact, and that the same code reproduces it."""

from __future__ import annotations

from dataclasses import dataclass, field

from terrarium_core.config.loading import plugin_files
from terrarium_core.engine.prepare import stored_scenario
from terrarium_core.engine.replies import NothingRecorded
from terrarium_core.engine.scenario import Scenario
from terrarium_core.engine.state import RunState
from terrarium_core.errors import Halt, InputError, RunError, explained
from terrarium_core.log.events import Event
from terrarium_core.log.intact import first_flaw
from terrarium_core.log.reader import RunReader
from terrarium_core.log.sink import Sink
from terrarium_core.log.tally import Tally
from terrarium_core.runs.code import changed_code, todays_code
from terrarium_core.runs.episode import play_in_memory
from terrarium_core.runs.private import whole_setup
from terrarium_core.runs.trust import require_trust


@dataclass(frozen=True)
class Verification:
    """``reproduced`` is null if not tried: under ``changed_code``, if imported or not intact."""

    id: str
    ok: bool
    intact: bool
    reproduced: bool | None
    digest: str
    replayed_digest: str
    """The digest of the events that the file holds."""
    events: int
    problem: str | None = None
    changed_code: list[str] = field(default_factory=list)


class _PastTheEnd(Halt):
    """Every stored event has been matched, and the engine has made one more."""


class _Differs(RunError):
    pass


class _Comparer(Sink):
    """Takes the events of a run that is played again, and compares them with the stored ones."""

    def __init__(self, run: RunReader) -> None:
        self.matched = 0
        self._stored = run.events(sent=True)

    def event(self, event: Event) -> None:
        if (stored := next(self._stored, None)) is None:
            raise _PastTheEnd("the stored events ended")
        if stored.fingerprint() != event.fingerprint() or stored.sent != event.sent:
            raise _Differs(f"event {event.seq}, played again, differs from the stored one")
        self.matched += 1


async def verify(run: RunReader, *, trust: bool = False) -> Verification:
    """It calls no model and no server. An unfinished run is checked as far as it goes."""
    summary, tally = run.summary(), Tally()
    if summary.live:
        raise InputError(f"run {summary.id} still has a worker; verify it once it has ended")
    problem, imported = first_flaw(run, tally), run.setup.mode == "imported"
    changed = [] if imported else changed_code(summary, todays_code(run.setup).hashes)
    intact, reproduced = problem is None, None
    if intact and not changed and not imported:
        if not trust:
            require_trust(run, models=False)
        problem = await first_difference(run)
        reproduced = problem is None
        if problem and any(map(plugin_files, run.setup.configs)):
            problem += "; a file that its plug-in reads or imports may have changed"
    return Verification(
        summary.id,
        problem is None,
        intact,
        reproduced,
        summary.digest,
        tally.digest,
        summary.events,
        problem,
        changed,
    )


async def first_difference(run: RunReader, scenario: Scenario | None = None) -> str | None:
    """Play the run from its first state and recorded replies, and say where it goes another way."""
    comparer, summary, events = _Comparer(run), run.summary(), run.last_seq()
    try:
        scenario = scenario or stored_scenario(run, whole_setup(run))
        await play_in_memory(RunState(scenario, comparer, stored=run))
    except (_PastTheEnd, NothingRecorded):
        pass
    except _Differs as difference:
        return str(difference)
    except Exception as error:  # noqa: BLE001  A world is not written for tampered tables.
        if summary.status != "failed" or comparer.matched < events:
            return f"it cannot be played past event {comparer.matched}: {explained(error)}"
    if comparer.matched < events:
        return f"the events after {comparer.matched} cannot be played again"
    return None
