"""Themes: data files, and the styles that panes draw with."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from importlib import resources
from pathlib import Path
from typing import Any

from rich.style import Style
from textual.color import Color, ColorParseError
from textual.theme import BUILTIN_THEMES, Theme

from terrarium_core.config.documents import Document, read_document
from terrarium_core.errors import KeyPath, unknown
from terrarium_tui.ui.preferences import config_folder

DEFAULT_THEME = "dark"
PLAIN_THEME = "16-colour"
COLORS = (
    *("background", "surface", "text", "muted", "border", "selection"),
    *("accent", "good", "warn", "bad"),
)
_CHOICES: dict[str, dict[str, Any]] = {
    "dark": {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False},
    "glyphs": {"braille": "braille", "blocks": "blocks"},
}


@dataclass(frozen=True)
class Palette:
    name: str
    dark: bool
    glyphs: str
    """``braille`` or ``blocks``: what charts and graphs may draw with."""

    colors: dict[str, Color]
    """By the names in ``COLORS``. With no ``selection``, a selected line is in reverse video."""

    agents: list[Color]

    @cached_property
    def _tones(self) -> dict[str, Style]:
        tones = {name: Style(color=color.rich_color) for name, color in self.colors.items()}
        selection = self.colors.get("selection")
        return tones | {
            "plain": Style.null(),
            "heading": Style(bold=True),
            "selection": Style(bgcolor=selection.rich_color) if selection else Style(reverse=True),
        }

    def tone(self, name: str) -> Style:
        """plain, heading, muted, border, selection, accent, good, warn or bad."""
        return self._tones[name]

    def agent(self, index: int) -> Style:
        """The colour of the agent at this place in the run's list of agents.

        Once the theme's colours run out they are used again, in italics.
        """
        lap, place = divmod(index, len(self.agents))
        return Style(color=self.agents[place].rich_color, italic=lap % 2 == 1 or None)

    def textual_theme(self) -> Theme:
        """Stylesheets get each colour as ``$lab-NAME``."""
        css = {name: color.hex for name, color in self.colors.items()}
        ansi = self.colors["background"].ansi is not None
        inherited = BUILTIN_THEMES["ansi-dark"].variables if ansi else {}
        return Theme(
            name=f"lab-{self.name}",
            primary=css["accent"],
            accent=css["accent"],
            success=css["good"],
            warning=css["warn"],
            error=css["bad"],
            foreground=css["text"],
            background=css["background"],
            surface=css["surface"],
            panel=css["surface"],
            dark=self.dark,
            ansi=ansi,
            text_alpha=1.0,
            variables=inherited | {f"lab-{name}": css.get(name, css["surface"]) for name in COLORS},
        )


def theme_files(*, bundled_only: bool = False) -> dict[str, Path]:
    """Bundled themes, then the user's, which win."""
    folders = [Path(str(resources.files("terrarium_themes")))]
    folders += [] if bundled_only else [config_folder() / "themes"]
    return {path.stem: path for folder in folders for path in sorted(folder.glob("*.y*ml"))}


def load_palette(path: Path) -> Palette:
    """Checked by hand, because the typed settings are too slow to import before the first frame."""
    document = read_document(path)
    theme = _mapping(document, (), document.data, ("dark", "glyphs", "colors", "agents"))
    given = _mapping(document, ("colors",), theme.get("colors"), COLORS)
    if missing := [name for name in COLORS if name not in given]:
        raise document.error(("colors",), f"lacks {', '.join(missing)}")
    if str(given["selection"]).lower() == "reverse":
        del given["selection"]
    if not isinstance(agents := theme.get("agents"), list) or not agents:
        raise document.error(("agents",), "should be a list of colours")
    return Palette(
        name=path.stem,
        dark=_choice(document, "dark", theme.get("dark", True)),
        glyphs=_choice(document, "glyphs", theme.get("glyphs", "braille")),
        colors={name: _color(document, ("colors", name), value) for name, value in given.items()},
        agents=[_color(document, ("agents", n), value) for n, value in enumerate(agents)],
    )


def _mapping(document: Document, at: KeyPath, data: Any, keys: tuple[str, ...]) -> dict[str, Any]:
    if not isinstance(data, dict):
        raise document.error(at, f"should be a mapping with the keys {', '.join(keys)}")
    for key in data:
        if key.strip().lower() not in keys:
            raise document.error((*at, key), unknown("key", key, keys))
    return {key.strip().lower(): value for key, value in data.items()}


def _choice(document: Document, key: str, value: object) -> Any:
    if (word := str(value).strip().lower()) not in _CHOICES[key]:
        raise document.error((key,), unknown("value", value, _CHOICES[key]))
    return _CHOICES[key][word]


def _color(document: Document, at: KeyPath, value: object) -> Color:
    if value is None:
        raise document.error(at, 'is empty; put a colour like "#87d7af" in quotes')
    try:
        return Color.parse(str(value).strip().lower())
    except ColorParseError:
        raise document.error(at, f"{value!r} is not a colour") from None
