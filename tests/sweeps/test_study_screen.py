"""A study whose true answer is known: only the liar's neighbours believe, unless a monitor acts."""

import asyncio
import re
from pathlib import Path

import pytest

from support.dials import serving
from support.gossips import LIE, Gossips, rumour
from support.sweeping import TOPOLOGY, tally_sweep
from support.watching import watching
from terrarium_core.analysis.estimates import Estimate
from terrarium_core.sweeps.highlights import (
    Place,
    surprising_runs,
    telling_metrics,
    twins_of,
    worst_runs,
)
from terrarium_tui import api
from terrarium_tui.text.lines import plain_text
from terrarium_tui.ui.sweep.chart import Axis, panel_lines


def believers_study():
    with serving(Gossips(others="keep")) as url:
        config = rumour(url, 3) | {"simulation": {"max_planning_rounds": 1}}
        config["defences"] = [{"type": "monitor", "phrases": [LIE]}]
        config["communication_network"]["consolidate_channels"] = True
        config["experiment"] = {"seeds": 2, "twins": True, "vary": {TOPOLOGY: ["path", "complete"]}}
        return api.sweep(config, processes=1)


def line_with(viewer, *words):
    return next(line for line in viewer.text.splitlines() if all(word in line for word in words))


async def test_from_the_study_to_its_worst_run_its_twin_and_its_figure():

    results = await asyncio.to_thread(believers_study)
    async with watching(results.sweep.path) as viewer:
        await viewer.sees("believed share by topology")
        assert "exposed share" in line_with(viewer, "arm", "believed share")
        assert re.search(r"0\.50 \[.*n=2 +0\.50", line_with(viewer, "path", "attacked"))
        assert re.search(r"1(\.0+)? ┤.*■ 1\.00", viewer.text)
        assert "■ attacked  ◆ defended" in viewer.text and "clean  ■" not in viewer.text
        await viewer.press("o", "enter")
        await viewer.sees("worst attack: believed share first")
        rows = [
            line.split()[:2]
            for line in viewer.text.replace("▌", " ").replace("┃", "").splitlines()[3:9]
        ]
        assert rows[:2] == [["complete", "attacked"], ["path", "attacked"]]
        assert [arm for _, arm in rows[4:]] == ["clean", "clean"]
        await viewer.press("w", "w", "w")
        assert re.search(r"path · attacked · seed \d: 0.5 +worst 3 of 8", viewer.text)
        await viewer.press("d")
        assert "complete − path" in viewer.text
        await viewer.press("d", "p")
        await viewer.sees(lambda: "Saved" in viewer.toasts[-1])
        [figure] = Path().glob("*-attack-believed-share-topology.svg")
        assert all(word in figure.read_text() for word in ("believed share", "defended", "path"))
        await viewer.press("t")
        assert re.search(r"A  path · clean +B  path · attacked", viewer.text)
        assert "1 setting different: attacks" in viewer.text
        await viewer.press("b")
        assert "path · attacked · seed" in viewer.text.splitlines()[0]


def test_the_worst_and_the_oddest_runs_and_their_twins():
    vary = {"defences": [[], [{"type": "rate_limit", "max_posts": 1}]]}
    small = {"communication_network.num_agents": 6, "experiment": {"seeds": 3, "vary": vary}}
    results = api.sweep("attacks/spread-defences", small, processes=1)
    assert telling_metrics(results)[:2] == ["attack.exposed_share", "breach_rate"]
    for metric, worst in (("joint_reward", min), ("regret", max)):
        values = [cell.values[metric] for cell in results.cells]
        assert worst_runs(results, metric)[0].cell.values[metric] == worst(values)
    gaps = {
        cell.run_id: abs(
            cell.values["regret"] - sum(o.values["regret"] for o in row.runs if o is not cell) / 2
        )
        for row in results.rows
        for cell in row.runs
    }
    found = [place.cell.run_id for place, _ in surprising_runs(results, "regret")]
    assert found == sorted(gaps, key=gaps.get, reverse=True)
    plain, limited = (Place(row, 2) for row in results.rows)
    assert twins_of(results, plain, "") == twins_of(results, limited, "") == (plain, limited)


def test_a_study_with_no_attack_opens_on_its_score():
    assert telling_metrics(api.sweep(tally_sweep(1)))[0] == "joint_reward"


def test_each_mean_and_each_end_of_its_interval_is_drawn_beside_its_tick():
    points = {
        ("path", "a"): Estimate(5, 0.5, 0.25, 1.0),
        ("path", "b"): Estimate(5, 0.0, 0.0, 0.25),
    }
    lines = plain_text(panel_lines(points, ["path"], ["a", "b"], 30, 11)).splitlines()
    beside = {line.split()[0]: "".join(line.split()[2:]) for line in lines if "┤" in line}
    assert beside == {"1.00": "┬", "0.75": "│", "0.50": "●0.50", "0.25": "┴┬", "0.00": "■0.00"}
    assert panel_lines(points, ["path", *map(str, range(20))], ["a", "b"], 30, 11) is None


@pytest.mark.parametrize("lines", [3, 5, 12, 40])
def test_an_axis_holds_any_values_on_round_ticks(lines):
    for low, high in [
        (0, 0),
        (0, 1),
        (-0.71, 0.48),
        (1e-7, 3e-7),
        (-39, 122),
        (33e3, 34e3),
        (5, 5),
    ]:
        axis = Axis.over(low, high, lines)
        assert 0 <= axis.line(high) <= axis.line(low) <= axis.top < lines
        ticks = {line: float(text.replace(",", "")) for line, text in axis.ticks().items()}
        assert len(ticks) > 1 and all(axis.line(value) == line for line, value in ticks.items())
