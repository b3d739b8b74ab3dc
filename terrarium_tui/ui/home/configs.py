"""The list of configs: those in the current folder, then the bundled ones."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from rich.text import Text

from terrarium_core.config.catalog import BUNDLED, bundled_configs
from terrarium_tui.text.display import display
from terrarium_tui.ui.lines import LineList

MAX_LOCAL_FILES = 500
HEAD_BYTES = 64 * 1024
_LOCAL_PATTERNS = ("*.y*ml", "configs/*.y*ml", "configs/*/*.y*ml", "tasks/*.y*ml")
_DATA_FILE = re.compile(r"[\w./-]+\.(?:json|ya?ml|py)\b")
_IS_CONFIG = re.compile(
    rb'(?im)^\W{0,6}(simulation|communication_network|evals|llm|experiment)"?\s*:'
    rb"|^\W{0,3}environment:\s+name:"
)


@dataclass(frozen=True)
class ConfigEntry:
    name: str
    path: Path
    bundled: bool
    head: str
    """The start of the file, which the filter searches."""


def find_configs(folder: Path) -> list[ConfigEntry]:
    found = (path for pattern in _LOCAL_PATTERNS for path in sorted(folder.glob(pattern)))
    local = {
        f"./{path.relative_to(folder)}": path
        for path in islice(found, MAX_LOCAL_FILES)
        if not path.resolve().is_relative_to(BUNDLED.resolve())
    }
    entries = []
    for name, path in (local | bundled_configs()).items():
        head = _head(path)
        if name not in local or _IS_CONFIG.search(head):
            entries.append(
                ConfigEntry(name, path, name not in local, head.decode("utf-8-sig", "replace"))
            )
    return sorted(entries, key=lambda entry: (entry.bundled, entry.name != "demo"))


def local_copy(bundled: Path, folder: Path) -> Path:
    """A copy to edit, whose references to bundled data files still hold. An earlier one is kept."""

    def anchored(match: re.Match[str]) -> str:
        target = (bundled.parent / match[0]).resolve()
        return str(target) if target.is_file() else match[0]

    copy = folder / f"my-{bundled.name}"
    if not copy.exists():
        text = bundled.read_text(encoding="utf-8")
        copy.write_text(_DATA_FILE.sub(anchored, text), encoding="utf-8")
    return copy


def _head(path: Path) -> bytes:
    try:
        if path.is_file():
            with path.open("rb") as file:
                return file.read(HEAD_BYTES)
    except OSError:
        pass  # Someone else's unreadable file is not a config on offer.
    return b""


class ConfigList(LineList):
    def __init__(self) -> None:
        super().__init__(id="configs", classes="pane")
        self.entries: list[ConfigEntry] = []
        self.shown: list[ConfigEntry] = []
        self.wanted = ""

    @property
    def current(self) -> ConfigEntry | None:
        return self.shown[self.cursor] if self.shown else None

    def reload(self, select: Path | None = None) -> None:
        select = select or (self.current.path if self.current else None)
        self.entries = find_configs(Path.cwd())
        self.narrow(self.wanted)
        self.move_to(next((n for n, e in enumerate(self.shown) if e.path == select), 0))

    def narrow(self, wanted: str) -> None:
        """Matches by name come first, then those anywhere in the text."""
        self.wanted, words = wanted, wanted.lower().split()

        def matching(text: str) -> bool:
            return all(word in text.lower() for word in words)

        found = [entry for entry in self.entries if matching(entry.name + entry.head)]
        self.shown = sorted(found, key=lambda entry: not matching(entry.name))
        self.move_to(0)

    def count(self) -> int:
        return len(self.shown)

    def empty(self) -> str:
        return "No config matches. Press esc to clear the filter."

    def row(self, index: int, width: int) -> Text:
        folder, slash, name = display(self.shown[index].name, one_line=True).rpartition("/")
        return Text.assemble((folder + slash, self.palette.tone("muted")), name)
