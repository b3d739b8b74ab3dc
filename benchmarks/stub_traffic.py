"""What the stub server was sent, and how much of that a prefix cache could have served."""

from __future__ import annotations

import bisect
import json
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from stub_formats import Json, conversation


def flatten(value: Any) -> str:
    """Concatenate the leaves of a JSON value, so that punctuation is not counted as prompt."""
    if isinstance(value, dict):
        return "".join(flatten(value[key]) for key in sorted(value, reverse=True))
    if isinstance(value, list):
        return "".join(map(flatten, value))
    return "" if value is None else f"{value}\n"


def prompt_text(request: Json) -> str:
    """The prompt in the order providers cache it: tools, instructions, conversation."""
    tools = json.dumps(request["tools"]) if request.get("tools") else None
    return flatten([tools, request.get("instructions"), conversation(request)])


def shared_prefix(a: str, b: str) -> int:
    low, high = 0, min(len(a), len(b))
    while low < high:
        middle = (low + high + 1) // 2
        if a[low:middle] == b[low:middle]:
            low = middle
        else:
            high = middle - 1
    return low


@dataclass
class Stats:
    """Bodies are kept until reset and analysed on demand, to keep replies cheap."""

    bodies: list[bytes] = field(default_factory=list)
    kinds: Counter[str] = field(default_factory=Counter)
    active: int = 0
    peak: int = 0

    def report(self) -> Json:
        """``prefix_fraction`` is an upper bound: real caches have a minimum size and a delay."""
        seen: list[str] = []
        total = shared = 0
        for body in self.bodies:
            prompt = prompt_text(json.loads(body))
            # In sorted order, the longest shared prefix is with an immediate neighbour.
            at = bisect.bisect(seen, prompt)
            neighbours = seen[max(at - 1, 0) : at + 1]
            shared += max((shared_prefix(prompt, other) for other in neighbours), default=0)
            total += len(prompt)
            seen.insert(at, prompt)
        return {
            "requests": len(self.bodies),
            "requests_by_kind": dict(self.kinds),
            "request_bytes": sum(map(len, self.bodies)),
            "peak_concurrent": self.peak,
            "prompt_chars": total,
            "uncached_chars": total - shared,
            "prefix_fraction": round(shared / total, 4) if total else 0.0,
        }
