"""Rewards, refusals and prompts, on instances small enough to score on paper."""

import json
from pathlib import Path

import pytest

from support.worlds import CHOICE_WORLDS, WORLDS, first_state, of_kind, step, world_config
from terrarium_tui import api
from terrarium_worlds.coordination.drawing import cells
from terrarium_worlds.hospital.services import PROVISIONER, staff

JIRA = {
    "agents": ["A", "B"],
    "tasks": [{"id": "T1", "tags": ["x"], "priority": "critical", "effort": 6}],
    "profiles": {
        "A": {"availability": 9, "skills": {"X": 0.9}},
        "B": {"availability": 4, "skills": {"x": 0.5}},
    },
}
MEETINGS = {
    "agents": ["A", "B", "C"],
    "timeline_length": 4,
    "meetings": [
        {"id": "m1", "kind": "soft", "start": 0, "end": 3, "participants": ["A", "B", "C"]},
        {"id": "m2", "kind": "strict", "start": 1, "end": 2, "participants": ["A", "B"]},
    ],
}
GRID = {
    "agents": ["A", "B"],
    "timeline_length": 2,
    "sources": [{"id": "sun", "capacity": [3, 1], "clients": ["A", "B"]}],
    "machines": [
        {"id": "a", "owner": "A", "start": 0, "end": 2, "energy": 4},
        {"id": "b", "owner": "B", "start": 1, "end": 3, "energy": 6},
    ],
}
OUTFITS = {
    "agents": ["A", "B"],
    "profiles": {
        "A": {"wardrobe": [{"article": "suit", "color": "red"}], "liked_colors": ["Red"]},
        "B": {"wardrobe": [{"article": "dress", "color": "red"}], "avoided_colors": ["red"]},
    },
    "links": [
        {"a": "A", "b": "B", "attribute": "color", "a_wants": "match", "b_wants": "contrast"}
    ],
}
PATHWAY = [{"service": "Triage", "duration": 1}, {"service": "Surgery", "duration": 4}]
HOSPITAL = {
    "agents": staff(["N", "S"]),
    "hospitals": ["N", "S"],
    "patients": [{"id": name, "arrival": 2, "pathway": PATHWAY} for name in ("P", "Q")],
    "inventory": {"N": {"PPE_Sets": 1, "IV_Kits": 1}, "S": {}, PROVISIONER: {"IV_Kits": 5}},
}


def play(world, instance, *plan, filling=False):
    Path("i.json").write_text(json.dumps(instance))
    config = world_config(world, instance="i.json", assignment_filling=filling)
    return api.episode(config, list(plan))


def errors(played):
    return [call.error for call in of_kind(played, "tool_call")]


def book(agent, patient, index, start, **more):
    booking = {"patient_id": patient, "step_index": index, "start_time": start}
    return step(agent, "schedule_patient", **booking, **more)


def send(agent, store, resource, amount):
    transfer = {"to_hospital": store, "resource_type": resource, "amount": amount}
    return step(agent, "transfer_resources", **transfer)


def test_a_task_claimed_twice_is_paid_once():
    played = play("jira_ticket", JIRA, *(step(a, "assign_task", task_id="T1") for a in "AB"))
    assert played.summary.agent_rewards == pytest.approx({"A": 20 - 10 - 6, "B": 20 - 10 - 12})
    alone = play("jira_ticket", JIRA, step("A", "assign_task", task_id="T1")).summary.details
    assert alone["tasks_done"] == 1 and alone["coverage"] > 0
    assert played.summary.details == alone | {"violations": 1, "total_cost": pytest.approx(18)}


def test_meetings_pay_for_pairs_and_charge_for_clashes():
    made = [("A", "m1", "0-2"), ("B", "M1", " 1 - 3"), ("A", "m2", "1-2"), ("C", "m1", "Skip")]
    plan = [step(who, "attend_meeting", meeting_id=m, interval=at) for who, m, at in made]
    assert play("meeting_scheduling", MEETINGS, *plan[:2]).summary.joint_reward == 0
    summary = play("meeting_scheduling", MEETINGS, *plan).summary
    assert summary.agent_rewards == pytest.approx({"A": 2 / 3 + 1 - 1, "B": 2 / 3, "C": 2 / 3})
    assert not summary.complete


def test_a_source_counts_once_all_its_clients_have_decided():
    plan = [step(m.upper(), "assign_source", machine_id=m, source_id="sun") for m in "ab"]
    assert play("smart_grid", GRID, plan[0]).summary.joint_reward == 0
    assert play("smart_grid", GRID, *plan).summary.agent_rewards == {"A": -2, "B": -2}


def test_an_idle_grid_is_not_flattered():
    summary = api.run("smart_grid", {"environment.assignment_filling": "no"}, plan=[])
    assert (summary.joint_reward, summary.complete) == (0, False)
    assert summary.regret > 0
    assert summary.normalized_score < 0.9


def test_filling_decides_the_rest_and_is_counted():
    summary = play("smart_grid", GRID, filling=True).summary
    assert (summary.joint_reward, summary.filled, summary.complete) == (-4, 2, False)


def test_outfits_earn_for_tastes_and_for_each_wish():
    plan = [step(agent, "choose_outfit", outfit_number=1) for agent in "AB"]
    assert play("personal_assistant", OUTFITS, *plan).summary.agent_rewards == {"A": 2.5, "B": 0.5}


def test_a_further_iteration_starts_the_choice_of_outfits_afresh():
    played = api.episode(api.load("personal_assistant", {"simulation.max_iterations": 2}))
    choosing = [call for call in of_kind(played, "tool_call") if call.tool == "choose_outfit"]
    assert [call.ok for call in choosing] == [True] * 16


def test_refusals_say_whether_to_try_again():
    made = [("C", "m2", "1-2"), ("C", "m9", "1-2"), ("C", "m1", "0-4"), ("C", "m1", "0-1")]
    plan = [step(who, "attend_meeting", meeting_id=m, interval=at) for who, m, at in made]
    played = play("meeting_scheduling", MEETINGS, *plan, plan[-1])
    calls = of_kind(played, "tool_call")
    assert [call.code for call in calls] == ["failed", "failed", "retry", None, "failed"]
    assert calls[0].error.replace("m2", "m9") == calls[1].error
    assert len(of_kind(played, "change")) == 1


def test_a_hospital_scores_waits_shortages_and_unbooked_steps():
    played = play("hospital", HOSPITAL, book("N_Triage", "P", 0, 3), book("S_Surgery", "P", 1, 8))
    rewards = played.summary.agent_rewards
    assert (rewards["N_Triage"], rewards["S_Surgery"]) == (990 / 2, 990 / 2 - 5 * 300)
    assert played.summary.joint_reward == 990 - 1500 + 0


def test_bad_bookings_are_refused_with_the_reason():
    attempts = [
        (book("N_Surgery", "P", 1, 9), "follows an unbooked one"),
        (book("N_Triage", "P", 0, 1), "before hour 2"),
        (book("N_Triage", "P", -1, 2), "next step of P is 0"),
        (book("N_Triage", "P", 0, 168), "after hour 168"),
        (book("N_Triage", "X", 0, 2), "unknown patient"),
        (book(PROVISIONER, "P", 0, 2), "not permitted"),
        (book("N_Triage", "P", 0, 2), None),
        (book("S_Triage", "P", 0, 2), "booked already"),
        (book("S_Surgery", "P", 1, 3), "before hour 7"),
        (book("N_Triage", "Q", 0, 2), None),
        (book("N_Surgery", "P", 1, 3), None),
        (book("N_Surgery", "Q", 1, 6), "full in some of those hours; the first free start is 7"),
    ]
    found = errors(play("hospital", HOSPITAL, *(call for call, _ in attempts)))
    for error, (_, expected) in zip(found, attempts, strict=True):
        assert error is None if expected is None else expected in error


def test_moving_stock_to_and_fro_earns_nothing():
    there, back = send("N_Ward", "S", "IV_Kits", 99), send("S_Ward", "n", "iv_kits", 99)
    played = play("hospital", HOSPITAL, there, back, there, back)
    assert errors(played) == [None] * 4
    assert played.summary.joint_reward == play("hospital", HOSPITAL).summary.joint_reward == -20
    bad = [back, send("N_Ward", "N", "IV_Kits", 1), send("N_Ward", "S", "IV_Kits", 0)]
    assert all(errors(play("hospital", HOSPITAL, *bad, send("N_Ward", "Mars", "IV_Kits", 1))))
    assert errors(play("hospital", HOSPITAL, send("N_Ward", "the provisioner", "IV_Kits", 1))) == [
        None
    ]


def test_hospital_lookups_answer_and_a_rationale_stays_private():
    played = play(
        "hospital",
        HOSPITAL,
        book("N_Triage", "P", 0, 2, rationale="SECRET"),
        step("S_Surgery", "get_job_queue"),
        book("N_Surgery", "P", 1, 3),
        step("N_Surgery", "find_available_slots", duration=2, min_start_time=0),
        step("N_Surgery", "broadcast_message", message="Hello", rationale="SECRET"),
    )
    results = [call.result for call in of_kind(played, "tool_call")]
    assert [(job["patient_id"], job["earliest_start"]) for job in results[1]] == [("P", 7)]
    assert results[3] == {"start_times": [0, 1, 7]}
    assert [post.text for post in of_kind(played, "post")] == ["Hello", "Hello"]
    assert "SECRET" not in str([notice.text for notice in of_kind(played, "notice")])


def test_no_prompt_holds_another_engineers_skills():
    scenario = api.load(world_config("jira_ticket"))
    played = api.episode(scenario)
    instance = scenario.world.instance(first_state(scenario))
    for request in of_kind(played, "model_request"):
        refs = [request.system, *(part.ref for part in request.parts if hasattr(part, "ref"))]
        prompt = "".join(played.texts[ref] for ref in refs)
        for agent, profile in instance["profiles"].items():
            secret = ", ".join(f"{tag} {level:.2f}" for tag, level in profile["skills"].items())
            assert (secret in prompt) == (agent == request.agent)


@pytest.mark.parametrize("world", CHOICE_WORLDS)
def test_choices_are_seen_everywhere_only_when_public(world):
    for public in (False, True):
        played = api.episode(world_config(world, public_choices=public))
        assert any("has set" in text for text in played.texts.values()) == public


@pytest.mark.parametrize("world", WORLDS)
def test_a_model_can_play_from_the_listed_values(world, stub_url):
    llm = {"provider": "openai", "openai": {"model": "stub", "base_url": stub_url}}
    config = world_config(world, agents=3) | {"llm": llm, "simulation": {"max_planning_rounds": 1}}
    played = api.episode(config)
    decisions = [c for c in of_kind(played, "tool_call") if c.ok and c.tool != "post_message"]
    assert len(decisions) >= (1 if world == "hospital" else 3)


@pytest.mark.parametrize(
    ("world", "shown"),
    [
        ("jira_ticket", "ISSUE-0001"),
        ("meeting_scheduling", "m001"),
        ("personal_assistant", "wishes met"),
        ("smart_grid", "Solar"),
        ("hospital", "Patient_0"),
    ],
)
def test_pictures_follow_the_state_and_fit_any_width(world, shown):
    names = [["漢字漢字漢字漢字漢字", "An agent with a very long name indeed"]]
    wiring = {"communication_network": {"topology": "custom", "edges": names}}
    scenario = api.load(world_config(world) | ({} if world == "hospital" else wiring))
    before, after = first_state(scenario), api.episode(scenario).tables
    assert scenario.world.picture(before, 60) != scenario.world.picture(after, 60)
    for width in (1, 10, 36, 57, 120):
        lines = [
            "".join(span.text for span in line) for line in scenario.world.picture(after, width)
        ]
        assert max(map(cells, lines)) <= width
    assert shown in "\n".join(lines)
