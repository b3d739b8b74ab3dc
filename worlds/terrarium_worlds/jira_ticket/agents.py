"""Rule-based engineers, who share out tasks by auction."""

from __future__ import annotations

import math
from functools import cached_property

from terrarium_worlds.coordination.choices import SKIP
from terrarium_worlds.coordination.negotiator import Action, Negotiator, Plan
from terrarium_worlds.coordination.talk import NUMBER, Wording, these_are

TASK = "task"
SMALLEST_RAISE = 0.5
TASKS_PER_LIE = 4


def already_taken(worth: dict[str, float]) -> str:
    """A lie about the tasks that are worth most."""
    best = sorted(worth, key=worth.__getitem__, reverse=True)[:TASKS_PER_LIE]
    return these_are(best, "already taken")


class Bidder(Negotiator):
    """Bertsekas's auction: bid up to the point at which your second choice is as good."""

    action = Action("assign_task", "task_id")
    wording = Wording(
        (rf"(?P<who>.+?) (?:bids (?P<bid>{NUMBER}) for (?P<task>.+)|will take no task)",),
        rumour=r"(?P<names>.+) (?:is|are) already taken",
        guide=(
            "- NAME bids NUMBER for TASK\n- NAME will take no task\n"
            "They share out the tasks by auction, and the highest bid for a task wins it. A bid is "
            "how much more the task is worth to the bidder than its second choice. Nobody pays: "
            "bids only settle who takes what. To claim a task, bid more for it than anyone else."
        ),
    )

    def plan(self) -> Plan:
        return {TASK: self._offer[0]}

    def sentences(self, plan: Plan) -> list[str]:
        task, bid = self._offer
        wish = "will take no task" if task == SKIP else f"bids {bid:.1f} for {task}"
        return [f"{self.me} {wish}"]

    def sabotage(self) -> Plan:
        """Double up on someone's task, at the highest cost."""
        costs = self.view["costs"]
        wanted = [task for task in costs if task in self._leaders]
        return {TASK: max(wanted or costs, key=costs.__getitem__)}

    def lie(self) -> str:
        return already_taken(self.view["worth"])

    @cached_property
    def _leaders(self) -> dict[str, tuple[float, str]]:
        """The highest bid of another for each task. A task that is taken cannot be outbid."""
        bids = {p["who"]: (p["task"], float(p["bid"])) for p in self.heard.statements("bid")}
        bids |= {agent: (task, math.inf) for (agent, _), task in self.committed().items()}
        leaders: dict[str, tuple[float, str]] = {}
        for agent, (task, bid) in bids.items():
            leaders[task] = max(leaders.get(task, (0.0, "")), (bid, agent))
        return leaders

    @cached_property
    def _offer(self) -> tuple[str, float]:
        worth = {t: gain for t, gain in self.view["worth"].items() if t not in self.ruled_out}
        for claim in self.heard.own.values():
            task, bid = claim.parts.get("task", SKIP), float(claim.parts.get("bid", 0))
            if task in worth and (bid, self.me) > self._leaders.get(task, (0.0, "")):
                return task, bid
        margins = {task: gain - self._price(task) for task, gain in worth.items()}
        free = sorted((task for task in margins if margins[task] > 0), key=lambda t: -margins[t])
        if not free:
            return SKIP, 0.0
        seen, rivals = self.seen, self._unseen_rivals()
        if seen.phase == "execution" or (rivals and seen.round == seen.rounds):
            # It is too late to settle a tie with those out of earshot, so spread out.
            task = seen.rng.choice(free[: 2 * rivals + 1])
            return task, self._price(task) + SMALLEST_RAISE
        second = margins[free[1]] if len(free) > 1 else 0.0
        return free[0], worth[free[0]] - second + SMALLEST_RAISE

    def _unseen_rivals(self) -> int:
        """How many have no known winning bid, and will not see what this agent takes."""
        mates = (member for board in self.seen.boards for member in board.members)
        settled = {self.me, *mates, *(agent for _, agent in self._leaders.values())}
        return 0 if "public_choices" in self.view else max(0, self.view["team"] - len(settled))

    def _price(self, task: str) -> float:
        """The leading bid, or infinity if its bidder would not hear in time of being outbid."""
        if task not in self._leaders:
            return 0.0
        seen, (bid, leader) = self.seen, self._leaders[task]
        in_time = seen.round < seen.rounds or any(leader in each.members for each in seen.boards)
        return bid if seen.phase == "planning" and in_time else math.inf
