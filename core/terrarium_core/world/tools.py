"""Tools: functions whose schemas come from their signatures, or are given ready."""

from __future__ import annotations

import asyncio
import inspect
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, wraps
from itertools import islice
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from msgspec import Struct, to_builtins
from pydantic import BaseModel, Field, PydanticUserError, ValidationError, create_model
from pydantic_core import to_jsonable_python

from terrarium_core.config.documents import dotted
from terrarium_core.config.names import folded
from terrarium_core.config.section import MAX_PROBLEMS_SHOWN, Section, problems
from terrarium_core.errors import RunError, ToolError
from terrarium_core.log.events import Phase
from terrarium_core.log.tables import Tables
from terrarium_core.world import schemas
from terrarium_core.world.schemas import BadSchema, Schema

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
    succeeded: Mapping[str, int] = field(default_factory=dict)
    """How many of this agent's earlier calls of each tool succeeded."""

    def post(self, text: str, board: int | None = None) -> None:
        """Post to one of the caller's boards, or to all of them, if the call succeeds."""
        if board is not None and board not in self.boards:
            yours = ", ".join(map(str, self.boards)) or "none"
            raise ToolError(f"you are not on blackboard {board}; yours: {yours}", "forbidden")
        self.posts += [(each, text) for each in self.boards if board in (None, each)]


@dataclass(frozen=True)
class Tool:
    """A function that agents can call. Its ``function`` always blocks until it has a result."""

    name: str
    function: Callable[..., Any]
    phases: tuple[Phase, ...]
    writes: bool
    action: bool
    description: str = ""
    parameters: Schema | None = None
    """A ready schema, which takes the place of the function's signature."""
    waits: bool = False
    """Whether it was written as ``async def``."""

    @cached_property
    def arguments(self) -> type[BaseModel]:
        """The model of the function's signature."""
        hints = get_type_hints(self.function, include_extras=True)
        fields: dict[str, Any] = {}
        for name, parameter in list(inspect.signature(self.function).parameters.items())[2:]:
            if (hint := hints.get(name)) is None or parameter.kind is parameter.VAR_KEYWORD:
                raise BadSchema(f"{name} needs a name and a type hint, or the tool its parameters")
            extras = get_args(hint)[1:] if get_origin(hint) is Annotated else ()
            if text := next((extra for extra in extras if isinstance(extra, str)), None):
                hint = Annotated[hint, Field(description=text)]
            fields[name] = (
                hint,
                ... if parameter.default is parameter.empty else parameter.default,
            )
        model = create_model("Arguments", __base__=Section, **fields)
        model.aliases = {folded(name): name for name in fields if folded(name) != name}
        return model

    @cached_property
    def _spec(self) -> ToolSpec:
        try:
            parameters = self._typed_schema() if self.parameters is None else self._ready_schema()
        except (BadSchema, PydanticUserError, NameError) as error:
            reason = str(error).partition("\n")[0]
            raise RunError(f"the tool {self.name} has no usable schema: {reason}") from None
        return ToolSpec(self.name, self.description or self.name, parameters)

    def _typed_schema(self) -> Schema:
        schema = schemas.terse(schemas.portable(self.arguments.model_json_schema()))
        kept = ("type", "properties", "required", "$defs")
        return {key: schema[key] for key in kept if key in schema}

    def _ready_schema(self) -> Schema:
        schemas.require_valid(self.parameters)
        schema = schemas.portable(self.parameters or {})
        others = ["any other key"] * (schema.get("additionalProperties", False) is not False)
        for given in (schema["required"], [*schema["properties"], *others]):
            try:
                inspect.signature(self.function).bind(None, None, **dict.fromkeys(given))
            except TypeError as error:
                raise BadSchema(f"it does not fit the function: {error}") from None
        return schema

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
        """The values that the function gets. Raises ``ToolError`` for any that it cannot take."""
        schema = self._spec.parameters
        if self.parameters is None:
            try:
                return dict(self.arguments.model_validate(arguments))
            except ValidationError as error:
                found = problems(error, arguments)
        else:
            # Many models write null for what they mean to leave out.
            given = {k: v for k, v in arguments.items() if v is not None or k in schema["required"]}
            closed = {"additionalProperties": False} | schemas.closed(schema)
            if not any(schemas.violations(closed, given)):
                return given
            found = schemas.violations(closed, given)
        faults = (
            f"{dotted(path)}: {message}".removeprefix(": ")
            for path, message in islice(found, MAX_PROBLEMS_SHOWN)
        )
        raise ToolError("; ".join(faults), "invalid_arguments")


def as_data(value: Any) -> Any:
    """A copy of arguments or a result as JSON data, with models, enums and dates written out."""
    return to_jsonable_python(value, fallback=to_builtins)


def declared_tools(kind: type) -> dict[str, Tool]:
    """The tools among the members of a class and of its bases."""
    members = (member for base in reversed(kind.__mro__) for member in vars(base).values())
    return {member.name: member for member in members if isinstance(member, Tool)}


def tool(
    name: str | None = None,
    *,
    phases: tuple[Phase, ...] = ("execution",),
    writes: bool = True,
    action: bool = False,
    description: str | None = None,
    parameters: Schema | None = None,
) -> Callable[[Callable[..., Any]], Tool]:
    """Make a tool of a function ``(world, call, *arguments)``, usually a method of the world.

    The docstring describes it, and ``Annotated[int, "text"]`` describes a parameter; or else give
    ``description``, and a JSON schema as ``parameters``. It may be ``async``. It returns data or
    raises ``ToolError``. An ``action`` is a decision: it is reported on the caller's boards, and
    ends the turn once the caller has nothing left to decide.
    """

    def decorate(function: Callable[..., Any]) -> Tool:
        text = description or " ".join((function.__doc__ or "").split())
        waits = any(map(inspect.iscoroutinefunction, (function, inspect.unwrap(function))))
        plain, called = _blocking(function) if waits else function, name or function.__name__
        return Tool(called, plain, phases, writes, action, text, parameters, waits)

    return decorate


def _blocking(function: Callable[..., Any]) -> Callable[..., Any]:
    """An async function as a plain one, so that a world and its checks treat all tools alike."""

    @wraps(function)
    def wait_for(*arguments: Any, **named: Any) -> Any:
        if not inspect.iscoroutine(begun := function(*arguments, **named)):
            return begun  # A decorator of its own has run it already.
        with _STARTING:
            loop = _loop_of_tools()
        return asyncio.run_coroutine_threadsafe(begun, loop).result()

    return wait_for


_STARTING = threading.Lock()


@cache
def _loop_of_tools() -> asyncio.AbstractEventLoop:
    """One loop for all async tools, since their clients outlive the loop of any one run."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="async tools", daemon=True).start()
    return loop
