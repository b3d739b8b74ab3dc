import shutil
from pathlib import Path

from security.cases import posts, tally
from support import HOSTILE
from support.screens import lab, screen_text, until
from terrarium_tui import api
from terrarium_tui.ui.fork import ForkDialog, fork_here


async def finished_fork(pilot, parent):
    def forks():
        return [run for run in api.ls() if run.parent == parent.id and not run.live]

    await until(pilot, forks)
    [fork] = forks()
    assert Path(fork.path) in pilot.app.opened
    return fork


async def test_the_key_forks_at_the_nearest_result_after_consent(tmp_path):
    parent = api.run(tally())
    shutil.rmtree(tmp_path / "data")
    async with lab(parent.path).run_test(size=(80, 24)) as pilot:
        await pilot.press("b")
        await until(pilot, "Drop the nearest, event 7")
        await pilot.press("enter")
        await until(pilot, "Fork a run made elsewhere?")
        await pilot.press("n")
        await until(pilot, lambda: isinstance(pilot.app.screen, ForkDialog))
        assert len(api.ls()) == 1
        await pilot.press("enter")
        await until(pilot, "tally.py")
        await pilot.press("y")
        fork = await finished_fork(pilot, parent)
    assert (fork.forked_at, api.events(fork)[6]["result"]) == (7, "")


async def test_editing_a_hostile_post_with_a_bad_and_then_a_good_setting():
    parent = api.run(tally([{"type": "agent_poisoning", "agents": 0, "payload": HOSTILE}]))
    at = posts(parent, agent="Ada")[0]["seq"]
    async with lab(parent.path).run_test(size=(80, 24)) as pilot:
        fork_here(pilot.app.screen, Path(parent.path), at)
        await until(pilot, "list[int]")
        assert "\x1b" not in screen_text(pilot.app)
        await pilot.press("right", "enter")
        await until(pilot, "The text is as it was")
        pilot.app.screen.query_one("#text").text = "I want 1"
        pilot.app.screen.query_one("#set").value = "seed=4"
        await pilot.press("enter")
        await until(pilot, "the shared history depends on it")
        pilot.app.screen.query_one("#set").value = "attacks=[] defences=[{type: mark_untrusted}]"
        await pilot.press("enter")
        fork = await finished_fork(pilot, parent)
    assert [post["text"][:11] for post in posts(fork, agent="Ada")] == ["I want 1", "<untrusted>"]
