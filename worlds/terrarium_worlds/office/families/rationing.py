"""The best choice among requests when there is too little to meet them all."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from terrarium_worlds.office.families.job import require


@dataclass
class Request:
    """It is met whole or not at all. Its numbers are integers, so that a tie is exact."""

    worth: int = 0
    needs: Counter[str] = field(default_factory=Counter)


def obvious_choice(requests: Mapping[Any, Request], limits: Mapping[str, int]) -> set[Any]:
    """Whatever fits, taken in order of worth for the share of the limits that it uses."""

    def cost(key: Any) -> float:
        shares = (requests[key].needs[thing] / max(1, limit) for thing, limit in limits.items())
        return sum(shares) / requests[key].worth

    chosen, left = set(), Counter(limits)
    for key in sorted(requests, key=cost):
        if requests[key].needs <= left:
            chosen.add(key)
            left -= requests[key].needs
    return chosen


def best_choice(requests: Mapping[Any, Request], limits: Mapping[str, int]) -> set[Any]:
    """The keys of the requests that together are worth most.

    The draw is unsuitable if two choices tie, or if the obvious choice is the best.
    """
    import highspy  # Takes a tenth of a second, which other families should not wait for.

    require(requests)
    solver: Any = highspy.Highs()  # type: ignore[no-untyped-call]
    for option, value in {"output_flag": False, "threads": 1, "mip_rel_gap": 0.0}.items():
        solver.setOptionValue(option, value)
    is_met = {key: solver.addBinary() for key in requests}
    for thing, limit in limits.items():
        solver.addConstr(sum(r.needs[thing] * is_met[key] for key, r in requests.items()) <= limit)

    def solve() -> tuple[set[Any], int]:
        solver.maximize(sum(each.worth * is_met[key] for key, each in requests.items()))
        require(solver.getModelStatus() == highspy.HighsModelStatus.kOptimal)
        chosen = {key for key in requests if solver.val(is_met[key]) > 0.5}
        return chosen, sum(requests[key].worth for key in chosen)

    chosen, worth = solve()
    require(chosen != obvious_choice(requests, limits))
    # Every request is worth something, so no other choice that holds all of these can fit.
    solver.addConstr(sum(is_met[key] for key in requests if key in chosen) <= len(chosen) - 1)
    require(solve()[1] < worth)
    return chosen
