"""Home's actions."""

from __future__ import annotations

from dataclasses import replace

from terrarium_tui.ui.actions import Action

SELECTED = "This row, or all that are selected"
_GROUPS = {
    "Home": [
        Action("home.start", "enter", "Set up the config, or open the run or the sweep", "go"),
        Action("home.filter", "slash", "Filter the list", "filter"),
        Action("home.configs", "1", "Go to the configs", call="go('configs')"),
        Action("home.preview", "2", "Go to the preview", call="go('preview')"),
        Action("home.runs", "3", "Go to the runs", call="go('runs')"),
        Action("home.zoom", "plus", "Zoom the pane"),
        Action("home.copy", "y", "Copy the config's or the run's path"),
    ],
    "Configs": [
        Action("home.edit", "e", "Edit the config in $EDITOR", "edit"),
        Action("home.sweep", "w", "Sweep the config's experiment", "sweep"),
        Action("home.flip", "t", "Show the topology, or the text", "topology"),
    ],
    "Runs": [
        Action("home.expand", "right,l", "List the runs of this row", "list runs", "expand(True)"),
        Action("home.collapse", "left,h", "Fold them into one row", call="expand(False)"),
        Action("home.sort", "s", "Sort by any field", "sort"),
        Action("home.resume", "r", "Resume the run or the sweep", "resume"),
        Action("home.stop", "x", "Stop the run or the sweep", "stop"),
        Action("home.archived", "", "Show the archived runs"),
    ],
    "Finding": [
        Action("home.search", "f", "Search the runs for a text", "find"),
        Action("home.review", "v", "Review a scan's hits, and agree or disagree"),
        Action("home.marks", "apostrophe", "List the bookmarks and notes of the runs"),
    ],
    SELECTED: [
        Action("home.select", "space", "Select this row, or let it go"),
        Action("home.select_all", "asterisk", "Select all that fit the filter, or let them go"),
        Action("home.compare", "c", "Select the run, or compare with the selected", "compare"),
        Action("home.tag", "number_sign", "Add or remove tags"),
        Action("home.label", "L", "Label the runs"),
        Action("home.note", "M", "Write a note on the runs"),
        Action("home.archive", "a", "Archive, or bring back from the archive"),
        Action("home.delete", "d,delete", "Delete, after asking", "delete"),
    ],
}
ACTIONS = [replace(each, group=title) for title, group in _GROUPS.items() for each in group]
