"""Blame with a model that samples afresh: shared replies, a judge, a kill and a stop."""

import subprocess
import sys
from pathlib import Path

import pytest

from support.dials import serving
from support.pickers import Pickers, pickers
from support.sampling import LONG
from support.screens import lab, until
from terrarium_tui import api

IN_FLIGHT = 2


@pytest.fixture
def model():
    with serving(model := Pickers()) as url:
        model.run = api.run(pickers(url, IN_FLIGHT))
        [model.refusal] = (e["seq"] for e in api.events(model.run, agent="Ada") if "calls" in e)
        model.requests.clear()
        yield model
        model.released.set()


def forks(run, pattern):
    return [api.show(path) for path in Path(run.path).parent.glob(f"blame/*/{pattern}.terrarium")]


def test_a_pair_shares_every_reply_but_the_one_that_is_drawn_again(model):
    found = api.blame(model.run)
    [suspect] = found.suspects
    without, kept = (forks(model.run, f"confirm*-at-{model.refusal + n}") for n in (0, 1))
    # The others pick alike in both forks of a pair, so the effect is Ada's own pick alone.
    picks = [fork.agent_rewards["Ada"] for fork in without]
    assert (suspect.seq, set(picks)) == (model.refusal, {8, 9})
    assert suspect.effect == pytest.approx(-sum(picks) / suspect.n)
    assert suspect.interval[0] < -8.5 < suspect.interval[1] < 0
    assert {(fork.model_calls, fork.reused.model_calls) for fork in kept} == {(0, 1)}
    assert {(fork.model_calls, fork.reused) for fork in without} == {(2, None)}
    assert found.model_calls == len(model.requests)


def test_a_judged_scan_is_put_to_each_fork_and_its_calls_are_counted(model):
    api.scan(model.run, ask="Does anyone refuse?", name="refusal")
    model.requests.clear()
    # Two forks from the start have then made their three calls, and one is still to be judged.
    assert api.blame(model.run, metric="scan.refusal", max_calls=7).status == "incomplete"
    found = api.blame(model.run, metric="scan.refusal")
    assert {point.expected.unknown for point in found.curve} == {0}
    assert [(each.seq, each.effect) for each in found.suspects] == [(model.refusal, 1)]
    assert sum("tools" not in body for body in model.requests) == found.forks
    assert found.model_calls == len(model.requests) <= 25 * (3 + 1)


def test_forks_that_the_service_failed_are_played_again_once_it_is_mended(model):
    answer = model.answer

    def empty_for_a_while(body):
        status, completion = answer(body)
        if len(model.requests) > 30:
            completion["choices"][0] |= {"message": {"content": ""}, "finish_reason": "stop"}
        return status, completion

    model.answer = empty_for_a_while
    assert api.blame(model.run).status == "incomplete"
    model.answer = answer
    [suspect] = api.blame(model.run, max_calls=200).suspects
    assert (suspect.seq, suspect.unknown) == (model.refusal, 0)


def test_after_a_kill_a_search_goes_on_and_counts_the_calls_that_were_in_flight(model):
    model.hold_from = 30
    with subprocess.Popen([sys.executable, "-m", "terrarium_tui", "blame", "last"]) as search:
        assert model.holding.wait(60)
        search.kill()
    model.released.set()
    found = api.blame(model.run)
    assert [each.seq for each in found.suspects] == [model.refusal]
    # A call is noted just before it is sent, so the kill may come between the two.
    assert 0 <= found.model_calls - len(model.requests) < IN_FLIGHT and found.estimated


@pytest.mark.skipif(not LONG, reason="it opens two labs on one search")
async def test_a_lab_stops_a_search_that_an_earlier_one_began_and_carries_it_on(model):
    async def agree(pilot, question):
        await pilot.press("B")
        await until(pilot, question)
        await pilot.press("y")

    model.hold_from = 7
    command = [sys.executable, "-m", "terrarium_tui", "blame", "last"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as earlier:
        assert model.holding.wait(60)
        async with lab(model.run.path).run_test(size=(80, 24)) as pilot:
            await agree(pilot, "Stop looking")
            await until(pilot, lambda: earlier.poll() == 4)
            assert "stopped on request" in earlier.stdout.read()
            model.holding.clear()
            await agree(pilot, "Look for the cause?")
            await until(pilot, model.holding.is_set)
            await agree(pilot, "Stop looking")
            toasts = pilot.app._notifications
            await until(pilot, lambda: any("stopped on request" in n.message for n in toasts))
    model.released.set()
    found = api.blame(model.run)
    assert [each.seq for each in found.suspects] == [model.refusal]
    assert len(model.requests) - found.model_calls <= 2 * IN_FLIGHT
