"""The list of configs: those in the current folder, then bundled configs and recordings."""

from __future__ import annotations

import contextlib
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from terrarium_core.config.catalog import BUNDLED, bundled_configs, bundled_recordings
from terrarium_core.log.format import SUFFIX
from terrarium_tui.text.lines import Fragment, Line, muted
from terrarium_tui.ui.actions import key_for
from terrarium_tui.ui.scrolling import FilteredList

MAX_LOCAL_FILES = 500
HEAD_BYTES = 64 * 1024
RECORDING = "A recorded run of a real model. Replaying it needs no key."
_LOCAL_PATTERNS = ("*.y*ml", "configs/*.y*ml", "configs/*/*.y*ml", "tasks/*.y*ml")
_DATA_FILE = re.compile(r"[\w./-]+\.(?:json|ya?ml|py)\b")
_IS_CONFIG = re.compile(
    rb'(?im)^\W{0,6}(simulation|communication_network|evals|draw|llm|experiment)"?\s*:'
    rb"|^\W{0,3}environment:\s+name:"
)


@dataclass(frozen=True)
class ConfigEntry:
    name: str
    path: Path
    bundled: bool
    head: str
    """The start of the file, which the filter searches."""

    @property
    def is_recording(self) -> bool:
        return self.path.suffix == SUFFIX


def _candidates(folder: Path) -> list[Path]:
    found = (path for pattern in _LOCAL_PATTERNS for path in sorted(folder.glob(pattern)))
    return list(islice(found, MAX_LOCAL_FILES))


def configs_stamp(folder: Path) -> list[tuple[Path, int, int]]:
    """Changes whenever a file that may be a config comes, goes or is written."""
    stamp = []
    for path in _candidates(folder):
        with contextlib.suppress(OSError):
            stamp.append((path, (stat := path.stat()).st_mtime_ns, stat.st_size))
    return stamp


def find_configs(folder: Path) -> list[ConfigEntry]:
    local = {
        f"./{path.relative_to(folder)}": path
        for path in _candidates(folder)
        if not path.resolve().is_relative_to(BUNDLED.resolve())
    }
    entries = [
        ConfigEntry(f"recordings/{name}", path, True, RECORDING)
        for name, path in bundled_recordings().items()
    ]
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


class ConfigList(FilteredList[ConfigEntry]):
    stamp: object = None

    def reload(self, select: Path | None = None) -> None:
        """The cursor goes to ``select``, or else stays on its file."""
        select = select or (self.current.path if self.current else None)
        self.stamp = configs_stamp(Path.cwd())
        self.show(find_configs(Path.cwd()), 0, lambda entry: entry.path == select)

    def searched(self, item: ConfigEntry) -> str:
        return item.name + item.head

    def matching(self) -> list[ConfigEntry]:
        """Matches by name come first, then those anywhere in the text."""
        return sorted(super().matching(), key=lambda entry: not self.fits(entry.name))

    def empty(self) -> str:
        return f"No config matches. Press {key_for('back')} to clear the filter."

    def row(self, index: int, width: int) -> Line:
        folder, slash, name = self.shown[index].name.rpartition("/")
        return [muted(folder + slash), Fragment(name)]
