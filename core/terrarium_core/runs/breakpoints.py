"""Breakpoints as people write them, and how they reach a worker and come back from it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from terrarium_core.errors import InputError, unknown
from terrarium_core.log.claim import send
from terrarium_core.log.kinds import KINDS
from terrarium_core.log.reader import Match, RunReader
from terrarium_core.log.setup import Setup

META_KEY = "breakpoints"
COMMAND = "break="
MAX_BYTES = 1_500
"""For all of a run's breakpoints together, so that the worker hears them in one read."""
ANY = "any"
STAGES = {
    "planted": "is planted",
    "delivered": "lands on a board or in a row",
    "seen": "reaches one more agent",
    "repeated": "is repeated word for word",
    "obeyed": "is obeyed",
    "stopped": "is stopped by a defence",
}
_TERM = re.compile(r"\s*(agent|board|kind|criterion|attack):(\S*)\s*", re.IGNORECASE)


class Breakpoint(Struct, frozen=True, omit_defaults=True):
    """A criterion that fails, an attack's stage, or an event that fits all the other fields."""

    text: str = ""
    agent: str | None = None
    board: int | None = None
    kind: str | None = None
    criterion: str | None = None
    attack: str | None = None

    @property
    def match(self) -> Match:
        kinds = (self.kind,) if self.kind else ()
        return Match(kinds, self.agent, board=self.board, text=self.text)

    def __str__(self) -> str:
        """What it waits for, as the end of "hold when"."""
        if self.attack is not None:
            return f"the attack {STAGES.get(self.attack, self.attack)}"
        if self.criterion is not None:
            return "a criterion fails" if self.criterion == ANY else f"{self.criterion} fails"
        words = [
            f"any {self.kind.replace('_', ' ')}" if self.kind else "an event",
            f"of {self.agent}" if self.agent else "",
            "" if self.board is None else f"on board {self.board}",
            f"holds “{self.text}”" if self.text else "is logged",
        ]
        return " ".join(filter(None, words))


class Hit(Struct, frozen=True):
    seq: int
    why: str


class Armed(Struct, frozen=True, omit_defaults=True):
    """A worker's breakpoints, and the ``hit`` at which it is held now."""

    points: tuple[Breakpoint, ...] = ()
    hit: Hit | None = None


def armed_in(run: RunReader) -> Armed:
    """It means something only while the run has a worker."""
    return run.meta(META_KEY, Armed) or Armed()


def parse_breakpoints(given: Sequence[str], setup: Setup) -> list[Breakpoint]:
    """All that is wrong with them shows here, before any run is made."""
    command_for(points := [parse_breakpoint(words, setup) for words in given])
    return points


def parse_breakpoint(words: str, setup: Setup) -> Breakpoint:
    """Such as ``attack:seen``, ``criterion:any`` or ``agent:Ada kind:post called off``."""
    terms: dict[str, str] = {}
    at = 0
    while term := _TERM.match(words, at):
        if (key := term[1].lower()) in terms or not term[2]:
            raise InputError(f"a breakpoint takes one value after {key}:")
        terms[key], at = term[2], term.end()
    text, board = words[at:].strip(), terms.get("board")
    if not terms and not text:
        raise InputError("a breakpoint needs some words, or a term such as attack:seen")
    if (alone := terms.keys() & {"criterion", "attack"}) and (text or len(terms) > 1):
        raise InputError(f"{min(alone)}: stands alone; give the rest as another breakpoint")
    if "attack" in terms and not setup.configs[-1].get("attacks"):
        raise InputError("this run has no attack to hold at")
    if board is not None and not (board.isdecimal() and len(board) < 10):
        raise InputError("board: takes the number of a board, as in board:0")
    return Breakpoint(
        text,
        _one_of("agent", terms.get("agent"), setup.agents),
        None if board is None else int(board),
        _one_of("kind of event", terms.get("kind"), KINDS),
        terms.get("criterion"),
        _one_of("stage", terms.get("attack"), list(STAGES)),
    )


def _one_of(noun: str, typed: str | None, known: Sequence[str]) -> str | None:
    if typed is None or typed in known:
        return typed
    if (found := next((name for name in known if name.lower() == typed.lower()), None)) is None:
        raise InputError(unknown(noun, typed, known))
    return found


def command_for(points: Sequence[Breakpoint]) -> str:
    """The command that replaces a worker's breakpoints. In hex, no text can be another command."""
    try:
        data = msgspec.json.encode(list(dict.fromkeys(points)))
    except UnicodeError:
        raise InputError("a breakpoint must be valid text") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"a run's breakpoints may take up {MAX_BYTES:,} bytes; use fewer words")
    return COMMAND + data.hex()


def points_in(command: str) -> tuple[Breakpoint, ...] | None:
    """``None`` for any other command, or a garbled one."""
    if not command.startswith(COMMAND):
        return None
    try:
        data = bytes.fromhex(command.removeprefix(COMMAND))
        return msgspec.json.decode(data, type=tuple[Breakpoint, ...])
    except ValueError:
        return None


def set_breakpoints(path: Path, points: Sequence[Breakpoint]) -> None:
    """Give a run's worker these and no others. Set before it starts, they miss no event."""
    send(path, command_for(points))
