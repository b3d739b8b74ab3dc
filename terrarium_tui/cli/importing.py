"""The ``import`` command."""

from __future__ import annotations

import click

from terrarium_tui.cli.options import json_option, library, runs_dir_option
from terrarium_tui.cli.output import progress_bar


@click.command("import")
@click.argument("files", nargs=-1, required=True, metavar="FILE...", type=click.Path())
@click.option("--name", help="What to call the import. Default: the first file's name.")
@click.option("--model", help="Who played, for transcripts that do not say.")
@click.option("--score", metavar="NAME", help="The field, or Inspect's scorer, that is the score.")
@json_option
@runs_dir_option
def import_(
    files: tuple[str, ...], name: str | None, model: str | None, score: str | None, as_json: bool
) -> None:
    """Read other tools' transcripts as runs, grouped like a sweep.

    FILE holds chat messages as JSON or JSON Lines, gzipped or not, or is one of Inspect's logs.
    """
    from terrarium_tui import api
    from terrarium_tui.cli.sweep_output import print_results

    with progress_bar() as show:
        results = api.import_runs(
            files,
            name=name,
            model=model,
            score=score,
            runs_dir=library().folder,
            on_progress=show and (lambda done, total: show(done, total, "transcripts")),
        )
    print_results(results, (), as_json, each_task=False)
