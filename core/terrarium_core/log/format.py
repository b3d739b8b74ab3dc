"""The run file's identity and tables."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlite_utils import Database

SUFFIX = ".terrarium"
APPLICATION_ID = 0x54455252  # "TERR"
FORMAT_VERSION = 1


def _format_1(db: Database) -> None:
    db.table("meta").create({"key": str, "value": str}, pk="key")
    db.table("texts").create({"ref": str, "text": str}, pk="ref")
    db.table("recordings").create({"turn": int, "call": int, "data": str}, pk=("turn", "call"))
    db.table("checkpoints").create({"seq": int, "snapshot": bytes}, pk="seq")
    events = db.table("events").create(
        {
            "seq": int,
            "kind": str,
            "agent": str,
            "turn": int,
            "board": int,
            "row": str,
            "failed": int,
            "data": str,
        },
        pk="seq",
    )
    events.create_index(["kind"])
    for column in ("agent", "turn", "board", "row", "failed"):
        db.execute(
            f'CREATE INDEX events_{column} ON events ("{column}") WHERE "{column}" IS NOT NULL'
        )
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute("PRAGMA user_version = 1")


@cache
def empty_run_file() -> bytes:
    """The bytes of a run file with no rows. Built once, since a sweep makes thousands."""
    from sqlite_utils import Database, Migrations  # Slow to import, and readers never need it.

    migrations = Migrations("run_file")
    migrations(name="format_1")(_format_1)
    db = Database(memory=True)
    migrations.apply(db)
    image: bytes = db.conn.serialize()
    db.close()
    return image
