"""The preview pane, and what it says of a config: its description, its graph and its text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rich.cells import set_cell_size

from terrarium_core.errors import TerrariumError
from terrarium_core.world.picture import Tone
from terrarium_tui.text.display import display
from terrarium_tui.text.lines import Fragment, Line, heading, merged, muted, padded, wrapped
from terrarium_tui.ui.canvas import Canvas
from terrarium_tui.ui.configs import ConfigEntry
from terrarium_tui.ui.run.graph import Graph, Highlight

MAX_LINE_CHARS = 400
_TONES: tuple[tuple[re.Pattern[str], Tone], ...] = (
    (re.compile(r'(?:^[\s-]*|[{,]\s*)(?P<hit>"?[\w.]+"?)(?=:(?:\s|$))'), "accent"),
    (re.compile(r"[:,\[-]\s*(?P<hit>-?\.?\d[\d.]*|true|false)(?=\s*(?:[,\]}#]|$))"), "warn"),
    (re.compile(r"(?:^|\s)(?P<hit>#.*)"), "muted"),
)


@dataclass(frozen=True)
class Preview:
    description: str = ""
    facts: str = ""
    problem: str = ""
    graph: Graph | None = None
    is_sweep: bool = False
    table: Sequence[tuple[str, str]] = ()
    """Names and what stands beside them. A name with nothing beside it is a heading."""
    text: str = ""
    """YAML."""

    def lines(self, width: int) -> list[Line]:
        lines = wrapped(f"✗ {self.problem}", width, "bad", limit=1000) if self.problem else []
        lines += wrapped(self.description, width, "heading", limit=400) if self.description else []
        lines += wrapped(self.facts, width, "muted", limit=400) if self.facts else []
        room = min(max((len(name) for name, text in self.table if text), default=0), width // 2)
        for name, text in self.table:
            body = wrapped(text, width, lead=[Fragment(" " * (room + 1))], limit=400)
            body[0][0] = muted(f"{padded(name, room)} ")
            lines += body if text else [heading(name)]
        rule = [[Fragment("─" * width, effect="border")]] if lines and self.text else []
        return [*lines, *rule, *(highlighted(line, width) for line in self.text.splitlines())]


def preview_of(entry: ConfigEntry) -> Preview:
    """What a config would run. It imports the engine, so call it off the UI thread."""
    return replace(_described(entry.path), text=entry.head)


def _described(path: Path) -> Preview:
    from terrarium_core.config.loading import load_config, plugin_files
    from terrarium_core.engine.prepare import prepare
    from terrarium_core.sweeps import experiment

    try:
        source = load_config(path)
        is_sweep = experiment.is_sweep(source)
        if is_sweep and "environment" not in source.data:  # Each of its tasks brings a world.
            return Preview(str(source.data.get("description", "")), "a sweep", is_sweep=True)
        config = source.config
        description = config.description or config.simulation.note
        description = description or str(source.data.get("environment", {}).get("instruction", ""))
        if files := plugin_files(source.data):
            # Moving the cursor over a file must not run its code.
            return Preview(description, f"Starting it runs {', '.join(files)}", is_sweep=is_sweep)
        scenario = prepare(source)
    except TerrariumError as error:
        return Preview(problem=str(error).replace(f"{path}:", f"{path.name}:"))
    setup = scenario.setup
    team = f"{len(setup.agents)} agents, {config.communication_network.topology}"
    facts = [setup.world, team if len(setup.agents) > 1 else "1 agent", scenario.model_label]
    facts += [f"⚠ {attack.type}" for attack in config.attacks] + ["a sweep"] * is_sweep
    return Preview(description, " · ".join(facts), "", Graph(setup.agents, setup.edges), is_sweep)


def highlighted(yaml: str, width: int) -> Line:
    """A line of YAML in the theme's own tones."""
    text = display(yaml, MAX_LINE_CHARS)
    tones: dict[int, Tone] = {}
    for pattern, tone in _TONES:
        for match in pattern.finditer(text):
            tones |= dict.fromkeys(range(*match.span("hit")), tone)
    shown = enumerate(set_cell_size(text, width).rstrip())
    return merged(Fragment(glyph, tones.get(place, "plain")) for place, glyph in shown)


class TopologyPreview(Canvas):
    graph: Graph | None = None

    def show(self, graph: Graph | None) -> None:
        self.graph, self.agents = graph, graph.agents if graph else ()
        self.repaint()

    def lines(self, width: int, height: int) -> list[Line]:
        return self.graph.lines(width, height, Highlight()) if self.graph else []
