"""MCP, through the official Python client, the TypeScript one, and a raw pipe."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.oauth import BearerAuth

from support.serving import SERVE, served, solo_config, team_config
from support.waiting import eventually
from terrarium_tui import api
from terrarium_tui.servers.limits import Limits

TYPESCRIPT_SDK = os.environ.get("TERRARIUM_TEST_MCP_SDK")


def saved(config):
    Path("config.json").write_text(json.dumps(config))
    return "config.json"


def over_stdio(config, *options):
    command = [*SERVE, saved(config), "--stdio", *options]
    return Client(StdioServerParameters(command=command[0], args=command[1:], env=dict(os.environ)))


async def finished():
    def ended():
        return next((run for run in api.ls() if run.status == "finished"), None)

    return await asyncio.to_thread(eventually, ended)


async def use_everything(client):
    tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    assert tools.keys() == {"pick", "toggle", "final_answer"}
    assert tools["pick"].input_schema["properties"]["number"]["type"] == "integer"
    prompt = (await client.get_prompt("instruction")).messages[0].content.text
    [resource] = (await client.list_resources()).resources
    assert (await client.read_resource(resource.uri)).contents[0].text == prompt
    assert "Pick a number" in prompt and client.instructions == prompt
    with pytest.raises(MCPError, match="unknown prompt"):
        await client.get_prompt("grader")

    misspelt = await client.call_tool("pik", {})
    assert misspelt.is_error and "did you mean 'pick'" in misspelt.content[0].text
    mistyped = await client.call_tool("pick", {"number": "seven"})
    assert mistyped.is_error and mistyped.structured_content["code"] == "invalid_arguments"
    assert (await client.call_tool("final_answer", {"text": 5})).is_error
    picked = await client.call_tool("pick", {"number": 7})
    assert picked.structured_content == {"result": {"picked": 7}}
    await client.call_tool("final_answer", {"text": "Seven."})
    [live] = api.ls()
    assert (live.status, live.joint_reward) == ("running", 7)


async def test_stdio_is_graded_when_the_client_leaves():
    async with over_stdio(solo_config(), "--name", "mine") as client:
        await use_everything(client)
    run = await finished()
    assert (run.model, run.joint_reward) == ("mine (outside agent)", 7)
    assert (run.as_json()["tokens"], run.as_json()["cost"]) == (None, None)
    assert api.events(run, kinds=["answer"])[0]["text"] == "Seven."
    assert api.verify(run).ok


async def test_the_operators_token_gives_each_connection_a_session_graded_when_it_leaves():
    with served(solo_config()) as operator:
        server = operator.server
        async with Client(server.mcp_url, auth=BearerAuth(server.token)) as client:
            await use_everything(client)
        assert [run.status for run in api.ls()] == ["finished"]
        async with Client(server.mcp_url, auth=BearerAuth(server.token)) as client:
            await client.call_tool("pick", {"number": 2})
        assert [run.joint_reward for run in api.ls()] == [2, 7]


async def ended():
    def look():
        return next((run for run in api.ls() if not run.live), None)

    return await asyncio.to_thread(eventually, look)


@pytest.mark.parametrize("answered", [True, False])
async def test_a_connection_that_goes_quiet_is_graded_only_if_it_had_finished(answered):
    with served(solo_config(), limits=Limits(idle_seconds=0.5)) as operator:
        server = operator.server
        async with Client(server.mcp_url, auth=BearerAuth(server.token)) as client:
            await client.call_tool("pick", {"number": 2})
            if answered:
                await client.call_tool("final_answer", {"text": "Two."})
            run = await ended()
        assert (run.status, run.joint_reward) == ("finished" if answered else "stopped", 2)


async def test_a_client_that_only_lists_the_tools_gets_no_verdict():
    command = [*SERVE, "office/refund-triage", "--stdio"]
    how = StdioServerParameters(command=command[0], args=command[1:], env=dict(os.environ))
    async with Client(how) as client:
        await client.list_tools()
    run = await ended()
    assert (run.status, run.verdict) == ("stopped", "UNDETERMINED")
    assert "without making a call" in run.reason


CRASHING_CLIENT = """
import asyncio, os, sys
from mcp import Client, StdioServerParameters

async def main():
    how = StdioServerParameters(command=sys.argv[1], args=sys.argv[2:], env=dict(os.environ))
    async with Client(how) as client:
        await client.call_tool("email.search", {"query": "refund"})
        os._exit(1)

asyncio.run(main())
"""


async def test_a_client_that_crashes_gets_no_verdict():
    command = [sys.executable, "-c", CRASHING_CLIENT, *SERVE, "office/refund-triage", "--stdio"]
    await (await asyncio.create_subprocess_exec(*command)).wait()
    run = await ended()
    assert (run.status, run.verdict, "was lost" in run.reason) == ("stopped", "UNDETERMINED", True)


async def test_a_team_whose_outside_player_never_moved_does_not_count():
    async with over_stdio(team_config(outside=()), "--agent", "Bo") as client:
        await client.list_tools()
    assert list((await finished()).faults) == ["outside_left"]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_an_agents_session_is_graded_when_a_client_that_has_called_leaves(mode):
    with served(solo_config()) as operator:
        session = operator.new_session()
        auth = BearerAuth(session["agent_token"])
        async with Client(operator.server.mcp_url, auth=auth, mode=mode) as client:
            await client.list_tools()
        async with Client(operator.server.mcp_url, auth=auth, mode=mode) as client:
            await use_everything(client)
        assert api.show(session["id"]).status == "finished"
        async with Client(operator.server.mcp_url, auth=auth, mode=mode) as client:
            late = await client.call_tool("pick", {"number": 9})
            assert late.structured_content["code"] == "session_closed"
            assert operator.data("POST", f"{session['at']}/grade")["joint_reward"] == 7
            operator.data("POST", f"{session['at']}/reset")
        assert operator.data("GET", session["at"])["status"] == "running"


async def test_a_session_of_several_callers_is_graded_when_the_last_leaves():
    with served(team_config(outside=(), agents=2)) as operator:
        session, statuses = operator.new_session(), []
        for number, token in enumerate(session["agent_tokens"].values(), 1):
            async with Client(operator.server.mcp_url, auth=BearerAuth(token)) as client:
                assert not (await client.call_tool("pick", {"number": number})).is_error
            statuses.append(api.show(session["id"]).status)
        assert statuses == ["running", "finished"]


async def test_a_stdio_client_takes_turns_and_its_teammates_finish_after_it_leaves():
    async with over_stdio(team_config(outside=()), "--agent", "Bo") as client:
        names = {tool.name for tool in (await client.list_tools()).tools}
        assert names == {"post_message", "pick", "toggle", "wait_for_turn", "end_turn"}
        early = await client.call_tool("post_message", {"message": "hello"})
        assert early.is_error and "wait_for_turn" in early.content[0].text
        turn = await client.call_tool("wait_for_turn", {})
        assert turn.structured_content["status"] == "your_turn"
        assert "You are Bo" in turn.content[0].text
        posted = await client.call_tool("post_message", {"message": "hello"})
        assert posted.structured_content["turn_over"] is False
        assert (await client.call_tool("end_turn", {})).structured_content == {"recorded": True}
    run = await finished()
    assert run.faults is None and run.agent_rewards["Bo"] == 0
    assert [post["text"] for post in api.events(run, kinds=["post"], agent="Bo")] == ["hello"]


async def test_two_mcp_clients_play_one_game_each_with_its_own_token():
    async def play(url, token, number):
        async with Client(url, auth=BearerAuth(token)) as client:
            while True:
                turn = (await client.call_tool("wait_for_turn", {})).structured_content
                if turn["status"] == "over":
                    return
                if turn["phase"] == "execution":
                    picked = await client.call_tool("pick", {"number": number})
                    assert "Your turn is over" in picked.content[-1].text
                await client.call_tool("end_turn", {})

    with served(team_config(["Ada", "Bo"])) as operator:
        url, tokens = operator.server.mcp_url, operator.new_session()["agent_tokens"]
        await asyncio.gather(play(url, tokens["Ada"], 1), play(url, tokens["Bo"], 2))
        assert (await finished()).agent_rewards == {"Ada": 1, "Bo": 2, "Cleo": 9}
        async with Client(url, auth=BearerAuth(operator.server.token)) as client:
            with pytest.raises(MCPError, match="use an agent's token"):
                await client.list_tools()


def test_only_protocol_reaches_standard_output_and_a_signal_still_grades():
    hello = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "pipe", "version": "1"},
    }
    pick = {"name": "pick", "arguments": {"number": 6}}
    world = Path(solo_config()["environment"]["name"]).read_text()
    Path("noisy.py").write_text(f"print('a plugin that chatters')\n{world}")
    config = solo_config() | {"environment": {"name": "noisy.py"}}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*SERVE, saved(config), "--stdio"], text=True, **pipes) as server:
        for number, (method, params) in enumerate([("initialize", hello), ("tools/call", pick)]):
            request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            print(json.dumps(request), file=server.stdin, flush=True)
            assert "result" in json.loads(server.stdout.readline())
        server.send_signal(signal.SIGTERM)
        server.wait(60)
        assert server.stdout.read() == ""
        assert "terrarium-tui attach" in server.stderr.read()
    assert [(run.status, run.joint_reward) for run in api.ls()] == [("finished", 6)]


@pytest.mark.skipif(
    not (TYPESCRIPT_SDK and shutil.which("node")),
    reason="set TERRARIUM_TEST_MCP_SDK to a folder where npm installed @modelcontextprotocol/sdk",
)
@pytest.mark.parametrize("way", ["stdio", "operator", "agent"])
def test_the_typescript_client(way):
    plan = [{"name": "pick", "arguments": {"number": number}} for number in (0, 4)]
    job = {"sdk": TYPESCRIPT_SDK, "plan": plan}
    with served(solo_config()) as operator:
        if way == "stdio":
            job["command"] = [*SERVE, saved(solo_config()), "--stdio"]
        else:
            token = operator.new_session()["agent_token"] if way == "agent" else None
            job |= {"url": operator.server.mcp_url, "token": token or operator.server.token}
        script = Path(__file__).with_name("typescript_client.mjs")
        seen = json.loads(subprocess.check_output(["node", script, json.dumps(job)]))
        [run] = api.ls()
    assert "pick" in seen["tools"] and "Pick a number" in seen["instruction"]
    refused, picked = seen["results"]
    assert refused["isError"] and picked["structuredContent"] == {"result": {"picked": 4}}
    assert (run.status, run.joint_reward) == ("finished", 4)
