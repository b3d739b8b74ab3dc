"""The templates of prompts, which Jinja fills in its sandbox."""

from __future__ import annotations

import copy
import itertools
import re
import traceback
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from terrarium_core.config.documents import read_text
from terrarium_core.config.loading import ConfigSource
from terrarium_core.config.prompts import Prompts, template_files
from terrarium_core.config.schema import MAX_MESSAGE_CHARS
from terrarium_core.errors import InputError, RunError, SettingError, unknown

if TYPE_CHECKING:
    import jinja2

VARIABLES = (
    "default", "agent", "agents", "persona", "memory", "rules", "view", "boards", "tools", "phase",
    "round", "rounds", "cycle", "cycles",
)  # fmt: skip
MAX_TEMPLATE_CHARS = 2**18
MAX_STEPS = 100_000
"""The passes of loops and the calls that one filling may make. It runs on the worker's loop."""
_STEPS = " steps"
"""The name of a filling's counter, which no template can spell."""
_SINGLE_BRACES = re.compile(rf"\{{ ?({'|'.join(VARIABLES)}) ?\}}")


def with_templates_read(source: ConfigSource) -> ConfigSource:
    """The config with each template's text in place of its file, so that a run stands alone."""
    if not any(template_files(source.data)):
        return source
    data = copy.deepcopy(source.data)
    for path, template, key in list(template_files(data)):
        file = Path(template[key])
        try:
            if not (text := read_text(file)).strip():
                raise SettingError((), 'is empty; to leave this part out, write "" in the config')
            _compiled(text)
        except InputError as error:
            raise InputError(source.describe(path, str(error))) from None
        except SettingError as error:
            raise InputError(source.describe(path, f"{file}: {error}")) from None
        holder = data
        for name in path[:-1]:
            holder = holder[name]
        holder[path[-1]] = text
    return replace(source, data=data)


def checked_templates(prompts: Prompts) -> dict[str, str]:
    """The templates that are given, by part. Raises ``SettingError``."""
    found = {}
    for part, text in prompts.model_dump(exclude_none=True).items():
        if not isinstance(text, str):
            advice = "should be a text in quotes, or a file as {file: PATH}"
            raise SettingError((part,), advice)
        try:
            _compiled(text)
        except SettingError as error:
            raise SettingError((part,), str(error)) from None
        found[part] = text
    return found


def filled(part: str, template: str, values: dict[str, Any]) -> str:
    pieces, size = [], 0
    try:
        for piece in _compiled(template).generate(values | {_STEPS: itertools.count(1)}):
            pieces.append(piece)
            if (size := size + len(piece)) > MAX_MESSAGE_CHARS:
                raise OverflowError(f"it makes more than {MAX_MESSAGE_CHARS:,} characters")
    except Exception as error:  # noqa: BLE001  A template can raise whatever its values can.
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {each.lineno}" for each in frames if each.filename == "<template>"]
        where = f"prompts.{part}{''.join(lines[-1:])}"
        raise RunError(f"{where} cannot be filled for {values['agent']}: {error}") from None
    return "".join(pieces).strip()


@lru_cache(maxsize=256)
def _compiled(text: str) -> jinja2.Template:
    from jinja2 import TemplateSyntaxError, meta, nodes

    if len(text) > MAX_TEMPLATE_CHARS:
        raise SettingError((), f"is longer than the limit of {MAX_TEMPLATE_CHARS:,} characters")
    try:
        tree = _sandbox().parse(text)
        free = meta.find_undeclared_variables(tree) - set(VARIABLES)
        for name in (each for each in tree.find_all(nodes.Name) if each.name in free):
            problem = unknown("variable", name.name, VARIABLES)
            raise SettingError((), f"line {name.lineno} of the template: {problem}")
        for plain in tree.find_all(nodes.TemplateData):
            if slip := _SINGLE_BRACES.search(plain.data):
                raise SettingError(
                    (), f"{slip[0]} would not be filled in; write {{{{ {slip[1]} }}}}"
                )
        for loop in list(tree.find_all(nodes.For)):
            loop.iter = nodes.Filter(loop.iter, _STEPS, [], [], None, None, lineno=loop.lineno)
        return _sandbox().from_string(tree)
    except TemplateSyntaxError as error:
        raise SettingError((), f"line {error.lineno} of the template: {error.message}") from None
    except (RecursionError, SyntaxError):
        raise SettingError((), "the template is nested too deeply") from None


def _count_step(context: Any) -> None:
    if next(context[_STEPS]) > MAX_STEPS:
        raise OverflowError(f"its loops and calls pass the limit of {MAX_STEPS:,} steps")


def _counted(context: Any, items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        _count_step(context)
        yield item


@cache
def _sandbox() -> jinja2.Environment:
    from jinja2 import StrictUndefined, pass_context
    from jinja2.exceptions import SecurityError
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    class Sandbox(ImmutableSandboxedEnvironment):
        intercepted_binops = frozenset({"*", "**"})

        def call(self, context: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
            _count_step(context)
            return super().call(context, function, *args, **kwargs)

        def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
            """These two can fill the memory in one step."""
            if operator == "*" and all(isinstance(n, int | float) for n in (left, right)):
                return left * right
            raise SecurityError("a template can multiply only numbers, and takes no powers")

    sandbox = Sandbox(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    # All randomness must come from the seed.
    del sandbox.globals["lipsum"], sandbox.filters["random"]
    sandbox.filters[_STEPS] = pass_context(_counted)
    return sandbox
