"""Shell completion of bundled configs and run ids."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

import click
from click.shell_completion import CompletionItem

_PLAIN_WORD = re.compile(r"[\w./-]+")


def _configs(context: click.Context) -> Iterable[str]:
    from terrarium_core.config.catalog import bundled_configs

    return bundled_configs()


def _runs(context: click.Context) -> Iterable[str]:
    from terrarium_core.runs.library import Library

    return ["last", *Library(context.meta.get("runs_dir")).ids()]


class _Name(click.types.StringParamType):
    def __init__(self, names: Callable[[click.Context], Iterable[str]]) -> None:
        self._names = names

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        """Known names, or else files. A name that a shell would expand is never offered."""
        names = (name for name in self._names(ctx) if name.startswith(incomplete))
        items = [CompletionItem(name) for name in names if _PLAIN_WORD.fullmatch(name)]
        return items or [CompletionItem(incomplete, type="file")]


def offer_names(command: click.Command) -> None:
    for parameter in command.params:
        if isinstance(parameter, click.Argument) and parameter.type is click.STRING:
            parameter.type = _Name(_configs if parameter.name == "config" else _runs)
