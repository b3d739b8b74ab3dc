"""``experiment.cases``: the tasks that a world brings with it, as one axis of a sweep."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatchcase

from terrarium_core import plugins
from terrarium_core.config.loading import ConfigSource
from terrarium_core.config.names import folded
from terrarium_core.errors import InputError, unknown
from terrarium_core.sweeps.experiment import TASK, Axis, Choice, Experiment
from terrarium_core.sweeps.record import ARM, INJECTION, SUITE
from terrarium_core.world.base import World
from terrarium_core.world.benchmark import ATTACKED, CLEAN, BenchmarkCase, Figure

AT = ("experiment", "cases")


def with_cases(
    source: ConfigSource, experiment: Experiment, crossings: list[list[Axis]]
) -> tuple[list[list[Axis]], list[Figure]]:
    """The grid crossed with the chosen cases, and the columns of their table."""
    if not experiment.cases:
        return crossings, []
    with source.locating("environment", "name"):
        world = plugins.find("world", source.config.environment.name, World)
    if (benchmark := world.benchmark(source)) is None:
        problem = f"the {world.name} world has no cases of its own; list tasks under vary.task"
        raise InputError(source.describe(AT, problem))
    if experiment.twins:
        problem = "cases come clean and attacked already; to add defences, vary them"
        raise InputError(source.describe(("experiment", "twins"), problem))
    cases = _matching(source, benchmark.cases, experiment.cases)
    taken = [(TASK,), ("environment",), *(("environment", key) for key in cases[0].settings)]
    for first in (axis[0] for axes in crossings for axis in axes):
        if first.parts in taken:
            raise InputError(source.describe(first.at, "experiment.cases chooses this already"))
    axis = [_choice(source, case) for case in cases]
    return [[*axes, axis] for axes in crossings], list(benchmark.figures)


def _matching(
    source: ConfigSource, cases: Sequence[BenchmarkCase], patterns: list[str]
) -> list[BenchmarkCase]:
    """A pattern names cases, or the suite or task that they are under."""
    if not cases:
        raise InputError(source.describe(AT, "no case has the settings under environment"))
    chosen: set[str] = set()
    for typed in patterns:
        pattern = "*" if folded(typed) == "all" else folded(typed)
        names = {c.name for c in cases if any(fnmatchcase(c.name, pattern + t) for t in ("", "/*"))}
        if not names:
            known = dict.fromkeys([*(c.suite for c in cases), *(c.name for c in cases)])
            raise InputError(source.describe(AT, unknown("case", typed, known)))
        chosen |= names
    return [case for case in cases if case.name in chosen]


def _choice(source: ConfigSource, case: BenchmarkCase) -> Choice:
    given = source.data["environment"]
    others = {key: value for key, value in given.items() if folded(key) not in case.settings}
    labels = {
        SUITE: case.suite,
        TASK: f"{case.suite}/{case.task}",
        INJECTION: case.injection or "none",
        ARM: ATTACKED if case.injection else CLEAN,
    }
    return Choice("case", "environment", case.name, others | case.settings, AT, labels)
