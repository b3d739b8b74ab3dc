"""Writing a run file, in batches that each leave it whole."""

from __future__ import annotations

import contextlib
import os
import sqlite3
import zlib
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from terrarium_core.errors import RunError
from terrarium_core.log.events import Event
from terrarium_core.log.format import APPLICATION_ID, empty_run_file, event_row
from terrarium_core.log.sink import Sink
from terrarium_core.paths import replacing

LOCAL_FILE_SYSTEMS = {
    "apfs", "btrfs", "ext2", "ext3", "ext4", "f2fs", "overlay", "tmpfs", "xfs", "zfs",
}  # fmt: skip
BUSY_SECONDS = 30.0

Fill = Callable[[sqlite3.Connection], None]
"""Writes a new run file's history."""

INSERTS = {
    "meta": "INSERT OR REPLACE INTO meta VALUES (?, ?)",
    "texts": "INSERT OR IGNORE INTO texts VALUES (?, ?)",
    "recordings": "INSERT OR REPLACE INTO recordings VALUES (?, ?, ?)",
    "checkpoints": "INSERT OR IGNORE INTO checkpoints VALUES (?, ?)",
    "events": "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    "findings": "INSERT INTO findings (kind, name, seq, time, value) VALUES (?, ?, ?, ?, ?)",
}


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _inode(file: str) -> int | None:
    try:
        return os.stat(file).st_ino  # noqa: PTH116  It runs for every reply.
    except OSError:
        return None


@cache
def supports_wal(folder: Path) -> bool:
    """WAL needs shared memory, which network mounts lack, so only known local disks get it."""
    import psutil

    mounts = [m for m in psutil.disk_partitions(all=True) if folder.is_relative_to(m.mountpoint)]
    nearest = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    return nearest is not None and nearest.fstype in LOCAL_FILE_SYSTEMS


def create_run_file(
    path: Path, meta: dict[str, object], snapshot: bytes, fill: Fill | None = None
) -> None:
    """Write a new run file under another name first, so that no reader meets half of one."""
    with contextlib.closing(sqlite3.connect(":memory:")) as db:
        db.deserialize(empty_run_file())
        with db:
            db.executemany(INSERTS["meta"], [(key, _json(value)) for key, value in meta.items()])
            db.execute(INSERTS["checkpoints"], (0, zlib.compress(snapshot, 1)))
        image = db.serialize()
    with replacing(path, claimed=True) as draft:
        draft.write_bytes(image)
        if fill is not None:
            _fill(draft, fill)
        if path.exists():  # The only copy of a run is about to go, so this one must be on disk.
            with draft.open("rb") as file:
                os.fsync(file.fileno())


def _fill(draft: Path, fill: Fill) -> None:
    """On disk, as a fork's history can be large. A draft that fails is deleted, so no journal."""
    try:
        with contextlib.closing(sqlite3.connect(draft)) as db, db:
            db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
            fill(db)
    except sqlite3.Error as error:
        raise RunError(f"cannot write {draft}: {error}") from error


def fold_journal(path: Path) -> None:
    """Make one plain file of a run and what a killed worker left beside it."""
    if any(Path(f"{path}{leftover}").exists() for leftover in ("-wal", "-journal")):
        RunWriter(path).close()


class RunWriter(Sink):
    """Only the holder of the run's ``Claim`` may open one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._pending: dict[str, list[tuple[Any, ...]]] = {table: [] for table in INSERTS}
        self._wal = supports_wal(path.parent.resolve())
        self._files = [str(path), *[f"{path.resolve()}-wal"] * self._wal]
        try:
            self._connect()
            self._mode = path.stat().st_mode
        except (sqlite3.Error, OSError) as error:
            raise self._failure(error) from error

    def _connect(self) -> None:
        uri = f"{self.path.absolute().as_uri()}?mode=rw"
        self._db = sqlite3.connect(uri, uri=True, timeout=BUSY_SECONDS, check_same_thread=False)
        # Starting a log writes only headers, which are not worth five waits for the disk.
        self._db.execute(f"PRAGMA synchronous = {'OFF' if self._wal else 'NORMAL'}")
        self._db.execute(f"PRAGMA journal_mode = {'WAL' if self._wal else 'DELETE'}")
        self._db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        self._db.execute("PRAGMA synchronous = NORMAL")
        self._inodes = list(map(_inode, self._files))

    def _keep_in_place(self) -> None:
        """SQLite goes on writing to a file that was deleted, and it is all lost at the end."""
        if (inodes := list(map(_inode, self._files))) == self._inodes:
            return
        if inodes[0] not in (None, self._inodes[0]):
            raise RunError(f"another file was put in place of {self.path} while its run went on")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._replace_with_plain_copy()
            self._connect()
        except (sqlite3.Error, OSError) as error:
            message = f"{self.path} was deleted while its run went on, and cannot be put back"
            raise RunError(f"{message}: {error}") from error

    def event(self, event: Event) -> None:
        self._pending["events"].append(event_row(event))

    def text(self, ref: str, text: str) -> None:
        self._pending["texts"].append((ref, text))

    def recording(self, turn: int, call: int, data: object) -> None:
        self._pending["recordings"].append((turn, call, _json(data)))

    def checkpoint(self, seq: int, snapshot: bytes) -> None:
        self._pending["checkpoints"].append((seq, zlib.compress(snapshot, 1)))

    def meta(self, key: str, value: object) -> None:
        self._pending["meta"].append((key, _json(value)))

    def finding(self, row: tuple[object, ...]) -> None:
        self._pending["findings"].append(row)

    def flush(self, tables: Sequence[str] = tuple(INSERTS)) -> None:
        self._keep_in_place()
        try:
            with self._db:
                for table in tables:
                    if rows := self._pending[table]:
                        self._db.executemany(INSERTS[table], rows)
        except sqlite3.Error as error:
            raise self._failure(error) from error
        for table in tables:
            self._pending[table].clear()

    def close(self) -> None:
        """Leave one plain file, which opens from a read-only folder."""
        # On a full disk the write-ahead log stays beside the file, and nothing is lost.
        with contextlib.closing(self._db), contextlib.suppress(sqlite3.Error, OSError):
            if self._wal and _inode(self._files[0]) == self._inodes[0]:
                self._leave_wal()

    def _leave_wal(self) -> None:
        self._db.execute("PRAGMA busy_timeout = 0")
        try:
            self._db.execute("PRAGMA journal_mode = DELETE")
        except sqlite3.OperationalError:  # An open viewer pins the journal mode.
            self._db.execute("PRAGMA busy_timeout = 2000")
            self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            self._replace_with_plain_copy()

    def _replace_with_plain_copy(self) -> None:
        """Swap the file for a copy of what it holds, and close it. Viewers then reopen it."""
        with replacing(self.path, claimed=True) as draft:
            with contextlib.closing(sqlite3.connect(draft)) as copy:
                self._db.backup(copy)
                copy.execute("PRAGMA journal_mode = DELETE")
            draft.chmod(self._mode)  # The file may have been deleted.
        self._db.close()
        for suffix in ("-wal", "-shm"):
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)

    def _failure(self, error: Exception) -> RunError:
        return RunError(
            f"cannot write {self.path}: {error}. What was written is safe; "
            "free some space or fix the folder, then resume the run."
        )
