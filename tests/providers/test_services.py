"""What services do besides answering: blocks, limits, broken streams, windows and networks."""

import itertools
import os
import socket
import socketserver
import ssl
import subprocess
import threading

import pytest

from providers.setups import ask, events_of, every_api, every_way, llm_for, solo
from providers.strict import Handler, Raw, Say, Strict, error, stream
from terrarium_core.config.llm import Llm
from terrarium_core.errors import Halt, RunError
from terrarium_core.log.events import Usage
from terrarium_core.models.base import make_model
from terrarium_tui import api

PRICE = {"input": 1, "output": 10}
EVENTS = {"Content-Type": "text/event-stream"}


@pytest.mark.parametrize("how", [400, 403, "stream"])
@pytest.mark.parametrize(
    ("style", "fields"),
    [
        ("responses", {"code": "bio_policy"}),
        ("responses", {"code": "misalignment_policy_violation"}),
        ("chat", {"code": "cyber_policy"}),
        ("chat", {"code": 403, "metadata": {"flagged_input": "the prompt is too long per day"}}),
        ("messages", {"message": "Output blocked by content filtering policy"}),
    ],
)
async def test_a_safety_block_is_sent_once_and_has_no_tokens(server, style, fields, how):
    body = {"error": {"message": "No."} | fields}
    server.script = lambda seen: stream([body]) if how == "stream" else Raw(how, body)
    reply, charged = await ask(llm_for(server.url, style))
    assert (reply.fault[0], reply.usage) == ("refused_by_service", Usage(cost=0.0))
    assert (len(server.seen), charged) == (1, [])


@pytest.mark.parametrize("streamed", [True, False])
async def test_a_prompt_that_gemini_blocks_has_no_tokens(server, streamed):
    body = {"promptFeedback": {"blockReason": "OTHER"}}
    server.queue = [stream([body]) if streamed else Raw(200, body)]
    reply, charged = await ask(llm_for(server.url, "generate_content", stream=streamed))
    assert (reply.fault[0], reply.usage.tokens, charged) == ("refused_by_service", 0, [])


async def test_a_block_in_mid_stream_is_charged_beside_its_reply(server):
    failed = {"status": "failed", "error": {"code": "bio_policy", "message": "No."}, "output": []}
    text = {"type": "response.output_text.delta", "delta": "x" * 400}
    server.queue = [stream([text, {"type": "response.failed", "response": failed}])]
    reply, [charge] = await ask(llm_for(server.url))
    assert (reply.fault[0], reply.usage.tokens, charge.output) == ("refused_by_service", 0, 100)


async def test_an_error_inside_a_choice_is_an_error(server):
    choice = {"message": {"content": "I"}, "finish_reason": "stop", "error": {"code": 502}}
    server.queue = [Raw(200, {"choices": [choice]})]
    reply, _ = await ask(llm_for(server.url, "chat"))
    assert reply.notes[0].startswith("retry 1 of 6: HTTP 502")


@every_api
@pytest.mark.parametrize("inside", [False, True])
async def test_a_rate_limit_inside_a_stream_is_waited_for_as_asked(server, style, inside):
    wait = {"Retry-After": "3600"}
    code = 429 if style == "generate_content" else "no_capacity"
    limit = {"type": "too_many_requests", "code": code, "headers": wait if inside else {}}
    server.queue = [stream([{"error": limit}], {} if inside else wait)]
    with pytest.raises(Halt, match="a wait of 60 minutes"):
        await ask(llm_for(server.url, style))


@every_api
async def test_each_broken_stream_is_estimated_and_charged_once(server, style):
    broken = Say("x" * 400, break_after=42)
    server.queue = [broken, error(503, "Busy"), error(429, "Slow"), broken, Say("Hi.")]
    reply, charged = await ask(llm_for(server.url, style, price=PRICE))
    assert (reply.usage.output, reply.usage.estimated, len(charged)) == (50, 0, 2)
    for usage in charged:
        assert 45 <= usage.output <= 55 and usage.input > 0
        assert usage.estimated == usage.tokens
        assert usage.cost == pytest.approx((usage.input + 10 * usage.output) / 1e6)


def test_broken_streams_spend_the_budget(server):
    server.script = lambda seen: Say("x" * 4000, break_after=700)
    run = api.run(solo(server, "chat", max_retries=50), {"simulation.budget.tokens": 2500})
    assert (run.status, len(server.seen)) == ("stopped", 3)


@every_api
def test_a_server_that_was_never_reached_costs_nothing(server, style):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        assert api.run(solo(server) | {"llm": llm_for(url, style, max_retries=1)}).tokens == 0


async def test_counts_that_the_server_leaves_out_are_estimated_and_marked(server):
    choices = [{"message": {"content": "x" * 40}, "finish_reason": "stop"}]
    server.queue = [Raw(200, {"choices": choices, "usage": {"prompt_tokens": 7}})]
    reply, _ = await ask(llm_for(server.url, "chat"))
    assert reply.usage == Usage(input=7, output=10, estimated=10)


@every_way
async def test_keep_alives_end_at_the_timeout(server, style, streamed):
    def trickle():
        while not done.wait(0.01):
            yield b"\n" if style == "generate_content" or not streamed else b": keep-alive\n\n"

    done = threading.Event()
    server.script = lambda seen: Raw(200, trickle(), EVENTS if streamed else {})
    llm = llm_for(server.url, style, stream=streamed, request_timeout=0.2, max_retries=0)
    with pytest.raises(RunError, match="within request_timeout"):
        await ask(llm)
    done.set()


@every_api
@pytest.mark.parametrize("status", [200, 500])
async def test_a_body_with_no_end_is_refused(server, style, status):
    server.script = lambda seen: Raw(status, itertools.repeat(b" " * 2**20))
    reply, _ = await ask(llm_for(server.url, style, stream=False))
    assert (reply.fault[0], len(server.seen)) == ("reply_too_large", 1)


@every_api
async def test_a_stream_of_text_with_no_end_is_refused_and_counted(server, style):
    text = "x" * 2**16
    event = {
        "responses": {"delta": text},
        "chat": {"choices": [{"delta": {"content": text}}]},
        "messages": {"type": "content_block_delta", "index": 0, "delta": {"text": text}},
        "generate_content": {"candidates": [{"content": {"parts": [{"text": text}]}}]},
    }[style]
    server.queue = [Raw(200, itertools.repeat(stream([event]).body.encode()), EVENTS)]
    reply, charged = await ask(llm_for(server.url, style))
    assert (reply.fault[0], reply.text, charged) == ("reply_too_large", "", [])
    assert reply.usage.estimated > 10**6


@pytest.mark.parametrize("style", ["chat", "generate_content"])
@pytest.mark.parametrize("in_extra_body", [False, True])
async def test_each_sample_has_a_seed_of_its_own(server, style, in_extra_body):
    nested = {"seed": 42} if style == "chat" else {"generationConfig": {"seed": 42}}
    params = {"extra_body": nested} if in_extra_body else {"seed": 42}
    for sample in (0, 1, 2**64, -5, 1):
        await ask(llm_for(server.url, style, params=params), sample=sample)
    seeds = [seen.body.get("generationConfig", seen.body)["seed"] for seen in server.seen]
    assert (seeds[0], len(set(seeds)), seeds[1]) == (42, 4, seeds[4])
    assert all(0 <= seed < 2**31 for seed in seeds)


@pytest.mark.parametrize(
    ("provider", "params", "ignored"),
    [
        ("openai", {"seed": 1, "temperature": 1}, {"seed"}),
        ("anthropic", {"seed": 1, "verbosity": "low", "top_k": 1}, {"seed", "verbosity"}),
        ("gemini", {"reasoning_effort": "low", "thinking_level": "high"}, {"reasoning_effort"}),
        (
            "vllm",
            {"thinking": {}, "top_k": 1, "top_p": 1, "extra_body": {"top_p": 0}},
            {"thinking", "top_p"},
        ),
    ],
)
def test_parameters_that_are_known_to_do_nothing(provider, params, ignored):
    llm = Llm.model_validate({"provider": provider, provider: {"model": "m", "params": params}})
    assert set(make_model(llm).ignored_params()) == ignored


@pytest.mark.parametrize(
    ("style", "path"),
    [("responses", "reasoning.effort"), ("messages", "output_config.effort")],
)
async def test_a_rejected_parameter_is_named_as_the_config_spells_it(server, style, path):
    server.queue = [error(400, f"{path} is not supported")]
    reply, charged = await ask(llm_for(server.url, style, params={"reasoning_effort": "low"}))
    assert (reply.notes, charged) == ([f"left out reasoning_effort: {path} is not supported"], [])


def ollama(server, window, **block):
    loaded = {"models": [{"name": "strict:latest", "context_length": window}]}
    server.pages["/api/ps"] = Raw(200, loaded)
    block |= {"model": "strict", "base_url": f"{server.url}/v1"}
    return {"llm": {"provider": "ollama", "ollama": block}}


def test_what_ollama_would_ignore_is_left_out(server):
    params = {"top_k": 5, "tool_choice": "required", "top_p": 0.5}
    run = api.run(solo(server) | ollama(server, 4096, params=params))
    assert params.keys() & server.seen[0].body.keys() == {"top_p"}
    assert [note.split("left out ")[1] for note in run.notes] == [
        "top_k: ollama ignores it",
        "tool_choice: ollama ignores it",
    ]


@pytest.mark.parametrize(
    ("window", "read", "faults", "requests"),
    [
        (4096, 4096, {"context_truncated": 1}, 1),
        (4096, 3500, {"context_truncated": 1}, 1),
        (8192, 3500, None, 2),
    ],
    ids=["the first prompt fills it", "the next would not fit", "there is room"],
)
def test_ollamas_window_is_checked(server, window, read, faults, requests):
    look = Say("word " * 500, [("toggle", '{"number": 1}')], input_tokens=read)
    server.queue = [look, Say("Done.", input_tokens=read + 550)]
    run = api.run(solo(server) | ollama(server, window))
    assert (run.faults, len(server.seen)) == (faults, requests)
    assert not faults or "OLLAMA_CONTEXT_LENGTH" in events_of(run, "error")[0]["message"]


@every_way
@pytest.mark.parametrize(("second", "cut"), [(900, True), (3000, True), (3020, False)])
def test_prompt_tokens_that_fail_to_grow_are_a_truncation(server, style, streamed, second, cut):
    look = Say(calls=[("toggle", '{"number": 1}')], input_tokens=3000)
    server.queue = [look, Say("What was the task?", input_tokens=second)]
    run = api.run(solo(server, style, stream=streamed))
    assert run.faults == ({"context_truncated": 1} if cut else None)


@every_api
async def test_a_private_authority_is_named_once_and_can_be_trusted(style, monkeypatch):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem"
    names = "-out cert.pem -subj /CN=lab -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(f"{make} {names}".split(), check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert.pem", "key.pem")
    with Strict() as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        llm = llm_for(server.start().url.replace("http", "https"), style)
        monkeypatch.delenv("SSL_CERT_FILE")
        with pytest.raises(RunError, match=r"^the certificate of .* set SSL_CERT_FILE"):
            await ask(llm)
        monkeypatch.setenv("SSL_CERT_FILE", "missing.pem")
        with pytest.raises(RunError, match="SSL_CERT_FILE cannot be read"):
            await ask(llm)
        monkeypatch.setenv("SSL_CERT_FILE", "cert.pem")
        assert (await ask(llm))[0].text.startswith("Done")
        server.shutdown()


class Socks(socketserver.StreamRequestHandler):
    """A SOCKS5 proxy that plays whatever host it is asked for, and connects to nothing."""

    def handle(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\5\0")
        self.rfile.read(self.rfile.read(5)[4] + 2)
        self.wfile.write(b"\5\0\0\1\0\0\0\0\0\0")
        Handler(self.request, self.client_address, self.server)


@pytest.fixture
def proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with Strict() as running:
        running.RequestHandlerClass = Socks
        yield running.start()
        running.shutdown()


@every_api
async def test_a_socks_proxy(proxy, style, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", proxy.url.replace("http", "socks5h"))
    reply, _ = await ask(llm_for("http://model.invalid", style, api_key="key"))
    assert (reply.fault, proxy.seen[0].headers["host"]) == (None, "model.invalid")


@every_api
async def test_a_proxy_that_cannot_be_used_is_one_message(proxy, server, style, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", proxy.url.replace("http://", "socks4://me:hunter2@"))
    with pytest.raises(RunError, match="ALL_PROXY cannot be used") as raised:
        await ask(llm_for("http://model.invalid", style, api_key="key"))
    assert "hunter2" not in str(raised.value)
    assert (await ask(llm_for(server.url, style)))[0].fault is None
