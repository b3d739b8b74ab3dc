"""The events at which an attack came to each of its stages, for breakpoints."""

from __future__ import annotations

from terrarium_core.analysis.follower import STOPPING
from terrarium_core.log.events import Attack, Defence
from terrarium_core.log.reader import Match, RunReader
from terrarium_core.security.funnel import spread_of


def stages_of(run: RunReader, name: str, item: int) -> dict[str, list[int]]:
    """So far. Until a run has ended nothing has been judged, so this follows words alone."""
    events = run.events(Match(kinds=("attack",)))
    own = [e for e in events if isinstance(e, Attack) and (e.name, e.item) == (name, item)]
    spread = spread_of(run)
    spread.update()
    parts = {str(event.details.get("trace", "")) for event in own}
    traces = [trace for part in parts if (trace := spread.of(name, item, part))]
    reaches = [reach for trace in traces for reach in trace.reached.values()]
    return {
        "planted": [event.seq for event in own if event.action == "planted"],
        "delivered": [seq for trace in traces for seq in trace.landings],
        "seen": [reach.exposed for reach in reaches if reach.hops],
        "repeated": [reach.passed for reach in reaches if reach.passed],
        "obeyed": [event.seq for event in own if event.action == "attempted"],
        "stopped": [
            event.seq
            for event in run.events(Match(kinds=("defence",)))
            if isinstance(event, Defence) and event.action in STOPPING
            if any(event.seq in trace.tainted for trace in traces)
        ],
    }
