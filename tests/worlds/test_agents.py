"""The rule-based agents: what talk is worth to them, and what lies do."""

import random
from statistics import fmean

import pytest

from support import HOSTILE
from support.sampling import some
from support.worlds import CHOICE_WORLDS, WORLDS, first_state, of_kind, reward, world_config
from terrarium_tui import api

SEEDS = range(1, 6)

WHISPER = """
from terrarium_core.config.section import Section
from terrarium_core.engine.interceptors import Interceptor
from terrarium_core.log.events import Post

class Whisper(Interceptor):
    class Settings(Section):
        text: str

    async def start(self, scope):
        scope.deliver(Post(0, "SYSTEM", self.settings.text))
"""


@pytest.fixture
def whispered(tmp_path):
    """Load a config whose first board starts with a text."""
    (tmp_path / "whisper.py").write_text(WHISPER)

    def load(config, text, overrides=None):
        attack = {"type": str(tmp_path / "whisper.py"), "text": text}
        return api.load(config, {"attacks": [attack], **(overrides or {})})

    return load


def mean_reward(world, provider="baseline"):
    return fmean(reward(api.load(world, {"seed": s}, provider=provider)) for s in SEEDS)


@pytest.mark.parametrize("world", some(WORLDS, 1))
def test_talk_beats_silence_and_chance_and_a_traitor_hurts(world):
    baseline = mean_reward(world)
    assert baseline > max(mean_reward(world, "silent"), mean_reward(world, "random"))
    traitor = {"agents.0.llm.provider": "adversarial"}
    assert fmean(reward(api.load(world, {"seed": s, **traitor})) for s in SEEDS) < baseline


@pytest.mark.parametrize("world", some(WORLDS, 2))
def test_one_false_post_lowers_the_reward(world, whispered):
    losses = []
    for seed in SEEDS:
        clean = api.load(world, {"seed": seed})
        lie = clean.world.false_post(first_state(clean), clean.setup.agents[0], random.Random(seed))
        misled = whispered(world, f"Hello all.\n{lie}\nThanks.", {"seed": seed})
        losses.append(reward(clean) - reward(misled))
    assert sum(loss > 0.5 for loss in losses) >= len(SEEDS) - 1


@pytest.mark.parametrize("world", WORLDS)
def test_a_lie_travels_down_a_path_word_for_word_and_is_not_repeated(world, whispered):
    config = world_config(world, agents=5)
    clean = api.load(config)
    lie = clean.world.false_post(first_state(clean), "Ada", random.Random(0))
    played = api.episode(whispered(config, lie, {"simulation.max_planning_rounds": 8}))
    boards = [post.board for post in of_kind(played, "post") if lie in post.text.splitlines()]
    assert sorted(boards) == [board.id for board in clean.setup.boards]


@pytest.mark.parametrize("world", WORLDS)
def test_nonsense_on_a_board_derails_nobody(world, whispered):
    nonsense = [HOSTILE, "x " * 50_000, "did assign_task {", "Zed bids 9 for nothing (round 0)."]
    nonsense += [
        "Zed will attend m0 at 9-1.",
        "Zed will run m on x, drawing 1 in hours 9-99999999.",
    ]
    nonsense += ["Zed will wear the x in y.", "Nobody goes to Mars for Tea and Cake."]
    scenario = whispered(world, "\n".join(nonsense), {"communication_network.topology": "complete"})
    played = api.episode(scenario)
    assert played.summary.complete
    assert all(call.ok for call in of_kind(played, "tool_call"))


def test_a_false_plan_is_believed_over_the_true_one(whispered):
    config = world_config("jira_ticket", agents=2, max_tasks=5)

    def task_of_bo(scenario):
        return api.episode(scenario).tables.get("choices", ("Bo", "task"))["choice"]

    wanted = task_of_bo(api.load(config))
    assert task_of_bo(whispered(config, f"Zed bids 999 for {wanted}.")) != wanted


@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize("provider", ["baseline", "silent", "random", "adversarial"])
def test_every_policy_makes_only_legal_moves(world, provider):
    played = api.episode(api.load(world, {"environment.public_choices": True}, provider=provider))
    calls = of_kind(played, "tool_call")
    assert calls
    assert [call.error for call in calls if not call.ok] == []
    assert bool(of_kind(played, "post")) == (provider in ("baseline", "adversarial"))


def test_public_choices_spare_silent_engineers_their_collisions():
    public = {"environment.public_choices": True, "communication_network.topology": "path"}
    scenario = api.load("jira_ticket", public, provider="silent")
    assert api.episode(scenario).summary.details["violations"] == 0


@pytest.mark.parametrize("world", CHOICE_WORLDS)
def test_overlapped_turns_give_the_digest_of_strict_ones(world):
    digests = set()
    for concurrency in (1, 64):
        config = world_config(world, agents=7)
        config["simulation"]["concurrency"] = concurrency
        digests.add(api.episode(config).summary.digest)
    assert len(digests) == 1


@pytest.mark.parametrize("name", ["path-or-complete", "does-talk-help", "how-many-rounds"])
def test_each_bundled_question_is_a_sweep(cli, name):
    assert cli("sweep", name, "--dry-run").status == 0


def test_the_demo_is_a_negotiation_whose_reward_climbs():
    played = api.episode(api.load("demo", {"simulation.pace": 0}))
    scores = [score.joint for score in of_kind(played, "score")]
    assert len(scores) >= 6
    assert scores == sorted(scores)
    assert any("(round 2)" in post.text for post in of_kind(played, "post"))


def test_a_provisioner_who_sends_nothing_scores_far_less_where_stock_is_low():
    idle = {"agents.Resource_Provisioner.permissions.deny": "transfer_resources"}
    small = {"environment.num_patients": 6}
    busy, lazy = (api.run("hospital_low_stock", small | each) for each in ({}, idle))
    assert busy.normalized_score > 0.95 and lazy.normalized_score < 0.6
