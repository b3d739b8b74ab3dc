"""The config of one condition: a sweep's config with one value chosen on each axis."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from terrarium_core import plugins
from terrarium_core.config.documents import dotted
from terrarium_core.config.ignored import IgnoredAtTop, IgnoredInSimulation
from terrarium_core.config.loading import TASK_KEYS, ConfigSource, load_config, merged, plugin_files
from terrarium_core.config.names import folded, folded_keys, folded_path
from terrarium_core.config.secrets import without_secrets
from terrarium_core.config.spelling import keys_as_typed
from terrarium_core.engine.hooks import inline_files
from terrarium_core.engine.models_used import programs_of
from terrarium_core.engine.scenario import Scenario
from terrarium_core.errors import InputError, KeyPath
from terrarium_core.seeding import content_hash
from terrarium_core.sweeps.experiment import MODEL, PROVIDER, TASK, Choice

NO_EFFECT_ON_RESULTS: dict[str, Any] = {
    **dict.fromkeys(("description", "scans", *IgnoredAtTop.model_fields), True),
    "simulation": {"seed", "pace", "budget", "concurrency", "tags", "note"}
    | set(IgnoredInSimulation.model_fields),
}


@dataclass(frozen=True)
class Variant(ConfigSource):
    """A condition's config, which reports a fault at its source: an axis, the sweep or its task."""

    sweep: ConfigSource | None = None
    choices: tuple[Choice, ...] = ()

    def describe(self, path: KeyPath, message: str) -> str:
        assert self.sweep is not None
        names = folded_path(path)
        for choice in reversed(self.choices):
            parts = ("llm", "provider") if choice.path == PROVIDER else choice.parts
            if names and names[: len(parts)] == parts[: len(names)]:
                return self.sweep.describe(choice.at, f"{dotted(path)}: {message}")
        if self.document is self.sweep.document or lookup(self.sweep.data, path):
            return self.sweep.describe(path, message)
        return super().describe(path, message)


def lookup(data: Any, path: KeyPath) -> Any:
    """The value at a path, or ``None``. A world's keys are found in any letter case."""
    for part in map(str, path):
        items = dict(enumerate(data)) if isinstance(data, list) else data
        exact = isinstance(items, dict) and part in items
        data = items[part] if exact else folded_keys(items).get(folded(part))
    return data


def make_variant(sweep: ConfigSource, choices: Sequence[Choice]) -> ConfigSource:
    """A condition's config: any varied task, then the sweep's own sections, then the choices."""
    own = sweep.without("experiment", "llm_models")
    base, data = own, own.data
    if task := next((choice for choice in choices if choice.path == TASK), None):
        base = _load_task(sweep, task).without("experiment", "llm_models")
        data = merged(base.data, own.data)
    typed = own.typed | base.typed
    chosen = tuple(sorted((c for c in choices if c is not task), key=lambda c: len(c.parts)))
    of_agents = tuple(path for path in sweep.changed if path[0] == "agents")
    variant: ConfigSource = Variant(
        base.name, data, base.document, base.folder, typed, of_agents, sweep, chosen
    )
    shorthands = {c.path: str(c.value) for c in chosen if c.path in (MODEL, PROVIDER)}
    for choice in chosen:
        if choice.path not in shorthands:
            variant = _with_choice(variant, choice, sweep)
    # What --set changed inside a varied section holds in each of its values.
    inside = {
        dotted(path): lookup(sweep.data, path)
        for path in sweep.changed
        if any(folded_path(path[: len(choice.parts)]) == choice.parts for choice in chosen)
    }
    variant = variant.override(
        inside | {"simulation.pace": 0},
        provider=shorthands.get(PROVIDER),
        model=shorthands.get(MODEL),
    )
    if task is not None and variant.config.attacks and not base.data.get("attacks"):
        # The sweep's own attacks name their files from the sweep's folder.
        variant = replace(inline_files(replace(variant, folder=sweep.folder)), folder=base.folder)
    return variant


def _load_task(sweep: ConfigSource, choice: Choice) -> ConfigSource:
    try:
        return load_config(choice.value)
    except InputError as error:
        raise InputError(sweep.describe(choice.at, str(error))) from None


def _with_choice(variant: ConfigSource, choice: Choice, sweep: ConfigSource) -> ConfigSource:
    try:
        return variant.override({choice.path: choice.value}, folder=sweep.folder)
    except InputError as error:
        raise InputError(sweep.describe(choice.at, str(error).removeprefix("--set "))) from None


def plugin_paths(data: dict[str, Any]) -> list[Path]:
    """The Python files that a config names, without their ``:Class``."""
    return list(filter(None, map(plugins.file_of, plugin_files(data))))


def fingerprints(probe: Scenario, choices: Sequence[Choice]) -> tuple[str, str]:
    """Hashes of a condition's settings; and of those with the files that they name.

    ``probe`` is the condition prepared at some fixed seed, so its hashes stand for the fixtures
    and instance files. Keys, pace and budgets are left out, unless the sweep varies them.
    """
    settings = probe.config.model_dump(
        mode="json", exclude=NO_EFFECT_ON_RESULTS, exclude_defaults=True
    )
    # Stored run ids hash each agent's own llm section as it was typed.
    for name, agent in settings.get("agents", {}).items():
        if agent and "llm" in agent:
            agent["llm"] = keys_as_typed(agent["llm"], probe.source.typed, ("agents", name, "llm"))
    code = [hashlib.sha256(p.read_bytes()).hexdigest() for p in plugin_paths(probe.setup.config)]
    code += (program.version for program in programs_of(probe))
    varied = [
        choice.value
        for choice in choices
        if choice.parts[0] == "simulation"
        and set(choice.parts[1:2]) <= NO_EFFECT_ON_RESULTS["simulation"]
    ]
    public, setup = without_secrets(settings), probe.setup
    whole = content_hash([public, setup.mode, setup.hashes, code, varied])
    # An edit to a task's own keys changes a file, and is not a new choice of settings.
    chosen = {path[1:2] for path in probe.source.overridden if path[0] == "environment"}
    world = public["environment"]
    kept = {key: world[key] for key in world if key not in TASK_KEYS[1:] or (key,) in chosen}
    public["environment"] = kept if "evals" in world and () not in chosen else world
    return content_hash([public, setup.mode, varied])[:16], whole
