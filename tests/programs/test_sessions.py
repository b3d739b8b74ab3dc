"""Sessions of ``serve`` use the proxy, and choose their task, seed and labels."""

import json
from pathlib import Path

import pytest

from providers.setups import ask, events_of, every_way, llm_for
from providers.strict import Say
from support.serving import TASK, served, solo_config
from terrarium_core.world.tools import ToolSpec
from terrarium_tui import api

TOOL = ToolSpec("pick", "Pick.", {"type": "object", "properties": {"myNumber": {}}})


@every_way
async def test_each_sdk_gets_through_the_proxy_what_it_gets_directly(server, style, streamed):
    server.key = "the-real-key-0123"
    said = Say("Héllo.", [("pick", '{"myNumber": 7}')], "Hm.", model="strict-0102")
    server.queue = [said, *[Say("Héllo.", break_after=2)] * streamed, said]
    own = llm_for(server.url, style, api_key=server.key, stream=streamed)
    direct, _ = await ask(own, tools=[TOOL])
    with served(solo_config() | {"llm": own}) as client:
        session = client.new_session()
        url = session["env"]["ANTHROPIC_BASE_URL"]
        proxied = llm_for(url, style, api_key=session["agent_token"], stream=streamed)
        reply, _ = await ask(proxied, tools=[TOOL])
        client.call(session, "pick", number=7)
        graded = client.data("POST", f"{session['at']}/grade")
    assert (server.seen[-1].path, server.seen[-1].body) == (
        server.seen[0].path,
        server.seen[0].body,
    )
    assert (reply.text, reply.calls, reply.opaque) == (direct.text, direct.calls, direct.opaque)
    assert reply.notes == direct.notes  # The broken stream never reached the client.
    [logged] = events_of(session["id"], "model_reply")
    assert (logged["text"], logged["reasoning"]) == ("Héllo.", "Hm.")
    assert logged["model"] == "strict, answered as strict-0102"
    assert json.loads(logged["calls"][0]["arguments"]) == {"myNumber": 7}
    assert [logged["usage"][n] for n in ("input", "output")] == [direct.usage.input, 50]
    assert graded["tokens"] >= direct.usage.tokens
    prompt = events_of(session["id"], "model_request", prompts=True)[0]["prompt"]
    assert (prompt["system"], prompt["exchanges"][0]["text"]) == ("Rules.", "Hello.")
    assert [tool["name"] for tool in prompt["tools"]] == ["pick"]
    assert api.verify(session["id"]).reproduced


def test_a_session_with_model_calls_outlasts_its_server_and_can_be_forked(server):
    config = solo_config() | {"llm": llm_for(server.url, "chat")}
    messages = [{"role": "system", "content": "Rules."}, {"role": "user", "content": "Go."}]
    question, route = {"model": "mine", "messages": messages}, "/proxy/v1/chat/completions"
    session = None
    for number in (1, 2):
        with served(config) as client:
            session = session or client.new_session()
            assert client.refusal("POST", route, question) == (403, "forbidden")
            with client.holding(session["agent_token"]) as agent:
                assert agent.post(route, json=question).is_success
                agent.call(session, "toggle", number=number)
                assert agent.post(route, json=question).is_success
            if number == 2:
                client.data("POST", f"{session['at']}/answer", {"text": "Done."})
                graded = client.data("POST", f"{session['at']}/grade")
    assert (graded["model_calls"], len(server.seen)) == (4, 4)
    fork = api.fork(session["id"], events_of(session["id"], "answer")[0]["seq"])
    for run in (session["id"], fork):
        assert [len(events_of(run, kind)) for kind in ("tool_call", "answer")] == [2, 1]
        assert api.verify(run).reproduced


def test_a_session_chooses_its_task_seed_and_labels():
    Path("suite.yaml").write_text("experiment: {vary: {task: [office/book-review, refund-triage]}}")
    with served("suite.yaml") as client:
        assert client.data("GET", "/v1/task")["tasks"] == ["book-review", "refund-triage"]
        session = client.new_session(task="Refund-Triage", seed=3, labels={"build": 7})
        assert (session["name"], session["seed"]) == ("refund-triage", 3)
        assert "Imogen" in session["env"]["TERRARIUM_INSTRUCTION"]
        reset = client.data("POST", f"{session['at']}/reset", {"seed": 5})
        assert (reset["seed"], reset["labels"]) == (5, {"build": 7})
        assert reset["hashes"] == api.load(TASK, {"seed": 5}).setup.hashes != session["hashes"]
        for path, body in [
            ("/v1/sessions", {"task": "suite.yaml"}),
            (f"{session['at']}/reset", {"sed": 5}),
            (f"{session['at']}/reset", {"task": "team-recall"}),
        ]:
            assert client.refusal("POST", path, body) == (400, "invalid_request")
    with served("suite.yaml") as client, client.holding(session["agent_token"]) as agent:
        assert "Imogen" in agent.data("GET", "/v1/task")["instruction"]
        names = [tool["modelName"] for tool in agent.data("GET", "/v1/tools")["tools"]]
        assert "email_search" in names
        assert [name for name in names if "." in name] == []
        found = [
            agent.call(session, name, query="4471") for name in ("email_search", "email.search")
        ]
        assert found[0] == found[1]


@pytest.mark.parametrize("protocol", ["sequential", "simultaneous"])
def test_a_batch_is_played_to_its_end_as_a_models_reply_is(protocol):
    small = {"simulation.protocol": protocol, "simulation.max_iterations": 1}
    small |= {"environment.num_patients": 1, "simulation.max_planning_rounds": 1}
    setup = api.load("hospital", small).setup
    [store] = [name for name in setup.agents if "provisioner" in name.lower()]
    send = {"to_hospital": "North", "resource_type": "IV_Kits", "amount": 1}
    with served("hospital", small, agents=[store]) as client:
        session = client.new_session()
        client.data("GET", f"{session['at']}/turn", wait=30)
        batch = {"actions": [{"tool": "transfer_resources", "arguments": send}] * 2}
        done = client.data("POST", f"{session['at']}/actions", batch)
        assert ([each["sent"] for each in done["results"]], done["turn_over"]) == ([1, 1], True)
        client.data("POST", f"{session['at']}/grade")
    assert api.verify(session["id"]).reproduced
