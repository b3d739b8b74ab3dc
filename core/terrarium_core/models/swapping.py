"""Putting some texts in the place of others: in data, and in a response that comes in pieces."""

from __future__ import annotations

import contextlib
import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from itertools import accumulate
from typing import Any

from terrarium_core.config.secrets import redacted

_STREAMED = re.compile(
    r'("(?:content|arguments|delta|text|partial_json|thinking|reasoning(?:_content)?)": ?")'
    r'((?:[^"\\]++|\\.)++)'
)


class Swap:
    def __init__(self, table: Mapping[str, str]) -> None:
        self._table = table
        texts = sorted(table, key=len, reverse=True)
        forms = (rf"(?<!\d){t}(?!\d)" if t.isdecimal() else re.escape(t) for t in texts)
        self._pattern = re.compile("|".join(forms) or "(?!)")

    @classmethod
    def hiding(cls, secrets: Iterable[str]) -> Swap:
        return cls({each: mark for each in secrets if (mark := redacted(each, [each])) != each})

    def __call__(self, value: Any) -> Any:
        """A text or a JSON value, with each swap made."""
        if not self._table:
            return value
        if isinstance(value, str):
            return self._pattern.sub(lambda found: self._table[found[0]], value)
        if isinstance(value, dict):
            return {self(key): self(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(self, value))
        if type(value) in (int, float):
            with contextlib.suppress(KeyError, ValueError):
                return type(value)(self._table[str(value)])
        return value

    def in_response(self, body: str) -> str:
        """A stream may cut a text anywhere. The piece in which it begins then gets the new one."""
        if not self._table:
            return body
        parts = _STREAMED.split(self(body))
        pieces = parts[2::3]
        starts = [0, *accumulate(map(len, pieces))]
        for found in reversed(list(self._pattern.finditer("".join(pieces)))):
            first, last = (bisect_right(starts, at) - 1 for at in (found.start(), found.end() - 1))
            if first < last:
                head = pieces[first][: found.start() - starts[first]] + self._table[found[0]]
                tail = pieces[last][found.end() - starts[last] :]
                pieces[first : last + 1] = [head, *[""] * (last - first - 1), tail]
        parts[2::3] = pieces
        return "".join(parts)
