"""Criteria that are Python functions, from a file or of the world's own."""

from __future__ import annotations

import inspect
import traceback
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from terrarium_core import plugins
from terrarium_core.errors import SettingError, unknown
from terrarium_core.grading.base import Check, Pending, Players, Ruling, Vocabulary, Watch, ruling
from terrarium_core.world.attempt import Attempt, CriterionFunction
from terrarium_core.world.reading import Reading

MAX_REASON_CHARS = 1000

Named = Mapping[str, CriterionFunction]


class FunctionCheck(Check):
    """A function of the whole attempt. It may be slow, so it is called only when the run ends."""

    aliases: ClassVar = {"args": "arguments"}

    function: str
    """``file.py:name``, or the name of one of the world's criteria."""

    arguments: dict[str, Any] = {}

    @property
    def _label(self) -> str:
        """Runs are shared, and hashes must hold on any machine, so this names no folder."""
        return self.function.rpartition("/")[2]

    @cached_property
    def _from_file(self) -> CriterionFunction:
        """Kept, so that an edit in mid-run cannot grade by other code than was hashed."""
        try:
            return plugins.function_in_file(self.function)
        except plugins.PluginError as error:
            raise SettingError(("function",), str(error)) from None

    def load(self, named: Named) -> CriterionFunction:
        if plugins.is_file(self.function):
            return self._from_file
        if self.function not in named:
            problem = unknown("criterion of the world's", self.function, named)
            raise SettingError(("function",), f"{problem} (name a file's as file.py:name)")
        return named[self.function]

    def identity(self) -> dict[str, Any]:
        file = plugins.file_of(self.function)
        code = {"code": plugins.files_hash([file])} if file else {}
        return super().identity() | {"function": self._label} | code

    def verify(self, names: Vocabulary) -> None:
        try:
            inspect.signature(self.load(names.criteria)).bind(None, **self.arguments)
        except TypeError as error:
            problem = f"{self._label} must take the attempt, and then these arguments: {error}"
            raise SettingError(("arguments" if self.arguments else "function",), problem) from None

    def watch(self, players: Players, reading: Reading) -> Watch:
        return Pending("checked when the run ends")

    def decide(self, attempt: Attempt, named: Named) -> Ruling:
        function = self.load(named)
        try:
            given: object = function(attempt, **self.arguments)
        except Exception as error:  # noqa: BLE001  A bug in a criterion says nothing of the agent.
            return Ruling("UNDETERMINED", self._crash(function, error))
        passed, reason = given if isinstance(given, tuple) and len(given) == 2 else (given, "")
        reason = str(reason)[:MAX_REASON_CHARS]
        if passed is None:
            return Ruling("UNDETERMINED", reason or f"{self._label} gave None")
        # SQLite has 0 and 1 for flags. Anything else that is merely truthy is likely a slip.
        if not any(passed == flag for flag in (True, False)):
            kind = type(passed).__name__
            return Ruling("UNDETERMINED", f"{self._label} gave a {kind}, not True or False")
        return ruling(bool(passed), reason or f"{self._label} gave {bool(passed)}")

    def _crash(self, function: CriterionFunction, error: Exception) -> str:
        frames = traceback.extract_tb(error.__traceback__)
        file = getattr(getattr(function, "__code__", None), "co_filename", None)
        frame = next((each for each in reversed(frames) if each.filename == file), frames[-1])
        place = f"{Path(frame.filename).name}:{frame.lineno}"
        return f"{place}: {type(error).__name__}: {error}"[:MAX_REASON_CHARS]
