"""The one reader of YAML and JSON files: safe, bounded, and able to name a key's line.

Scalars follow YAML 1.2, so ``no``, ``9:30``, ``007``, ``+4420`` and dates stay text and
``1e-3`` is a number. Typed fields then convert text, so ``no`` and ``"3"`` work where a
flag or count is due.
"""

from __future__ import annotations

import io
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any

import yaml

from terrarium_core.config.names import folded, folded_path
from terrarium_core.errors import InputError, KeyPath, SettingError

MAX_FILE_BYTES = 4 * 2**20
MAX_DATA_FILE_BYTES = 128 * 2**20
MAX_DEPTH = 32
MAX_LOCATED_DEPTH = 10
"""A deeper key gets its parent's line, which bounds the memory that a message costs."""

MAX_ALIAS_GROWTH = 2**20

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,17})")
_FLOAT = re.compile(r"[-+]?(?=.*[.eE])((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_TAGS = {None, "!", *(f"tag:yaml.org,2002:{name}" for name in ("str", "map", "seq"))}
_PASTED = (
    (re.compile(rb"^\s*```"), "this line is a Markdown fence; remove it"),
    (re.compile(rb"^\s*(//|/\*)"), "a comment starts with #"),
    (re.compile(rb"(^\s*|:)\xc2\xa0"), "this line has a no-break space; type a plain one"),
)
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")


@dataclass
class Document:
    """A parsed file. ``name`` is how messages refer to it."""

    name: str
    data: Any
    source: bytes = field(default=b"", repr=False)

    def line(self, path: KeyPath) -> int | None:
        """The line of a key, or of its nearest parent that the file has."""
        prefixes = (folded_path(path[:length]) for length in range(len(path), -1, -1))
        return next((self._lines[p] for p in prefixes if p in self._lines), None)

    def describe(self, path: KeyPath, message: str) -> str:
        line = self.line(path)
        place = self.name if line is None else f"{self.name}:{line}"
        return f"{place}: {dotted(path)}: {message}" if path else f"{place}: {message}"

    def error(self, path: KeyPath, message: str) -> InputError:
        return InputError(self.describe(path, message))

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Turn faults in the data into errors that name the file and line."""
        try:
            yield
        except SettingError as error:
            raise self.error(error.path, str(error)) from None

    @cached_property
    def _lines(self) -> dict[KeyPath, int]:
        # Only an error needs lines, so large files are spared this second pass.
        builder = _Builder(self.name, self.source, lines={})
        try:
            builder.document()
        except (yaml.YAMLError, InputError):
            return {}  # Valid JSON that YAML rejects: the key path alone names the place.
        return builder.lines or {}


def dotted(path: KeyPath) -> str:
    return ".".join(str(part)[:80] for part in path)


def read_document(path: Path, max_bytes: int = MAX_FILE_BYTES) -> Document:
    return parse_document(read_bytes(path, max_bytes), str(path))


def read_text(path: Path) -> str:
    """A file of plain text, with the line ends of any system as newlines."""
    try:
        return io.StringIO(read_bytes(path).decode("utf-8-sig"), newline=None).read()
    except UnicodeDecodeError:
        raise InputError(f"{path}: cannot be read: save it as UTF-8 text") from None


def read_bytes(path: Path, max_bytes: int = MAX_FILE_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            source = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    if len(source) > max_bytes:
        raise InputError(f"{path}: larger than the limit of {max_bytes // 2**20} MiB")
    return source


def parse_document(source: bytes, name: str) -> Document:
    try:
        # JSON is YAML, but its own parser reads a large fixture many times faster.
        return Document(name, _plain_json(source), source)
    except (ValueError, RecursionError):
        pass
    try:
        return Document(name, _Builder(name, source).document(), source)
    except yaml.MarkedYAMLError as error:
        raise InputError(_syntax_message(name, source, error)) from error
    except yaml.reader.ReaderError as error:
        line = source.count(b"\n", 0, error.position) + 1
        raise InputError(f"{name}:{line}: {error.reason}; save the file as UTF-8 text") from error


def plain_data(value: object, name: str) -> Any:
    """Python data as a file would give it: text for keys and paths, and plain numbers."""

    def simpler(each: Any) -> Any:
        if isinstance(each, PurePath | date):
            return str(each)
        if hasattr(each, "tolist"):  # numpy's numbers and arrays.
            return each.tolist()
        if isinstance(each, Mapping | Sequence):
            return dict(each) if isinstance(each, Mapping) else list(each)
        raise TypeError(f"a value of the type {type(each).__name__} is not plain data")

    try:
        return _plain_json(json.dumps(value, default=simpler).encode())
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{name}: cannot be used: {error}") from None


def _plain_json(source: bytes) -> Any:
    """Parse JSON, or raise ``ValueError`` for anything that needs a message with a line."""

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(result := dict(pairs)) < len(pairs):
            raise ValueError("a repeated key")
        return result

    def finite(text: str) -> float:
        if not math.isfinite(number := float(text)):
            raise ValueError("not a finite number")
        return number

    data = json.loads(source, object_pairs_hook=mapping, parse_constant=finite, parse_float=finite)
    if _SURROGATE.search(source):
        json.dumps(data, ensure_ascii=False).encode()  # Fails on half of a surrogate pair.
    level = [data]
    for _ in range(MAX_DEPTH + 1):
        children = (v.values() if type(v) is dict else v for v in level if type(v) in (dict, list))
        level = [child for group in children for child in group if type(child) in (dict, list)]
    if level:
        raise ValueError("nested too deeply")
    return data


def _syntax_message(name: str, source: bytes, error: yaml.MarkedYAMLError) -> str:
    line = error.problem_mark.line if error.problem_mark else 0
    text = b"".join(source.splitlines()[line : line + 1])
    is_json = source.lstrip().startswith((b"{", b"["))
    if b"\t" in text[: len(text) - len(text.lstrip())] and not is_json:
        return f"{name}:{line + 1}: this line is indented with a tab; YAML needs spaces"
    nearby = source.splitlines()[max(0, line - 1) : line + 1]
    for number, text in enumerate(nearby, max(1, line)):
        for pattern, cause in _PASTED:
            if pattern.search(text):
                return f"{name}:{number}: {cause}"
    start = error.context_mark.line if error.context_mark else line
    context = f" ({error.context} from line {start + 1})" if start != line else ""
    return f"{name}:{line + 1}: not valid YAML: {error.problem}{context}"


def _scalar(event: yaml.ScalarEvent) -> Any:
    text = event.value
    if not event.implicit[0]:
        return text
    if len(text) <= 5 and text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    if len(text) < 64 and _FLOAT.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    return text


class _Builder:
    """Builds values from parser events, so limits apply before anything is expanded."""

    def __init__(self, name: str, source: bytes, lines: dict[KeyPath, int] | None = None) -> None:
        self.name = name
        self.lines = lines
        self.events: Iterator[Any] = yaml.parse(source, Loader=yaml.CSafeLoader)
        self.anchors: dict[str, Any] = {}
        self.alias_growth = 0

    def document(self) -> Any:
        roots: list[Any] = []
        for event in self.events:
            if isinstance(event, yaml.NodeEvent) and (value := self.value(event, ())) is not None:
                if roots:
                    raise self.error(event, "a second document starts here; keep one in a file")
                roots.append(value)
        return roots[0] if roots else None

    def error(self, event: Any, message: str) -> InputError:
        return InputError(f"{self.name}:{event.start_mark.line + 1}: {message}")

    def note_line(self, event: Any, path: KeyPath) -> None:
        if self.lines is not None and len(path) <= MAX_LOCATED_DEPTH:
            self.lines.setdefault(path, event.start_mark.line + 1)

    def value(self, event: Any, path: KeyPath) -> Any:
        if len(path) > MAX_DEPTH:
            raise self.error(event, f"nested deeper than the limit of {MAX_DEPTH} levels")
        self.note_line(event, path)
        if isinstance(event, yaml.AliasEvent):
            return self.alias(event)
        if event.tag not in _TAGS:
            raise self.error(event, f"the tag {event.tag} is not supported; write a plain value")
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = []
            while not isinstance(item := next(self.events), yaml.SequenceEndEvent):
                value.append(self.value(item, (*path, str(len(value)))))
        else:
            value = self.mapping(path)
        if event.anchor:
            self.anchors[event.anchor] = value
        return value

    def alias(self, event: Any) -> Any:
        if event.anchor not in self.anchors:
            raise self.error(
                event, f"*{event.anchor} names no earlier anchor; quote it if it is text"
            )
        text = json.dumps(self.anchors[event.anchor])
        self.alias_growth += len(text)
        if self.alias_growth > MAX_ALIAS_GROWTH:
            raise self.error(event, f"aliases expand past the limit of {MAX_ALIAS_GROWTH:,} bytes")
        try:
            # Each use gets a copy, so that overriding one place never changes another.
            return _plain_json(text.encode())
        except ValueError:
            raise self.error(event, f"nested deeper than the limit of {MAX_DEPTH} levels") from None

    def mapping(self, path: KeyPath) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        while not isinstance(key := next(self.events), yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise self.error(key, "a key must be plain text")
            if key.value in own:
                raise self.error(key, f"the key {key.value[:80]!r} appears twice; keep one")
            inner = (*path, folded(key.value))
            self.note_line(key, inner)
            value = self.value(next(self.events), inner)
            if key.value != "<<" or not key.implicit[0]:
                own[key.value] = value
                continue
            for parent in value if isinstance(value, list) else [value]:
                if not isinstance(parent, dict):
                    raise self.error(key, "<< merges mappings only")
                merged = parent | merged
        return merged | own
