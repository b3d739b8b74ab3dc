"""Which code plays a run."""

from __future__ import annotations

from functools import cache
from importlib import metadata

from terrarium_core import plugins
from terrarium_core.config.loading import named_plugins
from terrarium_core.log.setup import Setup
from terrarium_core.log.summary import Code, Summary

FORMAT_1_CODE = Code("0.1.0", {})
"""That release stored no hashes, so no code is known to be the same as it."""


@cache
def _version() -> str:
    return metadata.version("terrarium-tui")


def todays_code(setup: Setup, at: int = 1) -> Code:
    named = (plugin for config in setup.configs for plugin in named_plugins(config))
    return Code(_version(), plugins.code_hashes(named), at)


def code_from(at: int, earlier: Summary, setup: Setup) -> list[Code]:
    """The code of a run that has ``earlier``'s events before ``at``, and plays the rest today."""
    kept = [code for code in earlier.code or [FORMAT_1_CODE] if code.at < at]
    today = todays_code(setup, at)
    return kept if kept and kept[-1].hashes == today.hashes else [*kept, today]


def changed_code(summary: Summary, today: dict[str, str]) -> list[str]:
    """The packages and files that played some of a run, and whose hashes differ ``today``."""
    played = (code.hashes or {"terrarium_core": ""} for code in summary.code or [FORMAT_1_CODE])
    return sorted({n for hashes in played for n, was in hashes.items() if today.get(n) != was})
