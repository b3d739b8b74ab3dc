"""Finding the line of a key in a YAML or JSON file, without reading the file a second time."""

from __future__ import annotations

import json
import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count

from terrarium_core.config.names import folded, folded_path
from terrarium_core.errors import KeyPath

_BETWEEN = re.compile(r"[\s,:]*")


class Outline:
    """The values of a file as a tree of numbered nodes, whose root is 0."""

    def line(self, path: KeyPath) -> int | None:
        """The line of a key, or of its nearest parent that the file has."""
        node, start = 0, 0
        for name in folded_path(path):
            found = (each for key, *each in self._children(node) if folded(key) == name)
            if (child := next(found, None)) is None:
                break
            start, node = child
        return self._line_of(start)

    def _children(self, node: int) -> Iterator[tuple[str | int, int, int]]:
        """The key or index of each child, the place where that starts, and its node."""
        raise NotImplementedError

    def _line_of(self, start: int) -> int | None:
        raise NotImplementedError


@dataclass
class YamlOutline(Outline):
    """Filled while the file is parsed. Flat arrays keep a large fixture's outline small."""

    keys: list[str | None] = field(default_factory=list)
    """Each node's key. An item of a list has none."""
    lines: array[int] = field(default_factory=lambda: array("I"))
    ends: array[int] = field(default_factory=lambda: array("I"))
    """For each node, the first one that is not inside it."""

    def _children(self, node: int) -> Iterator[tuple[str | int, int, int]]:
        child, places = node + 1, count()
        while self.ends and child < self.ends[node]:
            yield next(places) if (key := self.keys[child]) is None else key, child, child
            child = self.ends[child]

    def _line_of(self, start: int) -> int | None:
        return self.lines[start] if self.lines else None


@dataclass
class JsonOutline(Outline):
    """Of valid JSON, whose parser gives no places. A node is an offset into the text."""

    source: bytes

    @cached_property
    def _text(self) -> str:
        return as_text(self.source)

    def _children(self, node: int) -> Iterator[tuple[str | int, int, int]]:
        text, read = self._text, json.JSONDecoder().raw_decode
        opening = text[at := self._next(node)]
        at += 1
        for place in count() if opening in "[{" else ():
            if text[start := self._next(at)] in "]}":
                return
            key, at = read(text, start) if opening == "{" else (place, start)
            yield key, start, at
            at = read(text, self._next(at))[1]

    def _next(self, at: int) -> int:
        between = _BETWEEN.match(self._text, at)
        return between.end() if between else at

    def _line_of(self, start: int) -> int | None:
        return self._text.count("\n", 0, self._next(start)) + 1


def as_text(source: bytes) -> str:
    return source.decode(json.detect_encoding(source), "replace")
