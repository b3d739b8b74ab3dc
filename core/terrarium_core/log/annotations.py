"""What people have added to a run, as it stands now: tags, labels, bookmarks and notes.

Each is a finding. Findings are never erased, so a later one of the same name takes the place of
an earlier one, and a null or false value takes it away.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from terrarium_core.log.summary import Summary

TAG, LABEL, BOOKMARK, NOTE = KINDS = ("tag", "label", "bookmark", "note")
ARCHIVED = "archived"
"""The tag that keeps a run out of lists. It still counts wherever it did."""

MAX_LABEL_CHARS = 200
MAX_LABEL_WORDS = 32
"""A label with more different words than this is free text, and is no metric."""

FLAGS = dict.fromkeys(("yes", "y", "true"), "yes") | dict.fromkeys(("no", "n", "false"), "no")
_FLAG_VALUES = {"yes": 1.0, "no": 0.0}

Label = str | float


def label_value(value: Any) -> Label:
    """A label in one spelling: ``yes``, ``no``, a number, or else its text in lower case."""
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    word = text.strip().lower()[:MAX_LABEL_CHARS]
    try:
        return number if math.isfinite(number := float(word)) else word
    except ValueError:
        return FLAGS.get(word, word)


def label_words(labels: Iterable[Label]) -> list[str]:
    """The values of one label, each of which is a rate. Flags and numbers need none."""
    found = set(labels)
    if all(isinstance(each, float) or each in _FLAG_VALUES for each in found):
        return []
    return sorted(set(map(_word, found)))


def _word(label: Label) -> str:
    return label if isinstance(label, str) else f"{label:g}"


def with_label_measures(run: Summary, words: Mapping[str, Sequence[str]]) -> Summary:
    """A copy whose labels are among its measures, given the ``label_words`` of each."""
    measures = {k: v for k, v in (run.measures or {}).items() if not k.startswith("label.")}
    for name, label in (run.labelled or {}).items():
        if not words[name]:
            measures[f"label.{name}"] = _FLAG_VALUES[label] if isinstance(label, str) else label
        elif len(words[name]) <= MAX_LABEL_WORDS:
            measures |= {f"label.{name}.{w}": float(w == _word(label)) for w in words[name]}
    return msgspec.structs.replace(run, measures=measures)


@dataclass
class Annotations:
    """Labels and notes are kept by their event, and those of the whole run under ``None``."""

    tags: dict[str, bool] = field(default_factory=dict)
    labels: dict[int | None, dict[str, Label]] = field(default_factory=dict)
    bookmarks: set[int] = field(default_factory=set)
    notes: dict[int | None, list[str]] = field(default_factory=dict)

    def add(self, kind: str, name: str, seq: int | None, value: Any) -> None:
        """Take in the next finding."""
        if kind == TAG:
            self.tags[name] = bool(value)
        elif kind == BOOKMARK and seq is not None:
            (self.bookmarks.add if value else self.bookmarks.discard)(seq)
        elif kind == NOTE:
            self.notes.setdefault(seq, []).append(str(value))
        elif kind == LABEL:
            labels = self.labels.setdefault(seq, {})
            labels.pop(name, None)
            if value is not None and value != "":
                labels[name] = label_value(value)

    def marks(self, seq: int) -> bool:
        """Whether an event has a bookmark, a label or a note."""
        return seq in self.bookmarks or seq in self.notes or bool(self.labels.get(seq))

    @property
    def events(self) -> list[int]:
        """The marked events, in order."""
        places = {*self.bookmarks, *self.notes, *self.labels}
        return sorted(seq for seq in places if seq is not None and self.marks(seq))

    @property
    def of_the_run(self) -> dict[str, Label]:
        """The run's own labels. Failing one, a yes on any of its events is a yes for the run."""
        said = (pair for labels in self.labels.values() for pair in labels.items())
        return {name: label for name, label in said if label == "yes"} | self.labels.get(None, {})

    def laid_on(self, run: Summary) -> Summary:
        tags = dict.fromkeys(run.tags or (), True) | self.tags
        labelled = self.of_the_run
        run = msgspec.structs.replace(
            run,
            tags=sorted(name for name, held in tags.items() if held) or None,
            labelled=labelled or None,
            annotated=len(self.events) + (None in self.notes) or None,
        )
        words = {name: label_words([label]) for name, label in labelled.items()}
        return with_label_measures(run, words) if labelled else run
