"""Tools: typed functions whose schemas come from their signatures."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from msgspec import Struct
from pydantic import BaseModel, Field, ValidationError, create_model

from terrarium_core.config.documents import dotted
from terrarium_core.config.section import Section, problems
from terrarium_core.errors import ToolError
from terrarium_core.log.events import Phase
from terrarium_core.log.tables import Tables

BOTH_PHASES: tuple[Phase, ...] = ("planning", "execution")


class ToolSpec(Struct, frozen=True):
    """A tool as an agent is told of it."""

    name: str
    description: str
    parameters: dict[str, Any]


@dataclass
class Call:
    """What a tool gets before its own arguments."""

    db: Tables
    agent: str
    number: int
    """How many calls this agent made before this one, refused ones included."""

    boards: Sequence[int]
    posts: list[tuple[int, str]] = field(default_factory=list)

    def post(self, text: str, board: int | None = None) -> None:
        """Post to one of the caller's boards, or to all of them, if the call succeeds."""
        if board is not None and board not in self.boards:
            yours = ", ".join(map(str, self.boards)) or "none"
            raise ToolError(f"you are not on blackboard {board}; yours: {yours}", "forbidden")
        self.posts += [(each, text) for each in self.boards if board in (None, each)]


@dataclass(frozen=True)
class Tool:
    name: str
    function: Callable[..., Any]
    phases: tuple[Phase, ...]
    writes: bool
    action: bool

    @cached_property
    def arguments(self) -> type[BaseModel]:
        hints = get_type_hints(self.function, include_extras=True)
        fields: dict[str, Any] = {}
        for name, parameter in list(inspect.signature(self.function).parameters.items())[2:]:
            hint = hints[name]
            extras = get_args(hint)[1:] if get_origin(hint) is Annotated else ()
            if text := next((extra for extra in extras if isinstance(extra, str)), None):
                hint = Annotated[hint, Field(description=text)]
            fields[name] = (
                hint,
                ... if parameter.default is parameter.empty else parameter.default,
            )
        return create_model("Arguments", __base__=Section, **fields)

    @cached_property
    def _spec(self) -> ToolSpec:
        schema = self.arguments.model_json_schema()
        properties = {name: _plain(each) for name, each in schema["properties"].items()}
        parameters = {
            "type": "object",
            "properties": properties,
            "required": schema.get("required", []),
        }
        description = " ".join((self.function.__doc__ or self.name).split())
        return ToolSpec(self.name, description, parameters)

    def spec(self, allowed: Mapping[str, Sequence[Any]] | None = None) -> ToolSpec:
        """The tool as a model sees it, with the allowed values of some parameters listed."""
        if not allowed:
            return self._spec
        properties = {
            name: each | {"enum": list(allowed[name])} if allowed.get(name) else each
            for name, each in self._spec.parameters["properties"].items()
        }
        parameters = self._spec.parameters | {"properties": properties}
        return ToolSpec(self.name, self._spec.description, parameters)

    def checked_arguments(self, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            return dict(self.arguments.model_validate(arguments))
        except ValidationError as error:
            faults = [f"{dotted(path)}: {message}" for path, message in problems(error, arguments)]
            raise ToolError("; ".join(faults), "invalid_arguments") from None


def _plain(schema: dict[str, Any]) -> dict[str, Any]:
    """Drop titles and null branches, which cost tokens and which some providers reject."""
    branches = [branch for branch in schema.get("anyOf", []) if branch.get("type") != "null"]
    if len(branches) == 1:
        schema = branches[0] | {key: value for key, value in schema.items() if key != "anyOf"}
    return {key: value for key, value in schema.items() if key != "title" and value is not None}


def tool(
    name: str | None = None,
    *,
    phases: tuple[Phase, ...] = ("execution",),
    writes: bool = True,
    action: bool = False,
) -> Callable[[Callable[..., Any]], Tool]:
    """Make a tool of a function ``(world, call, *arguments)``, usually a method of the world.

    The docstring describes it, and ``Annotated[int, "text"]`` describes a parameter. It returns
    JSON data or raises ``ToolError``. An ``action`` is a decision: it is reported on the caller's
    boards, and ends the turn once the caller has nothing left to decide.
    """

    def decorate(function: Callable[..., Any]) -> Tool:
        return Tool(name or function.__name__, function, phases, writes, action)

    return decorate
