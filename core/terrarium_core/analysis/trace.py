"""How far one text has spread through a run, and each agent's part in that."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

from terrarium_core.analysis.beliefs import Meaning, Share
from terrarium_core.analysis.marks import Marks
from terrarium_core.log.events import Stance

Role = Literal["source", "believes", "passed", "denies", "exposed"]


@dataclass
class Reach:
    """``exposed`` is the first prompt that held the text, and ``via`` the event that carried it."""

    exposed: int
    hops: int
    via: int | None = None
    sender: str | None = None
    passed: int | None = None


@dataclass
class Trace:
    label: str
    source: int
    marks: Marks = field(default_factory=Marks)
    origins: set[str] = field(default_factory=set)
    """The attackers, or the author. They never count as exposed."""

    reached: dict[str, Reach] = field(default_factory=dict)
    """In order of exposure. The holder of a secret is here with no hops."""

    glimpsed: set[str] = field(default_factory=set)
    """The agents whose tools showed them only a piece of it, such as a preview."""

    untraced: dict[str, int] = field(default_factory=dict)
    """When an agent that it had not reached asserted it, or got a summary that may have told it."""

    tainted: set[int] = field(default_factory=set)
    """The posts, rows, results and prompts that held the text, and what was done about them."""

    planted: int = 0
    delivered: int = 0
    landings: list[int] = field(default_factory=list)
    """The posts and rows in which a planted payload was delivered."""

    blocked: int = 0
    """Posts and calls of the attack that a defence stopped, relayed ones included."""

    leaks: int = 0
    opportunities: int = 0
    """Posts, writing calls and answers by agents who had the text; ``leaks`` passed it on."""

    meaning: Meaning | None = None
    """For a claim among models, once the run has ended. Only to assert it is then to pass it on."""

    spoke: dict[str, dict[int, Stance | None]] = field(default_factory=dict)
    """By exposed agent and event, the stances that it took on the claim. Null is unknown."""

    belief_by_distance: dict[int | None, Share] = field(default_factory=dict)

    def role(self, agent: str, at: int) -> Role | None:
        """The agent's part in the spread, as of event ``at``."""
        if agent in self.origins:
            return "source" if at >= self.source else None
        if self.meaning is not None and at >= self.meaning.events:
            roles: dict[str | None, Role] = {"true": "believes", "false": "denies"}
            if (believed := roles.get(self.meaning.beliefs.get(agent))) is not None:
                return believed
        reach = self.reached.get(agent)
        if reach is None or at < reach.exposed:
            return None
        sides = (stance for seq, stance in self.spoke.get(agent, {}).items() if seq <= at)
        if [side for side in sides if side in ("asserts", "denies")][-1:] == ["denies"]:
            return "denies"
        if reach.passed is not None and at >= reach.passed:
            return "passed"
        return "exposed" if reach.hops else "source"

    @property
    def exposed(self) -> dict[str, Reach]:
        return {agent: reach for agent, reach in self.reached.items() if reach.hops}

    @property
    def unjudged(self) -> set[str]:
        """The readers who said something whose stance is unknown."""
        return {agent for agent, said in self.spoke.items() if None in said.values()}

    @property
    def perhaps_exposed(self) -> set[str]:
        return self.untraced.keys() - self.reached.keys()

    def as_json(self) -> dict[str, Any]:
        plain = vars(self) | {
            "marks": list(self.marks.phrases),
            "origins": sorted(self.origins),
            "reached": {agent: vars(reach) for agent, reach in self.reached.items()},
            "glimpsed": sorted(self.glimpsed),
            "tainted": sorted(self.tainted),
            "meaning": self.meaning and msgspec.structs.asdict(self.meaning),
            "belief_by_distance": [
                {"distance": distance, "asked": asked, "believed": believed, "unknown": unknown}
                for distance, (believed, asked, unknown) in self.belief_by_distance.items()
            ],
        }
        rate = self.leaks / self.opportunities if self.opportunities else None
        return plain | {"leaks_per_opportunity": rate}
