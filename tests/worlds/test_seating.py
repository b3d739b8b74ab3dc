"""The seating world, on instances that are small enough to work out by hand or by brute force."""

import json
from itertools import permutations
from pathlib import Path

import pytest

from support.worlds import first_state, of_kind, reference_of, reward, step, world_config
from terrarium_core.errors import InputError
from terrarium_tui import api
from terrarium_worlds.is_this_seat_taken.records import seat_columns

WORLD = "IsThisSeatTakenEnvironment"
ROW = {
    "agents": ["Ann", "Ben", "Cy"],
    "seats": [["window", "middle", "middle", "aisle"]],
    "profiles": {
        "Ann": {"seat": "seat_1_2", "likes": "window", "dislikes": "middle", "near": "Ben"},
        "Ben": {"seat": "seat_1_1", "likes": "middle", "loudness": 0.9},
        "Cy": {"seat": "seat_1_3", "likes": "aisle", "alone": True, "far": "Ann"},
    },
}


def row(**changes):
    Path("row.json").write_text(json.dumps(ROW | changes))
    return api.load(world_config(WORLD, 3, instance="row.json"))


def test_a_swap_needs_someone_to_stand_and_each_move_is_paid_for():
    scenario = row()
    assert api.episode(scenario, []).summary.agent_rewards == {"Ann": 0, "Ben": 0, "Cy": -2}
    plan = [
        step("Ann", "move", seat_id="seat_1_1"),
        step("Ben", "stand"),
        step("Ben", "settle"),
        step("Ann", "move", seat_id="SEAT_1_1"),
        step("Ben", "move", seat_id="seat_1_2"),
        step("Cy", "move", seat_id="seat_1_4"),
    ]
    episode = api.episode(scenario, plan)
    assert [call.ok for call in of_kind(episode, "tool_call")] == [0, 1, 0, 1, 1, 1]
    assert episode.summary.agent_rewards == {"Ann": 1.25, "Ben": 0.25, "Cy": 1.25}
    assert (reference_of(scenario).optimum, reference_of(scenario).exact) == (2.75, True)


def test_pressure_costs_its_author_wears_down_tolerance_and_fades():
    scenario = row()
    plan = [step("Ben", "complain", agent_id="ann"), step("Ben", "request_move", agent_id="Cy")]
    episode = api.episode(scenario, plan)
    assert episode.summary.agent_rewards == {"Ann": -1, "Ben": -0.3, "Cy": -2}
    assert {post.text for post in of_kind(episode, "post")} == {"Ann, you are bothering me."}
    db, world = first_state(scenario), scenario.world
    db.apply(of_kind(episode, "change"))
    assert world.view(db, "Ann")["pressure"] == "building"
    for _ in range(2):
        world.next_iteration(db)
    assert world.score(db, ()).agents["Ann"] == 0


@pytest.mark.parametrize(
    ("scenario", "cols", "roles"),
    [
        ("airplane", 6, "window middle aisle aisle middle window"),
        ("airplane", 3, "window aisle window"),
        ("bus", 3, "window middle aisle"),
        ("cinema", 5, "window aisle front aisle window"),
        ("taxi", 2, "front front"),
        ("wedding", 3, "edge edge edge"),
    ],
)
def test_floor_plans(scenario, cols, roles):
    loaded = api.load(world_config(WORLD, layout_type=scenario, cols=cols))
    assert loaded.world.instance(first_state(loaded))["seats"][0] == roles.split()


@pytest.mark.parametrize("seed", range(4))
def test_the_optimum_is_that_of_brute_force(seed):
    scenario = api.load(world_config(WORLD, 3, seed, scenario_type="bus", cols=3, rows=2))
    db, world = first_state(scenario), scenario.world
    for agent in scenario.setup.agents[: seed % 3]:
        db.update("wishes", agent, {"tolerance": 0.4})
    found, start = world.reference(db), {each["agent"]: each["seat"] for each in db.rows("agents")}
    seats = [f"seat_{r}_{c}" for r in (1, 2) for c in (1, 2, 3)] + [None] * 3
    rewards = []
    for chosen in set(permutations(seats, 3)):
        for agent, seat in zip(start, chosen, strict=True):
            db.update("agents", agent, seat_columns(seat))
            db.update("moods", agent, {"moves": int(seat not in (None, start[agent]))})
        rewards.append(world.score(db, ()).joint)
    assert (found.optimum, found.exact) == (max(rewards), True)


def test_talk_pays_and_a_settled_room_ends_early():
    talking, silent = (
        [api.load("is_this_seat_taken", {"seed": seed}, provider=who) for seed in range(1, 5)]
        for who in ("baseline", "silent")
    )
    assert sum(map(reward, talking)) > sum(map(reward, silent))
    long = api.episode(api.load("is_this_seat_taken", {"simulation.max_iterations": 50}))
    assert long.summary.complete and of_kind(long, "round")[-1].iteration < 10


def test_a_seated_agent_is_not_told_where_strangers_sit():
    scenario = row()
    text = scenario.world.describe(scenario.world.view(first_state(scenario), "Ben"))
    assert "Ann is next to you" in text and "Cy" not in text and "seat_1_4" not in text


def test_a_persona_shapes_the_prompt_and_shifts_only_two_traits():
    def drawn(**settings):
        scenario = api.load(world_config(WORLD, **settings))
        db = first_state(scenario)
        return db.peek("traits", "Bo"), scenario.world.view(db, "Bo")["personality"]

    (plain, nothing), (loud, words) = drawn(), drawn(personas={"agent_1": "Diplomat"})
    assert not nothing and "extremely outgoing" in words and loud["scent"] == plain["scent"]
    assert loud["loudness"] == pytest.approx(min(1, plain["loudness"] + 0.3), abs=0.002)
    with pytest.raises(InputError, match=r"persona.*diplomat"):
        drawn(persona="diplomatt")
    with pytest.raises(InputError, match="agent_9"):
        drawn(personas={"agent_9": "diplomat"})


def test_an_instance_that_cannot_be_is_refused():
    with pytest.raises(InputError, match=r"Cy\.seat: Ben sits there too"):
        row(profiles=ROW["profiles"] | {"Cy": {"seat": "seat_1_1"}})
    with pytest.raises(InputError, match="limit is 4,096"):
        api.load(world_config(WORLD, rows=4000))
