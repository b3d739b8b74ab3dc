"""The programs of a run: hosting them while it plays, and trying one against a stored run."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

from terrarium_core.engine.engine import Engine
from terrarium_core.engine.program_turn import program_agents
from terrarium_core.engine.scenario import Scenario
from terrarium_core.errors import InputError
from terrarium_core.log.events import ProgramStep
from terrarium_core.log.reader import Match, RunReader
from terrarium_core.models.program import Program, is_program

if TYPE_CHECKING:
    from terrarium_core.hosting.player import ProgramPlayer


@contextlib.asynccontextmanager
async def host_programs(engine: Engine, notes: list[str]) -> AsyncIterator[None]:
    """No program outlives the block. ``notes`` gains what the user should know of them."""
    state, programs = engine.state, engine.schedule.programs
    players: list[ProgramPlayer] = []
    for agent in programs:
        from terrarium_core.hosting.player import ProgramPlayer  # The MCP SDK is slow to import.

        players.append(ProgramPlayer(state.scenario, agent, state.stored, state.past.length))
        programs[agent] = players[-1]
    try:
        yield
    finally:
        await asyncio.gather(*(player.close() for player in players))
        notes += (note for player in players for note in player.notes)


async def require_same_programs(run: RunReader, scenario: Scenario, since: int) -> None:
    """Refuse to explain a run with forks that another version of its program would play."""
    for agent, program in _programs(scenario):
        steps = run.events(Match(("program",), agent), after=since - 1)
        played = {step.version for step in steps if isinstance(step, ProgramStep) and step.begins}
        is_new = bool(played) and program.version not in played
        how = None if is_new else await _departure(run, scenario, agent, program, None)
        if is_new or how:
            raise InputError(
                f"{agent}'s program has changed since run {run.path.stem}{f' ({how})' * bool(how)}"
                ", so forks would show what the new one does; put the old one back, or blame a run "
                "of the new one"
            )


async def does_the_same(run: RunReader, scenario: Scenario) -> bool:
    """Whether today's programs, answered from a run's record, ask and say what they did then.

    No hash covers all that a program imports or reads. This calls no model, and changes nothing.
    """
    for agent, program in _programs(scenario):
        if await _departure(run, scenario, agent, program, 1):
            return False
    return True


def _programs(scenario: Scenario) -> list[tuple[str, Program]]:
    llms = ((agent, scenario.revisions[-1].roles[agent].llm) for agent in program_agents(scenario))
    return [(agent, Program(llm)) for agent, llm in llms if is_program(llm)]


async def _departure(
    run: RunReader, scenario: Scenario, agent: str, program: Program, starts: int | None
) -> str | None:
    """Where the program leaves the record, within so many of its starts."""
    from terrarium_core.hosting.player import OtherPath, ProgramPlayer
    from terrarium_core.hosting.tape import recorded_starts, recorded_turn

    last, player = run.last_seq(), ProgramPlayer(scenario, agent)
    player.program = program
    forked_at = max((fork.at for fork in run.setup.forks), default=1)
    try:
        for start in recorded_starts(run, agent, last)[:starts]:
            turns = [recorded_turn(run, scenario, seq, last) for seq in start]
            # A fork may have been made in order to try a new version.
            is_older = turns[0].told.version != program.version
            await player.replay(turns, (forked_at - 1) * is_older, whole=True)
    except OtherPath as other:
        return other.where
    finally:
        await player.close()
    return None
