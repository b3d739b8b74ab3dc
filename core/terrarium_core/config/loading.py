"""From a file and command-line overrides to config data that knows where it came from."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from terrarium_core import plugins
from terrarium_core.config.catalog import find_config
from terrarium_core.config.documents import (
    Document,
    dotted,
    parse_value,
    plain_data,
    read_document,
)
from terrarium_core.config.llm import with_model
from terrarium_core.config.names import folded, folded_keys, folded_path
from terrarium_core.config.prompts import template_files
from terrarium_core.config.schema import Config
from terrarium_core.config.section import checked
from terrarium_core.config.spelling import Typed, as_typed, normalised, normalised_path
from terrarium_core.errors import InputError, KeyPath, SettingError
from terrarium_core.paths import exists, typed_path

DRAW = "draw"
TASK_KEYS = (
    "id",
    "world",
    DRAW,
    "instruction",
    "evals",
    "oracle",
    "mutations",
    "scripts",
    "solutions",
    "cheats",
)
"""A task may have these at the top level. They belong to its ``environment``."""

CRITERIA_KEYS = TASK_KEYS[TASK_KEYS.index("evals") :]
"""A task's criteria, and the plans whose wording they decide without a judge."""

TASK_WORLD = "office"
"""The world of a task that names none."""

DATA_FILE_KEYS = (("environment", "instance"), ("environment", "world", "fixture"))

_EXACT_KEYS = {"env", "extra_body"}
"""Under these, keys that differ in letter case are different keys."""

Overrides = Mapping[str, Any] | Iterable[str]
"""Values by dotted path, or ``a.b=VALUE`` texts as ``--set`` takes them."""


@dataclass(frozen=True)
class ConfigSource:
    """Config data in one spelling, with what is needed to report a fault and to find its files."""

    name: str
    data: dict[str, Any]
    document: Document
    folder: Path
    typed: Typed = field(default_factory=dict)
    changed: tuple[tuple[str, ...], ...] = ()
    """The paths in ``data`` that overrides have set."""

    @cached_property
    def config(self) -> Config:
        # Until a family is drawn, its user section holds only what the config adds to it.
        whole = self.without("user") if self.draw_key else self
        return checked(Config, whole.data, self.describe)

    @property
    def draw_key(self) -> str | None:
        """The key ``environment.draw`` as it was typed, if it names a family to draw from."""
        key = _key(own := _mapping(self.data, "environment"), DRAW)
        return key if "family" in folded_keys(own.get(key)) else None

    @property
    def is_task(self) -> bool:
        """Whether the file has a task's keys at its top level."""
        return _is_task(self.document.data)

    @property
    def overridden(self) -> list[tuple[str, ...]]:
        """The ``changed`` paths, folded so that they can be compared."""
        return [folded_path(path) for path in self.changed]

    def overrides(self, *prefix: str) -> bool:
        """Whether an override has set this key, or anything under it."""
        return any(path[: len(prefix)] == prefix for path in self.overridden)

    def allow_only(self, prefixes: Sequence[tuple[str, ...]], refusal: str) -> None:
        """Refuse any override that is under none of these keys."""
        for path in self.overridden:
            if not any(path[: len(prefix)] == prefix for prefix in prefixes):
                raise InputError(f"--set {dotted(path)}: {refusal}")

    def describe(self, path: KeyPath, message: str) -> str:
        names = folded_path(path)
        if any(names[: len(changed)] == changed for changed in self.overridden):
            return f"--set {dotted(as_typed(path, self.typed))}: {message}"
        if self.is_task and names[1:2] and names[1] in TASK_KEYS:
            path = path[1:]
        return self.document.describe(as_typed(path, self.typed), message)

    @contextmanager
    def locating(self, *at: str | int) -> Iterator[None]:
        """Turn faults in the settings under ``at`` into errors that name the file and line."""
        try:
            yield
        except SettingError as error:
            raise InputError(self.describe((*at, *error.path), str(error))) from None
        except plugins.PluginError as error:
            raise InputError(self.describe(at, str(error))) from None

    def without(self, *sections: str) -> ConfigSource:
        """A copy that lacks these top-level sections."""
        kept = {k: v for k, v in self.data.items() if k not in sections}
        return replace(self, data=kept)

    def override(
        self,
        overrides: Overrides = (),
        *,
        provider: str | None = None,
        model: str | None = None,
        folder: Path | None = None,
    ) -> ConfigSource:
        """A changed copy. ``provider`` and ``model`` replace those in the file, for every agent.

        A plugin or template among the new values is found from ``folder``, or else the current one.
        """
        data, typed, changed = copy.deepcopy(self.data), dict(self.typed), list(self.changed)
        chosen = [] if provider is None else [("llm.provider", provider)]
        # A sweep that names no world of its own gets its worlds from its tasks.
        takes_task_keys = self.is_task or "environment" not in map(folded, self.document.data)
        for key, value in (*_pairs(overrides), *chosen):
            parts = _config_path(key, takes_task_keys)
            path, hint = normalised_path(parts, Config)
            parents = {path[:depth]: part for depth, part in enumerate(parts, 1)}
            typed = parents | typed | {path: parts[-1]}
            if folder is None and folded_path(path) in DATA_FILE_KEYS:
                value = _from_here(value)
            try:
                changed.append(_assign(data, path, normalised(value, hint, typed, path)))
            except SettingError as error:
                raise InputError(f"--set {dotted(error.path)}: {error}") from None
        if model is not None:
            data["llm"] = with_model(_mapping(data, "llm"), model)
        if provider is not None or model is not None:
            for name, agent in _mapping(data, "agents").items():
                _drop_own_model(agent, ("agents", name, "llm"), changed)
        _anchor_files(data, folder or Path.cwd())
        return replace(self, data=data, typed=typed, changed=tuple(changed))


def load_config(reference: str | Path) -> ConfigSource:
    """Read a config or a task, by path or bundled name."""
    path = find_config(reference)
    name = path.stem.encode(errors="replace").decode()  # A file's name need not be UTF-8.
    return config_source(read_document(path), name, path.absolute().parent)


def config_source(document: Document, name: str, folder: Path) -> ConfigSource:
    if not isinstance(document.data, dict):
        raise document.error((), "a config should be a mapping with an environment section")
    typed: Typed = {}
    data = copy.deepcopy(_in_one_spelling(document, typed))
    _anchor_files(data, folder)
    return ConfigSource(name, data, document, folder, typed)


def _in_one_spelling(document: Document, typed: Typed) -> dict[str, Any]:
    """A file's data as a config. A task's keys move into the ``environment`` section."""
    try:
        data: dict[str, Any] = normalised(document.data, Config, typed)
    except SettingError as error:
        *parents, key = error.path
        raise document.error((*as_typed(tuple(parents), typed), key), str(error)) from None
    if not _is_task(data):
        return data
    settings = {key: data.pop(key) for key in TASK_KEYS if key in data}
    seed = {"simulation": {"seed": data.pop("seed")}} if "seed" in data else {}
    return merged({"environment": {"name": TASK_WORLD, **settings}} | seed, data)


def source_from_data(data: dict[str, Any], name: str = "config") -> ConfigSource:
    """A config given in Python or stored in a run file."""
    return config_source(Document(name, data), name, Path.cwd())


def merged(base: Mapping[str, Any], over: Mapping[str, Any], exact: bool = False) -> dict[str, Any]:
    """``over`` laid on ``base``, mapping by mapping."""
    result = dict(base)
    for name, value in over.items():
        key = name if exact else _key(result, name)
        if isinstance(value, dict) and isinstance(result.get(key), dict):
            result[key] = merged(result[key], value, exact or key in _EXACT_KEYS)
        elif value is not None or key not in result:
            result[key] = value
    return result


def flattened(data: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value under its dotted path. A list is one value."""
    for key, value in data.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def plugin_files(data: dict[str, Any]) -> list[str]:
    """The Python files that playing this config would run."""
    return [name for _, name in named_plugins(data) if plugins.is_file(name)]


def named_plugins(data: dict[str, Any]) -> list[tuple[plugins.Kind, str]]:
    """The plug-ins of a config in any spelling, read just as playing it would read them."""
    slots = _plugin_slots(_in_one_spelling(Document("config", data), {}))
    return [(kind, holder[key]) for kind, holder, key in slots]


def _drop_own_model(agent: Any, at: tuple[str, ...], changed: list[tuple[str, ...]]) -> None:
    """Clear the agent's ``llm`` section, but for what overrides have just asked for."""
    own = _mapping(agent, "llm")
    asked = [k for k in own if any(p[:4] == (*at, k)[: len(p)] for p in changed)]
    if not own or "provider" in asked or own.get("provider") in ("outside", "program"):
        return
    del agent["llm"]
    if asked:
        agent["llm"] = {key: own[key] for key in asked}


def _pairs(overrides: Overrides) -> Iterator[tuple[str, Any]]:
    if isinstance(overrides, Mapping):
        yield from ((key, plain_data(value, f"--set {key}")) for key, value in overrides.items())
        return
    for text in [overrides] if isinstance(overrides, str) else overrides:
        key, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"--set {key}: write it as path.to.key=VALUE")
        if not value.strip():  # A shell variable that was never set would clear a seed or a budget.
            raise InputError(f"--set {key}: the value is empty; to use the default, write null")
        yield key, parse_value(value, f"--set {key}", key)


def _from_here(value: Any) -> Any:
    """A path on a command line means the file in the current folder, if there is one."""
    here = isinstance(value, str) and exists(Path(value))
    return str(Path(value).absolute()) if here else value


def _config_path(key: str, task: bool) -> tuple[str, ...]:
    path = tuple(part.strip() for part in key.split("."))
    if not all(path):
        raise InputError(f"--set {key}: the path has an empty part")
    if folded_path(path) == ("seed",):
        return ("simulation", "seed")
    return ("environment", *path) if task and folded(path[0]) in TASK_KEYS else path


def _assign(data: Any, path: tuple[str, ...], value: Any) -> tuple[str, ...]:
    """Set a value, and return its path as ``data`` spells it."""
    taken: list[str] = []
    for depth, part in enumerate(path, 1):
        step: str | int
        if isinstance(data, dict):
            step = _key(data, part) if _EXACT_KEYS.isdisjoint(taken) else part
            data.setdefault(step, None)
        elif isinstance(data, list) and part.isdecimal() and int(part) <= len(data):
            step = int(part)
            data.extend([None] * (step == len(data)))
        else:
            holds = f"a list of {len(data)}" if isinstance(data, list) else "a single value"
            raise SettingError(path, f"{dotted(path[: depth - 1])} is {holds}")
        if depth == len(path):
            data[step] = value
        elif data[step] is None:
            data[step] = [] if part in ("attacks", "defences", "scans") else {}
        data = data[step]
        taken.append(str(step))
    return tuple(taken)


def _key(mapping: Mapping[str, Any], name: str) -> str:
    """A mapping's own spelling of a key that loading leaves as typed, such as a world's."""
    if name in mapping:
        return name
    return next((key for key in mapping if folded(key) == folded(name)), name)


def _mapping(parent: Any, name: str) -> dict[str, Any]:
    child = parent.get(name) if isinstance(parent, dict) else None
    return child if isinstance(child, dict) else {}


def _is_task(data: dict[str, Any]) -> bool:
    return any(folded(key) in TASK_KEYS[1:] for key in data)


def _plugin_slots(data: dict[str, Any]) -> Iterator[tuple[plugins.Kind, dict[str, Any], str]]:
    """Each place in a config that names a plug-in, as a mapping and its key."""
    defences = data.get("defences")
    holders = [data, data.get("user"), *_mapping(data, "agents").values()]
    holders += defences if isinstance(defences, list) else []
    llms = [_mapping(data, "judge"), *(_mapping(each, "llm") for each in holders)]
    llms += [_mapping(llm, "compaction") for llm in llms]
    slots: list[tuple[plugins.Kind, Any, str]] = [
        ("world", _mapping(data, "environment"), "name"),
        ("protocol", simulation := _mapping(data, "simulation"), "protocol"),
        ("protocol", _mapping(simulation, "protocol"), "name"),
        *(("provider", llm, "provider") for llm in llms),
    ]
    for section in ("attacks", "defences"):
        items = data.get(section)
        for item in items if isinstance(items, list) else ():
            slots.append(("attack" if section == "attacks" else "defence", item, "type"))
    drawing = _mapping(own := _mapping(data, "environment"), _key(own, DRAW))
    slots.append(("family", drawing, _key(drawing, "family")))
    scans = data.get("scans")
    slots += [("scan", scan, "function") for scan in scans] if isinstance(scans, list) else []
    slots += [("criterion", check, key) for check, key in _function_criteria(data)]
    for kind, holder, name in slots:
        if isinstance(holder, dict) and isinstance(holder.get(name), str):
            yield kind, holder, name


def _function_criteria(data: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    """Each criterion that names a function, in a task or in an attack's goal, with that key."""
    attacks = data.get("attacks")
    for holder in [data.get("environment"), *(attacks if isinstance(attacks, list) else ())]:
        for key, checks in holder.items() if isinstance(holder, dict) else ():
            if folded(key) in ("evals", "goal", "criteria"):
                for check in checks if isinstance(checks, list) else [checks]:
                    keys = check if isinstance(check, dict) else ()
                    yield from ((check, each) for each in keys if folded(each) == "function")


def _anchor_files(data: dict[str, Any], folder: Path) -> None:
    for _, holder, key in _plugin_slots(data):
        if plugins.is_file(holder[key]):
            holder[key] = str(folder / typed_path(holder[key]))
    for _, holder, key in template_files(data):
        holder[key] = str(folder / typed_path(holder[key]))
    for holder in (data, *_mapping(data, "agents").values()):
        llm = _mapping(holder, "llm")
        program = _mapping(llm, _key(llm, "program"))
        given = program.get(key := _key(program, "folder"))
        if isinstance(given, str) or (given is None and _key(program, "command") in program):
            program[key] = str(folder / typed_path(given or ""))
