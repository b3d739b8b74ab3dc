import asyncio
from pathlib import Path

from support import HOSTILE
from support.dials import TASK, DialledModel, Dials, llm, serving
from support.screens import lab, screen_text, until
from support.sweeping import TOPOLOGY, gated, metered_sweep, saved, tally_sweep
from terrarium_core.config.loading import load_config
from terrarium_tui import api
from terrarium_tui.ui.sweep.screen import open_sweep


async def test_it_asks_first_then_fills_in_and_opens_a_cell():
    source = load_config(saved(metered_sweep(3, gated(3), vary={TOPOLOGY: ["path", "star"]})))
    async with lab().run_test(size=(80, 24)) as pilot:
        open_sweep(pilot.app, source)
        await until(pilot, "6 runs (2 conditions × 3 seeds)")
        await pilot.press("n")
        assert not api.list_sweeps()
        open_sweep(pilot.app, source)
        await until(pilot, "may cost money")
        await pilot.press("y")
        try:
            await until(pilot, "4/6")
            # Two runs, and the legend.
            await until(pilot, lambda: screen_text(pilot.app).count("▸") == 3)
            await pilot.press("d")
            await until(pilot, "star − path")
        finally:
            Path("gate").touch()
        await until(pilot, "6 runs: 6 finished")
        await pilot.press("d", "down", "right", "enter")
        cell = api.show_sweep("study-sweep").rows[1].cells[1]
        await until(pilot, lambda: list(pilot.app.opened) == [Path(cell.summary.path)])


async def test_a_finished_sweep_reopens_and_charts_each_key_and_metric():
    vary = {
        "communication_network.num_agents": [2, 3],
        TOPOLOGY: [{"label": HOSTILE, "value": "path"}, "star"],
    }
    config = {
        "environment": {"name": "jira_ticket"},
        "experiment": {"seeds": 2, "vary": vary, "tag": "[/b]"},
    }
    api.sweep(name := saved(config))
    async with lab().run_test(size=(80, 24)) as pilot:
        open_sweep(pilot.app, load_config(name))
        await until(pilot, "normalised score by num_agents")
        await pilot.press("]")
        await until(pilot, "normalised score by topology")
        assert "[/bold]" in screen_text(pilot.app) and "\x1b" not in screen_text(pilot.app)
        await pilot.press("m", *"reg", "enter")
        await until(pilot, "regret by topology")
        await pilot.press("+", "+", "S")
        await until(pilot, lambda: list(Path().glob("*.html")))
        await pilot.resize_terminal(30, 8)
        await pilot.press("c", "down", "c")
        await until(pilot, lambda: type(pilot.app.screen).__name__ == "CompareScreen")


async def test_a_bad_experiment_is_a_message():
    async with lab().run_test(size=(80, 24), notifications=True) as pilot:
        open_sweep(pilot.app, load_config(saved(tally_sweep(vary={TOPOLOGY: ["stra"]}))))
        await until(pilot, "did you mean")


async def test_paid_runs_are_kept_or_replayed_only_as_the_user_chooses(monkeypatch):
    config = api.runs.read_config(TASK)
    moved = {"base_url": None, "base_url_env_var": "WHERE"}
    with serving(DialledModel(Dials())) as first, serving(DialledModel(Dials())) as second:
        study = {"llm": llm(first, **moved), "experiment": {"seeds": 2}}
        monkeypatch.setenv("WHERE", first)
        await asyncio.to_thread(api.sweep, TASK, study)
        monkeypatch.setenv("WHERE", second)
        async with lab().run_test(size=(80, 24)) as pilot:
            open_sweep(pilot.app, config.override(study))
            await until(pilot, "2 runs: the model's address has changed")
            await pilot.press("k")
            await until(pilot, "2 runs: 2 finished")
    assert "kept as asked" in api.list_sweeps()[0].notes[0]
