"""A config as the form has it. Each change gives a new draft, so that it can be undone."""

from __future__ import annotations

import contextlib
import copy
import glob
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from terrarium_core import plugins
from terrarium_core.config.documents import MAX_FILE_BYTES
from terrarium_core.config.loading import DATA_FILE_KEYS, ConfigSource, flattened, load_config
from terrarium_core.config.names import folded_path
from terrarium_core.config.schema import Config
from terrarium_core.config.secrets import public_urls, without_secrets
from terrarium_core.config.spelling import normalised, normalised_path
from terrarium_core.config.writing import yaml_text
from terrarium_core.errors import InputError, SettingError, TerrariumError
from terrarium_core.paths import replacing
from terrarium_core.sweeps.experiment import Experiment, is_sweep
from terrarium_core.sweeps.variants import lookup
from terrarium_tui.ui.launch.catalog import KeyPath, plugin_class, settings_class
from terrarium_tui.ui.launch.setting import Setting

VARY = ("experiment", "vary")
NETWORK = "communication_network"
_EVALS = ("environment", "evals")


@dataclass(frozen=True)
class Draft:
    source: ConfigSource
    stored: dict[str, Any]
    """The data as its file has it."""

    @classmethod
    def of(cls, source: ConfigSource) -> Draft:
        """``experiment`` is put in one spelling, with a dotted path for each axis."""
        data = dict(source.data)
        if isinstance(data.get("experiment"), dict):
            with contextlib.suppress(SettingError):  # The check of the whole config says what.
                data["experiment"] = experiment = normalised(data["experiment"], Experiment, {})
                if isinstance(experiment.get("vary"), dict):
                    experiment["vary"] = dict(flattened(experiment["vary"]))
        return cls(replace(source, data=data), data)

    @property
    def data(self) -> dict[str, Any]:
        return self.source.data

    @property
    def is_changed(self) -> bool:
        return self.data != self.stored

    @property
    def is_sweep(self) -> bool:
        return is_sweep(self.source)

    @property
    def axes(self) -> dict[str, Any]:
        return axes if isinstance(axes := lookup(self.data, VARY), dict) else {}

    def axis_of(self, setting: Setting) -> str | None:
        """The key under which a setting is varied."""
        return self._axes_by_path.get(folded_path(setting.path))

    @cached_property
    def _axes_by_path(self) -> dict[KeyPath, str]:
        paths = ((normalised_path(tuple(key.split(".")), Config)[0], key) for key in self.axes)
        return {folded_path(path): key for path, key in paths}

    def value(self, setting: Setting) -> Any:
        return lookup(self.data, setting.path)

    def default(self, setting: Setting) -> Any:
        """What applies while the config is silent. A world may have defaults of its own."""
        found = lookup(self._under_its_world, setting.path)
        if found is None and setting.path == ("llm", "provider"):
            return None  # A task then plays its oracle.
        return setting.default if found is None else found

    @cached_property
    def _under_its_world(self) -> dict[str, Any]:
        with contextlib.suppress(TerrariumError, SettingError):
            if world := plugin_class("world", lookup(self.data, ("environment", "name"))):
                return dict(world.with_defaults(self.source))
        return {}

    @cached_property
    def secrets(self) -> list[KeyPath]:
        """Where it has values that may be secret, which are neither shown nor saved."""
        return list(_withheld(self.data, without_secrets(self.data), ()))

    def hides(self, path: KeyPath) -> bool:
        return any(secret[: len(path)] == path for secret in self.secrets)

    # Changes.

    def _with_data(self, data: dict[str, Any]) -> Draft:
        # Only new criteria count as an override, since they cut the run off from its file's.
        regraded = lookup(data, _EVALS) != lookup(self.stored, _EVALS)
        return replace(self, source=replace(self.source, data=data, changed=(_EVALS,) * regraded))

    def overridden(self, overrides: dict[str, Any] | list[str]) -> Draft:
        changed = Draft.of(self.source.override(overrides))
        return self._with_data(changed.data)

    def with_value(self, setting: Setting, value: Any) -> Draft:
        """For a list of sections, ``value`` is a new item."""
        path, old = setting.path, self.value(setting)
        if setting.adds:
            return self.overridden({setting.name: [*(old or []), value]})
        if path[0] == "experiment" and value == setting.default:
            return self.without(setting)
        if value == old:
            return self
        parent, within = lookup(self.data, path[:-1]), ".".join(path[:-1])
        if setting.plugin and path[-1] == "name":  # The other keys were the last plug-in's.
            return self.overridden({within: {"name": value}})
        if isinstance(parent, str):  # A protocol that had no settings was only a name.
            return self.overridden({within: {"name": parent, path[-1]: value}})
        if setting.plugin and setting.names_item:
            own = settings_class(setting.plugin, value)
            kept = {k: v for k, v in parent.items() if own and own.own_name(k) in own.model_fields}
            return self.overridden({within: {"type": value} | kept})
        return self._keeping_the_team(path).overridden({setting.name: value})

    def varying(self, key: str, values: list[Any]) -> Draft:
        """With no values, the key is no longer varied."""
        if not values:
            return self._removed((*VARY, key))
        draft = self._keeping_the_team(tuple(key.split(".")))
        return draft.overridden({".".join(VARY): self.axes | {key: values}})

    def _keeping_the_team(self, path: KeyPath) -> Draft:
        """A list of edges may be all that says how many agents there are."""
        edges, size = (lookup(self.data, (NETWORK, key)) for key in ("edges", "num_agents"))
        if path != (NETWORK, "topology") or size or not isinstance(edges, list):
            return self
        ends = {str(end) for edge in edges if isinstance(edge, list) for end in edge}
        return self.overridden({f"{NETWORK}.num_agents": len(ends)}) if ends else self

    def without(self, setting: Setting) -> Draft:
        if not setting.names_item:
            return self._removed(setting.path)
        *place, number = setting.path[:-1]
        axes, prefix = {}, ".".join(place) + "."
        for key, values in self.axes.items():  # Later items move up, and their axes with them.
            item, dot, rest = key.removeprefix(prefix).partition(".")
            if not (key.startswith(prefix) and item.isdecimal() and int(item) >= int(number)):
                axes[key] = values
            elif item != number:
                axes[f"{prefix}{int(item) - 1}{dot}{rest}"] = values
        draft = self._removed(setting.path[:-1])
        return draft.overridden({".".join(VARY): axes}) if axes else draft._removed(VARY)

    def _removed(self, path: KeyPath) -> Draft:
        """Without this key, and without the sections that it leaves empty."""
        data = copy.deepcopy(self.data)
        for depth in range(len(path), 0, -1):
            parent, key = lookup(data, path[: depth - 1]), path[depth - 1]
            if depth < len(path) and (lookup(parent, (key,)) or isinstance(parent, list)):
                break
            if isinstance(parent, list):
                del parent[int(key)]
            elif isinstance(parent, dict):
                parent.pop(key, None)
        return self._with_data(data)

    # Saving.

    def check_can_be_saved(self) -> None:
        if self.secrets:
            raise InputError(
                f"{'.'.join(self.secrets[0])} may be a secret, and the form writes none to a file. "
                "Take it away to save; for a key, name its variable under api_key_env_var."
            )

    def saved_as(self, path: Path) -> Draft:
        """Write it, and go on from that file, so that sweeping the file finds the same runs."""
        self.check_can_be_saved()
        path = path.absolute()
        text = yaml_text(_moved(self.data, (), self.source.folder, path.parent)).encode()
        if len(text) > MAX_FILE_BYTES:
            raise InputError(f"it is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")
        try:
            with replacing(path) as draft:
                draft.write_bytes(text)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from error
        return Draft.of(load_config(path))


def _children(data: Any) -> Iterator[tuple[str, Any]]:
    pairs = data.items() if isinstance(data, dict) else enumerate(data)
    return ((str(key), value) for key, value in pairs)


def _withheld(whole: Any, public: Any, path: KeyPath) -> Iterator[KeyPath]:
    if whole == public:
        return
    if isinstance(whole, dict | list):
        for key, value in _children(whole):
            yield from _withheld(value, lookup(public, (key,)), (*path, key))
    # A run's file hides even the path of an address, which a config cannot do without.
    elif not (str(whole).startswith(("http://", "https://")) and public_urls(whole) == whole):
        yield path


def _moved(data: Any, path: KeyPath, old: Path, new: Path) -> Any:
    """The data with the files that it names found from the folder ``new``."""
    if isinstance(data, list):
        return [_moved(each, path, old, new) for each in data]
    if isinstance(data, dict):
        return {k: _moved(v, (*path, *k.lower().split(".")), old, new) for k, v in data.items()}
    if not isinstance(data, str):
        return data
    if plugins.is_file(data) and data.startswith(f"{new}/"):
        return data.removeprefix(f"{new}/")
    keys = tuple(key for key in path if key != "value")
    keys = keys[2:] if keys[:2] == VARY else keys
    is_task = path[:2] == VARY and keys in (("task",), ("tasks",), ("config",))
    names_a_file = is_task or keys in DATA_FILE_KEYS or path[-1].endswith("_file")
    moves = names_a_file and old != new and glob.glob(data, root_dir=old)  # noqa: PTH207
    return os.path.normpath(old / data) if moves else data
