"""What a run was set up with: its config, agents, boards, plan and forks."""

from __future__ import annotations

from typing import Any, Literal

from msgspec import Struct

from terrarium_core.log.events import Board, ForkAction, Forked

Mode = Literal["turns", "plan", "session", "imported"]
"""Who acts: agents under a protocol, a list of calls, an outside client, or nobody in the lab."""


class Step(Struct, frozen=True, omit_defaults=True):
    agent: str
    tool: str | None = None
    arguments: dict[str, Any] | str = {}
    answer: str | None = None


class Fork(Struct, frozen=True, omit_defaults=True):
    """From event ``at`` on, ``config`` is in force, and that event is dropped or edited.

    ``inject`` posts ``text`` to ``board`` as ``sender`` before the next turn. A new ``salt``
    gives rule-based agents fresh random draws. If ``history`` is set, the action is taken only
    where that is the digest of the events before ``at``.
    """

    at: int
    config: dict[str, Any]
    action: ForkAction = "none"
    text: str = ""
    board: int = 0
    sender: str = "SYSTEM"
    salt: int = 0
    history: str = ""
    event: Forked | None = None
    """What the log says of it. A fork that changes nothing says nothing, and keeps the digest."""
    copies: tuple[int, ...] = ()
    """The further boards on which a dropped post's copies are dropped too."""
    call: Step | None = None
    """The call whose result is dropped or edited."""


class Setup(Struct, frozen=True):
    """``config`` is as it was given, and ``resolved`` has every default that then applied."""

    name: str
    world: str
    config: dict[str, Any]
    agents: list[str]
    edges: list[tuple[str, str]]
    boards: list[Board]
    hashes: dict[str, str]
    mode: Mode = "turns"
    plan: list[Step] = []
    forks: list[Fork] = []
    notes: list[str] = []
    resolved: dict[str, Any] = {}
    repeat: int = 1
    """Which play of its seed it is. Each has the same world, and its own random draws."""
    origin: str = ""
    """What stands for its config's file, by which ``grade`` finds today's criteria."""

    def __post_init__(self) -> None:
        """Readers rely on these, and a run file may come from anyone."""
        agents = set(self.agents)
        groups = [*self.edges, *(board.members for board in self.boards)]
        groups.append(tuple(step.agent for step in self.plan))
        if not agents or len(agents) < len(self.agents) or not all(map(agents.issuperset, groups)):
            raise ValueError("its edges, boards or plan name agents that it lacks")
        if [board.id for board in self.boards] != list(range(len(self.boards))):
            raise ValueError("its boards are not numbered in order")

    @property
    def configs(self) -> list[dict[str, Any]]:
        """The run's first config, then that of each fork."""
        return [self.config, *(fork.config for fork in self.forks)]
