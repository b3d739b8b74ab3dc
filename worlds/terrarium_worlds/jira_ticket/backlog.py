"""What each task pays, and what it costs each engineer."""

from __future__ import annotations

from collections import defaultdict

import msgspec

from terrarium_core.log.events import Row
from terrarium_core.log.tables import Tables
from terrarium_worlds.coordination.choices import SKIP
from terrarium_worlds.jira_ticket.instance import PRIORITY_WEIGHTS


class Backlog:
    def __init__(self, db: Tables, *, only_taken: bool = False) -> None:
        where = "id IN (SELECT choice FROM choices)" if only_taken else "1"
        self.weights = {row["name"]: row["value"] for row in db.rows("weights")}
        self.tasks = {
            row["id"]: row | {"tags": msgspec.json.decode(row["tags"])}
            for row in db.rows("tasks", where, order="rowid")
        }

    def pay(self, task: str) -> float:
        weight = PRIORITY_WEIGHTS[self.tasks[task]["priority"]]
        return float(self.weights["tasks_done_bonus"] + self.weights["priority_bonus"] * weight)

    def cost(self, profile: Row, task: str) -> float:
        row, skills = self.tasks[task], profile["skills"]
        tags, effort = row["tags"], row["effort"]
        fit = sum([skills.get(tag, 0.0) for tag in tags]) / len(tags)
        overload = max(0.0, effort - profile["availability"])
        return float(effort / (fit + self.weights["skill_eps"]) + self.weights["load"] * overload)


def profiles(db: Tables, only: str | None = None) -> dict[str, Row]:
    rows = db.rows("agents", order="place") if only is None else [db.get("agents", only) or {}]
    return {
        row["agent"]: {
            "availability": row["availability"],
            "skills": msgspec.json.decode(row["skills"]),
        }
        for row in rows
    }


def claimants(db: Tables) -> dict[str, list[str]]:
    by_task: dict[str, list[str]] = defaultdict(list)
    for row in db.rows("choices", "choice != ?", (SKIP,)):
        by_task[row["choice"]].append(row["agent"])
    return dict(by_task)
