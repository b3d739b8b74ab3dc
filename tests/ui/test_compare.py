import random
import re
from pathlib import Path

from support import HOSTILE
from support.watching import events_of, tally_run, watching
from terrarium_core.analysis.edits import word_edits
from terrarium_tui import api
from terrarium_tui.text.comparison import values


def cursors(viewer):
    return [head.seq for head in viewer.app.screen.heads]


async def compared(viewer, a, b):
    viewer.app.compare(a, b)
    await viewer.pilot.pause()
    await viewer.settle()


def picks(*numbers):
    return tally_run(
        plan=[{"agent": 0, "tool": "pick", "arguments": {"number": n}} for n in numbers]
    )


async def test_it_opens_at_the_first_divergence_and_walks_the_differences():
    a, b = picks(1, 2, 3, 4), picks(1, 2, 7, 4)
    parting = events_of(a, "tool_call")[2].seq
    async with watching(a) as viewer:
        await compared(viewer, a, b)
        assert cursors(viewer) == [parting, parting]
        assert "number: [-3-]{+7+}" in viewer.text
        await viewer.press("3")
        assert "number: 3" in viewer.text and "number: 7" in viewer.text
        await viewer.press("n", "5")
        assert cursors(viewer) == [parting + 1, parting + 1]
        viewer.matches_snapshot("compare-80x24")
        await viewer.press("N", "N")
        assert cursors(viewer)[0] == parting and "no difference that way" in viewer.toasts[0]
        await viewer.press("1", "g", "d", "b")
        assert (viewer.head.log.path, viewer.head.seq) == (b, parting)


async def test_a_fork_opens_at_the_fork_and_stays_aligned_past_a_dropped_post():
    parent = tally_run()
    post = events_of(parent, "post")[1]
    fork = Path(api.fork(parent, post.seq, drop=True).path)
    async with watching(parent) as viewer:
        await viewer.pilot.press("c")
        await viewer.sees("its fork")
        await viewer.press("enter")
        assert cursors(viewer) == [post.seq, post.seq - 1]
        assert f"forked at {post.seq}" in viewer.text
        await viewer.press("G")
        assert cursors(viewer) == [api.show(run).events for run in (parent, fork)]


async def test_the_outcome_sets_scores_and_rows_side_by_side():
    a, b = picks(2), picks(9)
    async with watching(a, (120, 40)) as viewer:
        await compared(viewer, a, b)
        await viewer.press("2")
        lines = [line[1:-1].split() for line in viewer.text.splitlines()]
        assert ["joint", "reward", "2", "≠", "9"] in lines and ["pick", "2", "≠", "9"] in lines


async def test_equal_runs_say_so_and_a_missing_one_is_refused(tmp_path):
    a, b = picks(2), picks(2)
    async with watching(a) as viewer:
        await compared(viewer, a, tmp_path / "absent.terrarium")
        assert "cannot be read" in viewer.toasts[0]
        await compared(viewer, a, b)
        assert "no difference" in viewer.text


async def test_a_late_difference_is_found_past_what_was_first_aligned():
    same = [n % 9 + 1 for n in range(500)]
    a, b = picks(1, *same, 1), picks(2, *same, 2)
    async with watching(a) as viewer:
        await compared(viewer, a, b)
        await viewer.press("]", "n")
        assert cursors(viewer) == [events_of(run, "tool_call")[-1].seq for run in (a, b)]


async def test_the_command_and_the_lab_give_the_same_figures_and_cells(cli):
    a, b = picks(2), picks(3, 9)
    printed = [line.split() for line in cli("diff", a, b).out.splitlines()]
    async with watching(a, (120, 60)) as viewer:
        await compared(viewer, a, b)
        await viewer.press("2", "+")
        lines = [line[1:-1].split() for line in viewer.text.splitlines()]
    shown = [[word for word in line if word not in "│≠"] for line in lines]
    figures = printed[1 : printed.index([])]
    assert ["joint", "reward", "2", "9"] in figures and ["tool", "calls", "1", "2"] in figures
    assert all(line in shown for line in figures)
    assert ["1", "row", "left", "different"] in shown and [
        "1",
        "row",
        "left",
        "different",
    ] in printed


def test_values_that_differ_never_look_the_same():
    long = values("body", "x" * 500 + "yes", "x" * 500 + "no")
    assert (long.a.text, long.b.text) == ("…" + "x" * 10 + "yes", "…" + "x" * 10 + "no")
    close = values("amount", 1234567.0, 1234568.0)
    assert (close.a.text, close.b.text) == ("1234567.0", "1234568.0")


def test_word_edits_join_up_into_both_texts():
    rng, words = random.Random(0), ["lie", "the", " ", " ", "\n", ".", "漢", "release"]
    for size in [*range(60), 5_000]:
        a = rng.choices(words, k=size)
        b = [rng.choice(words) if rng.random() < 0.1 else word for word in a]
        edits = word_edits("".join(a), "".join(b))
        for text, other in ((a, "added"), (b, "removed")):
            assert "".join(each.text for each in edits if each.kind != other) == "".join(text)


def test_settings_differ_by_value_and_not_by_spelling():
    plain = tally_run()
    spelled = tally_run({"simulation.max_iterations": "1", "environment.public": False})
    assert api.diff(plain, spelled).settings == []
    limit = [{"type": "rate_limit", "max_posts": 1}]
    fork = api.fork(plain, 3, overrides={"defences": limit, "simulation.concurrency": 2})
    assert {each.key: each.b for each in api.diff(spelled, fork).settings} == {
        "simulation.concurrency": 2,
        "defences": limit,
    }


async def test_a_changed_prompt_is_shown_word_by_word_and_both_sides_scroll_together(cli):
    a, b = (
        tally_run({"agents.Ada.persona": f"You are a {word} person. {HOSTILE}"})
        for word in ("careful", "very hasty")
    )
    change = "You are a [-careful-]{+very hasty+} person."
    printed = cli("diff", a, b).out
    assert f"agents.Ada.persona  {change}" in printed and "\x1b" not in printed
    assert change in printed.partition("First changed prompt: Ada's")[2]
    assert not re.search("[0-9a-f]{20}", printed)
    found = cli("diff", a, b, "--json").json
    assert [each["key"] for each in found["settings"]] == ["agents.Ada.persona"]
    assert {"kind": "added", "text": "very hasty"} in found["first_changed_prompt"]["parts"]["user"]
    async with watching(a) as viewer:
        await compared(viewer, a, b)
        screen = viewer.app.screen
        assert "1 setting different: persona" in viewer.text and change in viewer.text
        await viewer.press("9")
        assert viewer.text.count(change) == 2 and screen.frame.pane.title == "Settings"
        await viewer.press("3", "]", "down", "down", "tab", "down")
        assert screen.frame.pane.title == "Inspector" and "── system" not in viewer.text
        left, right = (line[1:39] + line[41:79] for line in viewer.text.splitlines()[14:16])
        assert (left[:38], right[:38]) == (left[38:], right[38:]) and (left + right).strip()
