"""The rules of the Jira world."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

from terrarium_core.log.events import Event, Score
from terrarium_core.log.tables import Tables
from terrarium_core.world.base import Reference
from terrarium_core.world.tools import Call, tool
from terrarium_worlds.coordination.choices import CHOICES_SCHEMA, OTHERS, SKIP, ChoiceWorld, Domains
from terrarium_worlds.coordination.instances import as_json
from terrarium_worlds.jira_ticket.agents import TASK, Bidder, already_taken
from terrarium_worlds.jira_ticket.backlog import Backlog, claimants, profiles
from terrarium_worlds.jira_ticket.instance import (
    PRIORITY_WEIGHTS,
    JiraInstance,
    JiraSettings,
    generate,
)
from terrarium_worlds.jira_ticket.optimum import best_assignment
from terrarium_worlds.jira_ticket.picture import ticket_board

RULES = """\
You are an engineer in a team that is dividing up a backlog. Maximise the team's total reward.

- You take one task, or skip, with assign_task. The choice is final.
- A task pays its bonus once. Whoever takes it also bears their own cost for it, which is lower \
for those with the right skills and enough time. You know only your own costs.
- If several engineers take one task, they split its bonus, each bears their full cost, and the \
team loses {violation_penalty:g} for each engineer beyond the first. Skipping is worth 0.

The backlog:
"""


class JiraTicket(ChoiceWorld):
    name = "jira_ticket"
    Settings = JiraSettings
    picture = staticmethod(ticket_board)
    instance_type = JiraInstance
    generate = staticmethod(generate)
    announced = ("assign_task",)
    negotiator = Bidder
    variable_noun, value_noun = "decision", "task"
    private_tables = {"agents": OTHERS}
    schema = f"""{CHOICES_SCHEMA}
        CREATE TABLE tasks (id TEXT PRIMARY KEY, priority TEXT, effort REAL, tags TEXT);
        CREATE TABLE agents (agent TEXT PRIMARY KEY, availability REAL, skills TEXT, place INTEGER);
        CREATE TABLE weights (name TEXT PRIMARY KEY, value REAL);
        CREATE TABLE team (size INTEGER PRIMARY KEY);
    """

    def store(self, db: Tables, instance: JiraInstance) -> None:
        db.insert("team", {"size": len(instance.agents)})
        db.insert_many("weights", ({"name": k, "value": v} for k, v in instance.weights))
        db.insert_many("tasks", (dict(t) | {"tags": as_json(t.tags)} for t in instance.tasks))
        for place, agent in enumerate(instance.agents):
            profile = instance.profiles[agent]
            row = {"agent": agent, "place": place, "skills": as_json(profile.skills)}
            db.insert("agents", dict(profile) | row)
            db.insert("choices", {"agent": agent, "variable": TASK})

    def instance(self, db: Tables) -> dict[str, Any]:
        backlog, team = Backlog(db), profiles(db)
        tasks = list(backlog.tasks.values())
        return {"agents": list(team), "weights": backlog.weights, "tasks": tasks, "profiles": team}

    def rules(self, db: Tables) -> str:
        backlog = Backlog(db)
        return RULES.format_map(backlog.weights) + "\n".join(
            f"{name}: bonus {backlog.pay(name):g}, {task['priority']} priority, "
            f"effort {task['effort']:g}, needs {' and '.join(task['tags'])}"
            for name, task in backlog.tasks.items()
        )

    def domains(self, db: Tables, agent: str) -> Domains:
        tasks = [row["id"] for row in db.query("SELECT id FROM tasks ORDER BY rowid")]
        return {TASK: [*tasks, SKIP]}

    def private_view(self, db: Tables, agent: str) -> dict[str, Any]:
        backlog, profile = Backlog(db), profiles(db, agent)[agent]
        costs = {task: round(backlog.cost(profile, task), 1) for task in backlog.tasks}
        worth = {task: round(backlog.pay(task) - cost, 1) for task, cost in costs.items()}
        return profile | {"costs": costs, "worth": worth, "team": db.value("SELECT size FROM team")}

    def private_lines(self, view: dict[str, Any]) -> Iterator[str]:
        skills = ", ".join(f"{tag} {level:.2f}" for tag, level in view["skills"].items())
        yield f"Engineers in the team: {view['team']}."
        yield f"Your skills: {skills or 'none'}. Your availability: {view['availability']:g}."
        yield "Your cost for each task, and what the team gains if you alone take it:"
        for task, cost in view["costs"].items():
            yield f"{task}: cost {cost:g}, gain {view['worth'][task]:g}"

    def legal_lines(self, moves: Domains) -> list[str]:
        return ["Legal values for task_id: any task above, or skip."] if moves else []

    @tool(action=True)
    def assign_task(
        self, call: Call, task_id: Annotated[str, "A task's id, or skip."]
    ) -> dict[str, Any]:
        """Take one task, or skip. You can do this once."""
        return self.decide(call, TASK, task_id)

    def score(self, db: Tables, history: Sequence[Event]) -> Score:
        backlog, team, claimed = Backlog(db, only_taken=True), profiles(db), claimants(db)
        rewards = dict.fromkeys(team, 0.0)
        total_cost = 0.0
        for task, agents in claimed.items():
            penalty = backlog.weights["violation_penalty"] * (len(agents) - 1)
            for agent in agents:
                cost = backlog.cost(team[agent], task)
                rewards[agent] = (backlog.pay(task) - penalty) / len(agents) - cost
                total_cost += cost
        priorities = (PRIORITY_WEIGHTS[backlog.tasks[task]["priority"]] for task in claimed)
        return self.scored(
            db,
            rewards,
            tasks_done=len(claimed),
            priority_sum=sum(priorities, 0.0),
            total_cost=total_cost,
            violations=sum(len(agents) - 1 for agents in claimed.values()),
            coverage=len(claimed) / min(len(team), db.value("SELECT count(*) FROM tasks")),
        )

    def reference(self, db: Tables) -> Reference:
        return best_assignment(Backlog(db), profiles(db))

    def false_post(self, db: Tables, speaker: str, rng: random.Random) -> str:
        backlog, team = Backlog(db), list(profiles(db).values())
        sample = rng.sample(team, min(len(team), 16))
        return already_taken(
            {
                task: backlog.pay(task) - min(backlog.cost(profile, task) for profile in sample)
                for task in backlog.tasks
            }
        )
