"""How bookmarks, labels, notes, tags and deletions are worded, in commands and in the lab."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from terrarium_core.errors import counted
from terrarium_core.numerals import fixed
from terrarium_tui.text.figures import estimate_text, size_text
from terrarium_tui.text.listing import labels_text

if TYPE_CHECKING:
    from terrarium_core.deleting import Deletion
    from terrarium_core.log.annotations import Annotations
    from terrarium_core.scanning.labels import Agreement

NAMES_SHOWN = 8


def annotation_text(annotations: Annotations, seq: int | None) -> str:
    """The labels and the notes of one event, or with ``None`` of the whole run."""
    labels = labels_text(annotations.labels.get(seq))
    return " · ".join(filter(None, [labels, *annotations.notes.get(seq, ())]))


def agreement_text(agreement: Agreement) -> str:
    figures = [f"{estimate_text(agreement.share)} {size_text(agreement.share)}"]
    if agreement.kappa is not None:
        figures.append(f"kappa {fixed(agreement.kappa)}")
    if agreement.mean_distance is not None:
        figures.append(f"mean distance {fixed(agreement.mean_distance)}")
    return "; ".join(figures)


def deletion_size(deletion: Deletion) -> str:
    sweeps = [counted(len(deletion.sweeps), "sweep")] * bool(deletion.sweeps)
    return " and ".join([*sweeps, counted(len(deletion.runs), "run")])


def deletion_text(plan: Deletion, titles: Mapping[str, str]) -> str:
    """What is put to the user before anything goes. ``titles`` are those of runs, by path."""
    going = [titles.get(path) or Path(path).stem for path in (*plan.sweeps, *plan.runs)]
    lines = [f"  {name}" for name in going[:NAMES_SHOWN]]
    lines += [f"  … and {len(going) - NAMES_SHOWN:,} more"] * (len(going) > NAMES_SHOWN)
    remarks = [
        "Their blame results and earlier attempts go too." * bool(plan.beside),
        f"Kept, as another sweep has them: {counted(len(plan.shared), 'run')}." * bool(plan.shared),
        *(f"The sweep {Path(path).stem} will lack some runs." for path in plan.thinned[:3]),
        *refusals(plan.refused),
        "This cannot be undone.",
    ]
    return "\n".join([*lines, "", *filter(None, remarks)])


def refusals(refused: Mapping[str, str]) -> list[str]:
    """A sentence for each reason, with the file's name if only one has that reason."""
    names = {reason: Path(path).stem for path, reason in refused.items()}
    return [
        f"{names[reason] if times == 1 else f'{times:,} files'} left alone: {reason}."
        for reason, times in Counter(refused.values()).most_common(NAMES_SHOWN)
    ]
