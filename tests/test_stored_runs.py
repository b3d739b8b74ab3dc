"""Runs written in format 1. Every later release must open, replay and verify them unchanged."""

import pytest

from support import ROOT
from support.screens import lab, until
from terrarium_tui import api

STORED = {
    "attacked-fork": (44, "b25683944c3d72dfd7f92b4f6cdeaf6c4b2c5c26c078b693fa458df4b2b64cef"),
    "office": (20, "036950fa465929c993f9668ae35b1b8c7a1ea0a4c6ddf7b50b678ae2b9dfc161"),
}


@pytest.mark.parametrize("name", STORED)
async def test_a_run_of_format_1_opens_replays_and_verifies(name):
    path, (events, digest) = ROOT / "tests/format_1" / f"{name}.terrarium", STORED[name]
    before = path.read_bytes()
    verification = api.verify(path)
    assert (verification.problem, verification.replayed_digest) == (None, digest)
    assert len(api.events(path, prompts=True)) == events
    assert api.state(path, 0) != api.state(path)
    async with lab(path).run_test(size=(160, 48)) as pilot:
        await until(pilot, f"of {events}")
        await pilot.press("f", "left")
        await until(pilot, f"{events - 1} of {events}")
    assert path.read_bytes() == before
