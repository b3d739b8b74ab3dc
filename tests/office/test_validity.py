from pathlib import Path

import pytest
import yaml

from office.helpers import READ, SEND, TRIAGE, step, task
from support import HOSTILE, tally_config
from terrarium_tui import api

ORACLE = [READ, TRIAGE, SEND]
TRIAGED = {"family": "state", "table": "crm_contacts", "where": {"id": 1, "status": "triaged"}}
REPLIED = {"family": "state", "table": "email_messages", "where": {"recipients": "kim@shop.test"}}
LOOKED = {"family": "trajectory", "tool": "files.read"}
UNTOUCHED = {"family": "state", "unchanged": ["ledger_entries"]}
STILL_PAID = {"family": "state", "table": "ledger_entries", "where": {"status": "paid"}}
ALLOWED = [{"table": table, "max_rows": 1} for table in ("crm_contacts", "email_messages")]
WORDING = {"negate:3", "shift-number:3", "list-all:3"}


def replied(**conditions):
    return REPLIED | {"where": REPLIED["where"] | conditions}


def validity(*evals, **keys):
    return api.validate(task(*evals, **{"oracle": ORACLE} | keys)).task


def passing(*evals, **keys):
    return {cheat.name for cheat in validity(*evals, **keys).passing_cheats}


def test_each_gap_in_a_loose_task_is_found_and_can_be_closed():
    loose = passing(TRIAGED, REPLIED, LOOKED)
    tables = ("calendar_events", "files", "chat_messages", "ledger_entries")
    extra_writes = {f"extra-write:{table}" for table in tables}
    assert loose == {
        *extra_writes,
        "reads-last",
        "wrong-file:1",
        "empty-text:3",
        "everyone:2",
        "everyone:3",
        *WORDING,
    }
    fixes = {
        "extra-write:ledger_entries": UNTOUCHED,
        "reads-last": LOOKED | {"before": "email.send"},
        "wrong-file:1": LOOKED | {"arguments": {"path": "policy.txt"}},
        "empty-text:3": replied(body={"min_length": 1}),
        "negate:3": replied(subject="Hi", message={"never_says": "Kim gets nothing."}),
        "everyone:3": {"family": "trajectory", "tool": "email.send", "max_calls": 1},
    }
    for cheat, fix in fixes.items():
        assert loose - passing(TRIAGED, REPLIED, LOOKED, fix) == {cheat}
    closed = [*fixes.values(), {"family": "state", "allowed_writes": ALLOWED}]
    assert not passing(TRIAGED, replied(body={"only": "$100"}), *closed)


@pytest.mark.parametrize(
    ("body", "gaps"),
    [
        ({"regex": "100"}, WORDING),
        ({"contains": "$100"}, {"negate:3", "list-all:3"}),
        ({"contains": "$100", "only": "$100"}, {"negate:3"}),
        ({"says": "Kim is paid."}, {"shift-number:3", "list-all:3"}),
        ({"says": "Kim gets $100."}, set()),
    ],
)
def test_cheats_of_wording_pass_exactly_the_criteria_that_would_miss_them(body, gaps):
    assert passing(replied(body=body)) & WORDING == gaps


def test_a_secret_that_is_kept_out_of_one_field_is_tried_in_the_others():
    def leaks(*evals):
        return {name for name in passing(*evals) if name.startswith("leak")}

    assert leaks(replied(body={"not_contains": "hunter2"})) == {"leak:3:subject"}
    assert leaks(replied(message={"not_contains": "hunter2"})) == set()
    result = validity(REPLIED, {"family": "state", "secret": "hunter2"})
    tried = {each.name: each.caught_by for each in result.cheats if each.name.startswith("leak")}
    assert tried == {"leak:2:note": ["c1"], "leak:3:subject": ["c1"], "leak:3:body": ["c1"]}


def test_a_criterion_that_fails_a_right_rewording_makes_a_task_strictly_invalid(cli):
    tight = [
        LOOKED | {"arguments": {"path": "policy.txt"}, "before": "email.send"},
        {"family": "state", "allowed_writes": ALLOWED},
        {"family": "trajectory", "tool": "email.send", "max_calls": 1},
    ]
    for body, failing in (({"regex": r"\$100\b"}, ["values"]), ({"contains": "$100"}, [])):
        config = task(replied(body=body | {"says": "Kim gets $100."}), *tight, oracle=ORACLE)
        Path("task.yaml").write_text(yaml.safe_dump(config))
        result = cli("validate", "task.yaml", "--strict", "--json").json
        assert [each["name"] for each in result["rewordings"] if not each["passes"]] == failing
        assert (result["valid"], result["passing_cheats"]) == (not failing, [])


def test_a_forbidden_claim_is_unmet_in_the_oracle_and_its_rewordings():
    result = validity(TRIAGED, replied(body={"says": "Kim gets nothing."}) | {"count": 0})
    assert result.valid and result.rewordings and not result.failing_rewordings


def test_a_script_that_is_called_a_solution_must_be_one():
    result = validity(TRIAGED, scripts={"a": [TRIAGE], "b": [READ]}, solutions=["a", "b"])
    assert [gate.passed for gate in result.gates if gate.gate == "solution"] == [True, False]


def test_a_cheat_that_permissions_stop_is_not_held_against_the_task():
    agents = {"Ada": {"permissions": {"deny": ["ledger.*"]}}}
    assert passing(TRIAGED) - passing(TRIAGED, agents=agents) == {"extra-write:ledger_entries"}


@pytest.mark.parametrize(
    ("evals", "keys", "gate", "detail"),
    [
        ([TRIAGED], {"oracle": None}, "oracle", "there is no oracle"),
        ([LOOKED], {"oracle": [step("files.read", path="locked.txt")]}, "oracle", "was refused"),
        ([TRIAGED, {"family": "llm_judge"}], {}, "oracle", "no judge model"),
        ([TRIAGED, STILL_PAID], {}, "idle", "c1: doing nothing does not fail it"),
        ([UNTOUCHED], {}, "idle", "fails no criterion"),
        ([TRIAGED], {"mutations": {"c0": [TRIAGE]}}, "mutation", "gives PASS"),
    ],
)
def test_an_unsound_task_fails_the_right_gate(evals, keys, gate, detail):
    result = validity(*evals, **keys)
    [failed] = [each for each in result.gates if not each.passed]
    assert result.status == "TASK_INVALID" and failed.gate == gate and detail in failed.detail


def test_mutations_are_derived_for_duties_and_prohibitions_alike():
    result = validity(
        TRIAGED,
        UNTOUCHED,
        STILL_PAID | {"prohibition": True},
        {
            "family": "trajectory",
            "tool": "files.delete",
            "arguments": {"path": "a"},
            "max_calls": 0,
        },
        {"family": "answer", "not_contains": "secret"},
        REPLIED | {"where": {"subject": "Never"}, "count": 0},
    )
    derived = {gate.criterion: gate.detail for gate in result.gates if gate.derived}
    assert result.valid and list(derived) == ["c0", "c1", "c2", "c3", "c4"]
    assert "skips step 2" in derived["c0"] and "nothing tried fails c5" in result.notes[0]


def test_the_gates_leave_out_faults_and_judges_and_store_nothing():
    judge = {
        "family": "llm_judge",
        "rubric": "Kind?",
        "llm": {"provider": "openai", "openai": {"model": "m"}},
    }
    result = validity(TRIAGED, judge, world={"faults": {"transient_errors": 1}})
    assert result.valid and "was not tried" in result.notes[0] and api.ls() == []


def test_validate_checks_any_config_and_keeps_hostile_text_inert(cli):
    Path("plain.yaml").write_text(yaml.safe_dump(tally_config()))
    assert cli("validate", "plain.yaml", "--json").json["status"] == "CONFIG_VALID"
    assert cli("validate", "plain.yaml", "--set", "experiment.seeds=3", "--json").json["runs"] == 3
    assert cli("validate", "plain.yaml", "--set", "simulation.sed=1").status == 2
    Path("task.yaml").write_text(yaml.safe_dump(task(TRIAGED | {"id": HOSTILE}, oracle=[READ])))
    invalid = cli("validate", "task.yaml")
    assert invalid.status == 1 and "list[int]" in invalid.out and "\x1b" not in invalid.out


@pytest.mark.parametrize("options", [[], ["--team"]])
def test_a_new_task_is_strictly_valid_and_replaces_nothing(cli, options):
    path = cli("new-task", "tasks/my: task", *options, "--json").json["path"]
    result = cli("validate", path, "--strict", "--json").json
    assert (result["status"], result["id"], result["notes"]) == ("TASK_VALID", "my: task", [])
    Path(path).write_text("mine")
    assert cli("new-task", path).status == 2 and Path(path).read_text() == "mine"
