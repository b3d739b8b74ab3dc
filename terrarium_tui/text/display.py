"""The one function through which outside text reaches a terminal, and number formats."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from terrarium_core.numerals import fixed, percent

if TYPE_CHECKING:
    from terrarium_core.log.events import Usage
    from terrarium_core.log.summary import Summary

MAX_DECIMALS = 6

# C0 but tab and newline, DEL, C1, line separators, bidi marks and overrides, lone surrogates.
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
_IN_ASCII = {
    "✓": "+", "✗": "x", "⚠": "!", "−": "-", "–": "-", "≥": ">=", "≤": "<=", "≠": "!=", "→": "->",
    "…": "...", "’": "'", "‘": "'", "“": '"', "”": '"',
}  # fmt: skip


def _mark(match: re.Match[str]) -> str:
    code = ord(match[0])
    return chr(0x2400 + code) if code < 0x20 else "\ufffd"


def display(value: object, limit: int | None = None, *, one_line: bool = False) -> str:
    """Text that cannot control a terminal. Never pass the result through markup.

    Give it to ``Text``, ``Content`` or ``Segment``, or use ``markup=False``. It is cut to
    ``limit`` characters first, so the cost does not depend on the size of the text.
    """
    text = str(value)
    if limit is not None and len(text) > limit:
        text = f"{text[: max(limit - 1, 0)]}…"
    text = text.replace("\r\n", "\n").replace("\t", " " if one_line else "    ")
    return _UNSAFE.sub(_mark, text.replace("\n", " ↵ ") if one_line else text)


def in_ascii(error: UnicodeError) -> tuple[str, int]:
    """A codec's error handler. A plain ``?`` for ✓ and ✗ would read as an undetermined verdict."""
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end]
    return "".join(_IN_ASCII.get(each, "?") for each in lacking), error.end


def number(value: float) -> str:
    return fixed(value, grouped=True).rstrip("0").rstrip(".")


def decimals_for(values: Iterable[float]) -> int:
    """One number of decimals for a column: up to two, or more to give small values three digits."""

    def needed(value: float) -> int:
        most = min(MAX_DECIMALS, max(2, 2 - math.floor(math.log10(abs(value) or 1))))
        return len(f"{value:.{most}f}".rstrip("0").partition(".")[2])

    return max((needed(value) for value in values if math.isfinite(value)), default=0)


def roughly(figure: str, estimated: int) -> str:
    """A figure, marked if it rests on ``estimated`` tokens that no server counted."""
    return f"~{figure}" if estimated else figure


def money(cost: float | None, estimated: int = 0) -> str:
    if cost is None:
        return "cost unknown"
    return roughly(f"${cost:,.{2 if cost >= 1 or not cost else 4}f}", estimated)


def tokens_text(tokens: int | None, estimated: int) -> str:
    return "tokens unknown" if tokens is None else roughly(f"{tokens:,} tokens", estimated)


def spent_text(tokens: int | None, cost: float | None, estimated: int) -> str:
    share = f" ({estimated:,} estimated)" * bool(estimated)
    return f"{tokens_text(tokens, estimated)}{share}, {money(cost, estimated)}"


def usage_text(usage: Usage) -> str:
    return spent_text(usage.tokens, usage.cost, usage.estimated)


def place_text(run: Summary) -> str:
    """Which of its kind a run is: its seed, or an imported one's task and trial."""
    if not run.is_imported:
        return f"seed {run.seed}"
    labels, words = run.labels or {}, {"task": "task", "repeat": "trial"}
    named = (f"{word} {str(labels[key])[:60]}" for key, word in words.items() if key in labels)
    return ", ".join(named) or "no task"


def duration(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= size:
            return f"{seconds // size:.0f}{unit}"
    return f"{max(seconds, 0):.0f}s"


def answer_text(answer: object) -> str:
    """A scan's answer, or a label."""
    return "unknown" if answer is None else f"{answer:g}" if type(answer) is float else str(answer)


def scans_text(summary: Summary) -> str:
    scans = (summary.scans or {}).items()
    return ", ".join(f"{name} {answer_text(scan.answer)}" for name, scan in scans)


def score_text(summary: Summary) -> str:
    """A run's result in a few characters. A breach is marked, as a task can pass despite one."""
    mark = "⚠ " if summary.breached else ""
    if summary.verdict is not None:
        return mark + summary.verdict
    if summary.joint_reward is None:
        return ""
    share = summary.normalized_score
    if share is None:
        return mark + number(summary.joint_reward)
    bound = "" if summary.optimum_exact is not False else "≤" if share < 0 else "≥"
    return f"{mark}{number(summary.joint_reward)} ({bound}{percent(share)})"
