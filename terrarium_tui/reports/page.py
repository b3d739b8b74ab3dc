"""One self-contained HTML page. Its policy lets nothing load, and only its own script run."""

from __future__ import annotations

import base64
import hashlib
import html
from importlib import resources
from string import Template
from typing import Any

import msgspec

from terrarium_core.log.summary import Summary
from terrarium_core.runs.launch import slug
from terrarium_core.sweeps.grouping import gathered_results
from terrarium_core.sweeps.results import Results
from terrarium_tui.reports.replay_data import replay_data
from terrarium_tui.reports.sweep_data import sweep_data
from terrarium_tui.text.display import display

MAX_TEXT_CHARS = 50_000
REPLAY_ASSETS = ("replay.css", "panes.js", "event.js", "attack.js", "replay.js")


def report_page(subject: Results | list[Summary]) -> tuple[str, str]:
    """A name for the file, and the page."""
    if isinstance(subject, list) and len(subject) <= 2:
        ids = [run.id for run in subject]
        name = "-vs-".join(slug(each, 80) for each in ids)
        return name, _page(" and ".join(ids), replay_data(subject), *REPLAY_ASSETS)
    results = subject if isinstance(subject, Results) else gathered_results(subject)
    name = slug(results.sweep.id if results.sweep else results.name, 80)
    return name, _page(results.name, sweep_data(results), "sweep.css", "sweep.js")


def _page(title: str, data: dict[str, Any], *assets: str) -> str:
    names = ("report.css", "common.js", *assets)
    style, script = (
        "\n".join(_asset(name) for name in names if name.endswith(kind)) for kind in (".css", ".js")
    )
    policy = (
        f"default-src 'none'; base-uri 'none'; form-action 'none'; "
        f"style-src {_allowed(style)}; script-src {_allowed(script)}"
    )
    return Template(_asset("page.html")).substitute(
        title=html.escape(display(title, 200, one_line=True)),
        policy=policy,
        style=style,
        script=script,
        # With no "<" in it, the data can neither end its element nor open a comment.
        data=msgspec.json.encode(_shown(data)).decode().replace("<", "\\u003c"),
    )


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath("assets", name).read_text(encoding="utf-8")


def _allowed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _shown(value: Any) -> Any:
    """Data whose texts are bounded, and cannot reorder or hide the text around them."""
    if isinstance(value, str):
        cut = len(value) - MAX_TEXT_CHARS
        return display(value[:MAX_TEXT_CHARS]) + f"… [{cut:,} more characters]" * (cut > 0)
    if isinstance(value, dict):
        return {_shown(key): _shown(item) for key, item in value.items()}
    return [_shown(item) for item in value] if isinstance(value, list | tuple) else value
