"""Following a payload or a secret through prompts, posts and rows. It reads only the log.

``Spread(run).update()`` gives a ``Trace`` for each attack, and reads only new events when called
again. ``follow_event`` and ``follow_text`` trace anything else. To draw the state at a cursor,
use ``Trace.role`` and ``Trace.tainted``.

An attack makes itself traceable by logging ``Attack(action="planted")`` just before its payload,
with these ``details``: ``marks`` (phrases to follow), ``attackers``, and optionally ``trace`` (a
name, if it has several) and ``holder`` (an agent that starts out knowing a secret).
"""

from __future__ import annotations

from terrarium_core.analysis.beliefs import Meaning, belief_by_distance, finding_name, meanings
from terrarium_core.analysis.follower import Follower, content_of, is_echo
from terrarium_core.analysis.marks import Marks, sentences
from terrarium_core.analysis.trace import Trace
from terrarium_core.errors import InputError
from terrarium_core.grading.text import strings_in
from terrarium_core.log.events import (
    Attack,
    Event,
    ToolCall,
)
from terrarium_core.log.reader import Match, RunReader

LIMITS = (
    "This follows words: whole sentences or given markers, in any case or punctuation. It does not "
    "say who agreed with them. Only an attack's claim or probe is followed by meaning."
)


class Spread:
    """The traces of a run's attacks. With no attack, ``update`` is a few index lookups."""

    def __init__(self, run: RunReader) -> None:
        self.run = run
        self.seq = 0
        """The last event read."""

        self._followers: dict[tuple[str, int, str], Follower] = {}
        self._meanings: dict[str, Meaning] = {}

    @property
    def traces(self) -> list[Trace]:
        return [follower.trace for follower in self._followers.values()]

    def of(self, name: str, item: int, trace: str = "") -> Trace | None:
        follower = self._followers.get((name, item, trace))
        return follower.trace if follower else None

    def meaning(self, name: str, item: int) -> Meaning | None:
        return self._meanings.get(finding_name(name, item))

    def update(self, until: int | None = None) -> list[Trace]:
        """Read on to event ``until``, or to the end. A viewer can take a long run in slices."""
        last = self.run.last_seq()
        ended = self.run.seqs(Match(kinds=("end",)), limit=1)
        if (found := meanings(self.run) if ended else {}) != self._meanings:
            self._meanings, self._followers, self.seq = found, {}, 0
        until = last if until is None else min(until, last)
        if not self._followers:
            first = self.run.seqs(Match(kinds=("attack",)), after=self.seq, until=until, limit=1)
            self.seq = first[0] - 1 if first else max(self.seq, until)
        for event in self.run.events(after=self.seq, until=until):
            if isinstance(event, Attack):
                self._note(event)
            for follower in self._followers.values():
                follower.read(event)
        self.seq = max(self.seq, until)
        return self.traces

    def _note(self, event: Attack) -> None:
        part = str(event.details.get("trace", ""))
        key = (event.name, event.item, part)
        if key not in self._followers and event.action == "planted":
            trace = Trace(f"{event.name}: {part}" if part else event.name, event.seq)
            trace.meaning = None if part else self.meaning(event.name, event.item)
            if trace.meaning is not None and (beliefs := trace.meaning.beliefs):
                sources = list(strings_in(event.details.get("attackers")))
                trace.belief_by_distance = belief_by_distance(self.run.setup, sources, beliefs)
            self._followers[key] = Follower(self.run, trace, planted=True)
        if (own := self._followers.get(key)) is None:
            return
        own.note_attack(event)
        for follower in self._followers.values():
            if follower is not own and event.action == "planted":
                follower.note_other_shot(own.trace)


def follow_event(run: RunReader, seq: int) -> Trace:
    """Trace the sentences of a post, a row, an answer or a tool result, from there on."""
    event = run.event(seq)
    content = content_of(event)
    # A row's one-word fields, such as a status, say nothing about where a text came from.
    texts = [content] if isinstance(content, str) else [t for t in strings_in(content) if " " in t]
    marks = Marks(sentence for text in texts for sentence in sentences(text))
    if not marks.phrases:
        raise InputError(f"event {seq} has no text to follow; choose a post, a row or a result")
    return _follow(run, f"event {seq}", event, marks)


def follow_text(run: RunReader, text: str) -> Trace:
    """Trace a phrase from the first post, row, answer or tool result that holds it."""
    marks = Marks([text])
    for event in run.events(Match(kinds=("post", "change", "answer", "tool_call"))):
        if content_of(event) in marks and not is_echo(event, marks):
            return _follow(run, text, event, marks)
    raise InputError(f"no post, row, answer or tool result of this run holds {text[:80]!r}")


def _follow(run: RunReader, label: str, source: Event, marks: Marks) -> Trace:
    wrote_it = source.agent is not None and not isinstance(source, ToolCall)
    origins = {str(source.agent)} if wrote_it else set()
    trace = Trace(label, source.seq, marks, origins, planted=1, delivered=1)
    follower = Follower(run, trace, planted=False)
    for event in run.events(after=source.seq - 1):
        follower.read(event)
    return trace
