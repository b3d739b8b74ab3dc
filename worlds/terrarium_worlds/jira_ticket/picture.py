"""The ticket board: each task with its priority and whoever has taken it."""

from __future__ import annotations

from itertools import groupby

from terrarium_core.log.tables import Tables
from terrarium_core.world.picture import Picture, Span, Tone
from terrarium_worlds.coordination.choices import SKIP
from terrarium_worlds.coordination.drawing import fitted, headline, muted, named, pad, widest
from terrarium_worlds.jira_ticket.backlog import Backlog, claimants

PRIORITY_MARKS: dict[str, tuple[str, Tone]] = {
    "low": ("▁", "muted"),
    "medium": ("▁▃", "plain"),
    "high": ("▁▃▅", "warn"),
    "critical": ("▁▃▅▇", "bad"),
}
EFFORT_CELLS = 8


def ticket_board(db: Tables, width: int) -> Picture:
    backlog, claimed = Backlog(db), claimants(db)
    doubled = sum(len(agents) > 1 for agents in claimed.values())
    taken = f"{len(claimed)} of {len(backlog.tasks)} taken"
    lines = [headline("Tickets", (taken, "muted"), (f"{doubled} twice" * bool(doubled), "bad"))]
    label_width = widest((name.rpartition("::")[2] for name in backlog.tasks), width // 3)
    longest = max(task["effort"] for task in backlog.tasks.values()) or 1
    for issue, group in groupby(backlog.tasks.values(), lambda t: t["id"].rpartition("::")[0]):
        tasks = list(group)
        mark, tone = PRIORITY_MARKS[tasks[0]["priority"]]
        if issue:
            about = f" {tasks[0]['priority']} · {', '.join(tasks[0]['tags'])}"
            lines.append([Span(f"{issue} ", "accent"), Span(mark, tone), muted(about)])
        for task in tasks:
            agents = claimed.get(task["id"], [])
            effort = "━" * max(1, round(task["effort"] / longest * EFFORT_CELLS))
            label = pad(task["id"].rpartition("::")[2], label_width)
            line = [_status(agents), Span(f"{label} ", "plain" if agents else "muted")]
            bar = pad(effort, EFFORT_CELLS)
            line.append(Span(bar, agent=agents[0]) if len(agents) == 1 else muted(bar))
            lines.append(line + _names(agents))
    for label, where in (("skipped", f"choice = '{SKIP}'"), ("deciding", "choice IS NULL")):
        if agents := [row["agent"] for row in db.rows("choices", where, limit=width)]:
            lines.append([muted(label), *_names(agents)])
    return fitted(lines, width)


def _status(agents: list[str]) -> Span:
    if not agents:
        return muted(" ○ ")
    return Span(" ● ", "good") if len(agents) == 1 else Span(" ✗ ", "bad")


def _names(agents: list[str]) -> list[Span]:
    return [span for agent in agents for span in (Span(" "), named(agent))]
