"""Budgets, and runs that carry on after anything."""

import json
import resource
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

from providers.setups import APIS, config_for, events_of, every_api, llm_for, solo
from providers.strict import Say, error, play
from support.waiting import eventually
from terrarium_core.engine.replies import Replies
from terrarium_core.engine.spending import Spending
from terrarium_core.errors import Halt, InputError
from terrarium_core.runs import worker
from terrarium_core.runs.launch import reopen_run
from terrarium_tui import api

LAB = [sys.executable, "-m", "terrarium_tui"]


def bodies(server):
    return Counter(json.dumps(seen.body) for seen in server.seen)


class Gate:
    """Answers a number of requests, and holds the rest in flight."""

    def __init__(self, answers):
        self.slots, self.opened, self.held = threading.Semaphore(answers), threading.Event(), []

    def __call__(self, seen):
        if not self.slots.acquire(blocking=False):
            self.held.append(json.dumps(seen.body))
            self.opened.wait()
        return play(seen)


def test_killed_twice_a_run_pays_again_only_for_calls_in_flight(server, tmp_path):
    config = config_for(server, agents=6, rounds=2, price={"input": 1, "output": 1})
    calm = api.run(config, runs_dir=tmp_path / "calm")
    needed, in_flight = bodies(server), []
    server.seen.clear()
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(config))
    for command, answers in ((["run", "c.yaml"], 9), (["resume", "last"], 8)):
        server.script = gate = Gate(answers)
        counted = answers + sum(run.model_calls for run in api.ls())
        with subprocess.Popen([*LAB, *command], stdout=subprocess.DEVNULL) as process:
            eventually(lambda: gate.held and api.ls()[0].model_calls == counted)  # noqa: B023
            with pytest.raises(InputError, match="already has a worker"):
                api.resume("last")
            process.kill()
        killed = api.show("last")
        assert killed.status == "interrupted" and killed.model_calls >= len(server.seen)
        in_flight.append(gate)
    server.script = play
    run = api.resume("last")
    assert (run.status, run.digest) == ("finished", calm.digest)
    # A call is noted just before it is sent, so a kill may come between the two.
    assert run.model_calls == calm.model_calls + run.usage.lost_calls >= len(server.seen)
    assert run.tokens - run.estimated == calm.tokens
    assert run.cost == pytest.approx(run.tokens / 1e6)
    assert bodies(server) - needed == Counter(body for gate in in_flight for body in gate.held)
    assert api.verify(run).ok
    for gate in in_flight:
        gate.opened.set()


def test_a_call_lost_to_a_kill_is_counted_once_marked_and_charged_to_the_budget(server, cli):
    config = solo(server, price={"input": 1, "output": 2}, params={"max_tokens": 300})
    config["simulation"]["budget"] = {"tokens": 300}
    Path("c.yaml").write_text(yaml.safe_dump(config))
    with subprocess.Popen([*LAB, "run", "c.yaml"], stdout=subprocess.DEVNULL) as process:
        server.script = lambda seen: process.kill() or play(seen)
    run = api.resume("last")
    assert (run.status, run.reason) == ("stopped", "the budget of 300 tokens is spent")
    assert (len(server.seen), run.model_calls, run.usage.output) == (1, 1, 300)
    assert run.estimated == run.tokens and run.usage.input > len(server.seen[0].system) / 4
    assert run.cost == pytest.approx((run.usage.input + 2 * 300) / 1e6)
    shown = cli("show", "last").out
    assert f"1 model call, ~{run.tokens:,} tokens" in shown
    assert "1 call in flight at a kill" in shown
    whole = api.resume(run, {"simulation.budget.tokens": 100_000})
    assert (whole.status, whole.model_calls) == ("finished", len(server.seen))
    assert (whole.estimated, whole.as_json()["usage"]["lost_calls"]) == (run.tokens, 1)
    assert api.verify(whole).reproduced


def test_a_full_disk_gives_a_clear_error_and_a_file_that_resumes(server, tmp_path):
    """A limit on file size fails writes as a full disk does, and needs no mount."""
    config = config_for(server, agents=6, rounds=2)
    calm = api.run(config, runs_dir=tmp_path / "calm")
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(config))
    program = (
        "import resource, runpy\n"
        f"resource.setrlimit({resource.RLIMIT_FSIZE}, (300_000, 300_000))\n"
        "runpy.run_module('terrarium_tui', run_name='__main__')"
    )
    done = subprocess.run(
        [sys.executable, "-B", "-c", program, "run", "c.yaml"], capture_output=True, text=True
    )
    assert done.returncode == 3
    assert "Traceback" not in done.stderr
    assert "free some space" in done.stdout
    kept = api.show("last")
    assert 0 < kept.model_calls < calm.model_calls
    server.seen.clear()
    assert api.resume("last").digest == calm.digest
    assert len(server.seen) == calm.model_calls - kept.model_calls + kept.usage.lost_calls


def test_of_many_workers_that_race_for_a_run_one_gets_it(server):
    server.queue = [error(402, "Pay")]
    path = api.runs.run_path(api.run(solo(server)))

    def claim(_):
        try:
            return reopen_run(path)
        except InputError:
            return None

    with ThreadPoolExecutor(6) as threads:
        (owner,) = filter(None, threads.map(claim, range(6)))
    assert owner.play().status == "finished"


@pytest.mark.parametrize(("kind", "amount"), [("tokens", 500), ("cost", 0.0005)])
def test_a_budget_stops_a_run_and_carries_across_resume(server, kind, amount):
    config = config_for(server, price={"input": 1, "output": 1})
    whole = api.run(config)
    server.seen.clear()
    stopped = api.run(config, {f"simulation.budget.{kind}": amount})
    assert (stopped.status, stopped.model_calls) == ("stopped", 3)
    assert "budget" in stopped.reason
    again = api.resume(stopped)
    assert (again.status, again.usage, len(server.seen)) == ("stopped", stopped.usage, 3)
    raised = api.resume(stopped, {f"simulation.budget.{kind}": amount * 100})
    assert (raised.digest, raised.usage, len(server.seen)) == (whole.digest, whole.usage, 6)


@pytest.fixture
def ending(monkeypatch):
    """Set once a run has begun to wait for its calls in flight."""
    event, drain = threading.Event(), Replies.drain
    monkeypatch.setattr(Replies, "drain", lambda *args: event.set() or drain(*args))
    return event


def test_stop_cuts_short_the_wait_for_a_call_in_flight(server, ending, monkeypatch):
    monkeypatch.setattr(worker, "STOP_GRACE_SECONDS", 0.01)
    monkeypatch.setattr(worker, "HALT_GRACE_SECONDS", 3600)
    monkeypatch.setattr(Spending, "check_time", lambda self: server.seen and halt())

    def halt():
        raise Halt("out of time")

    server.script = lambda seen: ending.wait() and api.stop("last") and play(seen)
    run = api.run(solo(server))
    assert (run.status, run.reason, run.model_calls) == ("stopped", "out of time", 0)


def test_a_time_budget_keeps_the_reply_in_flight_and_carries_across_resume(server, ending):
    server.script = lambda seen: ending.wait() and play(seen)
    stopped = api.run(config_for(server), {"simulation.budget.seconds": 0.2})
    assert (stopped.status, stopped.model_calls) == ("stopped", len(server.seen))
    assert api.resume(stopped).status == "stopped"
    assert len(server.seen) == stopped.model_calls
    assert api.resume(stopped, {"simulation.budget.seconds": 900}).status == "finished"


@every_api
def test_signatures_survive_a_stop_after_any_call(server, style):
    config = config_for(server, style)
    whole, needed = api.run(config), bodies(server)
    server.seen.clear()
    run = api.run(config, {"simulation.budget.tokens": 1})
    while run.status == "stopped":
        run = api.resume(run, {"simulation.budget.tokens": run.tokens + 1})
    assert (run.digest, bodies(server), server.refusals) == (whole.digest, needed, [])


@every_api
def test_a_fork_at_any_event_of_a_parallel_call_has_a_valid_history(server, style):
    server.script = lambda seen: (
        Say("Done.") if seen.results else Say("", [("toggle", '{"number": 1}')] * 2, "Hm.")
    )
    parent = api.run(solo(server, style))
    first, last = (reply["seq"] for reply in events_of(parent, "model_reply"))
    for at in range(first, last + 1):
        api.fork(parent, at)
    api.fork(parent, events_of(parent, "tool_call")[0]["seq"], edit="changed")
    assert server.seen[-1].results == [["changed", "done"]]
    assert ({run.status for run in api.ls()}, server.refusals) == ({"finished"}, [])


@every_api
def test_a_turn_goes_on_with_another_vendors_model(server, style):
    other = next(name for name in reversed(APIS) if APIS[name][0] != APIS[style][0])
    run = api.run(config_for(server, other), {"simulation.budget.tokens": 1})
    changes = {"llm": llm_for(server.url, style, model="next"), "simulation.budget": None}
    assert (api.resume(run, changes).status, server.refusals) == ("finished", [])
    assert (server.seen[1].api, len(server.seen[1].results[0])) == (style, 2)
    assert api.verify(run).ok
