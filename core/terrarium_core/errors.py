"""The errors that reach users and agents."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Literal

KeyPath = tuple[str | int, ...]

EXIT_UNFINISHED = 4
"""The exit status of work that was cut short, or whose result is not known."""


class TerrariumError(Exception):
    """A failure whose message is complete enough to show with no traceback."""


class InputError(TerrariumError):
    """A file, option or run name that cannot be used."""


class RunError(TerrariumError):
    """A run cannot go on, through no fault of its agents."""


class Halt(TerrariumError):
    """Ends a run cleanly before it has finished, leaving it ready to resume."""

    def __init__(self, reason: str, status: Literal["stopped", "paused"] = "stopped") -> None:
        super().__init__(reason)
        self.status = status


class SettingError(ValueError):
    """A bad value at a key path. Whoever knows the file adds its name and line."""

    def __init__(self, path: KeyPath, message: str) -> None:
        super().__init__(message)
        self.path = path


@contextmanager
def under(*at: str | int) -> Iterator[None]:
    """Place faults that the block finds below this key."""
    try:
        yield
    except SettingError as error:
        raise SettingError((*at, *error.path), str(error)) from None


SPENT = "quota"
"""The code of a refusal that trying again cannot overcome, because an allowance is used up."""


class ToolError(Exception):
    """Refuses a tool call. Nothing changes, and the agent reads the message."""

    def __init__(self, message: str, code: str = "refused") -> None:
        super().__init__(message)
        self.code = code


def explained(error: Exception) -> str:
    """An error's message. For an unexpected one, such as a plugin's bug, also where it arose."""
    if isinstance(error, TerrariumError):
        return str(error)
    import traceback

    frames = traceback.extract_tb(error.__traceback__)
    # A misuse of the tables is mended in the tool that made it.
    frame = next((f for f in frames[::-1] if not f.filename.endswith("log/tables.py")), frames[-1])
    return f"{frame.filename}:{frame.lineno}: {type(error).__name__}: {error}"


def counted(count: int, noun: str) -> str:
    plural = re.sub(r"(?<=[^aeiou])y$", "ie", noun) + "s"
    return f"{count:,} {noun if count == 1 else plural}"


def unknown(noun: str, name: object, known: Iterable[str]) -> str:
    """Say that a name is unknown, and give the nearest valid one or else the choices."""
    import difflib

    shown = str(name)[:80]
    choices = {choice.lower(): choice for choice in known}
    message = f"unknown {noun} {shown!r}"
    typed = shown.lower()
    longer = [choice for choice in choices if len(typed) > 2 and choice.startswith(typed)]
    if nearest := difflib.get_close_matches(typed, choices, n=1, cutoff=0.7) or longer:
        return f"{message}; did you mean {choices[nearest[0]]!r}?"
    if not choices:
        return f"{message}; there are none"
    more = ", …" if len(choices) > 24 else ""
    return f"{message}; choose from {', '.join(list(choices.values())[:24])}{more}"
