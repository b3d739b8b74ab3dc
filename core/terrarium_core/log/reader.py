"""Reading a run file, live or finished. Every query is short, so readers never hold up a worker."""

from __future__ import annotations

import contextlib
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

import msgspec

from terrarium_core.errors import InputError
from terrarium_core.log.annotations import KINDS as ANNOTATION_KINDS
from terrarium_core.log.annotations import Annotations
from terrarium_core.log.claim import is_claimed
from terrarium_core.log.events import Board, BoardOpened, Event, Sent
from terrarium_core.log.format import APPLICATION_ID, FORMAT_VERSION, event_row
from terrarium_core.log.format_1 import Migration
from terrarium_core.log.kinds import SENDING, decode_event
from terrarium_core.log.setup import Setup
from terrarium_core.log.sqlite import require_sqlite
from terrarium_core.log.summary import Activity, Scanned, Summary

T = TypeVar("T")

MAX_SNAPSHOT_BYTES = 2**30
PAGE = 500
LACKS_WAL = (
    "its latest events and replies are in a file of the same name that ends in -wal, which is not "
    "beside it; copy that too"
)
_END = 2**62
_decode_sent = msgspec.json.Decoder(Sent).decode


def _size(file: Path) -> int:
    try:
        return file.stat().st_size
    except OSError:
        return 0


def holds_only_data(db: sqlite3.Connection) -> bool:
    """Views, triggers, virtual tables and computed columns could run a stranger's SQL."""
    for kind, sql in db.execute("SELECT type, sql FROM sqlite_master").fetchall():
        if kind not in ("table", "index") or "VIRTUAL" in (sql or "").upper().split("(")[0]:
            return False
    hidden = "SELECT 1 FROM sqlite_master AS m, pragma_table_xinfo(m.name) WHERE hidden"
    return db.execute(hidden).fetchone() is None


@dataclass(frozen=True)
class Match:
    """Which events a query is about. Every field that is set must hold."""

    kinds: tuple[str, ...] = ()
    agent: str | None = None
    turn: int | None = None
    board: int | None = None
    row: str | None = None
    failed: bool = False
    text: str = ""

    def sql(self) -> tuple[str, list[Any]]:
        equal = {"row": self.row, "turn": self.turn, "board": self.board, "agent": self.agent}
        columns = {name: value for name, value in equal.items() if value is not None}
        columns |= {"failed": 1} if self.failed else {}
        # A unary plus keeps the planner on the first, and most selective, column's index.
        terms = [f'{"+" * bool(n)}"{name}" = ?' for n, name in enumerate(columns)]
        values: list[Any] = list(columns.values())
        if self.kinds:
            terms.append(f"{'+' * bool(terms)}kind IN ({','.join('?' * len(self.kinds))})")
            values += self.kinds
        if self.text:
            terms.append("instr(lower(data), lower(?))")
            values.append(msgspec.json.encode(self.text).decode()[1:-1])
        return " AND ".join(terms) or "1", values


EVERYTHING = Match()


class _Measured(msgspec.Struct):
    """What a grade or a scan adds to the summary of a run of so many ``events``."""

    events: int
    summary: dict[str, Any] = {}


class RunReader:
    """A run file of any format, read as the newest. It starts no program, and adds nothing."""

    def __init__(self, path: Path) -> None:
        require_sqlite()
        self.path = path
        self._open()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        with contextlib.closing(self._db), contextlib.suppress(sqlite3.Error, OSError):
            # SQLite folds a dead worker's log into the file as its last reader leaves. The file
            # must then say that it needs none, or it could not be told from a copy that lacks it.
            if self._whole and self._uses_wal() and self._is_abandoned():
                self._db.execute("PRAGMA busy_timeout = 0")
                self._db.execute("PRAGMA query_only = OFF")
                self._db.execute("PRAGMA journal_mode = DELETE")

    def _uses_wal(self) -> bool:
        return bool(self._db.execute("PRAGMA journal_mode").fetchone()[0] == "wal")

    def _is_abandoned(self) -> bool:
        return self.path.stat().st_ino == self._inode and not is_claimed(self.path)

    @property
    def lacks_wal(self) -> bool:
        """Whether a worker was writing this file, and the log that holds its work is not here."""
        if self._whole or not (stored := self._required("summary", Summary)).live:
            return False
        # Format 1 left the same mark on a file whose log had been folded in.
        return self.format > 1 or not stored.events

    def _open(self) -> None:
        self._whole = False
        try:
            self._inode = self.path.stat().st_ino
            if not self.path.is_file():
                raise InputError(f"{self.path} is not a run file")
            wal = Path(f"{self.path.resolve()}-wal")
            has_wal = is_claimed(self.path) or _size(wal) > 0
            # A killed worker's journal is rolled back only by a connection that could write.
            # SQLite falls back to read-only by itself where it may not.
            uri = f"{self.path.absolute().as_uri()}?mode=rw"
            self._db = sqlite3.connect(uri, uri=True, timeout=10, check_same_thread=False)
        except (OSError, sqlite3.Error) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            raise InputError(f"{self.path}: cannot be read: {reason}") from error
        try:
            self._check_format()
            self._whole = has_wal or not self._uses_wal() or is_claimed(self.path) or _size(wal) > 0
        except (InputError, sqlite3.Error) as error:
            self.close()
            raise error if isinstance(error, InputError) else self.damaged(error) from None
        self._seen: tuple[int, bool] | None = None

    def _check_format(self) -> None:
        self._db.execute("PRAGMA query_only = ON")
        if self._db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise InputError(f"{self.path} is not a terrarium-tui run file")
        version = self.format = self._db.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format version {version}, and this release reads up to "
                f"{FORMAT_VERSION}; upgrade terrarium-tui to open it"
            )
        if not holds_only_data(self._db):
            raise self.damaged("it holds views, triggers or computed columns")

    def damaged(self, cause: object) -> InputError:
        return InputError(f"{self.path} is damaged or not a run file: {cause}")

    def query(self, sql: str, values: Iterable[Any] = ()) -> list[Any]:
        """Rows of the run file's own tables, for views that the methods below do not cover."""
        try:
            return self._db.execute(sql, tuple(values)).fetchall()
        except (sqlite3.Error, OverflowError) as error:
            raise self.damaged(error) from error

    def changed(self) -> bool:
        """Whether anything was written, or a worker came or went, since the last call."""
        if self.path.exists() and self.path.stat().st_ino != self._inode:
            self.close()
            self._open()
        now = (self.query("PRAGMA data_version")[0][0], is_claimed(self.path))
        before, self._seen = self._seen, now
        if before != now:
            vars(self).pop("_migration", None)  # A board may have been opened.
        return before != now

    def decode(self, data: Any, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(data, type=shape)
        except (msgspec.MsgspecError, TypeError, RecursionError) as error:
            raise self.damaged(error) from error

    def convert(self, data: Any, shape: type[T]) -> T:
        try:
            return msgspec.convert(data, shape, str_keys=True)
        except msgspec.ValidationError as error:
            raise self.damaged(error) from error

    def meta(self, key: str, shape: type[T]) -> T | None:
        rows = self.query("SELECT value FROM meta WHERE key = ?", (key,))
        return self.decode(rows[0][0], shape) if rows else None

    def _required(self, key: str, shape: type[T]) -> T:
        if (value := self.meta(key, shape)) is None:
            raise self.damaged(f"it has no {key}")
        return value

    @cached_property
    def setup(self) -> Setup:
        return self._required("setup", Setup)

    def summary(self) -> Summary:
        """The summary under the run's latest grade, with the measures among its findings."""
        summary = self.summary_as_played()
        scans: dict[str, Scanned] = {}
        kinds = "'grade', 'spent', 'scan'"
        sql = f"SELECT kind, name, value FROM findings WHERE kind IN ({kinds}) ORDER BY id"
        for kind, name, value in self.query(sql) if self.format > 1 and not summary.live else ():
            found = self.decode(value, _Measured)
            if found.events != summary.events:  # The run has been resumed since.
                continue
            if kind == "scan":
                scans[name] = self.decode(value, Scanned)
            else:
                summary = self.convert(msgspec.to_builtins(summary) | found.summary, Summary)
        return self.annotations().laid_on(summary.with_scans(scans) if scans else summary)

    def annotations(self) -> Annotations:
        found = Annotations()
        sql = "SELECT kind, name, seq, value FROM findings WHERE kind IN (?, ?, ?, ?) ORDER BY id"
        for *about, value in self.query(sql, ANNOTATION_KINDS) if self.format > 1 else ():
            found.add(*self.convert(about, tuple[str, str, int | None]), self.decode(value, object))
        return found

    def summary_as_played(self) -> Summary:
        summary = self._required("summary", Summary)
        if summary.live and not is_claimed(self.path):
            # The worker may have finished between the two looks.
            summary = self._required("summary", Summary)
            if summary.live:
                summary.live, summary.status = False, "interrupted"
                summary.count_lost_calls()
                summary.reason = LACKS_WAL if self.lacks_wal else summary.reason
        summary.path = str(self.path.absolute())
        return summary

    def activity(self) -> dict[str, Activity]:
        """What each busy agent is waiting on, while a worker is alive."""
        stored = self.meta("activity", dict[str, Activity])
        return stored if stored and is_claimed(self.path) else {}

    def boards(self) -> list[Board]:
        """Every board, including those opened during the run."""
        opened = self.events(Match(kinds=("board",)))
        return [*self.setup.boards, *(e.board for e in opened if isinstance(e, BoardOpened))]

    def last_seq(self) -> int:
        return int(self.query("SELECT coalesce(max(seq), 0) FROM events")[0][0])

    def event(self, seq: int, *, sent: bool = False) -> Event:
        if 0 < seq < _END and (found := self.page(after=seq - 1, until=seq, sent=sent)):
            return found[0]
        raise InputError(f"there is no event {seq}; this run has {self.last_seq()}")

    def page(
        self,
        match: Match = EVERYTHING,
        *,
        after: int = 0,
        until: int = _END,
        limit: int = PAGE,
        backwards: bool = False,
        sent: bool = False,
    ) -> list[Event]:
        """Matching events with ``after < seq <= until``, from the first or from the last."""
        columns = "data, sent" if sent and self.format > 1 else "data, NULL"
        rows = self._select(columns, match, after, until, limit, backwards)
        return [self._decoded(*row) if sent else self._decoded(row[0], False) for row in rows]

    def _decoded(self, data: str, sent: str | Literal[False] | None) -> Event:
        """An event from its columns. With ``sent`` false, that part is left unread."""
        try:
            event = decode_event(data)
            if sent is not False and isinstance(event, SENDING):
                migrated = self.format == 1
                event.sent = self._migration.sent(event) if migrated else _decode_sent(sent or "")
        except (msgspec.MsgspecError, TypeError, RecursionError) as error:
            raise self.damaged(error) from error
        return event

    @cached_property
    def _migration(self) -> Migration:
        def later_in_turn(call: Event) -> Iterator[Event]:
            return self.events(Match(("post", "tool_call"), turn=call.turn), after=call.seq)

        return Migration(self.boards(), later_in_turn)

    def rows(self, until: int = _END) -> Iterator[tuple[Any, ...]]:
        """The rows of ``events`` up to ``until``, as the newest format has them."""
        after = 0
        while rows := self._select("*", EVERYTHING, after, until, PAGE, False):
            after = rows[-1][0]
            if self.format == 1:
                rows = [event_row(self._decoded(row[-1], None), row[-1]) for row in rows]
            yield from rows

    def seqs(
        self,
        match: Match = EVERYTHING,
        *,
        after: int = 0,
        until: int = _END,
        limit: int = -1,
        backwards: bool = False,
    ) -> list[int]:
        """Like ``page``, but only the numbers, which an index can give."""
        return [seq for (seq,) in self._select("seq", match, after, until, limit, backwards)]

    def _select(
        self, column: str, match: Match, after: int, until: int, limit: int, backwards: bool
    ) -> list[Any]:
        where, values = match.sql()
        return self.query(
            f"SELECT {column} FROM events WHERE {where} AND seq > ? AND seq <= ? "
            f"ORDER BY seq {'DESC' if backwards else 'ASC'} LIMIT ?",
            (*values, after, until, limit),
        )

    def events(
        self, match: Match = EVERYTHING, *, after: int = 0, until: int = _END, sent: bool = False
    ) -> Iterator[Event]:
        while page := self.page(match, after=after, until=until, sent=sent):
            yield from page
            if page[-1].seq <= after:
                raise self.damaged("its events are out of order")
            after = page[-1].seq

    def latest(self, match: Match, until: int = _END) -> Event | None:
        """The last matching event at or before ``until``."""
        return next(iter(self.page(match, until=until, limit=1, backwards=True)), None)

    def text(self, ref: str) -> str:
        rows = self.query("SELECT text FROM texts WHERE ref = ?", (ref,))
        if not rows and self.format == 1 and ref in self._migration.texts:
            return self._migration.texts[ref]
        if not rows:
            raise self.damaged(f"the text {ref} is missing")
        return str(rows[0][0])

    def recording(self, turn: int, call: int, shape: type[T]) -> T | None:
        rows = self.query("SELECT data FROM recordings WHERE turn = ? AND call = ?", (turn, call))
        return self.decode(rows[0][0], shape) if rows else None

    def checkpoints(self) -> list[int]:
        return [seq for (seq,) in self.query("SELECT seq FROM checkpoints ORDER BY seq")]

    def snapshot(self, seq: int = 0) -> bytes:
        """The world's database at a checkpoint."""
        try:
            [(packed,)] = self.query("SELECT snapshot FROM checkpoints WHERE seq = ?", (seq,))
            return zlib.decompressobj().decompress(packed, MAX_SNAPSHOT_BYTES)
        except (ValueError, TypeError, zlib.error) as error:
            raise self.damaged(f"checkpoint {seq} cannot be read") from error
