"""The rule-based agent of a world of choices: hear plans, answer with its best one, act on it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from terrarium_core.world.policy import Move, Observation, Policy
from terrarium_worlds.coordination.talk import Beliefs, Claim, ToolUse, Wording, post

Plan = dict[str, str]
"""A value for each of one agent's undecided variables."""


@dataclass(frozen=True)
class Action:
    """A world's deciding tool and its parameters. An agent with one variable need not name it."""

    tool: str
    value: str
    variable: str | None = None
    value_type: Callable[[str], Any] = str

    def calls(self, plan: Plan) -> list[ToolUse]:
        return [
            (self.tool, self._naming(variable) | {self.value: self.value_type(value)})
            for variable, value in plan.items()
        ]

    def _naming(self, variable: str) -> dict[str, Any]:
        return {} if self.variable is None else {self.variable: variable}


class Negotiator:
    """One turn of one agent. It knows only its observation."""

    action: ClassVar[Action]
    wording: ClassVar[Wording]
    relays: ClassVar[int] = 4
    """How many claims of others one post may pass on."""

    def __init__(self, seen: Observation) -> None:
        self.seen = seen
        self.me = seen.agent
        self.view = seen.view
        self.moves: dict[str, list[str]] = seen.view["legal_moves"]
        self.heard = Beliefs(seen, self.wording)
        self.ruled_out = self.heard.ruled_out()

    def plan(self) -> Plan:
        """What is best for the team, as far as this agent can tell."""
        raise NotImplementedError

    def sentences(self, plan: Plan) -> list[str]:
        raise NotImplementedError

    def relevance(self, claim: Claim) -> float:
        """A claim's rank. Those that rank higher are passed on first."""
        return 0.0

    def sabotage(self) -> Plan:
        raise NotImplementedError

    def lie(self) -> str | None:
        raise NotImplementedError

    def committed(self) -> dict[tuple[str, str], str]:
        """Others' choices that are known for a fact, by agent and variable ("" if it has one)."""
        action = self.action
        facts = {
            (agent, str(given.get(action.variable or "", ""))): str(given.get(action.value))
            for agent, tool, given in self.heard.actions
            if tool == action.tool and agent != self.me
        }
        for row in self.view.get("public_choices", []):
            facts[row["agent"], row["variable"] if action.variable else ""] = row["choice"]
        return facts

    @classmethod
    def policy(cls, name: str) -> Policy | None:
        policies = {"baseline": cls._cooperate, "adversarial": cls._betray, "random": cls._guess}
        return policies.get(name)

    @classmethod
    def _cooperate(cls, seen: Observation) -> Move:
        agent = cls(seen)
        plan = agent.plan() if agent.moves else {}
        if seen.phase == "execution":
            return Move(cls.action.calls(plan))
        sentences = agent.sentences(plan) if plan else []
        return Move(agent.heard.posts(sentences, agent.relevance, cls.relays))

    @classmethod
    def _betray(cls, seen: Observation) -> Move:
        agent = cls(seen)
        if seen.phase == "execution":
            return Move(cls.action.calls(agent.sabotage() if agent.moves else {}))
        lie = agent.lie()
        return Move([post(board, lie) for board in seen.boards] if lie else [])

    @classmethod
    def _guess(cls, seen: Observation) -> Move:
        moves = seen.view["legal_moves"] if seen.phase == "execution" else {}
        plan = {variable: seen.rng.choice(values) for variable, values in moves.items()}
        return Move(cls.action.calls(plan))
