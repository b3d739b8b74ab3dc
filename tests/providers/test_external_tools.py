"""External MCP servers, on the official SDK at both ends."""

import asyncio
import json
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import uvicorn
import yaml

from providers.mcp_server import build
from providers.setups import events_of, solo, stored_bytes
from providers.strict import Say
from support.waiting import eventually
from terrarium_tui import api

TOKEN = "mcp-secret-token"


class Mail:
    """The server over HTTP, behind a check of its token."""

    def __init__(self, app, path):
        self.requests, self._app = 0, app
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}{path}"
        config = uvicorn.Config(
            self, log_config=None, ws="none", timeout_graceful_shutdown=1, interface="asgi3"
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(
            target=lambda: asyncio.run(self._server.serve([self._socket])), daemon=True
        )
        self._thread.start()
        eventually(lambda: self._server.started)

    async def __call__(self, scope, receive, send):
        self.requests += 1
        if scope["type"] == "http" and f"Bearer {TOKEN}" not in str(scope["headers"]):
            await send({"type": "http.response.start", "status": 401})
            return await send({"type": "http.response.body"})
        return await self._app(scope, receive, send)

    def stop(self):
        self._server.should_exit = True
        self._thread.join()


@pytest.fixture
def mail():
    running = Mail(build().streamable_http_app(), "/mcp")
    yield running
    running.stop()


def with_tools(server, *entries):
    config = solo(server)
    config["llm"]["external_mcp_servers"] = list(entries)
    return config


def calls(*pairs):
    return Say(calls=[(name, json.dumps(arguments)) for name, arguments in pairs])


def test_results_are_recorded_so_that_a_replay_calls_nothing(server, mail, tmp_path):
    server.queue = [calls(("gmail_send", {"to": "Bo"}), ("gmail_send", {"to": "nobody"})), Say()]
    run = api.run(with_tools(server, {"url": mail.url, "auth": TOKEN}))
    assert (run.status, server.refusals) == ("finished", [])
    assert [(c["tool"], c["result"], c["code"]) for c in events_of(run, "tool_call")] == [
        ("gmail.send", "mail 1 went to Bo", None),
        ("gmail.send", None, "external_error"),
    ]
    assert "no such address" in server.seen[1].results[0][1]
    assert "enum" in server.seen[0].tools["pick"]["properties"]["number"]  # The world's own wins.
    requests = mail.requests
    assert api.verify(run).ok
    assert mail.requests == requests
    assert TOKEN.encode() not in stored_bytes(tmp_path)


def test_a_resume_repeats_no_call(server, mail, monkeypatch):
    monkeypatch.setenv("MAIL_TOKEN", TOKEN)
    server.queue = [calls(("gmail_send", {"to": to})) for to in ("Bo", "Cleo")] + [Say()]
    config = with_tools(server, {"transport": mail.url, "auth_env_var": "MAIL_TOKEN"})
    stopped = api.run(config, {"simulation.budget.tokens": 1})
    run = api.resume(stopped, {"simulation.budget": None})
    results = [call["result"] for call in events_of(run, "tool_call")]
    assert results == ["mail 1 went to Bo", "mail 2 went to Cleo"]


def test_prefixes_filters_and_permissions_choose_the_tools(server, mail):
    entry = {"url": mail.url, "auth": TOKEN, "tool_prefix": "x_", "exclude_tools": ["stall"]}
    config = with_tools(server, entry, {"command": "unused", "enabled": False})
    server.queue = [calls(("x_pick", {})), Say()]
    run = api.run(config | {"agents": {"Ada": {"permissions": {"deny": ["x_pick"]}}}})
    assert set(server.seen[0].tools) == {"pick", "toggle", "x_gmail_send", "x_whisper"}
    assert events_of(run, "tool_call")[0]["code"] == "unknown_tool"
    misspelt = api.run(config | {"agents": {"Ada": {"permissions": {"deny": ["x_pik"]}}}})
    assert "did you mean 'x_pick'" in misspelt.reason


def test_a_server_that_cannot_be_used_is_an_error(server, mail, cli, tmp_path):
    entry = {"name": "mail", "url": mail.url, "auth": TOKEN}
    assert "did you mean" in api.run(with_tools(server, entry | {"exclude_tools": "stal"})).reason
    assert "tool_prefix" in api.run(with_tools(server, entry, entry)).reason
    assert "mail cannot be reached" in api.run(with_tools(server, entry | {"auth": "no"})).reason
    mail.stop()
    run = api.run(with_tools(server, entry))
    assert (run.status, server.seen) == ("failed", [])
    assert "mail cannot be reached" in run.reason
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(with_tools(server, entry)))
    assert "✗ MCP mail" in cli("doctor", "c.yaml").out


def test_a_server_that_dies_fails_the_run_and_is_no_tool_error(server, mail):
    server.script = lambda seen: mail.stop() or calls(("gmail_send", {"to": "Bo"}))
    run = api.run(with_tools(server, {"url": mail.url, "auth": TOKEN}))
    assert (run.status, events_of(run, "tool_call")) == ("failed", [])
    assert "closed the connection" in run.reason


def test_a_tool_that_stalls_is_flagged(server, mail):
    server.queue = [calls(("stall", {})), Say()]
    run = api.run(with_tools(server, {"url": mail.url, "auth": TOKEN, "timeout_seconds": 3}))
    assert (run.status, run.faults) == ("finished", {"external_timeout": 1})


def test_the_older_sse_transport(server):
    mail = Mail(build().sse_app(), "/sse")
    server.queue = [calls(("gmail_send", {"to": "Bo"})), Say()]
    run = api.run(with_tools(server, {"url": mail.url, "auth": TOKEN}))
    mail.stop()
    assert events_of(run, "tool_call")[0]["result"] == "mail 1 went to Bo"


def test_a_program_gets_its_secret_and_the_run_file_does_not(server, tmp_path):
    program = str(Path(__file__).with_name("mcp_server.py"))
    entry = {"command": sys.executable, "args": [program], "env": {"MAIL_TOKEN": TOKEN}}
    server.queue = [calls(("whisper", {})), Say()]
    run = api.run(with_tools(server, entry))
    assert events_of(run, "tool_call")[0]["result"] == "my token is [redacted]"
    assert TOKEN.encode() not in stored_bytes(tmp_path)
    broken = api.run(with_tools(server, entry | {"args": ["-c", "raise SystemExit('no licence')"]}))
    assert "no licence" in broken.reason


class Sessions(BaseHTTPRequestHandler):
    """A server that has sessions. It answers calls with ``server.troubles`` first."""

    def log_message(self, *args):
        pass

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
        server, method = self.server, asked["method"]
        server.methods.append(method)
        info = {"capabilities": {"tools": {}}, "serverInfo": {"name": "old", "version": "1"}}
        result = {
            "initialize": {"protocolVersion": "2025-06-18", **info},
            "tools/list": {"tools": [{"name": "look", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": "seen"}]},
        }.get(method)
        status, code = (200, None if result else -32601) if "id" in asked else (202, None)
        if method == "tools/call" and server.troubles:
            (status, code), result = server.troubles.pop(0), None
        answer = {"error": {"code": code, "message": "No"}} if code else {"result": result}
        whole = {"jsonrpc": "2.0", "id": asked.get("id")} | answer
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Mcp-Session-Id", f"s{server.methods.count('initialize')}")
        self.end_headers()
        self.wfile.write(json.dumps(whole).encode() if code or result else b"")


@pytest.mark.parametrize(
    ("troubles", "code", "sessions"),
    [
        ([(404, None)], None, 2),
        ([(404, -32001)], None, 2),
        ([(404, None)] * 2, "external_unavailable", 2),
        ([(401, None)], "external_unavailable", 1),
        ([(503, None)], "external_unavailable", 1),
        ([(429, -32000)], "external_unavailable", 1),
        ([(200, -32603)], "external_unavailable", 1),
        ([(200, -32602)], "external_error", 1),
        ([(400, -32602)], "external_error", 1),
    ],
)
def test_a_servers_own_trouble_is_never_the_agents(server, troubles, code, sessions):
    with ThreadingHTTPServer(("127.0.0.1", 0), Sessions) as old:
        old.troubles, old.methods = list(troubles), []
        threading.Thread(target=old.serve_forever, args=(0.005,), daemon=True).start()
        server.queue = [calls(("look", {}))]
        run = api.run(with_tools(server, {"url": f"http://127.0.0.1:{old.server_port}/mcp"}))
        old.shutdown()
    assert [call["code"] for call in events_of(run, "tool_call")] == [code]
    assert run.faults == ({code: 1} if code == "external_unavailable" else None)
    assert old.methods.count("initialize") == sessions
