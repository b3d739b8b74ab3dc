"""Reading a file of JSON or JSON Lines, gzipped or not, within limits."""

from __future__ import annotations

import gzip
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from terrarium_core.errors import InputError
from terrarium_core.models.json_values import TOO_DEEP, Unreadable

MAX_BYTES = 256 * 2**20
MAX_VALUES = 10_000_000
"""Parsed values take far more memory than their text, so they are counted before parsing."""

_BLANKS = re.compile(r"[ \t\r\n\ufeff]*")  # Joined files have a byte-order mark at each seam.


def check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{path}: it holds more than the limit of {MAX_BYTES // 2**20} MiB, counted after "
            "decompression; split it into several files"
        )


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            source = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            data = source.read(MAX_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: the gzip data is damaged or cut short: {error}") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    check_size(path, len(data))
    return data


def documents(path: Path, data: bytes) -> Iterator[tuple[int, Any]]:
    """Each JSON value in a file, with the line on which it starts."""
    if sum(map(data.count, (b",", b"[", b"{"))) > MAX_VALUES:
        raise InputError(
            f"{path}: it has more than the limit of {MAX_VALUES:,} commas and opening brackets; "
            "split it into several files"
        )
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: this is not UTF-8 text; save it as UTF-8") from None
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    line, start, end = 1, 0, 0
    while (blanks := _BLANKS.match(text, end)) and blanks.end() < len(text):
        line += text.count("\n", start, blanks.end())
        start = blanks.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            begun = f" (in the value that starts on line {line})" * (error.lineno != line)
            cause = error.msg.removesuffix(" at")
            there = text[error.pos : error.pos + 20].partition("\n")[0]
            raise InputError(
                f"{path}:{error.lineno}: not valid JSON: {cause} at column {error.colno}{begun}"
                + f"; the text there is {there!r}" * bool(there)
            ) from None
        except RecursionError:
            raise InputError(f"{path}:{line}: {TOO_DEEP}") from None
        except ValueError as error:
            raise InputError(f"{path}:{line}: {str(error).partition(';')[0]}") from None
        yield line, value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise Unreadable(f"an object has the key {key[:80]!r} twice, so one value would be lost")
    return found
