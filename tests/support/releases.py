"""Made-up runs of agents whose true pass rates are known, and how often a gate stops them."""

import random
from collections import Counter

from terrarium_core.log.events import Criterion
from terrarium_core.log.summary import Summary
from terrarium_core.sweeps.cells import Cell
from terrarium_core.sweeps.results import Results
from terrarium_tui import api

CRITERIA = ("read", "wrote", "answered")


def played(rates, repeats, rng, lost=0.0):
    """A failing run misses a criterion, and often later ones. ``lost`` of such runs crash."""

    def cell(task, repeat):
        name, missed = f"{task}-{rng.random()}", set()
        if rng.random() >= rates[task]:
            first = rng.randrange(len(CRITERIA))
            missed = {CRITERIA[first], *(c for c in CRITERIA[first:] if rng.random() < 0.5)}
        criteria = [Criterion(c, "FAIL" if c in missed else "PASS", "") for c in CRITERIA]
        status = "failed" if missed and rng.random() < lost else "finished"
        run = Summary(id=name, status=status, live=False, digest=name, criteria=criteria, seed=1)
        return Cell(name, 1, run, repeat=repeat)

    grid = [
        ({"task": f"task {task}"}, [cell(task, n + 1) for n in range(repeats)])
        for task in range(len(rates))
    ]
    return Results.of("stand-in", [1] * repeats, grid)


def outcomes(old, new, repeats, trials, lost=0.0):
    """The shares of gates that found a regression, that could not tell, and that passed."""
    rng, tally = random.Random(f"{old} {new} {repeats}"), Counter()
    for _ in range(trials):
        found = api.gate(played(new, repeats, rng, lost), played(old, repeats, rng))
        tally["passed" if found.ok else "regressed" if found.worse else "cannot tell"] += 1
    return {name: tally[name] / trials for name in ("regressed", "cannot tell", "passed")}
