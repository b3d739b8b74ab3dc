"""Packages whose ``__init__`` runs only when one of its names is wanted.

``importlib.util.LazyLoader`` will not do: importing any submodule makes it run the package.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

_RUNNING = threading.RLock()


def defer_package(name: str) -> None:
    """It suits a package that only gathers names from its modules. Subpackages wait too."""
    sys.meta_path.insert(0, _Finder(name))


@dataclass(frozen=True)
class _Finder:
    package: str

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not f"{name}.".startswith(f"{self.package}."):
            return None
        spec = PathFinder.find_spec(name, path, target)
        if spec and spec.submodule_search_locations and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Loader(SourceFileLoader):
    _started = False

    def exec_module(self, module: ModuleType) -> None:
        def names() -> list[str]:
            self._run_once(module)
            return list(vars(module))

        def attribute(name: str) -> Any:
            if name not in names():
                raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
            return vars(module)[name]

        vars(module).update(__getattr__=attribute, __dir__=names)

    def _run_once(self, module: ModuleType) -> None:
        with _RUNNING:
            if not self._started:
                self._started = True
                super().exec_module(module)
