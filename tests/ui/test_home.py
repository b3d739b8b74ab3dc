import sys
from pathlib import Path

import pytest

from support import HOSTILE, tally_config
from support.screens import lab, on, screen_text, typed, until
from support.watching import Viewer
from terrarium_core.config.catalog import bundled_recordings
from terrarium_core.log.summary import Summary
from terrarium_tui import api
from terrarium_tui.ui.home.tree import by_lineage
from terrarium_tui.ui.palette import load_palette, theme_files
from terrarium_tui.ui.preferences import config_folder

MINE = """\
description: My own experiment
simulation: {seed: 5}
environment: {name: jira_ticket, max_tasks: 4}
communication_network: {topology: path, num_agents: 3}
"""


async def test_a_config_is_previewed_changed_in_the_form_and_started():
    Path("mine.yaml").write_text(MINE)
    Path("compose.yaml").write_text("services: {}\n")
    async with lab().run_test(size=(80, 24)) as pilot:
        await until(pilot, "jira_ticket · 3 agents, path")
        await until(pilot, "No runs yet")
        assert "compose.yaml" not in screen_text(pilot.app)
        await pilot.press("enter")
        await on(pilot, "LaunchScreen")
        await typed(pilot, "/seed\nx\n")
        await until(pilot, "should be a valid integer")
        await typed(pilot, ["backspace"], "9\ngj", ["right"], "s")
        await on(pilot, "RunScreen")
        await pilot.press("escape")
        await until(pilot, "✓ finished")
    changed = api.load("mine.yaml", {"seed": 9, "communication_network.topology": "star"})
    assert api.show("last").digest == api.episode(changed).summary.digest


async def test_a_missing_key_offers_the_baseline():
    Path("mine.yaml").write_text(MINE + "llm: {provider: openai, openai: {model: some-model}}\n")
    async with lab().run_test(size=(80, 24)) as pilot:
        await pilot.press("enter")
        await on(pilot, "LaunchScreen")
        await until(pilot, "OPENAI_API_KEY")
        await pilot.press("s")
        await until(pilot, "which need no key?")
        await pilot.press("y")
        await on(pilot, "RunScreen")
    assert api.show("last").model == "baseline (rule-based)"


async def test_a_bad_config_shows_its_line_and_a_plugin_is_not_run_by_looking():
    Path("a.yaml").write_text(MINE.replace("seed", "sead"))
    Path("b.yaml").write_text(MINE.replace("jira_ticket", "world.py"))
    Path("world.py").write_text("open('ran', 'w')")
    async with lab().run_test(size=(160, 48)) as pilot:
        await until(pilot, "a.yaml:2: simulation.sead")
        await pilot.press("j")
        await until(pilot, "Starting it runs")
        await pilot.press("enter")
        await until(pilot, "Run its Python files?")
    assert not Path("ran").exists()


async def test_a_bundled_recording_is_listed_previewed_and_replayed():
    name, path = next(iter(bundled_recordings().items()))
    async with lab().run_test(size=(80, 24)) as pilot:
        await until(pilot, f"recordings/{name[:12]}")
        await pilot.press("j")
        await until(pilot, "A recorded run of a real model")
        await pilot.press("e", "w", "enter")
        await on(pilot, "RunScreen")
        assert pilot.app.screen.head.log.path == pilot.app.library.folder / "recordings" / path.name
    assert not list(Path().glob("my-*"))


async def test_the_filter_narrows_and_escape_clears_it():
    async with lab().run_test(size=(80, 24)) as pilot:
        await pilot.press("slash", *"zzz", "enter")
        await until(pilot, "No config matches")
        await pilot.press("escape")
        await until(pilot, "demo")


async def test_editing_a_bundled_config_edits_a_copy(monkeypatch):
    import contextlib

    monkeypatch.delenv("VISUAL", raising=False)
    append = "import sys; open(sys.argv[1], 'a').write('oops: 1')"
    monkeypatch.setenv("EDITOR", f'{sys.executable} -c "{append}"')
    app = lab()
    monkeypatch.setattr(app, "suspend", contextlib.nullcontext)  # There is no terminal to give up.
    async with app.run_test(size=(160, 48)) as pilot:
        await pilot.press("e")
        await until(pilot, "unknown key 'oops'")
    assert Path("my-demo.yaml").read_text().endswith("oops: 1")


async def test_the_run_list_updates_by_itself_compares_and_deletes_after_asking():
    first = api.run(tally_config())
    async with lab().run_test(size=(160, 48)) as pilot:
        await until(pilot, first.id)
        second = api.run(tally_config(5))
        await until(pilot, second.id)
        await pilot.press("3", "c", "j", "c")
        await on(pilot, "CompareScreen")
        await pilot.press("escape", "d")
        await until(pilot, "cannot be undone")
        await pilot.press("n", "d")
        await until(pilot, "cannot be undone")
        assert len(api.ls()) == 2
        await pilot.press("y")
        await until(pilot, "1 run")
    assert [run.id for run in api.ls()] == [second.id]


async def test_the_footer_follows_the_focus():
    api.run(tally_config())
    async with lab().run_test(size=(80, 24)) as pilot:
        await until(pilot, "config · seed 1")
        await until(pilot, "Six colleagues talk their way through a ")
        await pilot.press("3")
        await until(pilot, "c compare  d delete", seconds=10)
        await pilot.press("1")
        await until(pilot, "e edit", seconds=10)


async def test_a_run_is_stopped_and_resumed_from_the_list():
    config = tally_config()
    config["simulation"] |= {"pace": 0.5, "max_planning_rounds": 500}
    run = api.run(config, detach=True)
    async with lab().run_test(size=(80, 24)) as pilot:
        await until(pilot, "● running")
        await pilot.press("3", "x")
        await until(pilot, "■ stopped")
        await pilot.press("r")
        await on(pilot, "RunScreen")
    assert api.stop(run).status == "stopped"


def test_forks_stand_under_their_parents():
    runs = [
        Summary(id="a2", parent="a1"),
        Summary(id="b"),
        Summary(id="a1", parent="a"),
        Summary(id="a"),
    ]
    assert [(depth, run.id) for depth, run in by_lineage(runs)] == [
        (0, "a"),
        (1, "a1"),
        (2, "a2"),
        (0, "b"),
    ]


async def test_hostile_text_in_a_config_stays_text():
    import json

    Path("[red]x.yaml").write_text(
        MINE.replace(
            "My own experiment", json.dumps(HOSTILE, ensure_ascii=False).replace("\x9b", "")
        )
    )
    async with lab().run_test(size=(160, 48)) as pilot:
        await until(pilot, "jira_ticket · 3 agents")
        await pilot.press("enter")
        await until(pilot, "Set up ./[red]x.yaml")
        assert not set("\x1b\x07\u202e") & set(screen_text(pilot.app))


@pytest.mark.parametrize("name", ["dark", "light", "high-contrast", "16-colour"])
def test_the_bundled_themes_load(name):
    assert load_palette(theme_files()[name]).textual_theme().name == f"lab-{name}"


async def test_a_users_theme_is_chosen_from_the_palette_and_remembered():
    (config_folder() / "themes").mkdir(parents=True)
    mine = theme_files()["dark"].read_text().replace("dark: true", "Dark: Yes")
    (config_folder() / "themes/moss.yaml").write_text(mine, encoding="utf-8-sig", newline="\r\n")
    async with lab().run_test() as pilot:
        await pilot.press("colon", *"theme", "enter")
        await until(pilot, "moss")
        await pilot.press(*"moss", "enter")
        await until(pilot, lambda: pilot.app.palette.name == "moss")
    assert lab().palette.name == "moss"


async def test_keys_are_rebound_everywhere_at_once():
    config_folder().mkdir(parents=True)
    (config_folder() / "keys.yaml").write_text("app.help: [F1, '!']\n")
    async with lab().run_test() as pilot:
        await until(pilot, "f1 help")
        await pilot.press("question_mark")
        await on(pilot, "HomeScreen")
        await pilot.press("f1")
        await until(pilot, "Edit the config in $EDITOR")


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("keys.yaml", "home.edti: E", "did you mean 'home.edit'"),
        ("keys.yaml", "home.edit: ctrl+h", "backspace"),
        ("keys.yaml", "run.fork: j", "keys.yaml:1: run.fork: j is also the key of list.down"),
        ("themes/dark.yaml", "colors:\n  acent: red", "dark.yaml:2: colors.acent"),
    ],
)
async def test_a_bad_preference_is_reported_and_the_lab_still_opens(file, text, message):
    (config_folder() / "themes").mkdir(parents=True)
    (config_folder() / file).write_text(text)
    async with lab().run_test() as pilot:
        await until(pilot, "Configs")
        assert message in next(iter(pilot.app._notifications)).message


async def test_home_looks_as_it_did():
    Path("mine.yaml").write_text(MINE)
    api.run("mine.yaml")
    async with lab().run_test(size=(80, 24)) as pilot:
        await pilot.press("slash", *"mine", "enter")
        await until(pilot, "jira_ticket · 3 agents")
        await until(pilot, "✓ finished")
        Viewer(pilot, []).matches_snapshot("home-80x24")


async def test_a_sweep_over_tasks_is_listed_and_enter_offers_it():
    Path("tasks.yaml").write_text("experiment: {seeds: 2, vary: {task: [office/refund-triage]}}")
    async with lab().run_test(size=(80, 24)) as pilot:
        await until(pilot, "./tasks.yaml")
        await pilot.press("enter")
        await until(pilot, "2 runs")
