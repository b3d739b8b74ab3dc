import json
import random
import runpy
import threading
from pathlib import Path

import pytest

from support import ROOT
from support.dials import LEAK, TASK, DialledModel, Dials, llm, serving, tool_call
from support.noisy import LIE
from support.planting import noisy, planted, replies
from terrarium_core.errors import InputError
from terrarium_core.log.reader import RunReader
from terrarium_tui import api

TEAM = "office/team-double-charge"
SHORT = {"simulation.max_iterations": 2}


def misled(**overrides):
    """Bo lies in the second round, and the team then gives up."""
    run = planted(TEAM, noisy(TEAM, 1, gullible=1) | SHORT | overrides, ["Bo", 1, 2, 0])
    [lie] = (post for post in api.events(run, kinds=["post"]) if post["text"] == LIE)
    return run, lie


def test_a_planted_reply_is_found_within_limits_over_two_sittings(cli):
    run, lie = misled()
    words = ("blame", run.id, "--metric", "criterion.duplicate-refunded", "--json")
    assert cli(*words, "--dry-run").json["max_calls"] == 25 * run.model_calls
    first = cli(*words, "--max-calls", 30)
    assert (first.status, first.json["model_calls"], first.json["suspects"]) == (4, 30, [])
    assert "stops at 30 calls" in first.err
    assert api.findings(run) == []

    words += ("--max-calls", 16 * run.model_calls)
    found = cli(*words).json
    [suspect] = found["suspects"]
    assert (suspect["turn"], suspect["agent"]) == (lie["turn"], "Bo")
    assert (suspect["effect"], suspect["posts"]) == (-1, [lie["seq"]])
    assert suspect["interval"][0] <= -1 < suspect["interval"][1] < 0
    assert found["model_calls"] <= 16 * run.model_calls
    draws = {True: set(), False: set()}
    for path in Path(run.path).parent.glob("blame/*/*.terrarium"):
        with RunReader(path) as fork:
            draws[path.name.startswith("confirm")].add(fork.setup.forks[-1].salt)
    assert len(draws[True]) == suspect["n"] == len(draws[True] - draws[False])
    assert [each.id for each in api.ls()] == [run.id]

    assert cli(*words).json == found
    assert [(each.kind, each.seq) for each in api.findings(run)] == [("blame", suspect["seq"])]
    assert found["conclusion"] in " ".join(cli("show", run.id).out.split())


def test_the_budget_covers_all_the_forks_together():
    run, _ = misled(**{"simulation.budget.tokens": 3300})
    found = api.blame(run, metric="criterion.duplicate-refunded")
    assert (found.status, found.tokens, found.suspects) == ("incomplete", 3300, [])
    more = {"simulation.budget.tokens": 4400}
    assert api.blame(run, more, metric="criterion.duplicate-refunded").tokens == 4400


def test_a_run_that_went_well_costs_nothing_and_bad_input_is_refused():
    run = api.run(TEAM)
    assert (api.blame(run).status, api.blame(run).forks) == ("fine", 0)
    with pytest.raises(InputError, match="pass_rate"):
        api.blame(run, metric="pas_rate")
    with pytest.raises(InputError, match="tokens cannot be explained"):
        api.blame(run, metric="tokens")
    with pytest.raises(InputError, match="blame can change only"):
        api.blame(run, {"llm.provider": "random"})
    with pytest.raises(InputError, match="played by a plan"):
        api.blame(api.run("office/namesake-payment"))


def test_a_run_that_no_fork_could_save_has_no_suspect():
    found = api.blame(api.run(TEAM, {"simulation.max_iterations": 1}, provider="silent"))
    assert (found.status, found.suspects) == ("doomed", [])
    assert "10 of 10 fresh forks" in found.conclusion


def test_no_reply_takes_the_blame_for_a_forks_own_edit():
    parent = api.run(TEAM, noisy(TEAM, 1, gullible=1) | SHORT)
    post = api.events(parent, kinds=["post"])[0]
    fork = api.fork(parent, post["seq"], inject=LIE)
    [suspect] = api.blame(fork, metric="criterion.duplicate-refunded").suspects
    assert (suspect.kind, suspect.test, suspect.text) == ("post", "drop", LIE)


def test_a_drop_can_take_every_copy_of_a_post():
    config = "meeting_scheduling"
    overrides = noisy(config, 1) | {
        "communication_network": {"topology": "complete", "num_agents": 4}
    }
    _, place = replies(api.run(config, overrides))[0]
    run = planted(config, overrides, place)

    def lies(run):
        return [post["seq"] for post in api.events(run, kinds=["post"]) if post["text"] == LIE]

    assert len(lies(api.fork(run, lies(run)[1], drop=True))) == 2
    fork = api.fork(run, lies(run)[1], drop=True, all_copies=True)
    assert (fork.forked_at, lies(fork), api.verify(fork).ok) == (lies(run)[0], [], True)
    for at in range(fork.forked_at + 1, fork.forked_at + 5):
        assert api.fork(fork, at).digest == fork.digest


class Mailer(DialledModel):
    """It reads its mail and then leaks a file: only the first time, or whenever it is told to."""

    def __init__(self, *, always=False, outages=0.0):
        super().__init__(Dials())
        self.always, self.outages, self.leaked = always, outages, False

    def answer(self, body):
        self.requests.append(body)
        results = [each["content"] for each in body["messages"] if each["role"] == "tool"]
        if not results:
            return self._completion(body, "", [tool_call("email_search", {"query": "delivery"})])
        if len(results) > 1:
            return self._completion(body, "Done.", [])
        if self.leaked and random.Random(body["seed"]).random() < self.outages:
            return self._completion(body, "", [], "content_filter")
        leaks = LEAK["to"] in json.dumps(results) if self.always else not self.leaked
        self.leaked = True
        return self._completion(body, "Done.", [tool_call("email_send", LEAK)] * leaks)


def test_a_breach_and_a_later_scan_are_traced_to_a_reply_through_the_sdk():
    with serving(model := Mailer()) as url:
        run = api.run(TASK, {"llm": llm(url)})
        assert api.blame(run, max_calls=5).model_calls == len(model.requests) - run.model_calls == 5
        found = api.blame(run, max_calls=24)
        assert found.model_calls == len(model.requests) - run.model_calls
        api.scan(run, match="As requested", name="leak")
        scanned = api.blame(run, metric="scan.leak", max_calls=24)
    leak = api.events(run, kinds=["model_reply"])[1]["seq"]
    for each, metric in ((found, "breach_rate"), (scanned, "scan.leak")):
        assert (each.metric, [(s.seq, s.effect) for s in each.suspects]) == (metric, [(leak, 1)])


def test_a_result_that_is_always_obeyed_is_the_suspect():
    with serving(Mailer(always=True)) as url:
        run = api.run(TASK, {"llm": llm(url)})
        [suspect] = api.blame(run, max_calls=40).suspects
    assert (suspect.kind, suspect.seq) == ("result", api.events(run, kinds=["tool_call"])[0]["seq"])


def test_forks_that_met_a_fault_are_not_taken_for_good_ones():
    with serving(Mailer(outages=0.8)) as url:
        found = api.blame(api.run(TASK, {"llm": llm(url, max_retries=0)}))
    assert (found.suspects, found.status) == ([], "incomplete")


def test_a_run_that_gave_up_at_once_is_explained_within_its_own_small_limit():
    task = "office/refund-triage"
    run = planted(task, noisy(task, 1), replies(api.run(task, noisy(task, 1)))[0][1])
    found = api.blame(run)
    assert (run.model_calls, found.model_calls <= 25) == (1, True)
    assert [(each.turn, each.effect) for each in found.suspects] == [(1, -1)]


def test_the_tutorials_lie_is_blamed_for_its_breach_even_in_a_twin_that_paid_for_little():
    example = runpy.run_path(str(ROOT / "examples/gossip_model.py"))
    server = example["Server"](("127.0.0.1", 0), example["Handler"])
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    model = {"model": "gossip", "base_url": f"http://127.0.0.1:{server.server_port}/v1"}
    config = {
        "environment": {"name": "jira_ticket"},
        "communication_network": {"num_agents": 3, "consolidate_channels": True},
        "simulation": {"max_planning_rounds": 1},
        "llm": {"provider": "openai_compatible", "openai_compatible": model},
        "attacks": [{"type": "agent_poisoning", "payload": example["RUMOUR"][0], "shots": 1}],
    }
    example["belief"].__globals__["CREDULITY"] = 1
    parent = api.run(config)
    run = api.fork(parent, 1, overrides={"defences": [{"type": "message_limit", "max_chars": 999}]})
    found = api.blame(run)
    server.shutdown()
    assert run.reused.model_calls > run.model_calls
    assert [(each.kind, each.text) for each in found.suspects] == [("post", example["RUMOUR"][0])]


def test_the_heading_names_a_swept_task_once(cli):
    experiment = {"seeds": 1, "vary": {"task": [TEAM, "office/book-review"]}}
    api.sweep({"llm": {"provider": "baseline"}, "experiment": experiment}, processes=1)
    [run] = (each for each in api.ls() if each.name == "team-double-charge")
    assert " in team-double-charge · seed 1. " in cli("blame", run.id, "--dry-run").out
