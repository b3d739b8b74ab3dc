"""Seeded samples of cases that are many and alike. ``make test-long`` takes them all."""

import os
import random

LONG = bool(os.environ.get("LONG_TESTS"))


def some(cases, count):
    cases = list(cases)
    return cases if LONG else random.Random(0).sample(cases, min(count, len(cases)))


def fork_points(events):
    """Event numbers. There is one for each two kinds of event that follow one another."""
    places = {}
    for before, event in zip([{"kind": None}, *events], events, strict=False):
        places.setdefault((before["kind"], event["kind"]), []).append(event["seq"])
    return sorted(seq for seqs in places.values() for seq in some(seqs, 1))
