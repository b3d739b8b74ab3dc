"""The list from which a live run's breakpoints are set and cleared."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from terrarium_core.errors import InputError
from terrarium_core.runs.breakpoints import (
    ANY,
    STAGES,
    Breakpoint,
    parse_breakpoint,
    set_breakpoints,
)
from terrarium_tui.ui.dialogs import Ask, Option
from terrarium_tui.ui.run.playhead import Filter, Playhead
from terrarium_tui.ui.screen import LabScreen

_TO_BE_TYPED = Breakpoint()


def choose_breakpoint(screen: LabScreen, head: Playhead, sought: str) -> None:
    """Choosing one that is set clears it. ``sought`` is the last search."""
    log = head.log
    if not log.summary.live:
        raise InputError("Only a live run can be held. To hold one from its start, use --break.")

    def change(point: Breakpoint, *, keep: bool = False) -> None:
        others = [each for each in log.armed.points if each != point]
        adding = keep or point not in log.armed.points
        set_breakpoints(log.path, [*others, *[point] * adding])
        screen.lab.say(f"It {'will' if adding else 'will no longer'} hold when {point}.")

    def chosen(point: Breakpoint) -> None:
        if point == _TO_BE_TYPED:
            parse = partial(parse_breakpoint, setup=log.setup)
            hint = "words, after any of agent:NAME board:N kind:post"
            screen.ask(
                Ask("Hold when an event holds", parse, hint=hint), partial(change, keep=True)
            )
        else:
            change(point)

    options: list[Option[Breakpoint]] = [("an event holds some words…", "", _TO_BE_TYPED)]
    options += [(str(point), "◆ set; choose to clear", point) for point in log.armed.points]
    offered = _offered(head, sought)
    options += [(str(point), why, point) for point, why in offered if point not in log.armed.points]
    screen.choose("Hold the run when", options, chosen)


def _offered(head: Playhead, sought: str) -> Iterator[tuple[Breakpoint, str]]:
    shown, score = head.filter, head.now.score
    if sought:
        yield Breakpoint(sought, shown.agent, shown.board, shown.kind), "the search"
    if shown != Filter():
        yield Breakpoint("", shown.agent, shown.board, shown.kind), "the filter"
    if head.log.setup.configs[-1].get("attacks"):
        yield from ((Breakpoint(attack=stage), stage) for stage in STAGES)
    if score is not None and score.criteria:
        yield Breakpoint(criterion=ANY), ""
        yield from ((Breakpoint(criterion=each.id), "criterion") for each in score.criteria)
