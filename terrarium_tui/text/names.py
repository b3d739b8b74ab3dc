"""What a run is called for people. Its id says neither its condition nor its seed."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from terrarium_core.sweeps.record import TASK_KEYS, key_names
from terrarium_tui.text.display import place_text

if TYPE_CHECKING:
    from terrarium_core.log.summary import Summary

MAX_VALUE_CHARS = 60
_NOT_OF_THE_CONDITION = ("sweep", "repeat")
_SAYS_LITTLE = re.compile(r"[^a-z].*|none|true|false|yes|no|on|off|.?", re.IGNORECASE | re.DOTALL)
"""A value that means nothing without its key."""


def condition_text(labels: Mapping[str, Any] | None) -> str:
    """Such as ``complete · k 4 · defended``. It is empty where nothing was varied."""
    varied = {k: v for k, v in (labels or {}).items() if k not in _NOT_OF_THE_CONDITION}
    names = key_names(list(varied))
    values = ((names[key], str(value)[:MAX_VALUE_CHARS]) for key, value in varied.items())
    return " · ".join(
        f"{key} {text}" if _SAYS_LITTLE.fullmatch(text) else text for key, text in values
    )


def run_title(run: Summary, labels: Mapping[str, Any] | None = None, *, named: bool = True) -> str:
    """A run by its config, condition and seed: ``study · complete · defended · seed 3``.

    Conditions can share a run, so a sweep gives its row's ``labels`` in place of the run's own.
    Leave the config out with ``named=False``, where the screen or the table has said it.
    """
    own = run.labels or {}
    varied = dict(own if labels is None else labels)
    if run.is_imported:  # Its place names its task and its trial.
        varied.pop("task", None)
    if named:  # A sweep labels each task by the name of its config.
        varied = {k: v for k, v in varied.items() if k not in TASK_KEYS or v != run.name}
    place = f"fork at {run.forked_at}" if run.parent else place_text(run)
    repeat = "" if run.is_imported or "repeat" not in own else f"repeat {str(own['repeat'])[:12]}"
    return " · ".join(filter(None, [run.name * named, condition_text(varied), place, repeat]))
