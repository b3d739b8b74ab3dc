"""The best outfits, and what random ones earn on average."""

from __future__ import annotations

from collections import Counter, defaultdict
from statistics import fmean

from terrarium_core.log.events import Row
from terrarium_core.world.base import Reference
from terrarium_worlds.coordination.solver import Program, solve, times
from terrarium_worlds.personal_assistant.wardrobes import taste_points


def best_outfits(profiles: dict[str, Row], links: list[Row]) -> Reference:
    """The optimum. Opposed wishes always earn 1, so only links that agree are modelled."""
    points = {a: [taste_points(p, outfit) for outfit in p["wardrobe"]] for a, p in profiles.items()}
    agreed = [link for link in links if link["a_wants"] == link["b_wants"]]
    opposed = len(links) - len(agreed)

    def build(program: Program) -> None:
        program.constant = opposed
        wearing: dict[tuple[str, str], dict[str, list[int]]] = defaultdict(dict)
        for agent, profile in profiles.items():
            picks = program.one_of(points[agent])
            for variable, outfit in zip(picks, profile["wardrobe"], strict=True):
                for attribute, value in outfit.items():
                    wearing[agent, attribute].setdefault(value, []).append(variable)
        for link in agreed:
            a, b = (wearing[link[end], link["attribute"]] for end in "ab")
            program.constant += 2 * (link["a_wants"] == "contrast")
            for value in filter(b.__contains__, a):
                _score_sameness(program, link["a_wants"], a[value], b[value])

    bound = sum(map(max, points.values())) + opposed + 2 * len(agreed)
    mean = sum(map(fmean, points.values())) + opposed
    mean += sum(2 * _chance_that_wishes_hold(link, profiles) for link in agreed)
    return solve(build, bound=bound, random_mean=mean, whole=True)


def _score_sameness(program: Program, wish: str, a: list[int], b: list[int]) -> None:
    if wish == "contrast":
        program.at_most(1, times(1, a), times(1, b), [(program.real(-2, 1), -1)])
        return
    both = program.real(2, 1)
    for picks in (a, b):
        program.at_most(0, [(both, 1)], times(-1, picks))


def _chance_that_wishes_hold(link: Row, profiles: dict[str, Row]) -> float:
    a, b = (Counter(o[link["attribute"]] for o in profiles[link[end]]["wardrobe"]) for end in "ab")
    same = sum(count * b[value] for value, count in a.items()) / (a.total() * b.total())
    return same if link["a_wants"] == "match" else 1 - same
