"""What the proxy counts, prices, hides and refuses."""

import json
import socket
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from mcp import Client
from mcp.client.oauth import BearerAuth

from providers.setups import events_of, llm_for, stored_bytes
from providers.strict import Say, error, stream
from support.serving import served, solo_config
from terrarium_tui import api

TASK = "office/refund-triage"
ROUTE = "/proxy/v1/chat/completions"


def question(text="Go.", **fields):
    messages = [{"role": "system", "content": "Rules."}, {"role": "user", "content": text}]
    return {"model": "strict", "messages": messages} | fields


@pytest.fixture
def session(server):
    """The client of an agent whose model calls are proxied."""
    server.key = "the-real-key-0123"
    llm = llm_for(server.url, "chat", api_key=server.key, price={"input": 1, "output": 10})
    with served(solo_config() | {"llm": llm}) as operator:
        made = operator.new_session()
        with operator.holding(made["agent_token"]) as client:
            client.run, client.token = made["id"], made["agent_token"]
            yield client


def test_a_stream_is_counted_though_its_client_did_not_ask(session, server):
    got = session.post(ROUTE, json=question(stream=True)).text
    chunks = [json.loads(line[5:]) for line in got.splitlines() if line.startswith("data: {")]
    assert chunks and all(chunk["choices"] for chunk in chunks)
    assert server.seen[0].body["stream_options"] == {"include_usage": True}
    run = api.show(session.run)
    assert (run.usage.output, run.usage.estimated) == (50, 0)


def test_a_server_that_refuses_to_count_is_asked_as_the_client_asked(session, server):
    chunk = {"choices": [{"delta": {"content": "Hello."}, "finish_reason": "stop"}]}
    server.queue = [error(422, "Extra inputs are not permitted"), stream([chunk])]
    assert "Hello." in session.post(ROUTE, json=question(stream=True)).text
    assert server.seen[1].body == question(stream=True)
    run = api.show(session.run)
    assert (run.model_calls, run.tokens) == (1, run.usage.estimated)


@pytest.mark.parametrize(
    ("fields", "priced"),
    [
        ({"service_tier": "auto"}, True),
        ({"service_tier": "priority"}, False),
        ({"service_tier": "flex", "model": "gpt-4o"}, False),
        ({"model": "another"}, False),
    ],
)
def test_a_price_is_only_for_its_own_model_and_tier(session, server, fields, priced):
    server.answer = lambda seen: Say("Hello.", input_tokens=500)
    assert session.post(ROUTE, json=question(**fields)).is_success
    assert api.show(session.run).cost == (pytest.approx(0.001) if priced else None)


@pytest.mark.parametrize("streamed", [False, True])
def test_no_key_or_token_in_a_prompt_or_a_reply_is_stored(session, server, tmp_path, streamed):
    server.queue = [Say(f"It is {server.key}.", [("pick", json.dumps({"number": server.key}))])]
    asked = question(f"env: {session.token} {server.key}", stream=streamed)
    assert server.key not in session.post(ROUTE, json=asked).text
    assert events_of(session.run, "model_reply")[0]["text"] == "It is [redacted]."
    for secret in (server.key, session.token):
        assert secret.encode() not in stored_bytes(tmp_path / "runs")


def test_a_key_that_a_program_finds_does_not_reach_the_world(agent, server, tmp_path):
    Path("found").write_text(server.key)
    source = "key = open('found').read(); call('email_search', query=key); print(key)"
    run = api.run(TASK, {"llm": agent.written(source)})
    assert events_of(run, "tool_call")[0]["arguments"] == {"query": "[redacted]"}
    assert server.key.encode() not in stored_bytes(tmp_path / "runs")


def test_a_long_prompt_passes_and_a_huge_one_is_refused_unread(session, server):
    server.queue = [Say("Read.", input_tokens=10**6)]
    assert session.post(ROUTE, json=question("word " * 2**18)).is_success
    address = urlsplit(str(session.base_url))
    with socket.create_connection((address.hostname, address.port), timeout=30) as link:
        head = (
            f"Host: {address.netloc}\r\nx-api-key: {session.token}\r\nContent-Length: {2**25 + 1}"
        )
        link.sendall(f"POST {ROUTE} HTTP/1.1\r\n{head}\r\n\r\n".encode())
        assert link.recv(12) == b"HTTP/1.1 413"


@pytest.mark.parametrize("body", ["", "[]", "{", '{"messages": 5}', "[" * 10**5])
def test_a_body_that_is_no_request_is_refused(session, server, body):
    refusal = session.post(ROUTE, content=body)
    assert (refusal.status_code, server.seen) == (400, [])
    assert "no request of the chat_completions API" in refusal.text


async def test_a_client_that_leaves_at_its_services_error_is_not_graded(session, server):
    server.queue = [error(400, "no such parameter")]
    async with Client(f"{session.base_url}/mcp", auth=BearerAuth(session.token)) as client:
        await client.call_tool("toggle", {"number": 2})
        assert session.post(ROUTE, json=question()).status_code == 400
    assert api.show(session.run).status == "stopped"


OVERFLOW = error(400, "Too long.", code="context_length_exceeded")
CUT = Say("Half a", finish="length")


@pytest.mark.parametrize(
    ("reply", "then", "limits", "verdict"),
    [
        (OVERFLOW, "pass", {"context window": 1}, "FAIL"),
        (CUT, "pass", {"max_tokens": 1}, "FAIL"),
        (OVERFLOW, "call('email_search', query='a')", {"context window": 1}, "UNDETERMINED"),
    ],
)
def test_raising_at_a_limit_counts_as_that_limit(agent, server, reply, then, limits, verdict):
    server.queue = [reply]
    source = f"""
        call("email_search", query="b")
        try:
            ask("Rules.", "Go.")
        finally:
            {then}
            sys.exit(1)
    """
    run = api.run(TASK, {"llm": agent.written(source)})
    assert (run.limits, run.verdict) == (limits, verdict)
    assert api.verify(run).reproduced
