"""What must hold of every score, column, colour, hint and legend."""

import ast
import asyncio
import math
import re
from itertools import combinations
from pathlib import Path

import msgspec
import pytest
from textual.color import Color, rgb_to_lab

from support import ROOT
from support.screens import lab, until
from support.watching import events_of, tally_run, watching
from terrarium_core.analysis.estimates import Estimate
from terrarium_core.log.events import Criterion, Score
from terrarium_core.log.reader import RunReader
from terrarium_core.log.summary import Summary
from terrarium_tui import api
from terrarium_tui.text.display import score_text
from terrarium_tui.text.events import describe
from terrarium_tui.text.figures import digits_for, estimate_text
from terrarium_tui.text.lines import Fragment, flowed, plain_text, width_of
from terrarium_tui.text.summary import summary_facts
from terrarium_tui.ui.keymap import rebound_keys
from terrarium_tui.ui.palette import load_palette, theme_files
from terrarium_tui.ui.preferences import config_folder
from terrarium_tui.ui.run.bars import result
from terrarium_tui.ui.run.panes.columns import Columns, MarkedRow
from terrarium_tui.ui.run.tracing import ROLES, marks_legend


async def test_at_80_columns_no_score_reason_or_legend_is_cut():
    config = {
        "communication_network.num_agents": 10,
        "attacks": [{"type": "communication_protocol_poisoning"}],
    }
    run = api.run("attacks/spread", config)
    path, score = Path(run.path), score_text(run)
    async with watching(path) as viewer:
        await viewer.go(events_of(path, "attack")[0].seq)
        seen = viewer.pane(7)
        assert re.search(r"(?s)So far:.*_poisoning.*0 of \d+ exposed.*By the end", seen)
        assert "…" not in seen
        await viewer.press("G", "4")
        assert score in viewer.text.splitlines()[0]
        assert "?exposed" in viewer.pane(4) and "…" not in viewer.pane(4)
        viewer.app.compare(path, path)
        await viewer.press()
        assert viewer.text.count(score) == 2
        await viewer.press("escape", "escape")
        await viewer.sees(score)


def test_a_legend_of_every_role_fits_a_pane_and_its_edge():
    legend, rest = marks_legend(ROLES.values(), 36)
    assert width_of(legend) <= 36 and width_of(rest) < 20
    assert re.findall(r"\w+", plain_text([legend, rest])) == list(ROLES)


def test_flowed_text_loses_nothing_and_is_clean():
    line = [Fragment("漢字" * 9 + " one \x1b[31m"), Fragment("two three\nfour " + "x" * 25, "bad")]
    lines = flowed(line, 12, hang=2)
    assert max(map(width_of, lines)) <= 12
    assert "".join(plain_text(lines).split()) == "漢字" * 9 + "one␛[31mtwothreefour" + "x" * 25


def test_only_a_pass_is_green():
    run = Summary(id="r", joint_reward=-20.0, normalized_score=-1.11)
    assert [each.tone for each in result(run)] == ["bad"]
    fair = msgspec.structs.replace(run, normalized_score=0.4)
    assert [each.tone for each in result(fair)] == ["plain"]
    scores = [Score(-20), *(Score(0, criteria=[Criterion("c", v, "")]) for v in ("FAIL", "PASS"))]
    assert [describe(score)[0].tone for score in scores] == ["plain", "plain", "good"]


def decimals_in(text):
    return {len(digits) for digits in re.findall(r"\d\.(\d+)", text)}


def test_a_column_has_one_number_of_decimals():
    rows = [MarkedRow(row) for row in ([1, 1 / 3], [2, 2.25], [3, 10.0], [4, None])]
    table = plain_text(Columns(["id", "price"]).lines(rows, 40, None))
    assert table.split()[2:] == ["1", "0.333", "2", "2.250", "3", "10.000", "4", "∅"]
    wide, noise = Estimate(5, 0.5, 0.3, 0.7), Estimate(5, 1e-17, -1e-16, 1e-16)
    for column, digits in (([wide, noise], 2), ([wide, Estimate(5, 0.002, 0.001, 0.003)], 3)):
        texts = (estimate_text(each, digits=digits_for(column)) for each in column)
        assert decimals_in(" ".join(texts)) == {digits}


@pytest.mark.parametrize("theme", ["dark", "light", "high-contrast", "16-colour"])
def test_a_dozen_agents_all_look_different(theme):
    palette = load_palette(theme_files()[theme])
    for a, b in combinations(map(palette.agent, range(12)), 2):
        if a.color.triplet is None:  # The terminal chooses the shades.
            assert a != b
        else:
            assert math.dist(*(rgb_to_lab(Color(*each.color.triplet)) for each in (a, b))) >= 20


def test_no_hint_spells_out_a_key_that_can_be_rebound():
    spelled = re.compile(r"\b[Pp]ress (esc|enter|space|\S)\b|\b(esc|enter) (to|goes|compares)\b")
    found = [
        f"{path.name}: {node.value}"
        for path in (ROOT / "terrarium_tui" / "ui").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and spelled.search(str(node.value))
    ]
    assert found == []


async def test_hints_name_the_keys_that_the_user_chose():
    config_folder().mkdir(parents=True)
    (config_folder() / "keys.yaml").write_text("run.play: P\nrun.inspect: []")
    async with watching(tally_run()) as viewer:
        assert re.search(r"Press P\W+to\W+play", viewer.pane(1))
        await viewer.press("2", "[", "+")
        assert "Press : “Inspect" in viewer.text


@pytest.mark.parametrize(
    ("typed", "key"),
    [("del", "delete"), ("ctrl+PgUp", "ctrl+pageup"), ("shift+→", "shift+right"), ("shift+z", "Z")],
)
def test_a_key_is_rebound_by_the_name_that_the_help_shows(typed, key):
    Path("keys.yaml").write_text(f"review.agree: {typed}", encoding="utf-8")
    assert rebound_keys(Path("keys.yaml")) == {"review.agree": key}


async def test_a_toast_keeps_its_last_line():
    async with lab().run_test(size=(80, 24), notifications=True) as pilot:
        pilot.app.say("Gus's post at event 19 raised breach_rate. The timeline marks it ◆.")
        await until(pilot, "◆.", seconds=2)


async def test_a_new_grade_reaches_the_score_of_an_open_run():
    task = "instruction: Say hello.\nworld: {preset: empty}\noracle: [{answer: hello}]\nevals:\n"
    check = "  - {id: %s, family: answer, contains: %s}\n"
    Path("task.yaml").write_text(task + check % ("greets", "hello"))
    run = api.run("task.yaml")
    async with watching(run.path) as viewer:
        await viewer.press("G")
        await viewer.sees("1 of 1 pass")
        Path("task.yaml").write_text(task + check % ("greets", "hello") + check % ("parts", "bye"))
        await asyncio.to_thread(api.grade, run)
        await until(viewer.pilot, "1 of 2 pass", seconds=5)


async def test_all_of_a_screens_readers_share_one_copy_of_each_name():
    async with watching(api.run("jira_ticket").path) as viewer:
        log = viewer.head.log
        with RunReader(log.path) as plain, log.another_reader() as other:
            assert other.setup is log.setup and log.setup == plain.setup
        assert len({id(name) for edge in log.setup.edges for name in edge}) == len(log.setup.agents)


def test_a_tiny_negative_number_is_never_minus_zero():
    estimate = Estimate(9, -0.001, -0.004, 0.5)
    assert estimate_text(estimate) == "0.00 [0.00, 0.50]"
    assert estimate_text(estimate, signed=True) == "0.00 [0.00, +0.50]"
    assert estimate_text(Estimate(9, 0.0, -0.006, 0.5), signed=True) == "+0.00 [-0.01, +0.50]"
    run = api.run("jira_ticket")
    run.joint_reward = run.normalized_score = -0.001
    assert score_text(run) == "0 (0%)"
    assert "normalised score 0.00" in str(list(summary_facts(run)))
