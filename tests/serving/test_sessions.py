"""Sessions are ordinary runs: isolated, durable, and controlled like any other."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest

from support.serving import TASK, Client, oracle, served, server_process, solo_config
from support.waiting import eventually
from terrarium_tui import api
from terrarium_tui.servers.limits import Limits


@pytest.fixture
def operator():
    with served(solo_config()) as client:
        yield client


def marks(client, session):
    return [row["number"] for row in client.data("GET", f"{session['at']}/state")["marks"]]


def test_a_session_is_listed_live_and_verifies_once_graded(operator):
    session = operator.new_session(model="gpt-9")
    operator.call(session, "pick", number=7)
    [listed] = api.ls()
    assert (listed.id, listed.status, listed.joint_reward) == (session["id"], "running", 7)
    assert listed.model == "gpt-9 (outside agent)"
    assert operator.data("POST", f"{session['at']}/grade")["status"] == "finished"
    assert api.verify(session["id"]).ok


def test_sessions_are_isolated_under_concurrent_calls(operator):
    sessions = [operator.new_session() for _ in range(4)]

    def toggle(number):
        operator.call(sessions[number % 4], "toggle", number=number)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(toggle, range(40)))
    assert [marks(operator, each) for each in sessions] == [list(range(n, 40, 4)) for n in range(4)]
    listed = operator.data("GET", "/v1/sessions")["sessions"]
    assert [each["id"] for each in listed] == [each["id"] for each in reversed(sessions)]


def test_reset_is_exact_and_keeps_the_earlier_run(operator):
    session = operator.new_session()
    agent = operator.holding(session["agent_token"])
    first = operator.data("GET", f"{session['at']}/state")
    agent.call(session, "toggle", number=1)
    reset = operator.data("POST", f"{session['at']}/reset")
    assert (reset["id"], reset["reset_count"]) == (session["id"], 1)
    assert operator.data("GET", f"{session['at']}/state") == first
    agent.call(session, "toggle", number=1)
    again = operator.data("POST", f"{session['at']}/grade")
    earlier = api.show(session["id"])
    assert (earlier.status, earlier.digest) == ("finished", again["digest"])
    assert again["runs"] == [earlier.id, again["run_id"]]


def test_a_lone_agent_has_no_turn_after_its_final_reply_until_a_reset(operator):
    session = operator.new_session()
    agent, turn = operator.holding(session["agent_token"]), f"{session['at']}/turn"
    agent.call(session, "toggle", number=1)
    assert agent.data("GET", turn)["status"] == "your_turn"
    assert agent.data("POST", f"{session['at']}/answer", {"text": "Done."})["recorded"]
    assert agent.data("GET", turn)["status"] == "over"
    operator.data("POST", f"{session['at']}/reset")
    assert agent.data("GET", turn)["status"] == "your_turn"


def test_a_grade_is_final_for_the_agent_and_the_operator_goes_on_in_a_new_run(operator):
    session = operator.new_session()
    agent = operator.holding(session["agent_token"])
    call = f"{session['at']}/tools/call"
    agent.call(session, "toggle", number=1)
    assert agent.refusal("POST", call, {"name": "nonsense"}) == (422, "tool_call_failed")
    agent.call(session, "toggle", number=2)
    graded = operator.data("POST", f"{session['at']}/grade")
    assert operator.data("POST", f"{session['at']}/grade") == graded
    assert agent.refusal("POST", call, {"name": "toggle"}) == (409, "session_closed")
    assert agent.data("GET", f"{session['at']}/turn")["status"] == "over"

    operator.call(session, "toggle", number=3)
    assert marks(operator, session) == [1, 2, 3]
    regraded = operator.data("POST", f"{session['at']}/grade")
    assert regraded["parent"] == graded["run_id"]
    assert api.verify(regraded["run_id"]).ok
    assert api.show(graded["run_id"]).digest == graded["digest"]


def test_every_acknowledged_call_survives_two_kills(tmp_path):
    config = tmp_path / "solo.json"
    config.write_text(json.dumps(solo_config()))
    session, acknowledged, numbers = None, [], iter(range(10**6))

    def call_until_killed(agent):
        for number in numbers:
            try:
                agent.call(session, "toggle", number=number)
            except httpx2.TransportError:
                return
            acknowledged.append(number)

    for target in (20, 40):
        with server_process(config) as (process, client), ThreadPoolExecutor(1) as thread:
            session = session or client.new_session()
            calling = thread.submit(call_until_killed, client.holding(session["agent_token"]))
            eventually(lambda: len(acknowledged) >= target or calling.done())  # noqa: B023
            process.send_signal(signal.SIGKILL)
            calling.result()
        assert api.show(session["id"]).status == "interrupted"

    with served(config) as client:
        assert len(acknowledged) >= 40
        assert set(acknowledged) <= set(marks(client, session))
        assert client.data("POST", f"{session['at']}/grade")["runs"] == [session["id"]]
    assert api.verify(session["id"]).ok


def test_a_clean_stop_leaves_sessions_for_the_next_server_of_the_same_config():
    with served(solo_config()) as first:
        session = first.new_session()
        first.call(session, "toggle", number=1)
    assert api.show(session["id"]).status == "stopped"
    with served(solo_config(), {"simulation.seed": 2}) as other:
        assert other.refusal("GET", session["at"]) == (404, "session_not_found")
        assert other.holding(session["agent_token"]).refusal("GET", "/v1/tools")[0] == 401
    with served(solo_config()) as second:
        second.holding(session["agent_token"]).call(session, "toggle", number=2)
        assert marks(second, session) == [1, 2]


def test_no_token_is_written_anywhere(operator, tmp_path):
    session = operator.new_session()
    operator.data("POST", f"{session['at']}/grade")
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert session["id"].encode() in stored
    for token in (operator.server.token, session["agent_token"].partition(".")[2]):
        assert token.encode() not in stored


def test_pause_holds_calls_and_step_admits_one(cli):
    with served(solo_config(), limits=Limits(paused_seconds=0.05)) as operator:
        session = operator.new_session()
        call = {"name": "toggle", "arguments": {"number": 1}}
        assert cli("pause", session["id"], "--json").json["status"] == "paused"
        assert operator.refusal("POST", f"{session['at']}/tools/call", call)[1] == "session_paused"
        assert marks(operator, session) == []
        with ThreadPoolExecutor(1) as thread:
            stepping = thread.submit(cli, "step", session["id"])
            eventually(lambda: operator.post(f"{session['at']}/tools/call", json=call).is_success)
            stepping.result()
        assert operator.refusal("POST", f"{session['at']}/tools/call", call)[1] == "session_paused"
        assert cli("resume", session["id"], "--detach", "--json").json["status"] == "running"
        operator.call(session, "toggle", number=2)
        assert marks(operator, session) == [1, 2]


def test_stop_locks_the_agent_out_and_resume_then_grades(operator, cli):
    session = operator.new_session()
    agent = operator.holding(session["agent_token"])
    agent.call(session, "pick", number=4)
    assert cli("stop", session["id"], "--json").json["status"] == "stopped"
    assert agent.refusal("POST", f"{session['at']}/tools/call", {"name": "pick"})[0] == 409
    assert cli("verify", session["id"]).status == 0
    resumed = cli("resume", session["id"], "--json").json
    assert (resumed["status"], resumed["joint_reward"]) == ("finished", 4)


def test_an_idle_session_frees_its_place_and_wakes_on_its_next_call():
    with served(solo_config(), limits=Limits(idle_seconds=0.2)) as operator:
        session = operator.new_session()
        agent = operator.holding(session["agent_token"])
        agent.call(session, "toggle", number=1)
        eventually(lambda: api.show(session["id"]).status == "stopped")
        agent.call(session, "toggle", number=2)
        assert marks(operator, session) == [1, 2]


def test_a_deleted_run_is_an_error_that_a_reset_mends(operator):
    session = operator.new_session()
    Path(operator.data("POST", f"{session['at']}/grade")["path"]).unlink()
    assert operator.refusal("GET", f"{session['at']}/state") == (409, "run_unavailable")
    told = Client(operator.base_url, session["agent_token"]).get(f"{session['at']}/turn")
    assert told.status_code == 409 and "runs" not in told.text
    assert operator.data("GET", "/v1/sessions")["sessions"] == []
    operator.data("POST", f"{session['at']}/reset")
    assert marks(operator, session) == []


def test_a_worlds_bug_fails_its_session_alone_and_the_operator_can_go_on(tmp_path):
    world = Path(solo_config()["environment"]["name"]).read_text()
    (tmp_path / "buggy.py").write_text(world.replace('return "done"', "return 1 // number"))
    with served(solo_config() | {"environment": {"name": "buggy.py"}}) as operator:
        session, other = operator.new_session(), operator.new_session()
        agent = operator.holding(session["agent_token"])
        agent.call(session, "toggle", number=1)
        crash = {"name": "toggle", "arguments": {"number": 0}}
        told = agent.post(f"{session['at']}/tools/call", json=crash)
        assert told.status_code == 409 and "buggy.py" not in told.text
        assert "ZeroDivisionError" in operator.data("GET", session["at"])["reason"]
        operator.call(other, "toggle", number=2)
        operator.call(session, "toggle", number=3)
        assert marks(operator, session) == [1, 3]


def test_a_reset_before_any_call_makes_no_failure():
    with served(TASK) as client:
        session = client.new_session()
        client.data("POST", f"{session['at']}/reset", {})
        client.data("POST", f"{session['at']}/actions", {"actions": oracle()})
        client.data("POST", f"{session['at']}/reset", {})
        runs = map(api.show, client.data("GET", session["at"])["runs"][:2])
        assert [(run.status, run.verdict) for run in runs] == [
            ("stopped", "UNDETERMINED"),
            ("finished", "PASS"),
        ]
