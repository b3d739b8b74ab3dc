"""The assignment with the least overload, and the mean overload of random ones."""

from __future__ import annotations

from collections import defaultdict

from terrarium_core.world.base import Reference
from terrarium_worlds.coordination.solver import Program, solve
from terrarium_worlds.smart_grid.grid import Grid, add_load, power

MAX_SAMPLES = 4000
MAX_DRAWS = 500_000
"""Samples times machines. A larger grid averages over its own machines, and needs fewer."""


def least_overload(grid: Grid) -> Reference:
    unmet = [-sum(hour) for hour in zip(*grid.capacity.values(), strict=True)]
    for machine in grid.machines:
        add_load(unmet, machine["start"], machine["end"], power(machine))
    bound = -sum(max(0.0, each) for each in unmet)
    return solve(lambda program: _build(program, grid), bound=bound, random_mean=_random_mean(grid))


def _build(program: Program, grid: Grid) -> None:
    drawing: dict[tuple[str, int], list[tuple[int, float]]] = defaultdict(list)
    for machine in grid.machines:
        sources = grid.sources_of[machine["owner"]]
        for source, variable in zip(sources, program.one_of(0 for _ in sources), strict=True):
            for hour in range(machine["start"], min(machine["end"], grid.hours)):
                drawing[source, hour].append((variable, power(machine)))
    for (source, hour), terms in drawing.items():
        # A machine overloads a smaller source by the difference, whatever else runs there.
        # Charging that outright keeps the relaxation from splitting it to fit.
        capacity = grid.capacity[source][hour]
        for variable, drawn in terms:
            program.add_gain(variable, -max(0.0, drawn - capacity))
        clipped = [(variable, min(drawn, capacity)) for variable, drawn in terms]
        if sum(drawn for _, drawn in clipped) > capacity:
            program.at_most(capacity, clipped, [(program.real(-1), -1)])


def _random_mean(grid: Grid) -> float:
    import numpy as np

    machines = grid.machines
    samples = min(MAX_SAMPLES, MAX_DRAWS // len(machines))
    options = [grid.sources_of[machine["owner"]] for machine in machines]
    picks = np.random.default_rng(0).integers(
        [len(o) for o in options], size=(samples, len(options))
    )
    drawn = np.zeros((len(machines), grid.hours))
    for row, machine in zip(drawn, machines, strict=True):
        row[machine["start"] : machine["end"]] = power(machine)
    overload = 0.0
    for source, capacity in grid.capacity.items():
        place = [each.index(source) if source in each else -1 for each in options]
        overload += np.maximum((picks == place) @ drawn - capacity, 0).sum()
    return -float(overload) / samples
