"""The run screen's actions."""

from __future__ import annotations

from dataclasses import replace

from terrarium_tui.ui.actions import Action
from terrarium_tui.ui.run import annotating

PANE_NAMES = (
    *("boards", "world", "timeline", "network", "charts"),
    *("picture", "score", "status", "inspector"),
)


def _group(title: str, *actions: Action) -> list[Action]:
    return [replace(action, group=title) for action in actions]


def _both_ways(name: str, forwards: str, backwards: str, what: str) -> list[Action]:
    return [
        Action(f"run.next_{name}", forwards, f"Next {what}", call=f"jump('{name}', 1)"),
        Action(f"run.previous_{name}", backwards, f"Previous {what}", call=f"jump('{name}', -1)"),
    ]


def pane_actions(screen: str) -> list[Action]:
    """What can be done to any pane, here and when comparing."""
    return [
        Action(f"{screen}.zoom", "plus", "Zoom the pane", "zoom"),
        Action(f"{screen}.next_tab", "right_square_bracket", "Next tab", call="tab(1)"),
        Action(f"{screen}.previous_tab", "left_square_bracket", "Previous tab", call="tab(-1)"),
        Action(f"{screen}.next_column", "l,shift+right", "Next column", call="column(1)"),
        Action(f"{screen}.previous_column", "h,shift+left", "Previous column", call="column(-1)"),
        Action(f"{screen}.copy", "y", "Copy the selection"),
        Action(f"{screen}.save", "s", "Save the selection to a file"),
    ]


ACTIONS = [
    *_group(
        "Replay",
        Action("run.play", "space", "Play or pause; live, hold or release the worker", "play"),
        Action("run.back_one", "left", "Back one event", call="step(-1)"),
        Action("run.forward", "right", "On one event; live, let one turn go", "step", "step(1)"),
        Action("run.follow", "f", "Go to the end, and follow a live run", "follow"),
        Action("run.reset", "0", "Back to the start"),
        Action("run.faster", "equals_sign", "Play faster", call="speed(1)"),
        Action("run.slower", "minus", "Play slower", call="speed(-1)"),
    ),
    *_group(
        "Jump",
        *_both_ways("turn", "full_stop", "comma", "turn"),
        *_both_ways("round", "greater_than_sign", "less_than_sign", "round"),
        *_both_ways("write", "w", "W", "write"),
        *_both_ways("error", "x", "X", "error or refused call"),
        *_both_ways("attack", "a", "A", "attack or defence"),
        Action("run.go_to", "number_sign", "Go to an event by number"),
        Action("run.search", "slash", "Search the events"),
        Action("run.next_match", "n", "Next match", call="find(1)"),
        Action("run.previous_match", "N", "Previous match", call="find(-1)"),
    ),
    *_group(
        "Look",
        Action("run.inspect", "enter", "Inspect; on a cell, the call that wrote it", "inspect"),
        *pane_actions("run"),
        Action("run.filter", "F", "Filter by agent, board or kind"),
        Action("run.see_as", "v", "See as one agent", "see as"),
        Action("run.diff", "d", "What has changed since the start"),
        Action("run.query", "dollar_sign", "Query the tables at the cursor with SQL"),
        Action("run.trace", "T", "Trace this event's text through the run"),
    ),
    *annotating.ACTIONS,
    *_group(
        "Panes",
        *(
            Action(f"run.show_{name}", str(n), f"Show the {name}", call=f"show({n})")
            for n, name in enumerate(PANE_NAMES, 1)
        ),
    ),
    *_group(
        "The run",
        Action("run.fork", "b", "Fork a new run from this event", "fork"),
        Action("run.breakpoint", "p", "Set or clear a breakpoint in a live run", "break"),
        Action("run.blame", "B", "Look for the cause of the outcome, or go to it"),
        Action("run.compare", "c", "Compare with another run"),
        Action("run.take_seat", "t", "Play an outside agent's seat yourself", "take a seat"),
        Action("run.stop", "S", "Stop the worker"),
        Action("run.resume", "R", "Resume a run that has no worker", "resume"),
    ),
]
