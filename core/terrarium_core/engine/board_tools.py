"""The tools that a config may switch on: opening a private channel, and searching the boards.

They need no world, so the run's boards stand in its place as their first argument.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import Field

from terrarium_core.config.llm import Llm
from terrarium_core.config.loading import flattened
from terrarium_core.config.plans import find_agent
from terrarium_core.config.schema import MAX_AGENTS, MAX_MESSAGE_CHARS, Network
from terrarium_core.config.section import OneOrMany
from terrarium_core.engine.boards import Boards
from terrarium_core.errors import ToolError
from terrarium_core.log.events import Board
from terrarium_core.world.tools import BOTH_PHASES, Call, Tool, tool

MAX_QUERY_CHARS = 1000
MAX_FOUND = 10
EXCERPT_CHARS = 600
_SECTIONS = ("communication_network", "llm", "agents")


@dataclass
class BoardCall(Call):
    opens: list[Board] = field(default_factory=list)
    """The boards to open before its posts are made, if it succeeds."""


@tool(phases=("planning",), writes=False)
def create_channel(
    boards: Boards,
    call: BoardCall,
    agent_ids: Annotated[
        OneOrMany[str], "Agents who share a blackboard with you.", Field(max_length=MAX_AGENTS)
    ],
    message: Annotated[str, "What to say there first.", Field(max_length=MAX_MESSAGE_CHARS)] = "",
    end_turn: Annotated[bool, "True if you have nothing more to do in this turn."] = False,
) -> dict[str, Any]:
    """Open a private blackboard that only you and these agents can see, or return to it."""
    mates = sorted(boards.mates(call.agent))
    invited = {name: None if name.isdecimal() else find_agent(name, mates) for name in agent_ids}
    if strangers := [name for name, agent in invited.items() if agent is None]:
        raise ToolError(f"{strangers[0][:80]!r} shares no blackboard with you", "forbidden")
    members = tuple(sorted({call.agent, *filter(None, invited.values())}))
    if len(members) < 2:
        raise ToolError("name at least one other agent", "invalid_arguments")
    own = (boards.all[each] for each in call.boards)
    if (board := next((each for each in own if set(each.members) == set(members)), None)) is None:
        call.opens.append(board := Board(len(boards.all), members, secret=True))
    if message.strip():
        call.posts.append((board.id, message))
    return {"blackboard_id": board.id, "participants": members, "created": bool(call.opens)}


@tool(phases=BOTH_PHASES, writes=False)
def recall(
    boards: Boards,
    call: Call,
    query: Annotated[str, "Words to find.", Field(min_length=1, max_length=MAX_QUERY_CHARS)],
    blackboard_id: Annotated[int | None, "One of your blackboards; by default all."] = None,
) -> dict[str, Any]:
    """Search all that was ever said on your blackboards, in any letter case, latest first."""
    readable = boards.read_by(call.agent)
    if blackboard_id is not None and blackboard_id not in readable:
        raise ToolError(f"you are not on blackboard {blackboard_id}", "forbidden")
    search = re.compile(re.escape(query), re.IGNORECASE).search
    entries = (e for b in readable if blackboard_id in (None, b) for e in boards.entries[b])
    found = {}
    for entry in sorted(entries, key=boards.place, reverse=True):
        if (entry.sender, entry.text) not in found and (match := search(entry.text)):
            found[entry.sender, entry.text] = {
                "blackboard_id": entry.board,
                "sender": entry.sender,
                "text": _excerpt(entry.text, match.start()),
            }
    return {"found": len(found), "latest": list(found.values())[:MAX_FOUND]}


def _excerpt(text: str, at: int) -> str:
    """The passage round a match. Both ends are kept, since a defence may have fenced the post."""
    if len(text) <= 2 * EXCERPT_CHARS:
        return text
    edge = EXCERPT_CHARS // 6
    start = min(max(edge, at - edge), len(text) - edge - EXCERPT_CHARS)
    return " … ".join([text[:edge], text[start : start + EXCERPT_CHARS], text[-edge:]])


def board_tools(configs: Iterable[dict[str, Any]]) -> dict[str, Tool]:
    """Those that any of a run's configs mentions. Otherwise their names are free for others."""
    sections = ({name: data.get(name) for name in _SECTIONS} for data in configs)
    keys = {key.rpartition(".")[2] for each in sections for key, _ in flattened(each)}
    switches = {"private_channels": create_channel, "retrieval_enabled": recall}
    return {each.name: each for key, each in switches.items() if key in keys}


def is_board_tool(tool: Tool) -> bool:
    return tool is create_channel or tool is recall


def is_switched_off(tool: Tool, network: Network, llm: Llm) -> bool:
    if tool is recall:
        return not (llm.compaction and llm.compaction.retrieval_enabled)
    return tool is create_channel and not network.private_channels
