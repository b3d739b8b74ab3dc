"""Every setting that a config can have, found by walking its schema and those of its plug-ins."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, get_args, get_origin

from pydantic.fields import FieldInfo

from terrarium_core import plugins
from terrarium_core.config import ignored
from terrarium_core.config.llm import Llm, block_name, provider_name
from terrarium_core.config.schema import (
    EVERY_AGENT,
    Config,
    Environment,
    Intervention,
    ProtocolChoice,
    Simulation,
)
from terrarium_core.config.section import Section
from terrarium_core.engine.interceptors import Interceptor
from terrarium_core.engine.protocols import Protocol
from terrarium_core.models.base import Model
from terrarium_core.sweeps.experiment import Experiment
from terrarium_core.world.base import World
from terrarium_tui.ui.launch.setting import Setting, bare

AGENTS_OFFERED = 64
KeyPath = tuple[str, ...]
Kind = type[Section]

_SLOTS: dict[tuple[Kind, str], plugins.Kind] = {
    (Environment, "name"): "world",
    (Simulation, "protocol"): "protocol",
    (ProtocolChoice, "name"): "protocol",
    (Llm, "provider"): "provider",
}
_ITEMS: dict[str, plugins.Kind] = {"attacks": "attack", "defences": "defence"}
_BASES: dict[plugins.Kind, type] = {"world": World, "provider": Model, "protocol": Protocol}


def plugin_class(kind: plugins.Kind, name: object) -> Any:
    """Null for one that cannot be loaded, which the check of the whole config then explains."""
    try:
        return plugins.find(kind, str(name), _BASES.get(kind, Interceptor))
    except (plugins.PluginError, ImportError):
        return None


def settings_class(kind: plugins.Kind, name: object) -> Kind | None:
    return getattr(plugin_class(kind, name), "Settings", None)


def settings_of(data: dict[str, Any], agents: Sequence[str]) -> list[Setting]:
    """Those that apply to this config's world, providers, attacks, defences and agents."""
    shared = data.get("llm")
    provider = shared.get("provider") if isinstance(shared, dict) else None
    return list(
        _Walk([EVERY_AGENT, *agents[:AGENTS_OFFERED]], provider).section([Config], data, ())
    )


def _is_section(hint: Any) -> bool:
    return isinstance(hint, type) and issubclass(hint, Section)


def _with_its_plugin(kind: Kind, data: dict[str, Any] | None) -> list[Kind]:
    """A section that names a world or a protocol also has that one's keys."""
    slot = _SLOTS.get((kind, "name"))
    own = settings_class(slot, data.get("name")) if slot and data else None
    return [kind, own] if own else [kind]


def _idle_keys(kind: Kind) -> set[str]:
    bases = (base for base in kind.__mro__ if base.__module__ == ignored.__name__)
    return {name for base in bases if issubclass(base, Section) for name in base.model_fields}


@dataclass(frozen=True)
class _Walk:
    agents: Sequence[str]
    shared_provider: object

    def section(self, kinds: list[Kind], data: Any, path: KeyPath) -> Iterator[Setting]:
        """A mapping whose keys are those of all the ``kinds``. Paths spell keys as it does."""
        given = data if isinstance(data, dict) else {}
        left = dict.fromkeys(given)
        for kind in kinds:
            spelled = {kind.own_name(key): key for key in given}
            skipped = _idle_keys(kind) | self._unused(kind, given, path)
            left = {key: None for key in left if kind.own_name(key) not in skipped}
            for name, field in kind.model_fields.items():
                key = spelled.get(field.alias or name, field.alias or name)
                left.pop(key, None)
                if name not in skipped:
                    yield from self._field(kind, name, field, given.get(key), (*path, key))
            if kind is Llm and (block := self._block(given, path)) not in kind.model_fields:
                left.pop(key := spelled.get(block, block), None)
                yield from self._plugin_block(given, given.get(key), (*path, key))
        # Keys that nothing knows are offered too, so that they can be taken away.
        yield from (Setting((*path, key)) for key in left)

    def _provider(self, llm: dict[str, Any], path: KeyPath) -> str:
        inherited = self.shared_provider if path[0] == "agents" else None
        return str(llm.get("provider") or inherited or Llm.model_fields["provider"].default)

    def _block(self, llm: dict[str, Any], path: KeyPath) -> str:
        return block_name(self._provider(llm, path))

    def _unused(self, kind: Kind, given: dict[str, Any], path: KeyPath) -> set[str]:
        if kind is Llm:
            return set(map(provider_name, plugins.installed("provider"))) - {
                self._block(given, path)
            }
        return {"vary"} if kind is Experiment else set()  # Each axis has a row of its own.

    def _plugin_block(self, llm: dict[str, Any], data: Any, path: KeyPath) -> Iterator[Setting]:
        kind = settings_class("provider", self._provider(llm, path))
        yield from self.section([kind] if kind else [], data, path)

    def _field(
        self, owner: Kind, name: str, field: FieldInfo, data: Any, path: KeyPath
    ) -> Iterator[Setting]:
        declared: Any = Experiment if path == ("experiment",) else field.annotation
        hint = Annotated[declared, *field.metadata] if field.metadata else declared
        kind = owner.partial.get(name) or bare(hint)
        inner: Any = bare(get_args(kind)[-1]) if get_origin(kind) in (list, dict) else None
        slot = _SLOTS.get((owner, name))
        if _is_section(kind) and isinstance(data, dict if slot else dict | None):
            yield from self.section(_with_its_plugin(kind, data), data, path)
        elif path == ("agents",) and isinstance(data, dict | None):
            named = {agent.lower(): agent for agent in (*self.agents, *(data or {}))}
            for agent in named.values():
                yield from self.section([inner], (data or {}).get(agent), (*path, agent))
        elif (
            get_origin(kind) is list
            and _is_section(inner)
            and path[0] != "environment"
            and isinstance(data, list | None)
        ):
            plugin = _ITEMS.get(name) if inner is Intervention else None
            for number, item in enumerate(data or ()):
                yield from self._item(inner, plugin, item, (*path, str(number)))
            yield Setting(path, hint, plugin=plugin, adds=True)
        else:
            required = field.is_required()
            default = None if required else field.get_default(call_default_factory=True)
            yield Setting(path, hint, default, required, slot)
            if slot and _is_section(kind):  # A bare name stands for a section that has only that.
                own = _with_its_plugin(kind, {"name": data or default})[1:]
                yield from self.section(own, None, path)

    def _item(
        self, kind: Any, plugin: plugins.Kind | None, data: Any, path: KeyPath
    ) -> Iterator[Setting]:
        own = (
            settings_class(plugin, data.get("type")) if plugin and isinstance(data, dict) else None
        )
        found = list(self.section([kind, own] if own else [kind], data, path))
        first = next(
            (each for each in found if each.path[-1] in ("type", "name", "model")), found[0]
        )
        yield replace(first, plugin=plugin, names_item=True)
        yield from (each for each in found if each is not first)
