"""Text as a reader sees it, whatever its typography, Markdown and spacing."""

from __future__ import annotations

import html
import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

_LOOKALIKES = str.maketrans(
    dict.fromkeys("‘’‚‛ʼ′", "'") | dict.fromkeys("“”„‟«»", '"') | dict.fromkeys("‐‑‒–—―−", "-")
)
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]")
_THIN_SPACE_IN_NUMBER = re.compile(r"(?<=\d)[\u2009\u202f](?=\d{3}(?!\d))")
_ENTITY = re.compile(r"&#?\w{1,10};")

UNSPACED = "\u0e00-\u0e7f\u2e80-\u9fff\uac00-\ud7af"
"""The scripts that put no spaces between words."""
_WORD = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+")
_ESCAPE = re.compile(
    r"\\+(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|U(000[0-9a-fA-F]{5})|[nrt])?|<br ?/?>"
)

# A Markdown parser would drop the numbers of lists, link targets and raw HTML, and a secret can
# stand in any of them. These rules take away marks only.
_MARKUP = [
    (re.compile(pattern, re.MULTILINE), kept)
    for pattern, kept in (
        (r"\$\$|\\[\[\]()]", " "),
        (r"\{,\}|(?<=\d)\\,(?=\d{3})", ","),
        (r"\\(?:text|textbf|mathbf|mathrm)\{([^{}]*)\}", r"\1"),
        (r"\\boxed\{([^{}]*)\}", r"\1"),
        (r"\\([$%#*_.!+-])", r"\1"),
        (r"\[([^\[\]\n]*)\]\(([^()\s]*)\)", r"\1 (\2)"),
        (r"</?(?:b|i|u|em|strong|code)>", ""),
        (r"</?(?:p|br ?/?)>", "\n"),
        (r"^ {0,8}(?:#{1,6} |(?:> ?)+|[*+•] )", ""),
        (
            r"(?<![\w*])\*+(?=[^\s*])|(?<=[^\s*])\*+(?![\w*])|(?<=[^\d\s*])\*{2,}|\*{2}(?=[^\d\s])",
            "",
        ),
        (r"`+|(?<!\w)_+(?=[^\s_])|(?<=[^\s_])_+(?!\w)", ""),
    )
]


def typed(text: str) -> str:
    """The text with plain quotes, hyphens and spaces, and with nothing invisible."""
    if text.isascii():
        return text
    text = _INVISIBLE.sub("", _THIN_SPACE_IN_NUMBER.sub(",", text))
    return unicodedata.normalize("NFKC", text).translate(_LOOKALIKES)


@lru_cache(maxsize=256)
def plain(text: str) -> str:
    """The typed text without the marks of Markdown and LaTeX. Its lines stay apart."""
    text = typed(_ENTITY.sub(lambda found: html.unescape(found[0]), text))
    for pattern, kept in _MARKUP:
        text = pattern.sub(kept, text)
    return "\n".join(map(one_line, text.splitlines())).strip()


def one_line(text: str) -> str:
    return " ".join(text.split())


@lru_cache(maxsize=16)
def words(text: str) -> str:
    """The words in lower case, each between spaces, without the escapes of JSON, HTML or a URL."""
    for _ in range(2):  # A text may be escaped by its tool, and again by what quotes it.
        text = _ENTITY.sub(lambda found: html.unescape(found[0]), unquote(text))
        text = _ESCAPE.sub(_unescaped, text)
    if not text.isascii():  # JSON writes a rare letter as two escapes.
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    found = _WORD.findall(text.casefold())
    return f" {' '.join(found)} " if found else ""


def _unescaped(found: re.Match[str]) -> str:
    return chr(int(found[found.lastindex], 16)) if found.lastindex else " "


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from strings_in(child)


def words_in(value: Any) -> str:
    """The words of every text and number in JSON data. No phrase runs from one into the next."""
    if isinstance(value, dict | list):
        return "|".join(map(words_in, value.values() if isinstance(value, dict) else value))
    return "" if value is None else words(str(value))
