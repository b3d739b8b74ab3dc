"""The solver and the mean of random play, against trying every assignment."""

import json
import math
import random
from itertools import product
from pathlib import Path
from statistics import fmean

import pytest

from support.worlds import CHOICE_WORLDS, first_state, reference_of, reward, world_config
from terrarium_tui import api
from terrarium_worlds.coordination import solver
from terrarium_worlds.hospital.services import CAPACITY, RESOURCES, staff

SMALL = {
    "jira_ticket": (3, {"max_tasks": 4, "violation_penalty": 0}),
    "meeting_scheduling": (2, {"num_meetings": 3, "timeline_length": 2}),
    "personal_assistant": (4, {"min_outfits_per_agent": 3, "max_outfits_per_agent": 4}),
    "smart_grid": (3, {"tasks_per_home": [1, 2], "timeline_length": 8}),
}


def every_reward(scenario):
    world, db = scenario.world, first_state(scenario)
    domains = {
        (agent, name): values
        for agent in scenario.setup.agents
        for name, values in world.domains(db, agent).items()
    }
    if math.prod(map(len, domains.values())) > 5000:
        return
    for choices in product(*domains.values()):
        for key, choice in zip(domains, choices, strict=True):
            db.update("choices", key, {"choice": choice})
        yield world.score(db, ()).joint


@pytest.mark.parametrize("world", CHOICE_WORLDS)
def test_the_optimum_and_the_random_mean_match_brute_force(world):
    agents, settings = SMALL[world]
    for seed in range(5):
        scenario = api.load(world_config(world, agents, seed, **settings))
        rewards, found = list(every_reward(scenario)), reference_of(scenario)
        assert (found.optimum, found.exact) == (pytest.approx(max(rewards)), True)
        sampled = world == "smart_grid"
        assert found.random_mean == pytest.approx(fmean(rewards), rel=0.02 if sampled else 1e-9)


def test_a_crowded_soft_meeting_matches_brute_force():
    soft = {"id": "a", "kind": "soft", "start": 0, "end": 3, "participants": ["A", "B", "C"]}
    strict = [
        {"id": f"s{slot}", "kind": "strict", "start": slot, "end": slot + 1, "participants": [who]}
        for slot, who in enumerate("ABC")
    ]
    instance = {"agents": list("ABC"), "timeline_length": 3, "meetings": [soft, *strict]}
    Path("i.json").write_text(json.dumps(instance))
    scenario = api.load(world_config("meeting_scheduling", instance="i.json"))
    rewards, found = list(every_reward(scenario)), reference_of(scenario)
    assert (found.optimum, found.random_mean) == pytest.approx((max(rewards), fmean(rewards)))


def hospital_with(patients, hospitals, units=50):
    stores = [*hospitals, "Resource_Provisioner"]
    instance = {
        "agents": staff(hospitals),
        "hospitals": hospitals,
        "patients": [
            {
                "id": f"P{number}",
                "arrival": arrival,
                "pathway": [{"service": service, "duration": hours} for service, hours in steps],
            }
            for number, (arrival, steps) in enumerate(patients)
        ],
        "inventory": {store: dict.fromkeys(RESOURCES, units) for store in stores},
    }
    Path("i.json").write_text(json.dumps(instance))
    return api.load(world_config("hospital", instance="i.json"))


def least_waiting(patients, hospitals):
    """Try every order of booking and every hospital. Some such order gives any best schedule."""

    def search(progress, taken):
        open_ = [n for n, (done, _, _) in enumerate(progress) if done < len(patients[n][1])]
        if not open_:
            return sum(end - patients[n][0] for n, (_, end, _) in enumerate(progress))
        totals = []
        for n, hospital in product(open_, hospitals):
            done, start, at = progress[n]
            service, hours = patients[n][1][done]
            start += 4 * (at not in (None, hospital))
            while any(
                taken.count((hospital, service, hour)) >= CAPACITY[service]
                for hour in range(start, start + hours)
            ):
                start += 1
            used = [(hospital, service, hour) for hour in range(start, start + hours)]
            after = [*progress[:n], (done + 1, start + hours, hospital), *progress[n + 1 :]]
            totals.append(search(after, taken + used))
        return min(totals)

    return search([(0, arrival, None) for arrival, _ in patients], [])


@pytest.mark.parametrize("hospitals", [["N"], ["N", "S"]])
@pytest.mark.parametrize("seed", range(4))
def test_the_hospital_optimum_matches_brute_force(hospitals, seed):
    rng = random.Random(seed)
    pathways = (["Radiology", "Surgery"], ["Surgery", "Radiology"], ["Surgery"])
    patients = [(rng.randint(0, 1), [(s, rng.randint(1, 4)) for s in each]) for each in pathways]
    found = reference_of(hospital_with(patients, hospitals))
    assert (found.optimum, found.exact) == (3000 - least_waiting(patients, hospitals), True)


def test_a_hospital_with_long_waits_or_too_little_stock_gets_a_true_bound():
    queue = [(0, [("Surgery", 10)])] * 3
    found = reference_of(hospital_with(queue, ["N"]))
    assert not found.exact
    assert 3000 - least_waiting(queue, ["N"]) <= found.optimum < 3000 - 30
    assert not reference_of(hospital_with(queue[:1], ["N"], units=0)).exact


def test_random_hospital_staff_earn_the_stated_mean():
    gaps = []
    for seed in range(8):
        scenario = api.load("hospital", {"seed": seed}, provider="random")
        found = reference_of(scenario)
        gaps.append((reward(scenario) - found.random_mean) / (found.optimum - found.random_mean))
    assert abs(fmean(gaps)) < 0.25


@pytest.mark.parametrize("limit", ["MAX_LINEAR_TERMS", "MAX_INTEGER_TERMS", "MAX_CPU_SECONDS"])
def test_past_a_work_limit_the_optimum_is_a_marked_bound_and_the_digest_is_the_same(
    limit, monkeypatch
):
    solved = api.run("smart_grid")
    monkeypatch.setattr(solver, limit, 0)
    bounded = api.run("smart_grid")
    assert (solved.optimum_exact, bounded.optimum_exact) == (True, False)
    assert solved.optimum <= bounded.optimum < 0
    assert bounded.digest == solved.digest


@pytest.mark.parametrize("name", ["hospital", "is_this_seat_taken"])
def test_an_optimum_that_the_run_is_too_short_to_reach_is_a_bound(name):
    size = {"communication_network.num_agents": 3} if "seat" in name else {}
    short = api.run(name, size | {"simulation.max_iterations": 1}, provider="silent")
    whole = reference_of(api.load(name, size))
    assert whole.exact and (short.optimum, short.optimum_exact) == (whole.optimum, False)
