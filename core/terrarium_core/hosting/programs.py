"""The programs of a run: hosting them while it plays, and trying one against a stored run."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

import msgspec

from terrarium_core.engine.engine import Engine
from terrarium_core.engine.program_turn import Ending, program_agents
from terrarium_core.engine.scenario import Scenario
from terrarium_core.errors import InputError
from terrarium_core.log.events import ProgramStep
from terrarium_core.log.reader import Match, RunReader
from terrarium_core.models.program import Program, is_program
from terrarium_core.models.services.wire import SETTINGS
from terrarium_core.models.volatile import alike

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


def require_same_programs(run: RunReader, scenario: Scenario, since: int) -> None:
    """Refuse to explain a run with forks that another version of its program would play."""
    for agent, role in scenario.revisions[-1].roles.items():
        steps = (
            run.events(Match(("program",), agent), after=since - 1) if is_program(role.llm) else ()
        )
        played = {step.version for step in steps if isinstance(step, ProgramStep) and step.begins}
        if played and Program(role.llm).version not in played:
            raise InputError(
                f"{agent}'s program has changed since run {run.path.stem}, so forks would show "
                "what the new one does; put the old one back, or blame a run of the new one"
            )


async def does_the_same(run: RunReader, scenario: Scenario) -> bool:
    """Whether today's programs, answered from a run's record, ask and say what they did then.

    No hash covers all that a program imports or reads. This calls no model, and changes nothing.
    """
    from terrarium_core.hosting.player import OtherPath, ProgramPlayer
    from terrarium_core.hosting.tape import recorded_starts, recorded_turn

    last = run.last_seq()
    for agent in program_agents(scenario):
        for start in recorded_starts(run, agent, last)[:1]:
            turns = [recorded_turn(run, scenario, seq, last) for seq in start]
            player = ProgramPlayer(scenario, agent)
            player.program = Program(scenario.revisions[-1].roles[agent].llm)
            try:
                await player.replay(turns, may_reword=False)
                if (then := turns[-1].ending) and then.action == "exited" and then.text:
                    now = await player.next_move()
                    if not isinstance(now, Ending) or not alike(then.text, now.text, player.given):
                        return False
            except OtherPath:
                return False
            finally:
                await player.close()
            for request, asked in player.asked_again:
                tools = map(msgspec.to_builtins, (asked.tools, request.tools))
                same = asked.reply.opaque.get(SETTINGS, request.settings) == request.settings
                if not same or not alike(next(tools), next(tools), player.given):
                    return False
    return True
