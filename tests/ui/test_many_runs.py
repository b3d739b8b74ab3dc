"""Home with sweeps and forks, searching across runs, reviewing a scan, and marking events."""

from pathlib import Path

import pytest

from support import HOSTILE, tally_config
from support.screens import lab, on, screen_text, typed, until
from support.sweeping import tally_sweep
from terrarium_core.scanning.search import Search
from terrarium_tui import api


@pytest.fixture
def study():
    return api.sweep(tally_sweep(), processes=1)


def listed(pilot):
    return [getattr(row.item, "title", "") for row in pilot.app.screen.runs.rows]


async def test_a_sweep_is_one_row_that_opens_filters_sorts_and_is_tidied(study):
    async with lab().run_test(size=(80, 24)) as pilot:
        await until(pilot, "config  sweep, 6 runs")
        await typed(pilot, "3")
        await until(pilot, "6 runs: 6 finished")
        await typed(pilot, "lj")
        await until(pilot, "config · path · seed 1")
        api.fork(study.summaries[0], 4)
        Path("new.yaml").write_text("simulation: {}")
        await until(pilot, "1 fork")
        await typed(pilot, "sseed\nsseed\n/complete seed>1\n")
        await until(pilot, "sweep, 2 of 6 runs")
        assert listed(pilot) == ["config", *(f"config · complete · seed {n}" for n in (3, 2))]
        await typed(pilot, "#odd\n")
        await until(pilot, "seed 2 #odd")
        await typed(pilot, "ja")
        await until(pilot, "sweep, 1 of 6 runs")
        await typed(pilot, "gd")
        await until(pilot, "Delete 1 run?")
        await typed(pilot, "y", ["escape"], "1")
        await until(pilot, "sweep, 4 of 5 runs")
        await until(pilot, "./new.yaml")
    assert [(run.seed, run.tags) for run in api.ls("odd", archived=True)] == [
        (3, ["archived", "odd"])
    ]


async def test_events_are_marked_and_then_found_from_home():
    run = api.run(tally_config())
    async with lab(run.path).run_test(size=(80, 24)) as pilot:
        await typed(pilot, "#5\nm#9\nMthe turning point\n#12\nLlied\n#14\nmm0}}")
        await until(pilot, lambda: pilot.app.screen.head.seq == 9)
        await typed(pilot, "'lied\n")
        await until(pilot, "12✎")
        await typed(pilot, ["escape"])
        await until(pilot, "lied yes")
        await typed(pilot, "'")
        await until(pilot, "3 in 1 of 1 run")
        await typed(pilot, ["escape"], "fTURNING  point\n")
        await until(pilot, "1 in 1 of 1 run")
        await typed(pilot, "\n")
        await on(pilot, "RunScreen")
        assert pilot.app.screen.head.seq == 9
    assert api.show(run).measures == {"label.lied": 1}


@pytest.mark.parametrize("text", ["ÉCOLE ferMÉE", 'say "no"', "list[int]", "漢字", "nowhere"])
def test_a_search_finds_what_a_scan_would(text):
    persona = f'L\'école fermée, say\n"no". {HOSTILE}'
    plan = [
        {
            "agent": "Ada",
            "tool": "post_message",
            "arguments": {"message": persona, "blackboard_id": 0},
        }
    ]
    run = api.run(tally_config(2), plan=plan)
    hits = Search(text).hits(run)
    assert hits == api.scan(match=Search(text).pattern).hits
    assert bool(hits) == (text != "nowhere")


async def test_agreeing_with_a_scan_by_key_gives_the_agreement_that_scan_reports(study):
    first = study.summaries[0]

    def odd(record, summary):
        return record[-1:] if summary.seed == first.seed else []

    api.scan(study, function=odd, name="odd")
    async with lab().run_test(size=(80, 24)) as pilot:
        await until(pilot, "6 runs")
        await typed(pilot, "v")
        await until(pilot, "Event ")
        await typed(pilot, "ynyyku")
        await until(pilot, "n=3")
        shown = screen_text(pilot.app)
    [agreement] = api.scan(study, function=odd, name="odd").agreements
    counts = [(each.label, each.answer, each.runs) for each in agreement.counts]
    assert counts == [("no", "no", 1), ("no", "yes", 1), ("yes", "yes", 1)]
    assert "agreement 0.67" in shown and f"kappa {agreement.kappa:.2f}" in shown
