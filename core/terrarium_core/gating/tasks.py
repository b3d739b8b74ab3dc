"""The tasks of two sets of runs, matched up, and what keeps a task from being compared."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from terrarium_core.analysis import estimates
from terrarium_core.analysis.estimates import Column, Estimate
from terrarium_core.analysis.metrics import SPENDING, UNKNOWN, Reading
from terrarium_core.log.summary import Summary
from terrarium_core.sweeps.cells import Cell
from terrarium_core.sweeps.grouping import recorded
from terrarium_core.sweeps.record import SUITE, TASK_KEYS, short_key
from terrarium_core.sweeps.results import Results, Row

SITUATION = ("attacks", "user", "communication_network")
"""The sections of a config that are put to the agent, besides its task and its world."""


@dataclass(frozen=True)
class Side:
    """One agent's runs of one task."""

    row: Row

    @cached_property
    def seeds(self) -> dict[int, list[Cell]]:
        """A file that is there twice counts once. A rule's repeats agree, and are still repeats."""
        found: dict[int, list[Cell]] = defaultdict(list)
        plays: Counter[tuple[int, object]] = Counter()
        for cell in self.row.runs:
            run = cell.summary
            play = cell.seed, run and (run.labels or {}).get("repeat")
            plays[play] += 1
            is_repeat = run is not None and run.is_rule_based and plays[play] == 1
            if is_repeat or cell.run_id not in self.row.copies:
                found[cell.seed].append(cell)
        return dict(found)

    @cached_property
    def runs(self) -> list[Summary]:
        return [cell.summary for cell in self.row.runs if cell.summary]

    @cached_property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(metric for cell in self.row.runs for metric in cell.readings))

    def readings(self, metric: str, seed: int) -> list[Reading]:
        """Unlike in a sweep's table, a run that has yet to begin is unknown."""
        found = [c.readings.get(metric, UNKNOWN)._replace(run=c.run_id) for c in self.seeds[seed]]
        if metric in SPENDING:  # An estimate of tokens proves nothing against a count.
            return [each._replace(unknown=each.low != each.high) for each in found]
        return found

    def may_have(self, metric: str) -> bool:
        """Whether the metric applies to the task, even if no run gives a value for it."""
        if metric in SPENDING and not all(run.is_rule_based for run in self.runs):
            return True
        return metric in self.metrics or not any(cell.counts for cell in self.row.runs)


Played = Sequence[tuple[Side, list[int]]]
"""Some tasks, each with the seeds of it that are wanted."""


def column_of(played: Played, metric: str) -> Column:
    """Over a suite the tasks are the samples, and otherwise the seeds are."""
    tasks = [(side.row.labels.get(SUITE), task_of(side.row)) for side, _ in played]
    several = len(set(tasks)) > 1
    return {
        (tasks[place] if several else seed, (place, seed)): side.readings(metric, seed)
        for place, (side, seeds) in enumerate(played)
        for seed in seeds
    }


def mean_over(played: Played, metric: str) -> Estimate:
    return estimates.mean(column_of(played, metric), played[0][0].row.scales[metric])


@dataclass(frozen=True)
class Task:
    """A task, in one condition if it was played in several, as each agent played it."""

    name: str
    old: Side | None
    new: Side | None


def matched_tasks(new: Results, old: Results) -> list[Task]:
    """By name. One whose name alone is new is known by its content."""
    telling = _telling_keys(old) | _telling_keys(new)
    olds, news = (_by_name(results, telling) for results in (old, new))
    lost, added = (
        _by_content({name: side for name, side in own.items() if name not in other})
        for own, other in ((olds, news), (news, olds))
    )
    for content, names in added.items():
        if content and len(names) == len(lost.get(content, ())) == 1:
            olds[names[0]] = olds.pop(lost[content][0])
    return [Task(name, olds.get(name), news.get(name)) for name in news | olds]


def unknown_part(metric: str) -> str:
    return "use is estimated or not known" if metric in SPENDING else "outcome is not known"


def task_of(row: Row) -> str:
    run = next((cell.summary for cell in row.runs if cell.summary), None)
    given = ((run and run.labels) or {}) | row.labels
    own = run.name if run and not run.is_imported else "all runs"
    return next((str(given[key]) for key in TASK_KEYS if key in given), own)


def _telling_keys(results: Results) -> set[str]:
    """The keys that tell conditions of one task apart. Any other may well name the agent."""
    values: dict[tuple[str, str], set[str | None]] = defaultdict(set)
    for row in results.rows:
        task = task_of(row)
        for key in results.keys:
            values[task, key].add(row.labels.get(key))
    return {key for (_, key), seen in values.items() if len(seen) > 1}


def _by_name(results: Results, telling: set[str]) -> dict[str, Side]:
    found = {}
    for row in results.rows:
        labels = sorted(item for item in row.labels.items() if item[0] in telling)
        name = " · ".join([task_of(row), *(f"{short_key(key)} {label}" for key, label in labels)])
        found[name] = Side(row)
    return found


def _by_content(sides: dict[str, Side]) -> dict[tuple[str, ...], list[str]]:
    found = defaultdict(list)
    for name, side in sides.items():
        played = [run for run in side.runs[:1] if not run.is_imported]
        setting = name.removeprefix(task_of(side.row))
        hashes = (run.hashes.get("family") or run.hashes.get("task", "") for run in played)
        found[tuple(x for each in hashes for x in (each, setting))].append(name)
    return found


def changes(old: Side, new: Side) -> Iterator[str]:
    """What differs between the sides, other than the agent."""
    olds, news = ([run for run in side.runs if not run.is_imported] for side in (old, new))
    if not olds or not news:
        return  # A transcript says nothing of its task but its name.
    # Each seed of a family is a problem of its own, and is compared only with itself.
    problems = {
        (run.seed if "family" in run.hashes else None, *map(run.hashes.get, ("task", "grader")))
        for run in olds + news
    }
    families = {run.hashes.get("family") for run in olds + news}
    if len(families) > 1 or len(problems) > len({seed for seed, *_ in problems}):
        yield "its instruction, criteria or settings"
    worlds = {(run.seed, run.hashes.get("world")) for run in olds + news}
    if len(worlds) > len({seed for seed, _ in worlds}):
        yield "the world that it starts from"
    before, after = (recorded(runs[0])[0] for runs in (olds, news))
    paths = (path for path in before | after if before.get(path) != after.get(path))
    sections = {path.partition(".")[0] for path in paths}
    yield from (f"its {section} section" for section in SITUATION if section in sections)


def judged_apart(old: Side, new: Side) -> bool:
    """Whether a difference of judges could pass for one of agents, or hide one."""
    judges = [
        {m for r in side.runs if r.judging and (r.criteria or r.attacks) for m in r.judging.models}
        for side in (old, new)
    ]
    return all(judges) and judges[0].isdisjoint(judges[1])
