"""The sweep screen's actions."""

from __future__ import annotations

from terrarium_tui.ui.actions import Action

ACTIONS = [
    Action("sweep.open", "enter", "Replay this run", "open"),
    Action("sweep.stop", "s", "Stop the sweep; it can be carried on", "stop"),
    Action("sweep.resume", "r", "Run what is missing", "resume"),
    Action("sweep.worst", "w", "Go to the worst run, or the next worst", "worst"),
    Action("sweep.surprising", "u", "Go to the run most unlike the rest of its condition"),
    Action("sweep.twin", "t", "Compare this run with its twin", "twin"),
    Action("sweep.metric", "m", "Choose the metric", "metric"),
    Action("sweep.figure", "p", "Save the chart as an SVG figure", "plot", "figure('svg')"),
    Action("sweep.figure_pdf", "", "Save the chart as a PDF figure", call="figure('pdf')"),
    Action("sweep.figure_png", "", "Save the chart as a PNG figure", call="figure('png')"),
    Action("sweep.differences", "d", "Show the differences, or the chart again", "differences"),
    Action(
        "sweep.next_key", "right_square_bracket", "Chart by the next key", "next key", "turn(1)"
    ),
    Action(
        "sweep.previous_key", "left_square_bracket", "Chart by the previous key", "", "turn(-1)"
    ),
    Action("sweep.sort", "o", "Sort the conditions", "sort"),
    Action("sweep.previous_seed", "left,h", "Previous seed", call="across(-1)"),
    Action("sweep.next_seed", "right,l", "Next seed", call="across(1)"),
    Action("sweep.compare", "c", "Mark this run, or compare it with the marked one"),
    Action("sweep.report", "S", "Save an HTML report", "report"),
    Action("sweep.copy", "y", "Copy this run's id"),
    Action("sweep.zoom", "plus", "Give this pane the whole screen, or give it back"),
]
