"""The command that compares two runs."""

from __future__ import annotations

import shutil
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from terrarium_core.errors import counted
from terrarium_tui.cli.options import json_option, library, runs_dir_option
from terrarium_tui.cli.output import print_json, print_table, say
from terrarium_tui.text.display import display

if TYPE_CHECKING:
    from terrarium_core.analysis.comparison import Comparison, Pair
    from terrarium_core.log.events import Event
    from terrarium_tui.text.comparison import Versus
    from terrarium_tui.text.lines import Fragment, Line

ROWS_SHOWN = 20
LINES_SHOWN = 40
COLOURS = {"bad": "red", "good": "green"}
PIPED_WIDTH = 160
ALIKE_CHARS = 60


@click.command()
@click.argument("a")
@click.argument("b")
@click.option("--actions", is_flag=True, help="Also list both runs' calls and posts, aligned.")
@click.option("--all", "everything", is_flag=True, help="List every row and line that differs.")
@json_option
@runs_dir_option
def diff(a: str, b: str, actions: bool, everything: bool, as_json: bool) -> None:
    """Compare two runs: settings, first divergence, prompts, rows, criteria and tokens."""
    from terrarium_core.analysis.comparison import ACTIONS, aligned, compare
    from terrarium_tui.text import comparison as wording
    from terrarium_tui.text.events import row_name

    with library().open(a) as first, library().open(b) as second:
        found = compare(first, second)
        pairs = list(aligned(first, second, ACTIONS)) if actions else []
    if as_json:
        listed = {"actions": [pair.as_json() | {"same": pair.same} for pair in pairs]}
        print_json(found.as_json() | (listed if actions else {}))
        return
    figures = ((name, left.text, right.text) for name, left, right in wording.figures(found))
    print_table(("", f"A  {found.a.id}", f"B  {found.b.id}"), figures)
    if caveat := wording.caveat(found):
        say(f"\n{caveat}")
    if found.settings:
        _heading(f"{counted(len(found.settings), 'setting')} different", wording.EDITS_LEGEND)
        lines = (line for each in found.settings for line in wording.setting_lines(each, _room()))
        _print_lines(lines, everything)
    _print_divergence(found)
    if prompt := found.first_prompt:
        whose = f"{prompt.agent}'s, " if prompt.agent else ""
        where = f"{whose}at event {prompt.a} of A and {prompt.b} of B"
        _heading(f"First changed prompt: {where}", () if found.settings else wording.EDITS_LEGEND)
        _print_lines(wording.edited_parts(prompt.parts, _room()), everything)
    if found.criteria:
        _heading("Criteria")
    for criteria in found.criteria:
        name, left, right = wording.verdicts(criteria)
        _fit(f"  A {left.text:<7}  B {right.text:<7}  {name}")
        for side, criterion in (("A", criteria.a), ("B", criteria.b)):
            if criterion is not None and criterion.verdict != "PASS":
                _fit(f"      {side}  {criterion.detail}")
    _heading(wording.rows_title(found).text)
    rows = found.rows or []
    for row in rows if everything else rows[:ROWS_SHOWN]:
        _fit(f"  {row_name(row.table, row.key)}")
        _print_values(wording.cells(row))
    if not everything and len(rows) > ROWS_SHOWN:
        say(f"  … and {len(rows) - ROWS_SHOWN:,} more; --all lists them.")
    if actions:
        _heading("Actions")
        for pair in pairs:
            _print_pair(pair)


def _room() -> int:
    """The width that is left beside an indent."""
    return shutil.get_terminal_size((PIPED_WIDTH, 0)).columns - 2


def _fit(line: str) -> None:
    say(display(line, _room() + 2, one_line=True))


def _styled(line: Iterable[Fragment]) -> str:
    return "".join(click.style(display(each.text), fg=COLOURS.get(each.tone)) for each in line)


def _heading(text: str, legend: Iterable[Fragment] = ()) -> None:
    title = click.style(display(text, 200, one_line=True), bold=True)
    click.echo(f"\n{title}  {_styled(legend)}" if legend else f"\n{title}")


def _print_lines(lines: Iterable[Line], everything: bool) -> None:
    for number, line in enumerate(lines):
        if number == LINES_SHOWN and not everything:
            say("  … --all prints the rest.")
            return
        click.echo(f"  {_styled(line)}".rstrip())


def _print_divergence(found: Comparison) -> None:
    if found.divergence is None:
        say("\nThe runs are identical.")
        return
    _heading(f"First divergence: event {found.divergence.seq}")
    _print_pair(found.divergence, absent="has ended")
    if found.first_action is None:
        say("\nTheir calls, posts and answers are the same.")
    elif found.first_action != found.divergence:
        _heading("First different action")
        _print_pair(found.first_action, absent="does nothing more")


def _print_pair(pair: Pair, absent: str = "") -> None:
    from terrarium_tui.text.comparison import edited_parts, event_edits

    if pair.same:
        _fit(f"  =  {_event_text(pair.a)}")
        return
    for side, event in (("A", pair.a), ("B", pair.b)):
        if event is not None or absent:
            _fit(f"  {side}  {_event_text(event) or absent}")
    # Summaries that start alike may be cut short of what differs.
    first, second = (_event_text(e, numbered=False)[:ALIKE_CHARS] for e in (pair.a, pair.b))
    if first == second and pair.a and pair.a.kind != "model_request":  # Prompts have a section.
        for line in edited_parts(event_edits(pair), _room() - 4):
            click.echo(f"      {_styled(line)}".rstrip())


def _event_text(event: Event | None, *, numbered: bool = True) -> str:
    from terrarium_tui.text.events import describe

    if event is None:
        return ""
    words = "".join(fragment.text for fragment in describe(event))
    place = f"{event.seq:>4}  " * numbered
    return place + f"{event.agent or ''} {words}".strip()


def _print_values(values: Iterable[Versus]) -> None:
    for name, a, b in values:
        _fit(f"      {display(name, 14, one_line=True):<14}  A  {a.text}")
        _fit(f"      {'':<14}  B  {b.text}")
