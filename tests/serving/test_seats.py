"""Outside agents among built-in ones."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.serving import served, server_process, team_config
from support.waiting import eventually
from terrarium_core.errors import InputError, RunError
from terrarium_core.runs.library import Library
from terrarium_tui import api


def next_turn(agent, session):
    return agent.data("GET", f"{session['at']}/turn", wait=50)


def end_turn(agent, session):
    return agent.data("POST", f"{session['at']}/answer")


def play(agent, session, number):
    """Claim a number, as the baseline does, and return the turns that were seen."""
    turns = []
    while (turn := next_turn(agent, session))["status"] != "over":
        turns.append(turn)
        if turn["phase"] == "planning":
            assert not agent.call(session, "post_message", message=f"I want {number}")["turn_over"]
            assert end_turn(agent, session) == {"recorded": True, "turn_over": True}
        else:
            last = agent.call(session, "pick", number=number)
            assert last == {"result": {"picked": number}, "turn_over": True}
    return turns


@pytest.mark.parametrize("protocol", ["sequential", "simultaneous"])
def test_two_outside_agents_play_beside_built_in_ones(protocol):
    changes = {"simulation.protocol": protocol}
    with served(team_config(["Ada", "Dev"], agents=4), changes) as operator:
        session = operator.new_session()
        players = {name: operator.holding(token) for name, token in session["agent_tokens"].items()}
        with ThreadPoolExecutor(2) as threads:
            ada, dev = threads.map(play, players.values(), [session] * 2, [1, 2])
        graded = operator.data("POST", f"{session['at']}/grade")
    assert graded["played_by"] == "outside agent + baseline (rule-based)"
    assert (graded["agent_rewards"]["Ada"], graded["agent_rewards"]["Dev"]) == (1, 2)
    assert [turn["phase"] for turn in ada] == ["planning", "planning", "execution"]
    secrets = {row["agent"]: str(row["secret"]) for row in api.state(session["id"])["picks"]}
    assert [name for name, secret in secrets.items() if secret in str(ada)] == ["Ada"]
    assert "Bo: I want" in ada[-1]["prompt"] and "Dev: I want" not in ada[-1]["prompt"]
    logged = api.events(session["id"], kinds=["model_request"], agent="Dev", prompts=True)[-1]
    assert "".join(each["text"] for each in logged["prompt"]["opening"]) == dev[-1]["prompt"]
    assert api.verify(session["id"]).ok


def test_waiting_seats_hold_no_slot_that_a_model_needs(stub_url):
    config = team_config(["Ada", "Bo", "Cleo"], agents=4)
    config["simulation"] |= {"protocol": "simultaneous", "concurrency": 2}
    service = {"model": "stub", "base_url": stub_url}
    config["llm"] |= {"provider": "openai_compatible", "openai_compatible": service}
    with served(config) as operator:
        session = operator.new_session()
        eventually(lambda: api.show(session["id"]).model_calls)
        assert api.events(session["id"], kinds=["error"]) == []


def test_a_fork_hands_a_built_in_agent_to_an_outside_player(cli):
    parent = api.run(team_config(outside=()))
    at = api.events(parent, kinds=["round"])[-1]["seq"]
    seat = "agents.Ada.llm={provider: outside, outside: {timeout: 0.01}}"
    child = cli("fork", parent.id, "--at", at, "--set", seat, "--json").json
    assert child["faults"] == {"outside_timeout": 1}
    assert api.verify(child["id"]).ok


def test_phases_boards_and_turns_bind_an_outside_agent():
    with served(team_config(max_calls=3)) as operator:
        session = operator.new_session()
        ada, call = operator.holding(session["agent_token"]), f"{session['at']}/tools/call"
        post = {"name": "post_message", "arguments": {"message": "hello"}}
        assert ada.refusal("POST", call, post) == (409, "not_your_turn")
        assert [tool["name"] for tool in next_turn(ada, session)["tools"]] == ["post_message"]

        def cause(name, **arguments):
            refused = ada.post(call, json={"name": name, "arguments": arguments})
            return refused.json()["error"]["details"]["cause"]

        assert cause("pick", number=1) == "wrong_phase"
        assert cause("post_message", message="psst", blackboard_id=1) == "forbidden"
        assert operator.refusal("POST", call, post | {"agent": "Bo"}) == (400, "invalid_request")
        assert ada.data("POST", call, post)["turn_over"]
        # Neither of these may touch the next turn, which the agent has not read.
        assert ada.refusal("POST", call, post) == (409, "not_your_turn")
        assert not end_turn(ada, session)["recorded"]
        assert "round 2 of 2" in next_turn(ada, session)["prompt"]

        graded = operator.data("POST", f"{session['at']}/grade")
        assert (graded["status"], graded["complete"]) == ("finished", False)
        assert "faults" not in graded and graded["agent_rewards"]["Bo"] > 0
        assert next_turn(ada, session)["status"] == "over"


def test_a_quiet_agent_loses_its_turns_as_faults():
    with served(team_config(timeout=0.05, join_timeout=90)) as operator:
        session = operator.new_session()
        next_turn(operator, session)
        eventually(lambda: api.show(session["id"]).status == "finished")
    assert api.show(session["id"]).faults == {"outside_timeout": 3}
    assert "no move in 0.05 seconds" in api.events(session["id"], kinds=["error"])[0]["message"]
    assert api.verify(session["id"]).ok


def test_a_latecomer_has_its_whole_time():
    with served(team_config(timeout=90)) as operator:
        session = operator.new_session()
        waited = eventually(lambda: api.show(session["id"]).waiting)
        assert waited == "Ada: someone to take its seat"
        next_turn(operator, session)
        eventually(lambda: api.show(session["id"]).waiting == "Ada: its outside player")
        with Library().open(session["id"]) as run:
            clock = run.activity()["Ada"]
        assert clock.until - clock.since == pytest.approx(90, abs=0.01)


def test_a_seat_that_nobody_takes_is_waited_for_once():
    summary = api.run("outside/join-the-team", {"llm.outside.join_timeout": 0.01})
    assert (summary.status, summary.faults) == ("finished", {"outside_timeout": 3})
    with pytest.raises(RunError, match="only a stored run"):
        api.episode(team_config())


def assert_resumes_in_mid_turn(config, session, posted):
    with served(config) as operator:
        ada = operator.holding(session["agent_token"])
        turn = next_turn(ada, session)
        assert [call["arguments"] for call in turn["calls"]] == [{"message": posted}]
        assert len(play(ada, session, 5)) == 3
        assert operator.data("POST", f"{session['at']}/grade")["agent_rewards"]["Ada"] == 5
    assert api.verify(session["id"]).ok


def test_a_run_pauses_and_stops_while_a_seat_is_waiting_and_resumes_in_mid_turn():
    with served(team_config()) as operator:
        session = operator.new_session()
        next_turn(operator, session)
        operator.call(session, "post_message", message="before the restart")
        assert api.pause(session["id"]).status == "paused"
    assert api.show(session["id"]).status == "stopped"
    assert_resumes_in_mid_turn(team_config(), session, "before the restart")


def test_reset_starts_the_game_again():
    with served(team_config(outside=()), agents=["bo"]) as operator:
        session = operator.new_session()
        bo = operator.holding(session["agent_tokens"]["Bo"])
        first = next_turn(bo, session)["prompt"]
        end_turn(bo, session)
        operator.data("POST", f"{session['at']}/reset")
        assert next_turn(bo, session)["prompt"] == first
        assert api.show(session["id"]).reason == "the session was reset"
        assert operator.refusal("POST", "/v1/runs", {"actions": [{"tool": "x"}]})[0] == 409


def test_a_team_survives_a_kill_in_mid_turn(tmp_path):
    config = tmp_path / "team.json"
    config.write_text(json.dumps(team_config()))
    with server_process(config) as (process, operator):
        session = operator.new_session()
        next_turn(operator, session)
        operator.call(session, "post_message", message="before the kill")
        process.kill()
    assert api.show(session["id"]).status == "interrupted"
    assert_resumes_in_mid_turn(config, session, "before the kill")


def test_a_live_team_is_forked_and_its_seat_given_to_a_built_in_agent():
    with served(team_config()) as operator:
        session = operator.new_session()
        next_turn(operator, session)
        operator.call(session, "post_message", message="I want 9")
        [post] = eventually(lambda: api.events(session["id"], kinds=["post"], agent="Ada"))
        with pytest.raises(InputError, match="Ada is played from outside"):
            api.fork_effect(session["id"], post["seq"], 2, drop=True)
        built_in = {"agents.Ada.llm.provider": "baseline"}
        fork = api.fork(session["id"], post["seq"], edit="I want 1", overrides=built_in)
        assert (fork.status, fork.faults) == ("finished", None)
        assert api.events(fork, kinds=["post"], agent="Ada")[0]["text"] == "I want 1"
        play(operator, session, 9)
        assert operator.data("POST", f"{session['at']}/grade")["agent_rewards"]["Ada"] == 9
    assert api.verify(fork).ok and api.verify(session["id"]).ok
