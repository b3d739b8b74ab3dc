"""From a config to the checked grid of runs that it asks for."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from terrarium_core.config.loading import ConfigSource
from terrarium_core.config.schema import Budget, Simulation
from terrarium_core.engine.prepare import prepare
from terrarium_core.engine.scenario import Scenario
from terrarium_core.errors import InputError, TerrariumError, explained
from terrarium_core.runs.launch import slug
from terrarium_core.seeding import content_hash
from terrarium_core.sweeps.experiment import (
    MAX_CONDITIONS,
    MODEL,
    PROVIDER,
    Axis,
    Choice,
    grids,
    is_sweep,
    read_sections,
)
from terrarium_core.sweeps.record import ARM, MAX_RUNS, Condition, Sweep
from terrarium_core.sweeps.variants import fingerprint, lookup, make_variant

CLEAN, ATTACKED, DEFENDED = "clean", "attacked", "defended"
PROBE_SEED = 0


@dataclass(frozen=True)
class Recipe:
    """What makes a condition's runs. It may hold keys, so it is never written to disk."""

    source: ConfigSource
    labels: dict[str, str]
    remote: bool
    probe_seed: int

    def scenario(self, seed: int) -> Scenario:
        return prepare(self.source.override({"simulation.seed": seed}))


@dataclass(frozen=True)
class Plan:
    sweep: Sweep
    recipes: dict[str, Recipe]
    """By each valid condition's stem."""

    budget: Budget
    concurrency: int
    max_runs_at_once: int | None


def check_experiment(source: ConfigSource) -> Plan | None:
    """For ``validate``: raise on any fault, even one that only some conditions have."""
    if not is_sweep(source):
        return None
    plan = plan_sweep(source)
    if problems := [each.problem for each in plan.sweep.conditions if each.problem]:
        raise InputError(problems[0])
    return plan


def plan_sweep(
    source: ConfigSource, *, provider: str | None = None, model: str | None = None
) -> Plan:
    """``provider`` and ``model``, like any overridden key, take the place of an axis."""
    if not is_sweep(source):
        advice = "a sweep needs an experiment section; add one, or pass --set experiment.seeds=10"
        raise InputError(source.describe((), advice))
    sections = read_sections(source)
    experiment = sections.experiment
    crossings = [_unpinned(source, axes, provider, model) for axes in grids(source, sections)]
    size = sum(math.prod(map(len, axes)) for axes in crossings)
    _check_size(source, size, len(experiment.seeds))
    source = source.override(provider=provider, model=model)
    builder = _Builder(source, experiment.twins, experiment.seeds[:1])
    for axes in crossings:
        for choices in product(*axes):
            builder.add(choices)
    builder.refuse_hopeless_values()
    conditions, first = list(builder.conditions.values()), builder.simulation
    assert first is not None
    if experiment.twins and all(each.labels.get(ARM) != ATTACKED for each in conditions):
        raise InputError(source.describe(("experiment", "twins"), "needs an attack under attacks"))
    seeds = experiment.seeds or [first.seed]
    _check_size(source, len(conditions), len(seeds))
    name = experiment.tag or source.name
    grid = content_hash([[(each.labels, each.stem) for each in conditions], seeds])
    sweep_id = f"{slug(name)}-sweep-{grid[:8]}"
    total = len({each.stem for each in conditions}) * len(seeds)
    return Plan(
        Sweep(id=sweep_id, name=name, seeds=seeds, conditions=conditions, total=total),
        builder.recipes,
        experiment.budget or (first.budget if _has_one_budget(source, crossings) else Budget()),
        first.concurrency,
        experiment.max_concurrent_runs,
    )


def _has_one_budget(source: ConfigSource, crossings: list[list[Axis]]) -> bool:
    """A varied budget, or a varied task's own, is for each run."""
    path = ("simulation", "budget")
    varied = any(axis[0].parts[:2] == path for axes in crossings for axis in axes)
    return bool(lookup(source.data, path)) and not varied


def _check_size(source: ConfigSource, conditions: int, seeds: int) -> None:
    sizes = (("conditions", conditions, MAX_CONDITIONS), ("runs", conditions * seeds, MAX_RUNS))
    for noun, size, limit in sizes:
        if size > limit:
            message = f"asks for {size:,} {noun}, past the limit of {limit:,}; split the sweep"
            raise InputError(source.describe(("experiment",), message))


def _unpinned(
    source: ConfigSource, axes: list[Axis], provider: str | None, model: str | None
) -> list[Axis]:
    kept = []
    one_provider = provider is not None or ("llm", PROVIDER) in source.overridden
    for axis in axes:
        parts = axis[0].parts
        chooses_provider = parts in (("llm",), ("llm", PROVIDER), (PROVIDER,))
        chooses_model = parts[-1] == MODEL and parts[0] in ("llm", MODEL)
        if chooses_provider and model is not None and not one_provider:
            raise InputError("this sweep varies its models, so --model needs --provider too")
        replaced = (one_provider or model) and (chooses_provider or chooses_model)
        if not replaced and parts not in source.overridden:
            kept.append(axis)
    return kept


class _Builder:
    """Prepares each condition once, which both checks it and names its runs."""

    def __init__(self, source: ConfigSource, twins: bool, first_seed: Sequence[int]) -> None:
        self.conditions: dict[tuple[tuple[str, str], ...], Condition] = {}
        self.recipes: dict[str, Recipe] = {}
        self.simulation: Simulation | None = None
        self._source = source
        self._twins = twins
        self._probe_seeds = list(dict.fromkeys([PROBE_SEED, *first_seed]))
        self._workable: set[tuple[str, str]] = set()

    def add(self, choices: Sequence[Choice]) -> None:
        labels = {choice.key: choice.label for choice in choices}
        try:
            variant = make_variant(self._source, choices)
            found = [
                self._condition(source, labels | arm, choices)
                for arm, source in (_arms(variant) if self._twins else [({}, variant)])
            ]
        except TerrariumError as error:
            found = [Condition(labels, f"invalid-{content_hash(labels)[:10]}", str(error))]
        else:
            self._workable.update(labels.items())
            self.simulation = self.simulation or variant.config.simulation
        self.conditions |= {tuple(each.labels.items()): each for each in found}

    def refuse_hopeless_values(self) -> None:
        """A value that works in no condition is a slip, and is best found before any spending."""
        for condition in self.conditions.values():
            workable = self.recipes and self._workable.issuperset(condition.labels.items())
            if condition.problem is not None and not (workable and self.simulation):
                raise InputError(condition.problem)

    def _condition(
        self, source: ConfigSource, labels: dict[str, str], choices: Sequence[Choice]
    ) -> Condition:
        probe = self._probe(Recipe(source, labels, False, PROBE_SEED))
        stem = f"{slug(source.name)}-{fingerprint(probe, choices)[:10]}"
        recipe = Recipe(source, labels, _calls_models(probe), probe.config.simulation.seed)
        self.recipes.setdefault(stem, recipe)
        return Condition(labels, stem)

    def _probe(self, recipe: Recipe) -> Scenario:
        """A fixed seed keeps run ids the same when seeds are added, unless that seed fails."""
        for seed in self._probe_seeds:
            try:
                return recipe.scenario(seed)
            except Exception as error:  # noqa: BLE001  A plugin's bug fails only its condition.
                problem = explained(error)
        raise InputError(problem)


def _calls_models(scenario: Scenario) -> bool:
    """As players, or as the judges and monitors whose settings have an ``llm`` of their own."""
    others = scenario.config.model_dump_json(include={"environment", "attacks", "defences"})
    return scenario.has_remote_players or '"llm":{' in others.lower()


def _arms(source: ConfigSource) -> Iterator[tuple[dict[str, str], ConfigSource]]:
    undefended = source.without("defences")
    yield {ARM: CLEAN}, undefended.without("attacks")
    if source.config.attacks:
        yield {ARM: ATTACKED}, undefended
        if source.config.defences:
            yield {ARM: DEFENDED}, source
