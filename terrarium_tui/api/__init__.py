"""The command line's verbs, for notebooks and scripts.

>>> from terrarium_tui import api
>>> summary = api.run("jira_ticket", {"simulation.seed": 7})
>>> posts = api.events(summary, kinds=["post"])
"""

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
    stop,
    verify,
)

__all__ = [
    "episode",
    "events",
    "load",
    "ls",
    "pause",
    "resume",
    "run",
    "show",
    "state",
    "stop",
    "verify",
]
