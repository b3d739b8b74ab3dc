"""What a log adds up to, event by event. It needs no world, so it holds for any stored run."""

from __future__ import annotations

import hashlib
from collections import Counter

from terrarium_core.log.events import End, Event, Fault, ModelReply, Score, ToolCall, TurnStarted
from terrarium_core.log.faults import GARBLED


class Tally:
    def __init__(self) -> None:
        self.seq = 0
        self.turns = 0
        self.score: Score | None = None
        self.end: End | None = None
        self.faults: Counter[str] = Counter()
        self.last_fault: Fault | None = None
        self.answered: set[str | None] = set()
        """The agents whose players ever wrote anything."""
        self.began: dict[str | None, int] = {}
        """The event that began each agent's latest turn."""
        self._hash = hashlib.sha256()

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()

    def add(self, event: Event) -> None:
        self.seq += 1
        self._hash.update(event.fingerprint())
        if event.turn is not None and event.turn > self.turns:
            self.turns = event.turn
        if type(event) is Score:
            self.score = event
        elif type(event) is TurnStarted:
            self.began[event.agent] = self.seq
        elif type(event) is ModelReply:
            wrote = event.text or event.calls or event.reasoning
            usage = event.usage or event.saved
            if event.purpose == "turn" and (wrote or (usage and usage.output)):
                self.answered.add(event.agent)
        elif type(event) is ToolCall:  # A program may act with no model.
            self.answered.add(event.agent)
        elif type(event) is Fault:
            self.last_fault = event
            if event.code in GARBLED:
                self.answered.add(event.agent)
            self.faults[event.code] += 1
        elif type(event) is End:
            self.end = event
