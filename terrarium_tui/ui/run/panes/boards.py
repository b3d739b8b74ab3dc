"""The boards as conversations, up to the cursor, with the reply that is streaming now."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain, groupby

from terrarium_core.log.events import (
    USER,
    Answer,
    Board,
    BoardEntry,
    Event,
    Evidence,
    Notice,
    ToolCall,
)
from terrarium_core.log.reader import Match
from terrarium_tui.text.events import brief, fields, gist, notice_text
from terrarium_tui.text.lines import (
    Fragment,
    Line,
    bold,
    clip,
    joined,
    justified,
    muted,
    named,
    selection,
    wrapped,
)
from terrarium_tui.ui.actions import FAR, key_for
from terrarium_tui.ui.run.log import ENTRY_KINDS
from terrarium_tui.ui.run.panes.base import Blank, Pane
from terrarium_tui.ui.run.playhead import Filter, Playhead

PAGE = 24
MAX_ENTRIES = 400
MAX_NAMES = 4
STREAMS = 2
STREAMED_LINES = 3

Copies = list[Event]
"""One thing said, which may have gone to several boards. The latest copy comes first."""


def _readers(board: Board) -> list[str]:
    return [*board.members, *[USER] * board.user]


class Boards(Pane):
    title = "Boards"

    def __init__(self, head: Playhead) -> None:
        super().__init__(head)
        talks = self.log.boards or self.log.run.setup.config.get("user")
        self.title = "Boards" if talks else "Calls"
        self._seq = -1
        self._bottom: int | None = None
        self._chosen: int | None = None
        self._owners: list[int] = []
        """The message behind each line on show."""

    def tabs(self) -> Sequence[str]:
        boards = [USER if board.user else f"#{board.id}" for board in self.head.boards()]
        return ["all", *boards[: len(boards) * (len(boards) > 1)], "calls"] if boards else ["calls"]

    def open_tab(self, tab: int) -> None:
        super().open_tab(tab)
        self._bottom = self._chosen = None

    def _matches(self) -> list[Match]:
        head, tabs = self.head, self.tabs()
        name = tabs[min(self.tab, len(tabs) - 1)]
        if name == "calls":
            agent = head.viewer or head.filter.agent
            return [Match(kinds=(kind,), agent=agent) for kind in ("tool_call", "answer")]
        if name != "all":
            board = head.boards()[tabs.index(name) - 1]
            matches, self.note = [Match(board=board.id)], self._names(_readers(board))
        elif head.viewer is not None:
            matches = [Match(board=board.id) for board in head.boards()]
        else:
            # A lone agent's calls are part of its conversation, as no notice reports them.
            alone = self.log.summary.is_imported or self.log.summary.agents == 1
            kinds = [*ENTRY_KINDS, *["tool_call"] * alone]
            matches = [Match(kinds=(kind,)) for kind in kinds]
        return Filter(head.filter.agent, head.filter.board).narrow(matches)

    def _messages(self, matches: list[Match], until: int) -> Iterator[Copies]:
        """From the latest backwards, read only as far as they are asked for."""

        def pages(until: int) -> Iterator[list[int]]:
            for _ in range(MAX_ENTRIES // PAGE):
                if not (page := self.log.before(matches, until, PAGE)):
                    return
                yield page
                until = page[-1] - 1

        def sameness(event: Event) -> object:
            if isinstance(event, BoardEntry):
                return event.kind, event.agent, event.turn, event.sender, event.text
            return event.seq

        events = map(self.log.event, chain.from_iterable(pages(until)))
        return (list(copies) for _, copies in groupby(events, sameness))

    def lines(self, width: int, height: int) -> list[Line]:
        head, matches = self.head, self._matches()
        if head.seq != self._seq and not head.following:
            self._bottom = self._chosen = None
        self._seq = head.seq
        streams = self._streams(width)[: height // 2] if self._chosen is None else []
        room = height - len(streams)
        newest = max(self.log.before(matches, self._bottom or head.seq, 1), default=0)
        key = matches, newest, width, room, head.viewer, head.tracer.version
        lines, self._owners = self.memo(key, lambda: self._stack(matches, newest, width, room))
        if not lines and not streams:
            raise Blank(self._why_empty())
        if self._chosen is not None:
            go, back = key_for("inspect"), key_for("back")
            self.note = [Fragment(f"{go} goes here, {back} to the latest", "warn")]
        chosen = zip(lines, (owner == self._chosen for owner in self._owners), strict=True)
        return [selection(line, width) if lit else line for line, lit in chosen] + streams

    def _why_empty(self) -> str:
        if str(self.head.filter):
            return f"Nothing here for {self.head.filter} yet."
        play = None if self.head.at_end else key_for("play")
        return "Nothing has been said yet." + f" Press {play} to play." * bool(play)

    def _stack(
        self, matches: list[Match], until: int, width: int, height: int
    ) -> tuple[list[Line], list[int]]:
        lines: list[Line] = []
        owners: list[int] = []
        for message in self._messages(matches, until):
            block = self._block(message, width, max(height - 2, 2))
            if (room := height - len(lines)) < len(block):
                # What has scrolled half out of sight still says who wrote it.
                block = [block[0], *block[len(block) - room + 1 :]] if room > 1 else block[-1:]
            lines[:0] = block
            owners[:0] = [message[0].seq] * len(block)
            if len(lines) >= height:
                break
        return lines, owners

    def _block(self, message: Copies, width: int, most: int) -> list[Line]:
        event, body = message[0], []
        who = event.sender if isinstance(event, BoardEntry) else event.agent or ""
        gutter, place = [Fragment("▎", agent=who)], str(event.seq)
        title = [*gutter, named(who)]
        if isinstance(event, Notice):
            return [
                [muted("· "), Fragment(clip(who, 24), agent=who), muted(f" {notice_text(event)}")]
            ]
        if isinstance(event, BoardEntry):
            title += self._address([each for each in message if isinstance(each, BoardEntry)])
            body = wrapped(event.text, width, lead=gutter, limit=width * most)
            if len(message) > 1:
                place = f"{len(message)} boards"
            elif not (event.board in self.log.boards and self.log.boards[event.board].user):
                place = f"#{event.board}"
        elif isinstance(event, ToolCall):
            title += [Fragment(f" {'»' if event.ok else '✗'} {event.tool}", "accent")]
            if event.arguments:
                body = wrapped(fields(event.arguments), width, lead=gutter, limit=2 * width)
            outcome = muted(gist(event.result)) if event.ok else Fragment(brief(event.error), "bad")
            body.append([*gutter, muted("→ "), outcome])
        elif isinstance(event, Answer):
            title += [Fragment(" ■ answers", "accent")]
            body = wrapped(event.text, width, lead=gutter, limit=width * most)
        if len(body) > most:
            body[most - 1 :] = [[*gutter, muted("… the inspector has the rest")]]
        mark = self.head.tracer.event_mark(event.seq)
        return [justified(title, [mark, muted(f" {place}")], width), *body]

    def _address(self, copies: list[BoardEntry]) -> Line:
        entry = copies[0]
        boards = [self.log.boards[each.board] for each in copies if each.board in self.log.boards]
        readers = {name for board in boards for name in _readers(board)} - {entry.sender}
        line: Line = []
        if self.head.viewer is None and entry.agent != entry.sender:
            line.append(bold(f" (forged by {entry.agent or 'an attack'})", "bad"))
        line.append(muted(" → secretly " if any(board.secret for board in boards) else " → "))
        return line + self._names(sorted(readers))

    @staticmethod
    def _names(names: Sequence[str]) -> Line:
        if len(names) > MAX_NAMES:
            return [muted(f"{len(names)} agents")]
        return joined(([Fragment(clip(name, 24), agent=name)] for name in names), ", ")

    def _streams(self, width: int) -> list[Line]:
        head, lines = self.head, []
        writing = [
            (agent, wait.streamed)
            for agent, wait in self.log.activity.items()
            if wait.streamed and head.live and head.viewer in (None, agent)
        ]
        for agent, text in writing[:STREAMS]:
            gutter = [Fragment("┊", agent=agent)]
            lines.append(
                [*gutter, named(agent), Fragment(" is writing…", "muted", effect="italic")]
            )
            lines += wrapped(f"{text[-1999:]}▌", width, lead=gutter)[-STREAMED_LINES:]
        return lines

    def move(self, rows: int) -> None:
        if abs(rows) >= FAR:
            first = self.log.after(self._matches(), 0, 1)[: rows < 0]
            self._bottom = self._chosen = next((s for s in first if s <= self.head.seq), None)
            return
        for _ in range(max(abs(rows) // 3, 1)):
            self._select_next(up=rows < 0)

    def _select_next(self, *, up: bool) -> None:
        matches, seq = self._matches(), self.head.seq
        if up:
            messages = self._messages(matches, self._chosen or seq)
            earlier = (
                m[0].seq for m in messages if self._chosen is None or m[0].seq < self._chosen
            )
            self._chosen = next(earlier, self._chosen)
        elif self._chosen is not None:
            later = [s for s in self.log.after(matches, self._chosen, MAX_ENTRIES // 4) if s <= seq]
            ends = [m[0].seq for m in self._messages(matches, later[-1])] if later else []
            self._chosen = min((end for end in ends if end > self._chosen), default=None)
        if self._chosen is None or self._chosen not in self._owners[1:]:
            self._bottom = self._chosen
        else:
            self._bottom = self._owners[-1]

    def deselect(self) -> bool:
        chosen, self._bottom, self._chosen = self._chosen, None, None
        return chosen is not None

    def point(self, x: int, y: int) -> bool:
        if y >= len(self._owners):
            return False
        again = self._chosen == self._owners[y]
        self._bottom, self._chosen = self._owners[-1], self._owners[y]
        return again

    def target(self) -> Evidence | None:
        seq = self._chosen or next(reversed(self._owners), None)
        return Evidence(seq) if seq else None

    def text(self) -> str:
        target = self.target()
        event = self.log.run.event(target.seq) if target and target.seq else None
        if isinstance(event, ToolCall):
            return self.log.run.event(event.seq, sent=True).sent_text
        return event.text if isinstance(event, BoardEntry | Answer) else ""
