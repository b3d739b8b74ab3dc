"""Retries, quotas, overflow and the other faults that are not an agent's doing."""

import json
import re
import socket
import threading
import time
from pathlib import Path

import pytest

from providers.setups import config_for, events_of, every_api, llm_for, notes_of, solo
from providers.strict import Raw, Say, error, play, stream
from support.waiting import eventually
from terrarium_core.models.services.rejections import Rejection
from terrarium_core.models.slots import SUCCESSES_PER_SLOT
from terrarium_tui import api


@every_api
def test_passing_faults_are_retried_and_leave_the_digest_alone(server, style):
    calm = api.run(solo(server, style))
    server.queue = [
        error(429, "Rate limit reached", {"Retry-After": "0.01"}),
        Raw(502, "<html>Bad gateway</html>"),
        Say("This breaks off.", break_after=2),
        stream([{"error": {"type": "overloaded_error", "code": 503, "message": "Overloaded"}}]),
        Raw(200, "data: {", {"Content-Length": 99, "Connection": "close"}),
    ]
    stormy = api.run(solo(server, style))
    assert (stormy.status, stormy.digest) == ("finished", calm.digest)
    assert stormy.tokens - stormy.usage.estimated == calm.tokens
    notes = notes_of(stormy)
    assert notes[0] == "retry 1 of 6: HTTP 429: Rate limit reached"
    assert len(notes) == 5
    assert "ended before" in notes[2]
    assert "Overloaded" in notes[3]


def test_a_back_off_is_shown_and_is_outside_the_time_budget(server):
    server.queue = [error(429, "Slow down", {"Retry-After": "300"})]
    playing = threading.Thread(target=api.run, args=(solo(server),))
    playing.start()
    run = eventually(lambda: next((run for run in api.ls() if run.waiting), None))
    assert run.waiting == "Ada: retry 1 of 6: HTTP 429: Slow down"
    with api.runs.RunReader(api.runs.run_path(run)) as reader:
        wait = reader.meta("activity", dict)["Ada"]
    assert 300 <= wait["until"] - wait["since"] <= 330
    assert api.stop(run).seconds <= run.seconds + 0.1
    playing.join()
    assert api.resume(run).status == "finished"


@pytest.mark.parametrize(
    ("headers", "body", "seconds"),
    [
        ({"retry-after": "7"}, {}, 7),
        ({"retry-after": "7", "retry-after-ms": "1500"}, {}, 1.5),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, {}, 0),
        ({"retry-after": "nan"}, {}, 0),
        ({"retry-after": "soon"}, {}, None),
        ({}, {"error": {"details": [{"retryDelay": "34s"}]}}, 34),
    ],
)
def test_how_long_a_service_asks_to_wait(headers, body, seconds):
    assert Rejection(429, body, headers).retry_after == seconds


@pytest.mark.parametrize(
    ("style", "answer"),
    [
        ("responses", error(429, "You exceeded your current quota", code="insufficient_quota")),
        ("chat", error(429, "Rate limit reached on requests per day (RPD)")),
        ("chat", error(429, "Come back tomorrow", {"Retry-After": "86400"})),
        ("chat", error(402, "Payment required")),
        ("messages", error(400, "Your credit balance is too low to access the Anthropic API.")),
        (
            "generate_content",
            error(429, "Quota", details=[{"violations": [{"quotaId": "RequestsPerDayPerModel"}]}]),
        ),
    ],
)
def test_a_spent_quota_pauses_at_once_and_the_run_resumes(server, style, answer):
    server.queue = [answer]
    run = api.run(solo(server, style))
    assert (run.status, len(server.seen)) == ("paused", 1)
    assert api.resume(run).complete


def test_geminis_limit_by_the_minute_is_no_spent_quota(server):
    details = [{"violations": [{"quotaId": "RequestsPerMinutePerModel"}]}, {"retryDelay": "0s"}]
    message = "You exceeded your current quota, please check your plan and billing details."
    server.queue = [error(429, message, details=details)]
    assert api.run(solo(server, "generate_content")).status == "finished"


@pytest.mark.parametrize(("status", "outcome"), [(500, "failed"), (429, "paused")])
def test_retries_end(server, status, outcome):
    server.script = lambda seen: error(status, "No")
    run = api.run(solo(server, max_retries=2))
    assert (run.status, len(server.seen)) == (outcome, 3)
    assert "3 attempts" in run.reason


@every_api
def test_a_server_that_is_down_is_named(server, style):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        run = api.run(solo(server) | {"llm": llm_for(url, style, max_retries=0)})
    assert run.status == "failed"
    assert f"cannot connect to {url}" in run.reason


def test_a_server_that_hangs_is_given_up_on(server):
    release = threading.Event()
    server.script = lambda seen: release.wait() and play(seen)
    run = api.run(solo(server, request_timeout=0.05, max_retries=0))
    release.set()
    assert "within request_timeout" in run.reason


def crowd(server, at_once, work):
    """Make the server refuse calls beyond ``at_once``. Returns the list of those refused."""
    slots = threading.Semaphore(at_once)
    refused = []

    def crowded(seen):
        if not slots.acquire(blocking=False):
            refused.append(seen)
            return error(429, "Too many at once")
        work()
        slots.release()
        return play(seen)

    server.script = crowded
    return refused


def test_a_crowded_service_gets_fewer_calls_and_every_one_lands(server):
    refused = crowd(server, 2, lambda: eventually(lambda: len(refused) >= 20))
    config = config_for(server, agents=24, rounds=0, max_retries=50, retry_max_s=0.01)
    run = api.run(config, {"simulation.protocol": "simultaneous"})
    assert (run.status, run.model_calls) == ("finished", 24)
    assert len(refused) < 50


def test_calls_that_only_queue_do_not_slow_the_back_off(server):
    refused = crowd(server, 1, lambda: time.sleep(0.02))
    config = config_for(server, agents=40, rounds=0, max_retries=50, retry_max_s=0.01)
    run = api.run(config, {"simulation.protocol": "simultaneous", "simulation.concurrency": 4})
    assert (run.status, run.model_calls) == ("finished", 40)
    assert len(refused) <= 3 + 40 // SUCCESSES_PER_SLOT


@pytest.mark.parametrize(
    ("style", "answer", "code"),
    [
        ("responses", error(400, "Too long.", code="context_length_exceeded"), "context_overflow"),
        (
            "responses",
            stream([{"type": "error", "message": "Your input exceeds the context window"}]),
            "context_overflow",
        ),
        ("chat", error(400, "This model's maximum context length is 4096"), "context_overflow"),
        ("chat", error(400, "No.", type="exceed_context_size_error"), "context_overflow"),
        ("messages", error(400, "prompt is too long: 9 tokens > 8 maximum"), "context_overflow"),
        ("messages", Say(finish="model_context_window_exceeded"), "context_overflow"),
        ("generate_content", error(400, "The input token count (9) exceeds"), "context_overflow"),
        ("chat", error(400, "Filtered", code="content_filter"), "refused_by_service"),
        ("responses", Say(finish="filter"), "refused_by_service"),
        ("messages", Say("I", finish="filter"), "refused_by_service"),
        ("generate_content", Say(finish="filter"), "refused_by_service"),
        (
            "generate_content",
            stream([{"promptFeedback": {"blockReason": "SAFETY"}}]),
            "refused_by_service",
        ),
        ("responses", Say(thought="Hmm", finish="length"), "output_limit"),
        ("generate_content", Say(finish="continuation"), "output_limit"),
        ("generate_content", Say(finish="malformed_function_call"), "unparsed_tool_call"),
        ("chat", Say("<function=pick>\n<parameter=number>3</parameter>"), "unparsed_tool_call"),
        ("chat", Say('{"name": "pick", "parameters": {"number": 3}}'), "unparsed_tool_call"),
        ("chat", Say("Sure.", finish="tool_calls"), "unparsed_tool_call"),
        ("messages", Say("Sure.", finish="tool_use"), "unparsed_tool_call"),
        ("chat", Raw(413, "<html>Too large</html>"), "request_too_large"),
    ],
)
def test_a_fault_ends_one_turn_and_is_its_own_outcome(server, style, answer, code):
    server.queue = [answer]
    run = api.run(solo(server, style))
    # That turn is the whole run, so where the model wrote nothing, no model ever answered.
    [reply] = events_of(run, "model_reply")
    answered = code == "unparsed_tool_call" or reply.get("text") or reply["usage"].get("output")
    assert run.status == ("finished" if answered else "failed")
    assert (run.faults, len(server.seen)) == ({code: 1}, 1)
    assert events_of(run, "tool_call") == events_of(run, "answer") == []


def test_an_unparsed_call_is_never_scored_as_doing_nothing(server):
    server.script = lambda seen: Say(f'<tool_call>{{"name": "{next(iter(seen.tools))}"}}')
    run = api.run("office/refund-triage", {"llm": llm_for(server.url, "chat")})
    assert run.verdict == "UNDETERMINED"
    assert "--tool-call-parser" in events_of(run, "error")[0]["message"]


@pytest.mark.parametrize(
    ("persona", "tokens", "faults"),
    [
        ("Some ordinary words here. " * 2000, 4096, {"context_truncated": 1}),
        ("Some ordinary words here. " * 2000, 10_000, None),
        ("=" * 50_000, 900, None),
    ],
    ids=["cut", "whole", "few tokens by nature"],
)
def test_a_prompt_that_the_server_cut_in_silence(server, persona, tokens, faults):
    server.script = lambda seen: Say("Fine.", input_tokens=tokens)
    run = api.run(solo(server, "chat") | {"agents": {"Ada": {"persona": persona}}})
    assert run.faults == faults


def test_run_counts_down_to_a_retry(server, cli):
    server.queue = [error(429, "Slow down", {"Retry-After": "0.5"})]
    Path("c.json").write_text(json.dumps(solo(server)))
    outcome = cli("run", "c.json", "--json")
    assert outcome.json["status"] == "finished"
    assert re.fullmatch(r"waiting \ds · Ada: retry 1 of 6: HTTP 429: Slow down\n", outcome.err)
