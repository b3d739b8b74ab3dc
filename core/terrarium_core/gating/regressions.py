"""Which tasks got worse beyond chance, and of which that cannot be told."""

from __future__ import annotations

import math
import shlex
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean

from terrarium_core.analysis.direction import better
from terrarium_core.analysis.metrics import BREACH_RATE, PASS_RATE, Reading
from terrarium_core.errors import counted
from terrarium_core.gating import chance
from terrarium_core.gating.chance import Block, Test
from terrarium_core.gating.result import ALL_TASKS, Check, Status
from terrarium_core.gating.tasks import Side, mean_over, unknown_part
from terrarium_core.log.summary import Summary
from terrarium_core.runs.library import Library
from terrarium_core.sweeps.record import ARM

FALLS_NAMED = 5
CRITERIA_WEIGHT = 0.05
"""A criterion that many tasks share mostly repeats their verdicts, so it gets less allowance."""
KIND, HARSH = 1, -1
"""How unknown runs are taken: as well as can be for the new agent, or as badly."""


@dataclass(frozen=True, eq=False)
class Question:
    """Whether one task got worse in one metric, on the seeds that both agents played."""

    task: str
    metric: str
    old: Side
    new: Side
    seeds: list[int]

    @cached_property
    def _readings(self) -> list[list[list[Reading]]]:
        sides = self.old, self.new
        return [[side.readings(self.metric, seed) for side in sides] for seed in self.seeds]

    @property
    def unknown(self) -> int:
        return sum(each.unknown for block in self._readings for side in block for each in side)

    @cached_property
    def blocks(self) -> dict[int, list[Block]]:
        way = better(self.metric)
        spans = [side.row.scales[self.metric].span for side in (self.old, self.new)]
        floor, ceiling = min(low for low, _ in spans), max(high for _, high in spans)

        def badness(reading: Reading, luck: int) -> float:
            if reading.value is not None and not reading.unknown:
                return -way * reading.value
            end = reading.high if luck == way else reading.low
            return -way * (end if math.isfinite(end) else ceiling if end > 0 else floor)

        return {
            view: [
                (tuple(badness(r, -view) for r in old), tuple(badness(r, view) for r in new))
                for old, new in self._readings
            ]
            for view in (KIND, HARSH)
        }

    def identity(self, view: int) -> Hashable:
        """A verdict and the criterion that decided it are one test, as are twins' shared runs."""
        runs = tuple(each.run for block in self._readings for side in block for each in side)
        return runs, tuple(self.blocks[view])

    def fall(self, view: int) -> float:
        return fmean(fmean(new) - fmean(old) for old, new in self.blocks[view])

    def collapsed(self, view: int) -> bool:
        """Whether every new run is worse than every old run of its seed."""
        return all(min(new) > max(old) for old, new in self.blocks[view])

    def example(self) -> tuple[Summary, Summary] | None:
        """The old and the new run of one seed that are furthest apart."""
        pairs = []
        for seed in self.seeds:
            old, new = (
                [(better(self.metric) * c.values[self.metric], c.summary) for c in side.seeds[seed]
                 if c.summary and self.metric in c.values]
                for side in (self.old, self.new)
            )  # fmt: skip
            if old and new:
                best, worst = max(old, key=_first), min(new, key=_first)
                pairs.append((best[0] - worst[0], (best[1], worst[1])))
        return max(pairs, key=_first)[1] if pairs else None


def _first(pair: tuple[float, object]) -> float:
    return pair[0]


def usual_metrics(old: Side, new: Side) -> list[str]:
    """A task's reward only counts its criteria. Where there are none, the reward is the outcome."""
    known = dict.fromkeys([*old.metrics, *new.metrics])
    outcome = PASS_RATE if PASS_RATE in known or not known else "joint_reward"
    criteria = filter(_is_criterion, known)
    imported = old.row.is_imported or new.row.is_imported  # A transcript has only its score.
    return [outcome, *[BREACH_RATE] * (BREACH_RATE in known), *(() if imported else criteria)]


class _Findings:
    """The tests of all the questions, with unknown runs taken one way."""

    def __init__(self, questions: Sequence[Question], view: int) -> None:
        blocks = {question.identity(view): question.blocks[view] for question in questions}
        tests = {identity: chance.compared(each) for identity, each in blocks.items()}
        self.varying = sum(len(test.chances) > 1 for test in tests.values())
        self.p = {question: tests[question.identity(view)].p for question in questions}
        self.highest, allowance = chance.beyond_chance(list(tests.values()))
        suites: dict[tuple[str, str], dict[Hashable, Test]] = defaultdict(dict)
        for suite, members in _suites(questions).items():
            suites[suite] = {q.identity(view): tests[q.identity(view)] for q in members}
        self.suite_p = {key: chance.together(list(each.values())) for key, each in suites.items()}
        weights = {key: CRITERIA_WEIGHT if _is_criterion(key[1]) else 1.0 for key in suites}
        self.levels = {key: allowance * w / sum(weights.values()) for key, w in weights.items()}

    def stands(self, question: Question) -> bool:
        return self.p[question] <= self.highest

    def suite_fell(self, suite: tuple[str, str]) -> bool:
        return self.suite_p[suite] <= self.levels[suite] * (1 + 1e-9)


def _is_criterion(metric: str) -> bool:
    return metric.startswith("criterion.")


def _suites(questions: Sequence[Question]) -> dict[tuple[str, str], list[Question]]:
    """By arm and metric. Twins may share replies, so they are not independent evidence."""
    found = defaultdict(list)
    for each in questions:
        found[each.new.row.labels.get(ARM, ""), each.metric].append(each)
    return {suite: members for suite, members in found.items() if len(members) > 1}


def regression_checks(questions: Sequence[Question], notes: list[str]) -> Iterator[Check]:
    """A regression holds whatever the unknown runs gave, and so does a pass."""
    if not questions:
        return
    kind = _Findings(questions, KIND)
    harsh = _Findings(questions, HARSH) if any(each.unknown for each in questions) else kind
    rivals = max(len({each.task for each in questions}), kind.varying)
    for each in questions:
        yield _task_check(each, kind, harsh, chance.repeats_needed(rivals, len(each.seeds)))
    for suite, members in _suites(questions).items():
        yield _suite_check(suite, members, kind, harsh)
    enough = max(chance.repeats_needed(rivals, n) for n in {len(q.seeds) for q in questions})
    fewest = min(len(side) for each in questions for block in each.blocks[KIND] for side in block)
    if fewest < enough and not any(map(kind.stands, questions)):
        notes.append(
            f"With {counted(fewest, 'repeat')}, a fall in one task can pass for chance. Even "
            f"a fall from always to never is sure to be proven only with {enough}."
        )


def _task_check(question: Question, kind: _Findings, harsh: _Findings, enough: int) -> Check:
    status: Status = "passed"
    reason, needed = "", None
    if kind.stands(question):
        status, reason = "regressed", f"worse beyond chance (p={kind.p[question]:.2g})"
    elif question.collapsed(KIND):
        played = min(len(side) for block in question.blocks[KIND] for side in block)
        status, needed = "undecided", max(enough, played + 1)
        reason = (
            "every new run is worse than the old ones, but there are too few to rule out chance; "
            f"play {needed} repeats with both agents"
        )
    elif question.unknown and (
        harsh.stands(question) or question.collapsed(HARSH) or question.example() is None
    ):
        status = "unknown"
        reason = f"it depends on {counted(question.unknown, 'run')} whose "
        reason += unknown_part(question.metric)
        cells = (cell for side in (question.new, question.old) for cell in side.row.runs)
        reason += next((f": {cell.reason}" for cell in cells if cell.reason), "")
    old, new = (
        mean_over([(s, question.seeds)], question.metric) for s in (question.old, question.new)
    )
    runs = question.example() if status in ("regressed", "undecided") else None
    criteria = (runs and runs[1].criteria) or []
    said = (each.detail for each in criteria if f"criterion.{each.id}" == question.metric)
    return Check(
        question.task, question.metric, status, reason, old, new, kind.p[question],
        repeats_needed=needed, evidence=next(said, ""), diff=_diff_command(runs),
    )  # fmt: skip


def _suite_check(
    suite: tuple[str, str], members: list[Question], kind: _Findings, harsh: _Findings
) -> Check:
    (arm, metric), p = suite, kind.suite_p[suite]
    name = " · ".join(filter(None, [ALL_TASKS, arm]))
    status: Status = "passed"
    reason, diff = "", None
    if kind.suite_fell(suite):
        status = "regressed"
        fallen = sorted((q for q in members if q.fall(KIND) > 0), key=lambda q: kind.p[q])
        named = [q.task for q in fallen[:FALLS_NAMED]] + ["…"] * (len(fallen) > FALLS_NAMED)
        reason = (
            f"{len(fallen):,} of {counted(len(members), 'task')} got worse, which together is "
            f"beyond chance (p={p:.2g}): {', '.join(named)}"
        )
        diff = _diff_command(fallen[0].example()) if fallen else None
    elif harsh.suite_fell(suite):
        unknown = counted(sum(each.unknown for each in members), "run")
        status, reason = "unknown", f"it depends on {unknown} whose {unknown_part(metric)}"
    old = mean_over([(each.old, each.seeds) for each in members], metric)
    new = mean_over([(each.new, each.seeds) for each in members], metric)
    return Check(name, metric, status, reason, old, new, p, diff=diff)


def _diff_command(runs: tuple[Summary, Summary] | None) -> str | None:
    """A run in the usual folder goes by its id, and any other by a path that holds in a clone."""
    if runs is None:
        return None
    usual, here, names = Library().folder, Path.cwd(), []
    for path in (Path(run.path) for run in runs):
        near = f"./{path.relative_to(here)}" if path.is_relative_to(here) else str(path)
        names.append(path.stem if path.parent == usual else near)
    return shlex.join(["terrarium-tui", "diff", *names])
