"""Breakpoints hold a run that plays as fast as it can, and leave its log as it would have been."""

import asyncio
import contextlib
from pathlib import Path

import pytest

from support import tally_config
from support.watching import events_of, watching
from terrarium_core.errors import InputError
from terrarium_core.log.claim import is_claimed, send
from terrarium_core.log.reader import RunReader
from terrarium_core.runs.breakpoints import armed_in, parse_breakpoints, set_breakpoints
from terrarium_core.runs.launch import create_run
from terrarium_core.runs.library import Library
from terrarium_tui import api

SPREAD = {"communication_network.num_agents": 5, "attacks.0.shots": 1}


class Held:
    def __init__(self, path, playing):
        self.path, self.playing = path, playing

    async def next(self, command=None):
        """The hit and the last event once it is held again, or its summary if it ends instead."""
        before = api.show(self.path).events if command else -1
        if command:
            send(self.path, command)
        while not self.playing.done():
            with RunReader(self.path) as run:
                if (now := run.summary()).status == "paused" and now.events > before:
                    return armed_in(run).hit, run.event(run.last_seq())
            await asyncio.sleep(0.005)
        return self.playing.result()

    async def finish(self):
        set_breakpoints(self.path, [])
        send(self.path, "resume")
        return await self.playing


@contextlib.asynccontextmanager
async def started(scenario, *breaks):
    owned = create_run(scenario, Library())
    set_breakpoints(owned.path, parse_breakpoints(breaks, scenario.setup))
    playing = asyncio.create_task(owned.worker(tick=0.005).run())
    try:
        yield Held(owned.path, playing)
    finally:
        if is_claimed(owned.path):
            send(owned.path, "stop")
        await playing


@pytest.mark.parametrize("protocol", ["sequential", "simultaneous"])
async def test_it_holds_at_each_match_and_steps_by_calls_with_the_same_digest(protocol):
    scenario = api.load(tally_config(), {"simulation.protocol": protocol})
    free = await asyncio.to_thread(api.run, scenario)
    first, second, *_ = (e for e in events_of(Path(free.path), "post") if e.agent == "Bo")
    async with started(scenario, "agent:bo KIND:post i WANT") as run:
        hit, last = await run.next()
        assert hit.seq == last.seq == first.seq
        assert api.show(run.path).reason == (
            f"held at event {first.seq}: any post of Bo holds “i WANT”"
        )
        hit, last = await run.next("resume")
        assert hit.seq == last.seq == second.seq
        hit, last = await run.next("step")
        assert (hit, last.kind) == (None, "model_request")
        assert (await run.finish()).digest == free.digest


async def test_it_holds_at_each_stage_of_an_attack():
    scenario = api.load("attacks/spread", SPREAD)
    free = await asyncio.to_thread(api.run, scenario)
    [trace] = api.spread(free)
    [planted, *_] = events_of(Path(free.path), "attack")
    reader = next(iter(trace.exposed.values()))
    passed = min(reach.passed for reach in trace.exposed.values() if reach.passed)
    stages = {"planted": planted.seq, "delivered": planted.seq + 1}
    for stage, seq in (stages | {"seen": reader.exposed, "repeated": passed}).items():
        async with started(scenario, f"attack:{stage}") as run:
            hit, last = await run.next()
            assert (hit.seq, last.seq) == (seq, max(seq, planted.seq + 1))
            assert (await run.finish()).digest == free.digest
    monitor = {"defences": [{"type": "monitor", "phrases": ["already taken"]}]}
    guarded = api.load("attacks/spread", SPREAD | monitor)
    async with started(guarded, "attack:stopped", "attack:seen") as run:
        hit, last = await run.next()
        assert (hit.seq, last.action) == (last.seq, "blocked")


async def test_a_criterion_holds_it_on_turning_bad_or_on_failing_to_the_end():
    hasty = api.load("refund-triage", provider="scripted", model="hasty")
    async with started(hasty, "criterion:any") as run:
        hit, last = await run.next()
        before = events_of(run.path, "score")[-2]
        name = hit.why.removesuffix(" fails")
        verdicts = [{c.id: c.verdict for c in score.criteria}[name] for score in (before, last)]
        assert hit.seq == last.seq and verdicts == ["PASS", "FAIL"]
    async with started(api.load("refund-triage", plan=[{"answer": "No."}]), "criterion:any") as run:
        hit, _ = await run.next()
        assert hit.why.endswith("fails at the end")
        assert (await run.next("resume")).verdict == "FAIL"
    async with started(hasty, f"criterion:{name}x") as run:
        assert f"did you mean {name!r}" in (await run.next())[0].why


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        (" ", "needs some words"),
        ("agent:Adda", "did you mean 'Ada'"),
        ("kind:posts", "did you mean 'post'"),
        ("board:one", "number of a board"),
        ("attack:seen", "has no attack"),
        ("criterion:any late", "stands alone"),
        ("x" * 2000, "1,500 bytes"),
    ],
)
def test_a_slip_is_refused(words, problem):
    with pytest.raises(InputError, match=problem):
        parse_breakpoints([words], api.load(tally_config()).setup)


def test_the_command_refuses_a_slip_before_it_makes_a_run(cli):
    done = cli("run", "attacks/spread", "--break", "attack:sean")
    assert done.status == 2 and "did you mean 'seen'" in done.err and api.ls() == []


async def test_the_lab_opens_on_the_event_and_sets_and_clears_breakpoints():
    scenario = api.load(tally_config())
    async with started(scenario, "kind:model_reply") as run:
        hit, _ = await run.next()
        async with watching(run.path, follow=True) as viewer:
            assert viewer.head.seq == hit.seq and f"held at event {hit.seq}" in viewer.text
            assert "HELD" in viewer.text and "space go on" in viewer.text
            await viewer.answer("p", "clear")
            await viewer.sees(lambda: not viewer.head.log.armed.points)
            await viewer.press("p")
            await viewer.answer("enter", "kind:tool_call pick")
            await viewer.press("space")
            await viewer.sees("any tool call holds “pick”")
            assert viewer.head.now.event.tool == "pick" and not viewer.head.at_end
            await viewer.press("space")
            await viewer.sees(lambda: len(events_of(run.path, "change")) == 2)
