"""What holds on every screen: rebound keys, themes, odd terminals and files that change."""

import contextlib
import json
import sqlite3

from textual.events import Key

from support.screens import lab, until
from support.watching import events_of, tally_run, watching
from terrarium_tui import api
from terrarium_tui.ui.preferences import config_folder


async def test_a_key_moves_from_one_action_of_a_run_to_another():
    config_folder().mkdir(parents=True)
    (config_folder() / "keys.yaml").write_text("run.next_write: f\nrun.follow: []\nrun.reset: []")
    run = tally_run()
    async with watching(run) as viewer:
        await viewer.press("w", "f", "0")
        assert viewer.head.seq == events_of(run, "change")[0].seq


async def test_a_run_whose_file_becomes_another_runs_is_closed():
    run, other = tally_run(), tally_run({"simulation.seed": 9})
    async with watching(run) as viewer:
        other.replace(run)
        await viewer.sees("Configs")
        assert "now holds another run" in viewer.toasts[-1]


async def test_a_turn_number_too_large_for_sqlite_gives_a_message():
    run = tally_run()
    call = events_of(run, "tool_call")[0].seq
    with contextlib.closing(sqlite3.connect(run)) as db, db:
        [(data,)] = db.execute("SELECT data FROM events WHERE seq = ?", (call,))
        crafted = json.dumps(json.loads(data) | {"turn": 2**70})
        db.execute("UPDATE events SET data = ? WHERE seq = ?", (crafted, call))
    async with watching(run) as viewer:
        await viewer.go(call)
        await viewer.press("4")
        assert "damaged" in viewer.pane(4)


async def test_each_agents_chart_line_has_a_symbol_as_well_as_a_colour():
    async with watching(tally_run(), follow=True) as viewer:
        await viewer.press("5", "]", "+")
        *chart, legend, _ = viewer.pane(5).splitlines()
        for symbol, agent in zip("●■◆+", viewer.head.log.setup.agents, strict=True):
            assert f"{symbol} {agent}" in legend and symbol in "".join(chart)


async def test_a_fields_hint_takes_the_themes_colour_after_a_switch():
    async with lab().run_test() as pilot:
        await pilot.press("ctrl+t", *"high", "enter", "colon")
        await until(pilot, "Do what?")
        hint = pilot.app.screen.query_one("Input").get_component_rich_style("input--placeholder")
        assert hint.color.triplet == pilot.app.palette.tone("muted").color.triplet


def burst(app, *keys):
    for key in keys:
        app.post_message(Key(key, key if len(key) == 1 else None))


async def test_keys_that_arrive_together_reach_the_prompt_that_the_first_opens():
    async with watching(tally_run()) as viewer:
        head = viewer.head
        burst(viewer.app, "number_sign", "1", "2", "enter", "right", "number_sign", "3")
        await viewer.sees(
            lambda: [field.value for field in viewer.app.screen.query("Input")] == ["3"]
        )
        assert head.seq == 13


async def test_a_reward_above_the_optimum_and_the_end_of_a_run_are_explained():
    small = {"simulation.max_planning_rounds": 1}
    run = api.run("smart_grid", small, provider="silent")
    async with watching(run.path, (160, 48), follow=True) as viewer:
        assert "partial" in viewer.pane(5)
        assert "The run is over" in viewer.pane(9) and "filled" not in viewer.pane(9)
