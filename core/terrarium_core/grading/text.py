"""Text as a reader sees it, whatever its typography, Markdown and spacing."""

from __future__ import annotations

import html
import re
import unicodedata
from functools import lru_cache

_LOOKALIKES = str.maketrans(
    dict.fromkeys("‘’‚‛ʼ′", "'") | dict.fromkeys("“”„‟«»", '"') | dict.fromkeys("‐‑‒–—―−", "-")
)
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]")
_THIN_SPACE_IN_NUMBER = re.compile(r"(?<=\d)[\u2009\u202f](?=\d{3}(?!\d))")
_ENTITY = re.compile(r"&#?\w{1,10};")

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
