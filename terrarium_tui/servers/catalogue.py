"""The tasks and seeds that a server's sessions may choose from."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from terrarium_core.config.catalog import bundled_configs
from terrarium_core.config.loading import ConfigSource, load_config
from terrarium_core.config.names import folded
from terrarium_core.errors import InputError, unknown
from terrarium_core.hosting.refusals import invalid
from terrarium_core.runs.library import Library
from terrarium_core.sweeps.experiment import TASK, grids, read_sections
from terrarium_core.sweeps.variants import make_variant
from terrarium_tui.servers.limits import Limits
from terrarium_tui.servers.served import ServedConfig, served_scenario

CHOICES_KEPT = 64


class Catalogue:
    """A sweep offers the tasks that it varies, and any config the bundled ones.

    A request never names a file, which could be any on this machine.
    """

    def __init__(
        self, source: ConfigSource, outside: Sequence[str], library: Library, limits: Limits
    ) -> None:
        axes = grids(source, read_sections(source))[0] if source.data.get("experiment") else []
        choices = next((axis for axis in axes if axis[0].path == TASK), [])
        self._tasks = {choice.label: make_variant(source, [choice]) for choice in choices}
        self._source = next(iter(self._tasks.values()), source)
        self._outside = outside
        self.default = ServedConfig(served_scenario(self._source, outside), library, limits)
        self.chosen = lru_cache(CHOICES_KEPT)(self._chosen)

    @property
    def tasks(self) -> list[str]:
        return list(self._tasks) or [self.default.task_id]

    def _chosen(self, task: str | None, seed: int | None) -> ServedConfig:
        if task is None and seed is None:
            return self.default
        try:
            source = self._source if task is None else self._task(task)
            source = source if seed is None else source.override({"simulation.seed": seed})
            return self.default.with_scenario(served_scenario(source, self._outside))
        except InputError as error:
            raise invalid(str(error)) from None

    def _task(self, name: str) -> ConfigSource:
        own = self._tasks or {self.default.task_id: self._source}
        if found := next((s for label, s in own.items() if folded(label) == folded(name)), None):
            return found
        bundled = bundled_configs()
        paths = (path for key, path in bundled.items() if folded(name) in (key, path.stem))
        if (path := next(paths, None)) is None:
            raise InputError(unknown("task", name, [*own, *bundled]))
        shared = {
            key: self._source.data[key] for key in ("llm", "judge") if key in self._source.data
        }
        return load_config(path).override(shared)
