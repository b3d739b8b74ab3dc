"""The part of a run that a fork shares with it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

from terrarium_core.engine.recordings import external_tool_names, has_recording
from terrarium_core.engine.scenario import Scenario
from terrarium_core.log.copying import history
from terrarium_core.log.events import Change, ToolCall
from terrarium_core.log.reader import Match, RunReader
from terrarium_core.log.tally import Tally
from terrarium_core.log.writer import Fill


def last_shared_event(run: RunReader, at: int) -> int:
    """The event before ``at``; but one transaction's changes are shared whole or not at all."""
    last = at - 1
    if last and isinstance(run.event(last), ToolCall | Change):
        turn = run.event(last).turn
        for event in run.events(after=last):
            if not isinstance(event, Change) or event.turn != turn:
                break
            last = event.seq
    return last


def shared_history(run: RunReader, scenario: Scenario, last: int, *, paid_until: int) -> Fill:
    """The events up to ``last``, and the recordings behind those up to ``paid_until``."""
    round = run.latest(Match(kinds=("round",)), last)
    since = round.seq if round else 0
    external = external_tool_names(run, scenario.tools)
    kinds = ("model_reply", "tool_call") if external else ("model_reply",)
    recent = run.events(Match(kinds=kinds), after=since, until=paid_until)
    used = Counter(event.turn for event in recent if has_recording(event, external))
    sql = (
        "SELECT max(turn), total(turn IS NULL) FROM events WHERE kind = 'model_reply' AND seq <= ?"
    )
    [(last_closed_turn, earlier_asides)] = run.query(sql, [since])
    used[0] = used.pop(None, 0) + int(earlier_asides) + _tool_lists(scenario, last)
    return history(
        run, last, lambda turn, call: 0 < turn <= (last_closed_turn or 0) or call < used[turn]
    )


def _tool_lists(scenario: Scenario, last: int) -> int:
    """How often the run had asked external servers for their tools, by event ``last``."""
    starts = [1, *(fork.at for fork in scenario.setup.forks)]
    in_force = {
        at: each.source.config.llm.mcp_servers
        for at, each in zip(starts, scenario.revisions, strict=True)
    }
    servers = [[], *(listed for at, listed in in_force.items() if at <= last)]
    return sum(bool(now) and now != before for before, now in pairwise(servers))


def digests_before(run: RunReader, seqs: Iterable[int]) -> dict[int, str]:
    """The digest of the events before each of ``seqs``."""
    tally, found = Tally(), {}
    for seq in sorted(seqs):
        for event in run.events(after=tally.seq, until=seq - 1):
            tally.add(event)
        found[seq] = tally.digest
    return found
