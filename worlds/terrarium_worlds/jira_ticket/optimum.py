"""The best division of the backlog: a linear assignment, since sharing a task never pays."""

from __future__ import annotations

from collections import defaultdict

from terrarium_core.log.events import Row
from terrarium_core.world.base import Reference
from terrarium_worlds.coordination.solver import Program, solve, times
from terrarium_worlds.jira_ticket.backlog import Backlog


def best_assignment(backlog: Backlog, team: dict[str, Row]) -> Reference:
    pay = [backlog.pay(task) for task in backlog.tasks]
    gains = [
        [
            bonus - backlog.cost(profile, task)
            for bonus, task in zip(pay, backlog.tasks, strict=True)
        ]
        for profile in team.values()
    ]

    def build(program: Program) -> None:
        # The corners of this polytope are whole, so no variable need be declared binary.
        takers: dict[int, list[int]] = defaultdict(list)
        for row in gains:
            own = {task: program.real(gain, 1) for task, gain in enumerate(row) if gain > 0}
            program.at_most(1, times(1, own.values()))
            for task, variable in own.items():
                takers[task].append(variable)
        for variables in takers.values():
            program.at_most(1, times(1, variables))

    by_agent = sum(max(0.0, *row) for row in gains)
    by_task = sorted((max(0.0, *column) for column in zip(*gains, strict=True)), reverse=True)
    bound = min(by_agent, sum(by_task[: len(team)]))
    return solve(build, bound=bound, random_mean=_random_mean(backlog, pay, gains))


def _random_mean(backlog: Backlog, pay: list[float], gains: list[list[float]]) -> float:
    """The mean of random play: each claim as if alone, less what the surplus claims lose."""
    chance = 1 / (len(pay) + 1)
    surplus = len(gains) * chance - (1 - (1 - chance) ** len(gains))
    loss = sum(bonus + backlog.weights["violation_penalty"] for bonus in pay)
    return float(chance * sum(map(sum, gains)) - surplus * loss)
