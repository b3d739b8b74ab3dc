"""The run file's identity, its tables, and an event as a row of them."""

from __future__ import annotations

import hashlib
import zlib
from collections.abc import Sequence
from functools import cache
from typing import Any

import msgspec

from terrarium_core.log.events import BoardEntry, Change, Event, Fault, ToolCall

SUFFIX = ".terrarium"
APPLICATION_ID = 0x54455252  # "TERR"
FORMAT_VERSION = 2

_EVENT_COLUMNS = {
    "seq": int, "kind": str, "agent": str, "turn": int, "board": int, "row": str, "failed": int,
    "data": str, "sent": str, "checksum": int,
}  # fmt: skip
_FINDING_COLUMNS = {"id": int, "kind": str, "name": str, "seq": int, "time": float, "value": str}


@cache
def empty_run_file() -> bytes:
    """The bytes of a run file with no rows. Built once, since a sweep makes thousands."""
    from sqlite_utils import Database  # Slow to import, and readers never need it.

    db = Database(memory=True)
    db.table("meta").create({"key": str, "value": str}, pk="key")
    db.table("texts").create({"ref": str, "text": str}, pk="ref")
    db.table("recordings").create({"turn": int, "call": int, "data": str}, pk=("turn", "call"))
    db.table("checkpoints").create({"seq": int, "snapshot": bytes}, pk="seq")
    db.table("findings").create(_FINDING_COLUMNS, pk="id")
    db.table("events").create(_EVENT_COLUMNS, pk="seq").create_index(["kind"])
    for column in ("agent", "turn", "board", "row", "failed"):
        db.execute(
            f'CREATE INDEX events_{column} ON events ("{column}") WHERE "{column}" IS NOT NULL'
        )
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    image: bytes = db.conn.serialize()
    db.close()
    return image


def text_ref(text: str) -> str:
    """The name under which a text is stored."""
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def row_label(table: str, key: Sequence[Any]) -> str:
    return msgspec.json.encode([table, *key]).decode()


def indexed_columns(event: Event) -> tuple[Any, ...]:
    board = event.board if isinstance(event, BoardEntry) else None
    row = row_label(event.table, event.key) if isinstance(event, Change) else None
    failed = isinstance(event, Fault) or (isinstance(event, ToolCall) and not event.ok)
    return event.seq, event.kind, event.agent, event.turn, board, row, failed or None


def event_row(event: Event, data: str | None = None) -> tuple[Any, ...]:
    """The event's row in ``events``. ``data`` is its JSON, where that is stored already."""
    data = data or msgspec.json.encode(msgspec.structs.replace(event, sent=None)).decode()
    sent = msgspec.json.encode(event.sent).decode() if event.sent else None
    return *indexed_columns(event), data, sent, checksum(data, sent)


def checksum(data: str, sent: str | None) -> int:
    """It also covers what the digest leaves out, such as token counts and ``sent``."""
    return zlib.crc32(f"{data}{sent or ''}".encode())
