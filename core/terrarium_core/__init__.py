"""The engine of terrarium-tui. It knows no particular world and no terminal.

The names that plug-ins need are here. Each is imported on first use, so a viewer starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from terrarium_core.config.schema import Phase
    from terrarium_core.config.section import Section
    from terrarium_core.engine.interceptors import Interceptor
    from terrarium_core.engine.protocols import Protocol
    from terrarium_core.errors import InputError, SettingError, ToolError
    from terrarium_core.log.events import Post, Score, Usage
    from terrarium_core.models.base import Model, Transient
    from terrarium_core.models.messages import Reply, ToolUse
    from terrarium_core.models.rules import RuleAgent
    from terrarium_core.security.attacks.aim import Armed
    from terrarium_core.security.attacks.base import Attack
    from terrarium_core.security.defences.base import Defence, DefenceSettings
    from terrarium_core.world.attempt import Attempt
    from terrarium_core.world.base import Reference, World
    from terrarium_core.world.objects import Objects
    from terrarium_core.world.picture import Span
    from terrarium_core.world.policy import Move
    from terrarium_core.world.tools import Call, tool

_NAMES = {
    "config.schema": ["Phase"],
    "config.section": ["Section"],
    "engine.interceptors": ["Interceptor"],
    "engine.protocols": ["Protocol"],
    "errors": ["InputError", "SettingError", "ToolError"],
    "log.events": ["Post", "Score", "Usage"],
    "models.base": ["Model", "Transient"],
    "models.messages": ["Reply", "ToolUse"],
    "models.rules": ["RuleAgent"],
    "security.attacks.aim": ["Armed"],
    "security.attacks.base": ["Attack"],
    "security.defences.base": ["Defence", "DefenceSettings"],
    "world.attempt": ["Attempt"],
    "world.base": ["Reference", "World"],
    "world.objects": ["Objects"],
    "world.picture": ["Span"],
    "world.policy": ["Move"],
    "world.tools": ["Call", "tool"],
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = [
    "Armed", "Attack", "Attempt", "Call", "Defence", "DefenceSettings", "InputError", "Interceptor",
    "Model", "Move", "Objects", "Phase", "Post", "Protocol", "Reference", "Reply", "RuleAgent",
    "Score", "Section", "SettingError", "Span", "ToolError", "ToolUse", "Transient", "Usage",
    "World", "tool",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})
