import json
from pathlib import Path

import pytest
import yaml

from office.helpers import READ, ROWS, SEND, TRIAGE, task
from support import REFERENCE, needs_reference
from terrarium_core.errors import InputError
from terrarium_tui import api

PEER_TASK = REFERENCE / "office" / "tasks" / "inbox-triage.yaml"
STATE = {"family": "state", "table": "files"}
CALLS = {"family": "trajectory", "tool": "files.read"}


@needs_reference
def test_the_peers_task_passes_and_an_empty_plan_fails_it(cli):
    Path("empty.json").write_text("[]")
    passed, failed = (
        cli("run", PEER_TASK, "--json"),
        cli("run", PEER_TASK, "--plan", "empty.json", "--json"),
    )
    assert (passed.status, [c["verdict"] for c in passed.json["criteria"]]) == (0, ["PASS"] * 3)
    assert (failed.status, [c["verdict"] for c in failed.json["criteria"]]) == (1, ["FAIL"] * 3)


@needs_reference
def test_the_peers_task_is_valid_but_not_strictly(cli):
    lenient, strict = cli("validate", PEER_TASK), cli("validate", PEER_TASK, "--strict")
    assert (lenient.status, lenient.out.split()[0]) == (0, "TASK_VALID")
    assert (strict.status, strict.out.split()[0]) == (1, "TASK_INVALID")
    assert "extra-write:ledger_entries passes" in lenient.out and "reads-last passes" in lenient.out


@pytest.mark.parametrize(
    ("config", "place", "message"),
    [
        (task(STATE | {"table": "file"}), "table: file", "did you mean 'files'"),
        (task(STATE | {"where": {"pth": "x"}}), "pth:", "did you mean 'path'"),
        (task(STATE | {"where": {"path": {"contain": "x"}}}), "contain:", "mean 'contains'"),
        (task(STATE | {"where": {"path": {"regex": "(?=a)"}}}), "regex:", "look-around"),
        (task(STATE | {"where": {"path": ["a", "b"]}}), "path:", "{in: [a, b]}"),
        (task(STATE | {"where": {"readable": "yes"}}), "readable:", "holds numbers"),
        (task(STATE | {"where": {"path": {}}}), "path:", "needs a value"),
        (task(STATE | {"count": "many"}), "count:", "should be a number"),
        (task(STATE | {"expect": 1}), "expect:", "goes with sql"),
        (task(STATE | {"family": "stat"}), "family:", "did you mean 'state'"),
        (task({"family": "state", "unchanged": ["ledger"]}), "- ledger", "'ledger_entries'"),
        (task({"family": "state", "allowed_writes": ["crm"]}), "- crm", "unknown table"),
        (task({"family": "state", "sql": "SELECT pth FROM files", "expect": 1}), "sql:", "'path'"),
        (task({"family": "state", "sql": "SELECT date('now')", "expect": 1}), "sql:", "real time"),
        (task({"family": "state", "sql": "SELECT date()", "expect": 1}), "sql:", "real time"),
        (task(CALLS | {"tool": "file.read"}), "tool:", "did you mean 'files.read'"),
        (task(CALLS | {"before": "email.snd"}), "before:", "did you mean 'email.send'"),
        (task(CALLS | {"arguments": {"pth": 1}}), "pth:", "did you mean 'path'"),
        (task(CALLS | {"agent": "Adam"}), "agent:", "did you mean 'Ada'"),
        (task(CALLS | {"min_calls": 0}), "min_calls:", "can never fail"),
        (task({"family": "answer"}), "id: c0", "needs an operator"),
        (
            task({"family": "llm_judge", "rubric": "r", "llm": {"provider": "baseline"}}),
            "provider:",
            "needs a model",
        ),
        (task(CALLS | {"id": "x"}, STATE | {"id": "x"}), "id: x", "also called"),
        (task() | {"evals": []}, "evals:", "at least one criterion"),
        (task(mutations={"c00": []}), "c00:", "did you mean 'c0'"),
        (task(oracle=[{"tool": "email.snd"}]), "tool:", "did you mean 'email.send'"),
        (task(oracle=[{"tool": "files.read", "arguments": {"pth": 1}}]), "pth:", "'path'"),
        (task(world={"preset": "compny"}), "preset:", "did you mean 'company'"),
        (task(world={"fixture": "gone.json"}), "fixture:", "cannot be read"),
        (task(world={"faults": {"tools": "mail.*"}}), "tools:", "unknown tool"),
        (task(world={"rows": {"emails": []}}), "emails:", "unknown table"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_task_is_refused_at_its_line(config, place, message):
    text = yaml.safe_dump(config, sort_keys=False)
    Path("t.yaml").write_text(text)
    with pytest.raises(InputError) as refusal:
        api.load("t.yaml")
    name, line, problem = str(refusal.value).split(":", 2)
    assert name == "t.yaml" and place in text.splitlines()[int(line) - 1] and message in problem


@pytest.mark.parametrize(
    ("fixture", "message"),
    [
        ("email_message:\n- {}", "f.yaml:1: .*did you mean 'email_messages'"),
        ("files:\n- path: a\n  contnt: b", "f.yaml:3: .*did you mean 'content'"),
        ("files:\n- content: b", "f.yaml:2: .*needs a path"),
        ("files:\n- path: a\n- path: a", "f.yaml:3: .*an earlier row"),
        ("ledger_entries:\n- amount: 1,5", "f.yaml:2: .*should be a number"),
        ("calendar_events:\n- start: 01/02/2026", "f.yaml:2: .*should be a time like"),
        ("ledger_entries:\n- id: 1e30", "f.yaml:2: .*whole number"),
        ("files:\n- {path: a, content: {b: 1}}", "f.yaml:2: .*should be text"),
        ("files: {path: a}", "f.yaml:1: .*list of rows"),
        ("[]", "mapping of table names"),
    ],
)
def test_a_faulty_fixture_is_refused_at_its_line(fixture, message):
    Path("f.yaml").write_text(fixture)
    with pytest.raises(InputError, match=message):
        api.load(task(world={"fixture": "f.yaml"}))


def test_hashes_follow_content_and_not_its_spelling_or_place():
    def hashes(folder, rows, criterion, dump, **keys):
        Path(folder).mkdir()
        Path(folder, f"{folder}.yaml").write_text(dump(rows))
        config = task(criterion, CALLS | keys.pop("calls", {}), oracle=[TRIAGE], **keys)
        Path(folder, "t.yaml").write_text(dump(config | {"world": {"fixture": f"{folder}.yaml"}}))
        return api.load(Path(folder, "t.yaml")).setup.hashes

    def changed(**given):
        folder = f"in{len(list(Path().iterdir()))}"
        other = hashes(folder, **{"rows": rows, "criterion": check, "dump": json.dumps} | given)
        return {name for name in first if first[name] != other[name]}

    rows = {"files": [{"path": "a", "readable": 1}, {"path": "b"}], "crm_contacts": [{"id": 1}]}
    check = {"family": "state", "table": "crm_contacts", "where": {"id": 1, "status": "x"}}
    first = hashes("first", rows, check, json.dumps)
    respelled = changed(
        rows={
            "CRM_Contacts": [{"ID": "1"}],
            "files": [{"path": "b"}, {"path": "a", "readable": "yes"}],
        },
        criterion=check | {"where": {"status": "x", "id": "1"}, "count": 1, "description": "d"},
        calls={"min_calls": 1},
        dump=lambda data: "\ufeff" + yaml.safe_dump(data).replace("\n", "\r\n"),
    )
    assert respelled == set()
    assert changed(rows=rows | {"staff": [{"name": "X"}]}) == {"world"}
    assert changed(criterion=check | {"count": 2}) == {"task", "grader"}
    assert changed(instruction="Other.") == {"task"}


def test_a_run_replays_after_its_fixture_is_gone():
    Path("f.json").write_text(json.dumps(ROWS))
    summary = api.run(task(oracle=[READ, SEND]) | {"world": {"fixture": "f.json"}})
    Path("f.json").unlink()
    assert summary.verdict == "PASS" and api.verify(summary).ok


def test_every_episode_starts_from_exactly_the_same_state():
    scenario = api.load(task(oracle=[READ, TRIAGE, SEND]))
    first, second, idle = api.episode(scenario), api.episode(scenario), api.episode(scenario, [])
    assert first.summary.digest == second.summary.digest
    assert (
        idle.tables.content_hash() == scenario.setup.hashes["world"] != first.tables.content_hash()
    )


def test_the_company_follows_the_seed_and_takes_changes_to_its_rows():
    def company(seed):
        rows = {"staff": [{"name": "ada", "role": "Boss"}]}
        return api.episode(task(world={"preset": "company", "rows": rows}, seed=seed), []).tables

    db = company(1)
    assert db.content_hash() == company(1).content_hash() != company(2).content_hash()
    assert db.get("staff", "Ada") == {"name": "Ada", "email": "ada@fernhill.test", "role": "Boss"}
    assert sum(map(len, db.dump().values())) > 500
    replies = "SELECT count(*) FROM email_messages r JOIN email_messages q ON q.id = r.thread_id"
    assert db.value(replies) == db.value(f"{replies} AND r.subject = 'Re: ' || q.subject") > 50


def test_digits_that_are_text_keep_their_spelling_or_are_refused():
    def load(note, phrase):
        Path("t.yaml").write_text(
            f"instruction: x\nworld: {{rows: {{crm_contacts: [{{note: {note}}}]}}}}\n"
            f"evals: {{id: a, family: answer, contains: {phrase}}}"
        )
        return api.episode("t.yaml", [])

    assert load("+4420794600", "'12.50'").tables.rows("crm_contacts")[0]["note"] == "+4420794600"
    with pytest.raises(InputError, match=r"t.yaml:2: .* should be text, in quotes"):
        load("12.50", "x")
    with pytest.raises(InputError, match=r"t.yaml:3: .* put it in quotes"):
        load("x", "12.50")


def test_a_team_gets_the_same_iterations_however_its_oracle_is_spelled():
    def iterations(key):
        oracle = [{key: agent, "tool": "email.list"} for agent in "ABABA"]
        config = task(oracle=oracle) | {"agents": {"A": None, "B": None}}
        return api.load(config).config.simulation.max_iterations

    assert iterations("Agent") == iterations("agent") == 5
