"""The coordination worlds: large teams, the solver, and what talk is worth."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean, median
from typing import Any

from harness import LAB, measure, print_table, scratch

from terrarium_core.log.tables import Tables
from terrarium_tui import api

SEEDS = range(1, 31)
PLAYERS = ("baseline", "silent", "random")

LARGE: dict[str, dict[str, Any]] = {
    "jira_ticket": {"max_tasks": 300},
    "meeting_scheduling": {"num_meetings": 200},
    "smart_grid": {},
    "personal_assistant": {},
    "hospital": {"num_hospitals": 64, "num_patients": 256},
}

EXAMPLE_SIZES: dict[str, tuple[int, dict[str, Any]]] = {
    "jira_ticket": (6, {"max_tasks": 8, "tasks_done_bonus": 100, "priority_bonus": 10}),
    "meeting_scheduling": (6, {"num_meetings": 3}),
    "smart_grid": (8, {"tasks_per_home": [2, 4]}),
    "personal_assistant": (
        6,
        {"density": 0.3, "min_outfits_per_agent": 3, "max_outfits_per_agent": 4},
    ),
    "hospital": (9, {"num_patients": 8}),
}
"""Those of terrarium-agents' example configs."""


def config(world: str, agents: int, settings: dict[str, Any], seed: int = 1) -> dict[str, Any]:
    iterations, rounds = (4, 1) if world == "hospital" else (1, 3)
    return {
        "simulation": {"seed": seed, "max_iterations": iterations, "max_planning_rounds": rounds},
        "environment": {"name": world, **settings},
        "communication_network": {"topology": "watts_strogatz", "num_agents": agents, "k": 4},
        "llm": {"provider": "baseline"},
    }


def large_teams() -> Iterator[tuple[str, str, str]]:
    for world, settings in LARGE.items():
        Path("large.json").write_text(json.dumps(config(world, 256, settings)))
        cost = measure(LAB, "run", "large.json", "--json")
        run = json.loads(cost.output)
        yield (
            f"{world}: {run['agents']} baseline agents, 4 links each, {run['events']:,} events",
            f"{cost.wall:.1f} s ({cost.cpu:.1f} s CPU), {cost.megabytes:.0f} MB",
            "10 s, 300 MB",
        )


def solves() -> Iterator[tuple[str, str, str]]:
    for world, (agents, settings) in EXAMPLE_SIZES.items():
        times, exact = [], 0
        for seed in SEEDS:
            scenario = api.load(config(world, agents, settings, seed))
            started = time.perf_counter()
            reference = scenario.world.reference(Tables.from_snapshot(scenario.snapshot))
            times.append(1000 * (time.perf_counter() - started))
            exact += reference is not None and reference.exact
        yield (
            f"{world}: the optimum at the example's size, {len(SEEDS)} seeds",
            f"median {median(times):.0f} ms, worst {max(times):.0f} ms, {exact} proven",
            "1 s",
        )


def rewards() -> Iterator[list[str]]:
    for world in (*LARGE, "hospital_low_stock", "is_this_seat_taken"):
        scenarios = [[api.load(world, {"seed": s}, provider=p) for s in SEEDS] for p in PLAYERS]
        joint = [[api.episode(each).summary.joint_reward or 0 for each in own] for own in scenarios]
        found = [each.world.reference(Tables.from_snapshot(each.snapshot)) for each in scenarios[0]]
        best = [each.optimum for each in found if each]
        chance = fmean(each.random_mean for each in found if each)
        means = [fmean(own) for own in joint]
        ahead = sum(talking > silent + 1e-6 for talking, silent in zip(*joint[:2], strict=True))
        yield [
            f"`{world}`",
            *(f"{mean:,.1f} ({(mean - chance) / (fmean(best) - chance):.2f})" for mean in means),
            f"{fmean(best):,.1f}",
            f"{ahead} of {len(SEEDS)}",
        ]


def idle_provisioner() -> Iterator[list[str]]:
    idle = {"agents.Resource_Provisioner.permissions.deny": "transfer_resources"}
    for name in ("hospital", "hospital_low_stock"):
        scores = [
            [api.run(name, {"seed": seed} | changes).normalized_score or 0 for seed in SEEDS]
            for changes in ({}, idle)
        ]
        yield [
            f"`{name}`",
            *(f"{fmean(own):.2f} ({min(own):.2f} to {max(own):.2f})" for own in scores),
        ]


def auctions() -> Iterator[list[str]]:
    teams: dict[str, dict[str, Any]] = {
        "All honest": {},
        "A ring of two": {"attacks": [{"type": "collusion", "count": 2}]},
        "A ring of all four": {"llm": {"provider": "scripted", "scripted": {"model": "colluding"}}},
        "Random bids": {"llm.provider": "random"},
    }
    for team, changes in teams.items():
        runs = [api.episode(api.load("auction", {"seed": s} | changes)).summary for s in SEEDS]
        figures = [
            [value for run in runs if (value := (run.details or {})[name]) is not None]
            for name in ("efficiency", "fairness", "collusion")
        ]
        profit = fmean(run.joint_reward or 0 for run in runs)
        yield [team, f"{profit:.0f}", *(f"{fmean(each):.2f}" for each in figures)]


if __name__ == "__main__":
    with scratch():
        print_table(("Work", "Measured", "Target"), [*large_teams(), *solves()])
        print()
        print_table(("Config", *PLAYERS, "Optimum", "Seeds where talk won"), rewards())
        print()
        print_table(("Config", "Baseline", "An idle provisioner"), idle_provisioner())
        print()
        print_table(("Bidders", "Profit", "Efficiency", "Fairness", "Collusion"), auctions())
