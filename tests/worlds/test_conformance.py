"""Our worlds keep the rules, and a world that breaks one is told which."""

import re
from pathlib import Path

import pytest

from support import ROOT
from support.sampling import some
from support.worlds import WORLDS, world_config
from terrarium_core.checks import world_rules as conformance
from terrarium_core.config.catalog import bundled_configs
from terrarium_tui import api

PAGE = (ROOT / "docs" / "extending.md").read_text()
FILES = dict(re.findall(r"^cat > (\S+) <<'EOF'\n(.*?)^EOF", PAGE, re.MULTILINE | re.DOTALL))
TUTORIAL = FILES["potluck.py"]
SHARED_STATE = ("hospital", "is_this_seat_taken")


@pytest.fixture(autouse=True)
def _one_other_process(monkeypatch):
    monkeypatch.setattr(conformance, "OTHER_PROCESSES", 1)


def verdicts(config, overrides=()):
    return {rule.id: rule for rule in api.check_world(config, overrides)}


@pytest.mark.parametrize("world", some([*WORLDS, "is_this_seat_taken", "auction"], 1))
def test_our_worlds_keep_every_rule(cli, world):
    outcome = cli("check-world", world, "--json")
    unchecked = [rule["id"] for rule in outcome.json["rules"] if rule["verdict"] != "PASS"]
    assert (outcome.status, unchecked) == (0, ["isolation"] * (world in SHARED_STATE))


@pytest.mark.parametrize("world", some(WORLDS, 2))
def test_public_choices_reveal_nothing_else(world, monkeypatch):
    monkeypatch.setattr(conformance, "RULES", {"privacy": conformance.RULES["private_views"]})
    found = verdicts(world_config(world, public_choices=True))["privacy"]
    assert found.verdict == "PASS", found.detail


def test_the_office_keeps_every_rule():
    task = next(name for name in bundled_configs() if name.startswith("office/"))
    assert [rule for rule in api.check_world(task) if rule.verdict == "FAIL"] == []


def test_the_tutorial_world_is_short_conforms_and_rewards_talk():
    assert len(TUTORIAL.splitlines()) < 100
    Path("potluck.py").write_text(TUTORIAL)
    Path("potluck.yaml").write_text(FILES["potluck.yaml"])
    found = verdicts("potluck.yaml")
    assert [name for name in found if found[name].verdict != "PASS"] == ["instance_files"]
    talking, silent = (api.run("potluck.yaml", provider=who) for who in ("baseline", "silent"))
    assert api.verify(talking).ok
    assert talking.joint_reward > silent.joint_reward


VIEW = '        return {"can_cook": self.recipes(db, agent)}'
CHECK = "        if dish not in self.recipes(call.db, call.agent):"


@pytest.mark.parametrize(
    ("rule", "edits", "said"),
    [
        ("determinism", {"draw.rng.sample(DISHES, 3)": "list(set(DISHES))[:3]"}, "the first state"),
        (
            "replay",
            {
                "    isolated = True": "    isolated = True\n    calls = []",
                '{"bringing": dish}': '{"n": self.calls.append(1) or len(self.calls)}',
            },
            "keep all state in the tables",
        ),
        (
            "refusals",
            {
                "    isolated = True": "    isolated = True\n    calls = []",
                CHECK: f"        self.calls.append(1)\n{CHECK}",
                VIEW: '        return {"can_cook": self.recipes(db, agent), "n": len(self.calls)}',
            },
            "was refused, yet",
        ),
        ("replay", {"all(dishes.values())": "len(dishes)"}, "Expected `bool`"),
        ("refusals", {CHECK: f"        DISHES.index(dish)\n{CHECK}"}, "world.py:"),
        ("refusals", {"action=True": "writes=False"}, "writes=False"),
        ("private_views", {VIEW: VIEW[:-1] + ', "all": db.rows("recipes")}'}, "the view of"),
        ("private_views", {'{"bringing": dish}': 'call.db.rows("guests")'}, "the bring result"),
        (
            "private_views",
            {'announced = ["bring"]': "", '{"dish": self.recipes(db, agent)}': "{}"},
            "the boards are told the dish of bring",
        ),
        ("isolation", {VIEW: VIEW[:-1] + ', "all": db.rows("guests")}'}, "is visible to"),
        ("rewards", {"Score(len(cooks)": "Score(1 + len(cooks)"}, "sum to"),
        ("picture", {"[:width]": ' + "!" * 40'}, "asked for 36 cells"),
    ],
)
def test_a_broken_rule_is_named(cli, monkeypatch, rule, edits, said):
    monkeypatch.setattr(conformance, "RULES", {rule: conformance.RULES[rule]})
    source = TUTORIAL
    for old, new in edits.items():
        assert old in source
        source = source.replace(old, new)
    Path("world.py").write_text(source)
    Path("c.yaml").write_text(FILES["potluck.yaml"].replace("potluck.py", "world.py"))
    outcome = cli("check-world", "c.yaml")
    assert outcome.status == 1
    assert outcome.out.startswith(f"✗ {rule}")
    assert said in outcome.out


FAMILY = """
def draw(rng, size):
    town = rng.choice(ORDER({"Leeds", "York"}))
    return {"instruction": "Guess.", "evals": [{"id": "a", "family": "answer", "is": town}]}
"""


@pytest.mark.parametrize(("order", "verdict"), [("list", "FAIL"), ("sorted", "PASS")])
def test_a_family_whose_criteria_follow_the_order_of_a_set_is_caught(monkeypatch, order, verdict):
    monkeypatch.setattr(conformance, "OTHER_PROCESSES", 4 if verdict == "FAIL" else 1)
    monkeypatch.setattr(conformance, "RULES", {"same": conformance.RULES["determinism"]})
    Path("mine.py").write_text(FAMILY.replace("ORDER", order))
    found = verdicts({"draw": {"family": "mine.py:draw"}})["same"]
    assert (found.verdict, "the drawn task differs" in found.detail) == (verdict, order == "list")


def test_a_listed_choice_that_is_hidden_yet_announced_does_not_pass(monkeypatch):
    monkeypatch.setattr(conformance, "RULES", {"privacy": conformance.RULES["private_views"]})
    Path("potluck.py").write_text(TUTORIAL.replace('announced = ["bring"]', ""))
    Path("c.yaml").write_text(FILES["potluck.yaml"])
    found = verdicts("c.yaml")["privacy"]
    assert found.verdict == "UNDETERMINED" and "list it under announced" in found.detail


def test_a_check_asks_no_provider(monkeypatch):
    monkeypatch.setattr(conformance, "RULES", {"replay": conformance.RULES["replay"]})
    Path("absent.py").write_text("raise SystemExit('the provider was loaded')")
    llm = {"provider": "absent.py"}
    config = world_config("jira_ticket") | {"llm": llm, "agents": {"0": {"llm": llm}}}
    assert verdicts(config)["replay"].verdict == "PASS"
