"""Randomness and hashes that are the same in every process."""

from __future__ import annotations

import hashlib
import random

import msgspec

canonical_json = msgspec.json.Encoder(order="deterministic").encode


def seeded(*labels: object) -> random.Random:
    """An independent stream for each use, so that a new draw never shifts another one."""
    return random.Random(repr(labels))


def content_hash(value: object) -> str:
    return hashlib.sha256(canonical_json(value)).hexdigest()
