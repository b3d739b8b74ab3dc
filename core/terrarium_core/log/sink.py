"""Where the engine sends what happens."""

from __future__ import annotations

from terrarium_core.log.events import Event


class Sink:
    """A receiver of events, texts, recordings and checkpoints. This one keeps nothing."""

    def event(self, event: Event) -> None: ...

    def text(self, ref: str, text: str) -> None: ...

    def recording(self, turn: int, call: int, data: object) -> None: ...

    def checkpoint(self, seq: int, snapshot: bytes) -> None: ...

    def meta(self, key: str, value: object) -> None: ...

    def flush(self) -> None: ...


class MemorySink(Sink):
    """Keeps the events and prompt texts of a run that has no file."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.texts: dict[str, str] = {}

    def event(self, event: Event) -> None:
        self.events.append(event)

    def text(self, ref: str, text: str) -> None:
        self.texts[ref] = text
