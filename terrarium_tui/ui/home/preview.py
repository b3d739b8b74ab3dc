"""What a config would run: its description, its graph and its text."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from rich.text import Text

from terrarium_core.errors import TerrariumError
from terrarium_tui.text.display import display
from terrarium_tui.ui.lines import Canvas
from terrarium_tui.ui.palette import Palette

if TYPE_CHECKING:
    from terrarium_core.config.loading import ConfigSource

MAX_LINE_CHARS = 400
_TONES = (
    (re.compile(r'(?:^[\s-]*|[{,]\s*)(?P<hit>"?[\w.]+"?)(?=:(?:\s|$))'), "accent"),
    (re.compile(r"[:,\[-]\s*(?P<hit>-?\.?\d[\d.]*|true|false)(?=\s*(?:[,\]}#]|$))"), "warn"),
    (re.compile(r"(?:^|\s)(?P<hit>#.*)"), "muted"),
)


@dataclass(frozen=True)
class Preview:
    description: str = ""
    facts: str = ""
    problem: str = ""
    agents: list[str] = field(default_factory=list)
    edges: list[tuple[str, str]] = field(default_factory=list)
    is_sweep: bool = False


def is_only_a_sweep(source: ConfigSource) -> bool:
    """A sweep over tasks has no world of its own, and so no single run to start."""
    from terrarium_core.sweeps.experiment import is_sweep

    return is_sweep(source) and "environment" not in source.data


def preview_of(path: Path) -> Preview:
    """Slow the first time, as it imports the engine: call it off the UI thread."""
    from terrarium_core.config.loading import load_config, plugin_files
    from terrarium_core.engine.prepare import prepare
    from terrarium_core.sweeps import experiment

    try:
        source = load_config(path)
        is_sweep = experiment.is_sweep(source)
        if is_only_a_sweep(source):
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
    return Preview(description, " · ".join(facts), "", setup.agents, setup.edges, is_sweep)


def highlighted(source: str, palette: Palette) -> list[Text]:
    """YAML in the theme's own tones."""
    lines = []
    for raw in source.splitlines():
        line = Text(display(raw, MAX_LINE_CHARS))
        for pattern, tone in _TONES:
            for match in pattern.finditer(line.plain):
                line.stylize(palette.tone(tone), *match.span("hit"))
        lines.append(line)
    return lines


class TopologyPreview(Canvas):
    preview = Preview()

    def lines(self, width: int, height: int) -> list[Text]:
        agents = self.preview.agents
        if not agents:
            return []
        from terrarium_tui.ui.run.graph import draw_graph

        return draw_graph(agents, self.preview.edges, width, height, self.palette)
