"""Options that several commands share."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from terrarium_core.errors import InputError
from terrarium_tui.text.display import display

if TYPE_CHECKING:
    from terrarium_core.runs.library import Library

T = TypeVar("T")
Decorated = TypeVar("Decorated", bound=Callable[..., Any])

RIVALS = {
    "--dry-run": ("--stop", "--watch"),
    "--stop": ("--detach", "--concurrency", "--processes", "--if-changed"),
}
"""Options that would have no effect beside another, in any command."""


def _remember_runs_dir(context: click.Context, _: click.Parameter, value: str | None) -> None:
    if value is not None:
        context.meta["runs_dir"] = value


runs_dir_option = click.option(
    "--runs-dir",
    type=click.Path(file_okay=False),
    expose_value=False,
    callback=_remember_runs_dir,
    help="Where runs are kept. Default: $TERRARIUM_RUNS_DIR, or your data folder.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print only JSON.")
set_option = click.option(
    "--set", "overrides", multiple=True, metavar="a.b=VALUE", help="Change a key; VALUE is YAML."
)
where_option = click.option(
    "--where", default="", metavar="FILTER", help="Only runs that fit, such as 'failed seed<5'."
)
trust_option = click.option(
    "--trust", is_flag=True, help="Accept the code and addresses in someone else's run."
)


def model_options(command: Decorated) -> Decorated:
    provider = click.option("--provider", help="Who plays: baseline (no key), openai, anthropic…")
    model = click.option("--model", help="The provider's model, for every agent.")
    return set_option(provider(model(command)))


def refuse_lost_options(context: click.Context, words: list[str]) -> None:
    """click keeps only the last value of an option, and of two rivals a command heeds only one."""
    order = context.command.make_parser(context).parse_args(list(words))[2]
    given = Counter(each for each in order if isinstance(each, click.Option))
    for option, times in given.items():
        if times > 1 and not (option.multiple or option.is_flag):
            raise InputError(f"{option.opts[-1]} is given {times} times, but takes one value")
    flags = {flag for option in given for flag in option.opts}
    for flag, rivals in RIVALS.items():
        if flag in flags and (rival := next((each for each in rivals if each in flags), None)):
            raise InputError(f"{flag} and {rival} cannot be used together")


def library() -> Library:
    """The folder of runs that the current command was given."""
    from terrarium_core.runs.library import Library

    return Library(click.get_current_context().meta.get("runs_dir"))


def titles() -> dict[str, str]:
    """The title of each run in that folder, by its path and by its id."""
    from terrarium_tui.text.names import run_title

    runs = library().listing().runs
    return {key: title for run in runs for title in [run_title(run)] for key in (run.id, run.path)}


def has_terminal() -> bool:
    """Textual draws on standard error, so that counts too."""
    return sys.stdin.isatty() and sys.stdout.isatty() and sys.stderr.isatty()


def with_consent(action: Callable[[bool], T], trust: bool) -> T:
    """Run ``action(trust)``. For someone else's run, show what it would use, and ask."""
    from terrarium_core.runs.trust import Untrusted

    try:
        return action(trust)
    except Untrusted as untrusted:
        if not sys.stdin.isatty():
            raise
        click.echo("This run was made elsewhere. Its config would use:", err=True)
        for line in untrusted.reaches:
            click.echo(f"  {display(line, one_line=True)}", err=True)
        if not click.confirm("Go on?", err=True):
            raise
    return action(True)
