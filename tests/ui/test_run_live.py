import asyncio
import contextlib
import time
from pathlib import Path
from types import SimpleNamespace

import pynvml
import pytest

from support import tally_config
from support.watching import tally_run, watching
from terrarium_core.log.claim import Claim, is_claimed, send
from terrarium_core.log.events import ModelReply, Post, Usage
from terrarium_core.log.summary import Activity
from terrarium_core.log.writer import RunWriter
from terrarium_core.runs.launch import create_run
from terrarium_core.runs.library import Library
from terrarium_tui import api
from terrarium_tui.ui.run import gpu

WIDE = (160, 48)


async def test_the_replay_keys_hold_step_and_stop_a_live_worker():
    slow = {"simulation.pace": 0.05, "simulation.max_planning_rounds": 100}
    owned = create_run(api.load(tally_config(8), slow), Library())
    worker = asyncio.create_task(asyncio.to_thread(owned.play))
    try:
        async with watching(owned.path, follow=True) as viewer:
            await viewer.sees("I want")
            await viewer.pilot.press("space")
            await viewer.sees("HELD")
            held = viewer.head.log.summary.turns
            await viewer.pilot.press("right")
            await viewer.sees(
                lambda: viewer.head.log.summary.turns > held and "HELD" in viewer.text
            )
            assert viewer.head.log.summary.turns == held + 1 and viewer.head.at_end
            await viewer.pilot.press("space", "left")
            behind = viewer.head.seq
            await viewer.sees(lambda: viewer.head.log.last > behind + 10)
            assert viewer.head.seq == behind and "f follow" in viewer.text
            await viewer.pilot.press("f", "S", "y")
            await viewer.sees("stopped")
            assert viewer.head.at_end and "R resume" in viewer.text
    finally:
        if is_claimed(owned.path):
            send(owned.path, "stop")
        await worker


@pytest.fixture
def worker():
    """A finished run that this test holds, and adds to, as a worker would."""
    path = tally_run({"simulation.budget": {"tokens": "10000", "cost": 2}})
    summary, claim = api.show(path), Claim.take(Path(path))
    summary.status, summary.live = "running", True
    with contextlib.closing(RunWriter(path)) as writer:

        def write(events=(), activity=None):
            for event in events:
                event.seq = summary.events = summary.events + 1
                writer.event(event)
            writer.meta("summary", summary)
            writer.meta("activity", activity or {})
            writer.flush()

        write()
        yield SimpleNamespace(path=path, summary=summary, write=write)
    claim.release()


async def test_streams_retries_and_bursts_show_as_they_happen(worker):
    now = time.time()
    waits = {
        "Ada": Activity("a model", now, streamed="Let me think about"),
        "Bo": Activity("retry 2 of 6: rate limit", now, until=now + 600),
    }
    async with watching(worker.path, WIDE, follow=True) as viewer:
        worker.write(activity=waits)
        await viewer.sees("Let me think about▌")
        countdown = viewer.pane(8)
        assert "s left: retry 2 of 6" in countdown and "rate limit" in viewer.text.splitlines()[0]
        await viewer.sees(lambda: viewer.pane(8) != countdown)
        worker.write(Post(0, "Ada", f"burst {n}", agent="Ada") for n in range(5000))
        await viewer.sees(lambda: "burst 4999" in viewer.pane(1))
        assert "is writing" not in viewer.text and "LIVE" in viewer.text


async def test_spending_is_as_of_the_cursor_and_against_the_budget(worker):
    each = Usage(input=900, output=100, cost=0.25)
    worker.summary.model_calls, worker.summary.tokens = 3, 3000
    worker.summary.usage = each + each + each
    worker.write(ModelReply("m", usage=each, latency=seconds) for seconds in (1, 2, 7))
    async with watching(worker.path, WIDE, follow=True) as viewer:
        assert "3,000 of 10,000" in viewer.pane(8)
        await viewer.press("left", "5", "]", "]")
        assert "2,000 of 10,000" in viewer.pane(8) and "$0.5000 of $2" in viewer.pane(8)
        assert "2,700┤" in viewer.pane(5)


async def test_gpus_show_where_nvml_answers(worker, monkeypatch):
    memory = SimpleNamespace(used=12 * 2**30, total=80 * 2**30)
    monkeypatch.setattr(gpu, "devices", lambda: ["one"])
    monkeypatch.setattr(pynvml, "nvmlDeviceGetMemoryInfo", lambda device: memory)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetUtilizationRates", lambda _: SimpleNamespace(gpu=45))
    async with watching(worker.path, follow=True) as viewer:
        await viewer.pilot.press("8")
        await viewer.sees("45% · 12.0 of 80 GiB")
