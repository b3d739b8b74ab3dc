"""Choosing what an agent is told at the start of a turn."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from terrarium_core.config.schema import Memory
from terrarium_core.engine import wording
from terrarium_core.engine.boards import Boards, post_message
from terrarium_core.engine.prompts import Remembered, Sight
from terrarium_core.engine.scope import Scope
from terrarium_core.engine.state import RunState
from terrarium_core.engine.templates import filled
from terrarium_core.log.events import RoundStarted
from terrarium_core.log.parts import BoardPart
from terrarium_core.world.tools import ToolSpec


def sight_of(
    state: RunState, scope: Scope, view: dict[str, Any], tools: list[ToolSpec], briefing: str
) -> Sight:
    agent, round, scenario = str(scope.agent), scope.round, state.scenario
    role, simulation = state.revision.roles[agent], scenario.config.simulation
    boards = [state.boards.all[board] for board in state.boards.read_by(agent)]
    memory = _memory(state, agent) if round else None
    posts_on = len(state.boards.of(agent)) * any(t.name == post_message.name for t in tools)
    parts = {
        "system": _system(state, agent, memory),
        "boards": wording.board_list(boards),
        "identity": wording.identity(agent, role.character),
        "view": state.world.describe(view),
        "briefing": briefing,
        "instruction": _instruction(state, round, posts_on) if round else "",
    }
    if role.prompts:
        values = {
            "agent": agent,
            "agents": scenario.setup.agents,
            "persona": role.character,
            "memory": memory or "none",
            "rules": state.world_rules,
            "view": view,
            "boards": [{"id": b.id, "members": list(b.members)} for b in boards if not b.user],
            "tools": [tool.name for tool in tools],
            "phase": round.phase if round else "execution",
            "round": round.round if round else 1,
            "rounds": _rounds_like(state, round) if round else 1,
            "cycle": round.iteration if round else 1,
            "cycles": simulation.max_iterations,
        }
        for part, template in role.prompts.items():
            parts[part] = filled(part, template, values | {"default": parts[part]})
    system = parts.pop("system")
    earlier = None
    if memory == "full":
        earlier = state.memories.of(agent, min(state.tally.seq, state.past.length))
    # The agents of one board share a cached prefix, if that board comes before all that is private.
    leading = ["boards"] + ["identity"] * (len(boards) > 1)
    leading += ["view"] * (
        len(boards) > 1 and state.world.isolated and simulation.max_iterations == 1
    )
    return Sight(
        system,
        tools,
        [_unread(state.boards, board.id, earlier) for board in boards],
        {part: f"\n{text}\n" for part, text in parts.items() if text},
        leading,
        earlier,
    )


def _memory(state: RunState, agent: str) -> Memory | None:
    """Null for a player outside the lab, whose memory is its own affair."""
    role, talks = state.revision.roles[agent], state.revision.source.config.user is not None
    if (kind := state.revision.player_kinds[id(role.llm)]) != "model":
        return "none" if kind == "rules" else None
    return role.memory or ("full" if talks else state.world.memory)


def _system(state: RunState, agent: str, memory: Memory | None) -> str:
    world, scenario, revision = state.world, state.scenario, state.revision
    llm, cycles = revision.roles[agent].llm, scenario.config.simulation.max_iterations
    talks = len(state.boards.read_by(agent)) > len(state.boards.of(agent))
    texts = [state.rules]
    kinds = revision.player_kinds
    if kinds[id(llm)] != "rules" and "rules" in kinds.values():
        texts.append(world.how_rules_talk())
    if memory is not None and (talks or cycles * len(scenario.rounds) > 1):
        forgets = memory == "full" and (llm.context.policy != "fail" or llm.compaction is not None)
        texts.append(wording.MEMORY[memory] + f" {wording.FORGETS_THE_OLDEST}" * forgets)
    texts.append(wording.ENDS_WHEN_IDLE * (world.ends_when_idle and cycles > 1))
    texts.append(wording.TALKS_TO_THE_USER * talks)
    return "\n\n".join(filter(None, texts))


def _rounds_like(state: RunState, round: RoundStarted) -> int:
    return sum(phase.rounds for phase in state.scenario.phases if phase.base == round.base)


def _instruction(state: RunState, round: RoundStarted, posts_on: int) -> str:
    phases = state.scenario.phases
    stage = round.stage if round.like else int(round.base == "execution")
    task = phases[stage].instruction if stage < len(phases) else ""
    cycles, talk = state.scenario.config.simulation.max_iterations, state.world.talk_instruction
    return wording.instruction(round, _rounds_like(state, round), cycles, posts_on, task, talk)


def _unread(boards: Boards, board: int, earlier: Sequence[Remembered] | None) -> BoardPart:
    """All that the agent can read now. Boards only grow, so a part never changes."""
    entries = boards.entries[board]
    if not earlier:
        return BoardPart(board, len(entries))
    last = earlier[-1]
    since = next((part.stop for part in last.draft.event.boards if part.board == board), 0)
    if boards.all[board].user and since < len(entries) and entries[since].turn == last.turn:
        # What it said to the user is in its own reply already.
        since += entries[since].text == last.messages.exchanges[-1].reply.text
    return BoardPart(board, len(entries), since=since)
