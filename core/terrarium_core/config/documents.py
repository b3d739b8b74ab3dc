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
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path, PurePath
from typing import Any

import yaml

from terrarium_core.config.outline import JsonOutline, Outline, YamlOutline, as_text
from terrarium_core.errors import InputError, KeyPath, SettingError

MAX_FILE_BYTES = 4 * 2**20
MAX_DATA_FILE_BYTES = 128 * 2**20
MAX_DEPTH = 32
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
_CUT_AT_HASH = re.compile(r" ?#(?:[^\s#]| \d+\.?(?:[\r\n]|\Z))")
"""What follows ``Order`` in ``Order #12``. A comment has a space after the sign, or two before."""
_FLAG_WORDS = {"yes": "true", "on": "true", "no": "false", "off": "false"}
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")


@dataclass
class Document:
    """A parsed file. ``name`` is how messages refer to it."""

    name: str
    data: Any
    outline: Outline | None = field(default=None, repr=False)

    def line(self, path: KeyPath) -> int | None:
        """The line of a key, or of its nearest parent that the file has."""
        return self.outline.line(path) if self.outline else None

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


def parse_value(text: str, name: str, key: str = "") -> Any:
    """One value that was typed for the dotted ``key``, as after ``--set``."""
    if text.lstrip().startswith("#"):
        raise InputError(f"{name}: # starts a comment in YAML; put the value in quotes")
    try:
        return parse_document(text.encode(errors="replace"), name, key).data
    except InputError as error:
        raise InputError(str(error).replace(f"{name}:1:", f"{name}:", 1)) from None


def parse_document(source: bytes, name: str, key: str = "") -> Document:
    try:
        # JSON is YAML, but its own parser reads a large fixture many times faster.
        return Document(name, _plain_json(source), JsonOutline(source))
    except (ValueError, RecursionError):
        pass
    try:
        if len(source) > MAX_FILE_BYTES:  # libyaml alone finds a slip ten times sooner.
            yaml.CSafeLoader(source).raw_parse()
        builder = _Builder(name, source, key)
        return Document(name, builder.document(), builder.outline)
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
    lines = source.splitlines()
    text = b"".join(lines[line : line + 1])
    is_json = source.lstrip().startswith((b"{", b"["))
    if b"\t" in text[: len(text) - len(text.lstrip())] and not is_json:
        return f"{name}:{line + 1}: this line is indented with a tab; YAML needs spaces"
    for number in (0, max(0, line - 1), line):
        for pattern, cause in _PASTED:
            if pattern.search(b"".join(lines[number : number + 1])):
                return f"{name}:{number + 1}: {cause}"
    if "mapping values are not allowed" in str(error.problem):
        return f"{name}:{line + 1}: a value that has a colon needs quotes; or check the indent"
    start = error.context_mark.line if error.context_mark else line
    context = f" ({error.context} from line {start + 1})" if start != line else ""
    return f"{name}:{line + 1}: not valid YAML: {error.problem}{context}"


def _is_sent_untyped(path: list[str | None]) -> bool:
    """Whether a value is a setting under ``extra_body``, where no type can turn it into a flag."""
    *above, last = path
    if last is None and "." in (above[-1] or ""):  # The values of a sweep's axis.
        last = above[-1]
    return last is not None and any("extra_body" in key.lower() for key in path if key)


def _scalar(text: str) -> Any:
    if len(text) <= 5 and text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    if len(text) < 64 and _FLOAT.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    return text


class _Builder:
    """Builds values from parser events, so limits apply before anything is expanded."""

    def __init__(self, name: str, source: bytes, key: str) -> None:
        self.name = name
        self.text = as_text(source)
        self.outline = YamlOutline()
        self.path: list[str | None] = [*key.split(".")]
        """The keys above the value that is being read. An item of a list has ``None``."""
        self.next_event: Callable[[], Any] = yaml.CSafeLoader(source).get_event
        self.keys: dict[str, str] = {}
        self.anchors: dict[str, Any] = {}
        self.alias_growth = 0

    def document(self) -> Any:
        root, outline = None, self.outline
        for event in iter(self.next_event, None):
            if isinstance(event, yaml.NodeEvent):
                self.outline = YamlOutline()
                if (value := self.value(event, None, event, 0)) is None:
                    continue
                if root is not None:
                    raise self.error(event, "a second document starts here; keep one in a file")
                root, outline = value, self.outline
        self.outline = outline
        return root

    def error(self, event: Any, message: str) -> InputError:
        return InputError(f"{self.name}:{event.start_mark.line + 1}: {message}")

    def value(self, event: Any, key: str | None, start: Any, depth: int) -> Any:
        """The value that ``event`` begins. ``start`` is its key's event, if it has a key."""
        if depth > MAX_DEPTH:
            raise self.error(event, f"nested deeper than the limit of {MAX_DEPTH} levels")
        outline, kind = self.outline, type(event)
        node = len(outline.keys)
        outline.keys.append(key)
        outline.lines.append(start.start_mark.line + 1)
        outline.ends.append(node + 1)
        if kind is yaml.AliasEvent:
            return self.alias(event)
        if event.tag not in _TAGS:
            raise self.error(event, f"the tag {event.tag} is not supported; write a plain value")
        if kind is yaml.ScalarEvent:
            value = self.plain(event, key, depth) if event.implicit[0] else event.value
        else:
            above, self.path = self.path, [*self.path, key] if depth else self.path
            value = self.items(depth) if kind is yaml.SequenceStartEvent else self.mapping(depth)
            self.path = above
            outline.ends[node] = len(outline.keys)
        if event.anchor:
            self.anchors[event.anchor] = value
        return value

    def plain(self, event: Any, key: str | None, depth: int) -> Any:
        """A scalar with no quotes. One that may not say what was meant is refused."""
        value = _scalar(text := event.value)
        if (value is text or not text) and _CUT_AT_HASH.match(self.text, event.end_mark.index):
            raise InputError(
                f"{self.name}:{event.end_mark.line + 1}: YAML would cut this value at the #; put "
                "the value in quotes, or if that is a comment, put two spaces before the #"
            )
        flag = len(text) <= 3 and _FLAG_WORDS.get(text.lower())
        if flag and _is_sent_untyped([*self.path, key] if depth else self.path):
            advice = f"write {flag}, or put it in quotes if text is meant"
            raise self.error(event, f"{text} would be sent to the service as text; {advice}")
        return value

    def items(self, depth: int) -> list[Any]:
        items = []
        while type(event := self.next_event()) is not yaml.SequenceEndEvent:
            items.append(self.value(event, None, event, depth + 1))
        return items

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

    def mapping(self, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        while type(key := self.next_event()) is not yaml.MappingEndEvent:
            if type(key) is not yaml.ScalarEvent:
                raise self.error(key, "a key must be plain text; text that starts {{ needs quotes")
            name = self.keys.setdefault(key.value, key.value)  # All rows share one copy.
            if name in own:
                raise self.error(key, f"the key {name[:80]!r} appears twice; keep one")
            value = self.value(self.next_event(), name, key, depth + 1)
            if name != "<<" or not key.implicit[0]:
                own[name] = value
                continue
            for parent in value if isinstance(value, list) else [value]:
                if not isinstance(parent, dict):
                    raise self.error(key, "<< merges mappings only")
                merged = parent | merged
        return merged | own if merged else own
