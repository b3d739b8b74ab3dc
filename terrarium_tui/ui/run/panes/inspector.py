"""The event at the cursor, the exact prompt behind it, and who wrote that prompt."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice

from terrarium_core.log.events import Event, Evidence, ModelRequest
from terrarium_core.log.prompts import Passage, Prompt, stored_prompt
from terrarium_core.log.reader import RunReader
from terrarium_tui.text.lines import (
    Fragment,
    Line,
    bar,
    bold,
    compact,
    fitted,
    muted,
    padded,
    wrapped,
)
from terrarium_tui.ui.run.details import details
from terrarium_tui.ui.run.panes.base import Blank, Link, Page
from terrarium_tui.ui.run.panes.timeline import event_json

TABS = ("event", "prompt", "authors", "json")
ROLES = {"reply": "assistant", "result": "tool result"}
MAX_PASSAGE_CHARS = 100_000
MAX_LINES = 20_000


class Inspector(Page):
    title = "Inspector"
    _subject = 0

    def tabs(self) -> Sequence[str]:
        return TABS

    def suit(self, event: Event | None) -> None:
        """Open the tab that says most about an event."""
        self.open_tab(TABS.index("prompt" if isinstance(event, ModelRequest) else "event"))

    def _request(self) -> ModelRequest | None:
        """The last prompt of the cursor's turn."""
        event = self.head.now.event
        if event is None:
            return None
        own = event.turn is not None or event.kind in ("model_request", "model_reply")
        request = self.log.latest(ModelRequest, event.seq, turn=event.turn) if own else None
        return request if request and self.head.knows(request) else None

    def rows(self, width: int, height: int) -> list[Line]:
        head, event, name = self.head, self.head.now.event, TABS[self.tab]
        if event is None:
            raise Blank("Waiting for the first event…")
        if not head.knows(event) or (name == "json" and head.viewer is not None):
            self.hide("this")
        subject = event if name in ("event", "json") else self._request()
        if subject is None:
            raise Blank("No prompt led to this event. Step to a prompt, a reply or a call.")
        if name == "authors":
            self.hide("who really wrote its prompt")
        if self._subject != subject.seq:
            self._subject = subject.seq
            self.rewind()
        key = name, subject.seq, width, head.viewer
        if name == "event":
            return self.memo(key, lambda: details(head, event, width))
        return self.fetch(key, lambda run: self._make(run, *key))

    def _make(
        self, run: RunReader, name: str, seq: int, width: int, viewer: str | None
    ) -> list[Line]:
        event = run.event(seq)
        if name == "json" or not isinstance(event, ModelRequest):
            return _text_lines(event_json(event), width, [])
        prompt = stored_prompt(run, event)
        if name == "authors":
            return list(_author_rows(prompt, width))
        lines = list(islice(_prompt_lines(prompt, width, omniscient=viewer is None), MAX_LINES + 1))
        if len(lines) > MAX_LINES:
            lines[-1] = [Fragment("… save the prompt to read the rest", "warn")]
        return lines

    def target(self) -> Evidence | None:
        return super().target() if self._linked else None

    def text(self) -> str:
        request, event = self._request(), self.head.now.event
        if TABS[self.tab] == "prompt" and request is not None:
            messages = _messages(stored_prompt(self.log.run, request))
            return "\n".join(
                f"--- {role} ---\n{''.join(p.text for p in ps)}" for role, ps in messages
            )
        if TABS[self.tab] == "authors" or event is None or self.head.viewer is not None:
            return super().text()
        return event_json(self.log.run.event(event.seq))


def _messages(prompt: Prompt) -> Iterator[tuple[str, list[Passage]]]:
    if prompt.system or prompt.opening:
        yield "system", [Passage("system", prompt.system)]
    yield from prompt.messages
    if prompt.tools:
        yield "tools", [Passage("tools", "\n".join(map(compact, prompt.tools)))]


def _rule(title: str, width: int) -> Line:
    return fitted([bold(f"── {title} ", "accent")], width, muted("─"))


def _text_lines(text: str, width: int, lead: Line) -> list[Line]:
    lines = wrapped(text.removesuffix("\n"), width, lead=lead, limit=MAX_PASSAGE_CHARS)
    if (rest := len(text) - MAX_PASSAGE_CHARS) > 0:
        lines.append([Fragment(f"… {rest:,} more characters; save to read them", "warn")])
    return lines


def _prompt_lines(prompt: Prompt, width: int, *, omniscient: bool) -> Iterator[Line]:
    cut = [("cut from the context; the model did not see this", prompt.cut)]
    for role, passages in [*_messages(prompt), *(cut if prompt.cut and omniscient else ())]:
        yield _rule(role, width)
        for passage in passages:
            authored = passage.author is not None and omniscient
            gutter = Fragment("▎", agent=passage.author) if authored else Fragment(" ")
            yield from _text_lines(passage.text, width, [gutter])


def _author_rows(prompt: Prompt, width: int) -> Iterator[Line]:
    from terrarium_core.analysis.authors import context_by_author

    shares = context_by_author(prompt)
    total = sum(share.chars for share in shares) or 1
    yield [muted(f"{total:,} characters, by who wrote them")]
    for share in shares:
        filled = bar(share.chars / total, max(min(width - 30, 30), 0), agent=share.author)
        name = Fragment(padded(share.author, 15), agent=share.author)
        line = [name, Fragment(f"{share.chars:>8,} ")]
        link = next(map(Evidence, reversed(share.events or share.cut_events)), None)
        yield Link([*line, *filled, muted(f" {share.chars / total:.0%}")], link)
        if share.cut_chars:
            yield Link([Fragment(f"{'  cut':<15}{share.cut_chars:>8,}", "warn")], link)
