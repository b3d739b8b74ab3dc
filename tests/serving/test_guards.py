"""Tokens, addresses and limits."""

import http.client
import json
import socket
from itertools import product
from urllib.parse import urlsplit

import pytest

from support import HOSTILE, tally_config
from support.serving import served, solo_config
from terrarium_core.errors import InputError
from terrarium_tui import api
from terrarium_tui.servers.guard import Hosts
from terrarium_tui.servers.limits import Limits

AGENT_ROUTES = {"tools/call", "actions", "answer", "turn", "/v1/task", "/v1/tools"}
JSON = {"Content-Type": "application/json"}


@pytest.fixture
def operator():
    with served(solo_config(), limits=Limits(body_bytes=4096, batch=3, sessions=2)) as client:
        yield client


def routes(client, session):
    """Every route under /v1, and whether it is meant for agents."""
    for template, operations in client.get("/openapi.json").json()["paths"].items():
        if template.startswith("/v1"):
            for_agents = template.removeprefix("/v1/sessions/{session_id}/") in AGENT_ROUTES
            for method in operations:
                yield method, template.format(session_id=session["id"]), for_agents


def test_every_route_needs_a_token(operator):
    session = operator.new_session()
    every = [*routes(operator, session), ("post", "/mcp", True), ("get", "/mcp", True)]
    assert len(every) > 15
    for token in ("wrong", f"{session['id']}.wrong", "../../x.y"):
        stranger = operator.holding(token)
        for method, path, _ in every:
            assert stranger.refusal(method, path) == (401, "unauthorized"), path
    del stranger.headers["Authorization"]
    assert stranger.get("/v1/task").headers["WWW-Authenticate"] == "Bearer"
    assert stranger.data("GET", "/healthz") == {"status": "ok"}
    assert stranger.data("GET", "/readyz") == {"ready": True}


def test_an_agents_token_opens_only_its_own_task_and_tools(operator):
    own, other = operator.new_session(), operator.new_session()
    agent = operator.holding(own["agent_token"])
    for method, path, for_agents in routes(operator, own):
        if not for_agents:
            assert agent.refusal(method, path) == (403, "forbidden"), path
    bodies = {"call": {"name": "pick"}, "actions": {"actions": [{"tool": "pick"}]}}
    for method, path, _ in routes(operator, other):
        if other["id"] in path:
            body = bodies.get(path.rpartition("/")[2])
            assert agent.refusal(method, path, body) == (403, "forbidden"), path
    assert api.events(other["id"], kinds=["tool_call", "answer"]) == []
    # Not even the number of events, which moves with the score.
    assert agent.call(own, "pick", number=3) == {"result": {"picked": 3}}
    assert agent.data("GET", "/v1/task").keys() == {"id", "instruction", "rules", "prompt"}


def test_with_direct_calls_each_agent_keeps_its_own_view_and_permissions():
    config = tally_config(agents=2) | {"agents": {"Bo": {"permissions": {"deny": "toggle"}}}}
    with served(config) as operator:
        session = operator.new_session()
        secrets = {row["agent"]: str(row["secret"]) for row in api.state(session["id"])["picks"]}
        bo, call = operator.holding(session["agent_tokens"]["Bo"]), f"{session['at']}/tools/call"
        for path in (f"{session['at']}/turn", "/v1/task"):
            seen = bo.get(path).text
            assert secrets["Bo"] in seen and secrets["Ada"] not in seen
        assert "toggle" not in bo.get("/v1/tools").text
        assert bo.refusal("GET", f"{session['at']}/turn", params={"agent": "Ada"})[0] == 403
        assert bo.refusal("POST", call, {"name": "pick", "agent": "ada"})[0] == 403
        batch = {"actions": [{"tool": "pick", "agent": "0"}]}
        assert bo.refusal("POST", f"{session['at']}/actions", batch)[0] == 403
        denied = bo.post(call, json={"name": "toggle", "arguments": {"number": 1}})
        assert denied.json()["error"]["details"]["cause"] == "forbidden"
        assert operator.refusal("POST", call, {"name": "pick"}) == (400, "invalid_request")
        operator.data("POST", call, {"name": "pick", "arguments": {"number": 2}, "agent": "ada"})
        assert api.show(session["id"]).agent_rewards == {"Ada": 2, "Bo": 0}


@pytest.mark.parametrize("path", ["/v1/tools", "/mcp", "/healthz"])
def test_foreign_hosts_and_origins_are_refused(operator, path):
    assert operator.refusal("GET", path, headers={"Host": "evil.test"}) == (421, "host_not_allowed")
    for origin in ("http://evil.test", "null", "http://127.0.0.1:1"):
        assert operator.refusal("GET", path, headers={"Origin": origin})[1] == "origin_not_allowed"


def test_a_forwarded_port_and_the_servers_own_page_are_let_in(operator):
    headers = {"Host": "LOCALHOST:9000", "Origin": "http://localhost:9000"}
    assert operator.get("/v1/tools", headers=headers).is_success
    assert urlsplit(operator.server.url).hostname == "127.0.0.1"


def test_host_names():
    local, public = Hosts("127.0.0.1", ["Lab.Test"]), Hosts("0.0.0.0")
    assert all(map(local.allows, ["localhost", "127.0.0.1:1", "[::1]:8700", "lab.test:443"]))
    assert not any(map(local.allows, ["", "localhost.evil.test", "a@localhost", "192.0.2.1"]))
    assert public.allows("192.0.2.1:8700") and not public.allows("evil.test")


def test_a_short_token_cannot_guard_a_network_address():
    with pytest.raises(InputError, match="at least 16"):
        api.serve(solo_config(), host="0.0.0.0", token="short").__enter__()


def test_limits_on_batch_and_sessions(operator):
    first, _ = operator.new_session(), operator.new_session()
    batch = {"actions": [{"tool": "toggle", "arguments": {"number": 1}}] * 4}
    assert operator.refusal("POST", f"{first['at']}/actions", batch) == (413, "too_many_actions")
    assert api.events(first["id"], kinds=["tool_call"]) == []
    assert operator.refusal("POST", "/v1/sessions") == (409, "session_limit")
    operator.data("POST", f"{first['at']}/reset")
    operator.data("POST", f"{first['at']}/grade")
    assert operator.new_session()["status"] == "running"


@pytest.mark.parametrize("path", ["/v1/sessions", "/mcp"])
def test_a_large_body_is_refused_before_it_is_read(operator, path):
    connection = http.client.HTTPConnection(urlsplit(operator.server.url).netloc, timeout=60)
    headers = {"Authorization": f"Bearer {operator.server.token}", "Content-Length": str(10**10)}
    connection.request("POST", path, headers=headers)
    assert json.load(connection.getresponse())["error"]["code"] == "body_too_large"
    connection.close()
    undeclared = (b" " * 1000 for _ in range(5))
    assert operator.post(path, content=undeclared, headers=JSON).status_code == 413


def test_endless_headers_are_cut_off(operator):
    address = urlsplit(operator.server.url)
    with socket.create_connection((address.hostname, address.port), timeout=60) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nX-Padding: " + b"x" * 70_000)
        assert connection.recv(100).startswith(b"HTTP/1.1 400")


def test_bad_bodies_are_explained_and_harm_nothing(operator):
    session = operator.new_session()
    call = f"{session['at']}/tools/call"
    deep = b'{"name": "pick", "arguments": {"number": ' + b"[" * 1000 + b"]" * 1000 + b"}}"
    bodies = (b"{", b"\xff", b'{"name": "\\ud800"}', b'{"name": NaN}', deep)
    for path, body in product((call, "/mcp"), bodies):
        assert operator.refusal("POST", path, content=body, headers=JSON) == (400, "invalid_json")
    assert operator.refusal("POST", call, content=b"{}") == (415, "json_required")
    misspelt = operator.post(call, json={"name": "pick", "argument": {}})
    assert misspelt.status_code == 400 and "argument" in misspelt.json()["error"]["message"]
    for number in (10**30, HOSTILE, json.loads("[" * 150 + "]" * 150)):
        body = {"name": "toggle", "arguments": {"number": number}}
        assert operator.refusal("POST", call, body) == (422, "tool_call_failed")
    assert operator.refusal("GET", call) == (405, "method_not_allowed")
    assert operator.refusal("GET", "/v1/nowhere") == (404, "not_found")
    saved = b'\xef\xbb\xbf{"name": "pick",\r\n"arguments": {"number": "3"}}\r\n'
    assert operator.post(call, content=saved, headers=JSON).is_success
    operator.data("POST", f"{session['at']}/grade")
    assert api.verify(session["id"]).ok


def test_the_callers_request_id_is_echoed(operator):
    for path in ("/healthz", "/v1/sessions/none"):
        response = operator.get(path, headers={"X-Request-ID": "trace-1"})
        assert response.json()["request_id"] == response.headers["X-Request-ID"] == "trace-1"
    assert len(operator.get("/healthz", headers={"X-Request-ID": "x" * 500}).text) < 200


def test_the_openapi_page_needs_no_internet(operator):
    page = operator.holding("none").get("/", follow_redirects=True).text
    assert "://" not in page
    assert operator.holding("none").head("/docs/assets/swagger-ui-bundle.js").is_success


def test_bad_options_stop_the_command_with_a_message(operator, cli, tmp_path):
    config = tmp_path / "team.json"
    config.write_text(json.dumps(tally_config()))
    cases = {
        "--port is for serving on a port": ("--stdio", "--port", 1),
        "did you mean 'Ada'": ("--agent", "Adda"),
        "mark one with --agent": ("--stdio",),
        "cannot listen": ("--port", urlsplit(operator.server.url).port),
        "llm.outside.timeout": ("--agent", "Ada", "--set", "llm.outside.timeout=-1"),
    }
    for message, options in cases.items():
        outcome = cli("serve", config, *options)
        assert (outcome.status, outcome.out) == (2, "") and message in outcome.err


def test_the_limit_on_calls_holds_across_a_restart_and_a_reset_lifts_it():
    toggle = {"tool": "toggle", "arguments": {"number": 1}}
    with served(solo_config(), limits=Limits(calls=3)) as operator:
        session = operator.new_session()
        at, two = f"{session['at']}/actions", {"actions": [toggle] * 2}
        operator.data("POST", at, two)
    with served(solo_config(), limits=Limits(calls=3)) as operator:
        assert operator.refusal("POST", at, two) == (409, "call_limit")
        assert len(api.events(session["id"], kinds=["tool_call"])) == 2
        operator.data("POST", f"{session['at']}/reset")
        operator.data("POST", at, two)
