"""The figures and sentences that compare two runs, for ``diff`` and the lab to lay out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple

from terrarium_core.analysis.comparison import (
    Comparison,
    CriterionPair,
    Effort,
    Pair,
    RowDifference,
)
from terrarium_core.analysis.edits import Edit, word_edits
from terrarium_core.analysis.metrics import attack_outcome
from terrarium_core.analysis.settings import SettingDifference
from terrarium_core.errors import counted
from terrarium_core.log.summary import Summary
from terrarium_core.numerals import percent
from terrarium_tui.text.display import display, money, number, place_text, roughly
from terrarium_tui.text.events import VERDICTS, cell_text
from terrarium_tui.text.lines import Fragment, Line, bold, flowed, muted, pretty
from terrarium_tui.text.names import condition_text

LEAD_IN = 10
CONTEXT_CHARS = 70
"""How much unchanged text is kept on each side of a change."""
MAX_EDIT_CHARS = 20_000

_LOOKS = {"removed": Fragment("[-{}-]", "bad"), "added": Fragment("{{+{}+}}", "good")}
EDITS_LEGEND = [Fragment("[-only in A-]", "bad"), Fragment(" "), Fragment("{+only in B+}", "good")]


class Versus(NamedTuple):
    """One thing as each run has it."""

    name: str
    a: Fragment
    b: Fragment

    @property
    def same(self) -> bool:
        return self.a == self.b


def _figures(run: Summary, effort: Effort) -> dict[str, str | float | None]:
    share, modelled = run.normalized_score, effort.model_calls > 0
    return {
        "condition": condition_text(run.labels) or None,
        "status": run.status,
        "played by": run.model,
        "seed": None if run.is_imported else str(run.seed),
        "transcript": place_text(run) if run.is_imported else None,
        "verdict": run.verdict,
        "attack": "⚠ breached" if run.breached else attack_outcome(run),
        "joint reward": run.joint_reward,
        "normalised": None if share is None else percent(share),
        "events": effort.events,
        "tool calls": effort.tool_calls,
        "refused": effort.refused_calls,
        "model calls": effort.model_calls,
        "tokens": None if effort.tokens is None else roughly(f"{effort.tokens:,}", run.estimated),
        "cost": money(effort.cost, run.estimated) if modelled else None,
        "model seconds": effort.model_seconds if modelled else None,
        "tool ms": effort.tool_seconds and effort.tool_seconds * 1000,
    }


def figures(found: Comparison) -> Iterator[Versus]:
    """Scores, work and spending, leaving out what neither run has."""
    a, b = map(_figures, (found.a, found.b), found.effort)
    for name, both in ((name, (a[name], b[name])) for name in a):
        if both != (None, None):
            texts = (number(v) if isinstance(v, int | float) else v or "–" for v in both)
            yield Versus(name, *map(Fragment, texts))


def caveat(found: Comparison) -> str:
    differing = ", ".join(found.different_hashes)
    return differing and f"The runs are not like for like. Different: {differing}."


def edited(edits: Sequence[Edit]) -> Line:
    """Changes in the brackets of ``git diff --word-diff``, with a little text around each."""
    line = []
    for place, (kind, text) in enumerate(edits):
        if look := _LOOKS.get(kind):
            words = text.rstrip("\n") or "↵"
            whole = look.text.format(display(words, MAX_EDIT_CHARS))
            line += [look._replace(text=whole), Fragment("\n" * text.endswith("\n"))]
        else:
            line.append(muted(_around(text, after=place > 0, before=place < len(edits) - 1)))
    return line


def _around(text: str, *, after: bool, before: bool) -> str:
    """Of an unchanged text, the start that comes ``after`` a change and the end ``before`` one."""
    if len(text) <= CONTEXT_CHARS * (after + before) + LEAD_IN:
        return text
    head, tail = text[:CONTEXT_CHARS], text[-CONTEXT_CHARS:]
    head = head.partition("\n")[0] if "\n" in head else head.rpartition(" ")[0] or head
    tail = tail.partition("\n" if "\n" in tail[:-1] else " ")[2] or tail
    return (
        (head and f"{head} ") * after
        + "…" * after
        + "\n" * (after and before)
        + f"… {tail}" * before
    )


def edited_parts(parts: Mapping[str, Sequence[Edit]], width: int) -> Iterator[Line]:
    for name, edits in parts.items():
        line = edited(edits)
        line[-1] = line[-1]._replace(text=line[-1].text.rstrip("\n"))
        is_long = any("\n" in each.text for each in line)
        yield from flowed([bold(name), Fragment("\n" if is_long else "  "), *line], width, hang=2)


def event_edits(pair: Pair) -> dict[str, list[Edit]]:
    """The fields in which two events differ. A hash says only that what it stands for does."""
    found = {}
    for name, (a, b) in pair.differences.items():
        if name == "world_hash":
            found["first state"] = [Edit("same", "Its tables differ.")]
        else:
            found[name] = _value_edits(a, b)
    return found


def _value_edits(a: object, b: object) -> list[Edit]:
    texts = [pretty(a), pretty(b)]
    if a in (None, "") or b in (None, ""):
        return [Edit("added", texts[1]) if a in (None, "") else Edit("removed", texts[0])]
    if texts[0] == texts[1]:  # A number and its text.
        texts = [repr(a), repr(b)]
    if all(" " in text for text in texts):
        return word_edits(*texts)
    return [Edit("removed", texts[0]), Edit("same", " "), Edit("added", texts[1])]


def setting_lines(setting: SettingDifference, width: int) -> Iterator[Line]:
    return edited_parts({setting.key: _value_edits(setting.a, setting.b)}, width)


def verdicts(pair: CriterionPair) -> Versus:
    sides = pair.a, pair.b
    judged = " (judged by a model)" * any(c and c.family == "llm_judge" for c in sides)
    return Versus(pair.id + judged, *(VERDICTS[c.verdict] if c else muted("–") for c in sides))


def rows_title(found: Comparison) -> Fragment:
    if found.rows is None:
        return muted("The worlds differ, so their rows cannot be compared.")
    return bold(f"{counted(len(found.rows), 'row')} left different")


def values(name: str, a: object, b: object) -> Versus:
    """Two values that differ. Long ones are shown from just before the place where they part."""
    texts = [cell_text(a), cell_text(b)]
    if texts[0] == texts[1]:  # Rounded numbers, or a number and its text.
        texts = [repr(a), repr(b)]
    alike = next((n for n, (x, y) in enumerate(zip_longest(*texts)) if x != y), 0)
    start = alike - LEAD_IN if alike > 2 * LEAD_IN else 0
    return Versus(name, *(Fragment("…" * bool(start) + text[start:]) for text in texts))


def cells(row: RowDifference) -> list[Versus]:
    """The columns that differ, or the whole row where only one run has it."""
    if row.a is not None and row.b is not None:
        return [values(column, row.a.get(column), row.b.get(column)) for column in row.columns]
    whole = " ".join(f"{k}={v}" for k, v in (row.a or row.b or {}).items() if v not in ("", None))
    return [Versus("row", *(Fragment(whole if side else "absent") for side in (row.a, row.b)))]
