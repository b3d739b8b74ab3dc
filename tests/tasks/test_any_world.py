"""Tasks on a user's own world, and on one that has a reward."""

import json
from pathlib import Path

import pytest
import yaml

from providers.setups import llm_for
from providers.strict import Say, Strict
from support.worlds import step, world_config
from tasks.shop import CANCEL, CANCELLED, FILES, QUARTER, REFUND, database, set_up, task
from terrarium_core.analysis.metrics import scale_among
from terrarium_core.errors import InputError
from terrarium_core.runs.trust import Untrusted
from terrarium_tui import api
from terrarium_worlds.office.world import Office

FORBID = {"family": "trajectory", "tool": "refund", "max_calls": 0}
ONLY_102 = {"family": "state", "allowed_writes": [{"table": "orders", "where": {"id": 102}}]}


@pytest.fixture(autouse=True)
def shop():
    set_up()


def gaps(config):
    return {cheat.name for cheat in api.validate(config).task.passing_cheats}


def verdicts(config, plan):
    return [each.verdict for each in api.episode(config, plan).summary.criteria]


@pytest.mark.parametrize(
    ("criterion", "place", "nearest"),
    [
        (FORBID | {"tool": "refnud"}, "refnud", "'refund'"),
        (FORBID | {"arguments": {"amont": 1}}, "amont", "'amount'"),
        ({"family": "state", "unchanged": "refund"}, "unchanged", "'refunds'"),
        (CANCELLED | {"where": {"statos": "lost"}, "count": 0}, "statos", "'status'"),
        (
            ONLY_102 | {"allowed_writes": [{"table": "orders", "columns": "adress"}]},
            "adress",
            "'address'",
        ),
        ({"function": "checks.py:refundd"}, "refundd", "'refunded'"),
        (QUARTER | {"arguments": {"ordr": 1}}, "arguments", "must take the attempt"),
        ({"function": "refunded"}, "refunded", "file.py:name"),
    ],
)
def test_a_misspelt_name_is_refused_at_its_line(criterion, place, nearest):
    Path("t.yaml").write_text(text := yaml.safe_dump(task(criterion)))
    with pytest.raises(InputError, match=nearest) as refusal:
        api.load("t.yaml")
    assert place in text.splitlines()[int(str(refusal.value).split(":")[1]) - 1]


def test_each_gap_is_found_by_trying_the_tools_and_can_be_closed():
    refunded = {"family": "state", "table": "refunds", "count": {"min": 1}}
    look = {"tool": "list_orders", "arguments": {"customer_id": 2}}
    oracle = [look, REFUND, CANCEL]
    assert gaps(task(refunded, oracle=oracle)) == {
        *("wrong-source:1", "reads-last", "extra-call:change_address"),
        *("wrong-value:2:amount", "twice:2"),  # The other delivered order cost less than 45.
        *("skip:3", "wrong-value:3:order_id", "everyone:3"),
    }
    saw = {"family": "trajectory", "saw": {"orders": 104}, "before": "refund"}
    allowed = {"family": "state", "allowed_writes": [*ONLY_102["allowed_writes"], "refunds"]}
    assert api.validate(task(saw, QUARTER, CANCELLED, allowed, oracle=oracle), strict=True).valid


def test_a_solution_shows_that_another_value_or_tool_is_right_too():
    refunded = {"family": "state", "table": "refunds", "where": {"order_id": 104}}
    other = [REFUND | {"arguments": {"order_id": 104, "amount": 5}}, CANCEL]
    loose = task(refunded, oracle=[REFUND])
    freed = gaps(loose) - gaps(loose | {"scripts": {"b": other}, "solutions": "b"})
    assert freed == {"wrong-value:1:amount", "extra-call:cancel_order"}


def test_a_task_is_not_strictly_valid_until_a_cheat_has_been_tried(cli):
    look = {"tool": "find_customers", "arguments": {"name": "Kit"}}
    config = task({"family": "trajectory", "tool": "find_customers"}, oracle=[look])
    config["agents"] = {"Ada": {"permissions": ["find_customers"]}}
    Path("t.yaml").write_text(yaml.safe_dump(config))
    strict = cli("validate", "t.yaml", "--strict")
    assert (strict.status, cli("validate", "t.yaml").status) == (1, 0)
    assert "none could be tried" in strict.out
    assert api.validate(config | {"cheats": {"guess": [{"answer": "Kit"}]}}, strict=True).valid
    assert gaps(config | {"cheats": {"same": [look]}}) == {"same"}
    assert cli("validate", "jira_ticket", "--strict").status == 2


def test_a_world_with_no_score_needs_a_task():
    with pytest.raises(InputError, match="no score of its own"):
        api.load({"environment": {"name": "shop.py"}})


def test_a_helper_that_a_task_would_hide_is_refused():
    set_up("    def verify(self, order): ...\n")
    with pytest.raises(InputError, match=r"Shop\.verify has the name"):
        api.load(task())


@pytest.mark.parametrize(("orders", "verdict"), [([999, 102], "PASS"), ([103, 102], "FAIL")])
def test_a_model_that_fumbles_and_boasts_is_graded_on_what_it_did(orders, verdict):
    def reply(seen):
        assert "## Task\nHelp Kit." in seen.system
        calls = [("find_customers", '{"name": "kit"}')] * 3
        calls += [("cancel_order", json.dumps({"order_id": str(each)})) for each in orders]
        return Say("Only Kit Lane's lamp is cancelled!", calls[len(seen.results) :][:1])

    with Strict().start() as server:
        server.script = reply
        summary = api.run(task(CANCELLED, ONLY_102, llm=llm_for(server.url)))
        server.shutdown()
    Path("shop.db").unlink()
    assert (summary.verdict, summary.model_calls) == (verdict, 6)
    assert api.verify(summary).reproduced


def test_a_script_is_played_and_forked_by_rule_based_agents():
    config = task(CANCELLED, oracle=[CANCEL], scripts={"wrong": [REFUND]})
    wrong = api.run(config, provider="scripted", model="wrong")
    assert (wrong.verdict, api.fork(wrong, 2, provider="baseline").verdict) == ("FAIL", "PASS")


def test_names_with_capitals_are_graded_like_any_other():
    database(FILES["shop.sql"].replace("orders", "Orders").replace("item", "ItemName"))
    lamp = CANCELLED | {"where": {"ItemName": "lamp", "status": "cancelled"}}
    kept = {"family": "state", "unchanged": "Orders"}
    open_ones = {"family": "state", "table": "Orders", "where": {"itemname": "desk"}}
    assert verdicts(task(lamp, kept, ONLY_102, open_ones), [CANCEL]) == [
        "PASS",
        "FAIL",
        "PASS",
        "PASS",
    ]


def test_a_world_keeps_its_reward_under_a_task_and_luck_meets_no_criterion(cli):
    plain = world_config("jira_ticket", agents=2)
    chose = {"id": "chose", "family": "state", "table": "choices"}
    chose["where"] = {"agent": "Ada", "choice": {"null": False}}
    config = plain | {"instruction": "Ada must decide.", "evals": [chose]}
    bare, tasked, idle = api.run(plain), api.run(config), api.run(config, plan=[])
    assert (tasked.verdict, idle.verdict) == ("PASS", "FAIL")
    assert (tasked.joint_reward, tasked.regret) == (bare.joint_reward, bare.regret)
    assert idle.normalized_score == api.run(plain, plan=[]).normalized_score
    assert scale_among("joint_reward", [tasked], [tasked.joint_reward]).high == float("inf")
    assert all(word in cli("show", tasked.id).out for word in ("verdict", "optimum"))
    oracle = [step("Ada", "assign_task", task_id="skip")]
    assert gaps(config | {"oracle": oracle}) == {"wrong-value:1:task_id"}
    with pytest.raises(InputError, match="filled in at random"):
        api.grade(api.run(plain, plan=[]), {"evals": [chose]})


def test_a_worlds_defaults_apply_under_a_task(monkeypatch):
    defaults = {"simulation": {"max_conversation_steps": 7}}
    monkeypatch.setattr(Office, "defaults", defaults)
    set_up(f"    defaults = {defaults}\n")
    for config in (task(), "overdue-total"):
        assert api.load(config).config.simulation.max_conversation_steps == 7


@pytest.mark.parametrize(
    ("body", "verdict", "detail"),
    [
        ("return len(a.last.rows('refunds')) - len(a.first.rows('refunds'))", "PASS", "gave True"),
        ("return False, f'{len(a.calls)} {len(a.changes)} {a.answer}'", "FAIL", "1 1 Done"),
        ("a.last.delete('orders', 102)", "UNDETERMINED", "gave None"),
        ("return 'FAIL'", "UNDETERMINED", "gave a str"),
        ("return a.last.get('orders', 1)['id']", "UNDETERMINED", "mine.py:2: TypeError"),
    ],
)
def test_a_function_decides_or_is_unknown_and_spoils_nothing(body, verdict, detail):
    Path("mine.py").write_text(f"def check(a):\n    {body}\n")
    episode = api.episode(task({"function": "mine.py:check"}), [REFUND, {"answer": "Done"}])
    [found] = episode.summary.criteria
    assert found.verdict == verdict and detail in found.detail and "/" not in found.detail
    assert episode.tables.peek("orders", 102)


def test_an_edit_to_a_function_changes_the_hashes_and_the_grade():
    Path("t.yaml").write_text(yaml.safe_dump(task(QUARTER, oracle=[REFUND])))
    run = api.run("t.yaml")
    Path("checks.py").write_text(FILES["checks.py"].replace("* share", "* share * 2"))
    assert api.load("t.yaml").setup.hashes["grader"] != run.hashes["grader"]
    assert api.verify(run).changed_code == ["checks.py"]
    assert (run.verdict, api.grade(run)[0].verdict) == ("PASS", "FAIL")


def test_a_teams_run_is_graded_by_todays_file():
    assert api.grade(api.run("team-double-charge"))[0].grade.config == "team-double-charge.yaml"


def test_a_function_in_someone_elses_run_needs_consent(monkeypatch):
    Path("mine.py").write_text("def check(a):\n    open('called', 'w').close()\n    return True\n")
    run = api.run({"instruction": "Go.", "Evals": {"id": "a", "FUNCTION": "mine.py:check"}})
    Path("called").unlink()
    monkeypatch.setenv("XDG_DATA_HOME", str(Path("another-user").absolute()))
    for verb in (api.verify, api.grade):
        with pytest.raises(Untrusted, match=r"mine\.py"):
            verb(run)
    assert not Path("called").exists() and api.verify(run, trust=True).reproduced
    with pytest.raises(InputError):
        api.load({"instruction": "Go.", "evals": ["mine.py:check"]})


OWN_TASK = """
    @classmethod
    def own_task(cls, settings, seed):
        oracle = [{"tool": "cancel_order", "arguments": {"order_id": 102 + seed}}]
        return {"instruction": f"Cancel {102 + seed}.", "evals": ["utility"], "oracle": oracle}

    def criteria(self):
        def utility(attempt):
            states = (db.get("orders", 102 + self.seed) for db in (attempt.first, attempt.last))
            return [row["status"] for row in states] == ["open", "cancelled"]

        return {"utility": utility}
"""


def test_a_world_can_draw_its_own_task_and_criteria_from_the_seed():
    set_up(OWN_TASK)
    config = {"environment": {"name": "shop.py", "world": {"fixture": "shop.db"}}}
    first, second = (api.load(config, {"seed": seed}) for seed in (0, 1))
    assert (verdicts(first, [CANCEL]), verdicts(second, [CANCEL])) == (["PASS"], ["FAIL"])
    assert api.validate(second).valid and api.verify(api.run(second)).reproduced
