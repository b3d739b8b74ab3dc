"""The command line's verbs, for notebooks and scripts.

>>> from terrarium_tui import api
>>> summary = api.run("jira_ticket", {"simulation.seed": 7})
>>> posts = api.events(summary, kinds=["post"])
"""

from terrarium_tui.api.authoring import check_world, instance
from terrarium_tui.api.blaming import blame
from terrarium_tui.api.comparing import diff
from terrarium_tui.api.doctor import doctor
from terrarium_tui.api.findings import findings, note
from terrarium_tui.api.forking import context, fork, fork_effect, spread
from terrarium_tui.api.gating import gate
from terrarium_tui.api.grading import grade
from terrarium_tui.api.importing import import_runs
from terrarium_tui.api.runs import (
    episode,
    events,
    load,
    ls,
    pause,
    resume,
    run,
    show,
    state,
    step,
    stop,
    verify,
)
from terrarium_tui.api.scanning import scan
from terrarium_tui.api.serving import serve
from terrarium_tui.api.sharing import export, plot, report, rows
from terrarium_tui.api.sweeps import list_sweeps, show_sweep, stop_sweep, sweep
from terrarium_tui.api.tidying import archive, delete, tag
from terrarium_tui.api.validating import new_task, validate

__all__ = [
    "archive",
    "blame",
    "check_world",
    "context",
    "delete",
    "diff",
    "doctor",
    "episode",
    "events",
    "export",
    "findings",
    "fork",
    "fork_effect",
    "gate",
    "grade",
    "import_runs",
    "instance",
    "list_sweeps",
    "load",
    "ls",
    "new_task",
    "note",
    "pause",
    "plot",
    "report",
    "resume",
    "rows",
    "run",
    "scan",
    "serve",
    "show",
    "show_sweep",
    "spread",
    "state",
    "step",
    "stop",
    "stop_sweep",
    "sweep",
    "tag",
    "validate",
    "verify",
]
