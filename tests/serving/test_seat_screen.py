"""A person in an outside agent's seat."""

import asyncio
from pathlib import Path

from support import HOSTILE
from support.screens import lab, screen_text, until
from support.serving import served, team_config
from terrarium_core.runs.remote import wait_for
from terrarium_tui import api
from terrarium_tui.ui.seat import take_seat


def has_seats(path):
    return wait_for(Path(path), lambda summary: summary.waiting is not None, 90)


async def test_a_person_plays_a_detached_run_to_its_end():
    config = team_config()
    config["simulation"]["max_planning_rounds"] = 1
    run = has_seats(api.run(config, detach=True).path)
    secrets = {row["agent"]: str(row["secret"]) for row in api.state(run)["picks"]}
    async with lab().run_test(size=(80, 24)) as pilot:
        take_seat(pilot.app.screen, Path(run.path))
        await until(pilot, "Your turn  planning")
        seen = screen_text(pilot.app)
        assert [name for name, secret in secrets.items() if secret in seen] == ["Ada"]
        await pilot.press("enter", *"mine", "enter")
        await until(pilot, "✓ post_message")
        await until(pilot, "Your turn")
        await pilot.press("e")
        await until(pilot, "Your turn  execution")
        assert "Ada: mine" in screen_text(pilot.app)
        await pilot.press("enter", "0", "enter")
        await until(pilot, "pick from 1 to 9")
        await until(pilot, "Your turn")
        await pilot.press("enter", "3", "enter")
        await until(pilot, "The run has ended")
        assert '{"picked":3}' in screen_text(pilot.app)
    assert wait_for(Path(run.path), lambda _: False).agent_rewards["Ada"] == 3
    replies = api.events(run, kinds=["model_reply"], agent="Ada")
    assert {reply["model"] for reply in replies} == {"person"}
    assert api.verify(run).ok


async def test_a_person_joins_a_served_run_and_hostile_text_stays_text():
    config = team_config(["Ada", "Bo"], agents=2)
    config["agents"]["Bo"]["persona"] = HOSTILE
    with served(config) as operator:
        session = operator.new_session()
        await asyncio.to_thread(has_seats, session["path"])
        ada = operator.holding(session["agent_tokens"]["Ada"])
        async with lab().run_test(size=(160, 48)) as pilot:
            take_seat(pilot.app.screen, Path(session["path"]))
            await until(pilot, "Play as whom?")
            await pilot.press("b", "enter")
            if ada.data("GET", f"{session['at']}/turn")["status"] == "your_turn":
                ada.data("POST", f"{session['at']}/answer")
            await until(pilot, "You are Bo  ● Your turn")
            assert "[/bold]" in screen_text(pilot.app) and "\x1b" not in screen_text(pilot.app)
            await pilot.press("r")
            await until(pilot, "Pick a number")
            await pilot.press("escape")
            operator.data("POST", f"{session['at']}/grade")
            await until(pilot, "The run has ended")
            take_seat(pilot.app.screen, Path(session["path"]))
            await pilot.pause()
            assert any("No seat is open" in each.message for each in pilot.app._notifications)
