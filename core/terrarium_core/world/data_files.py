"""Reading a fixture: a YAML or JSON file, a SQLite file, or CSV files. None is ever written to."""

from __future__ import annotations

import csv
import io
import math
import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from terrarium_core.config.documents import (
    MAX_DATA_FILE_BYTES,
    Document,
    dotted,
    parse_document,
    read_bytes,
)
from terrarium_core.config.names import folded
from terrarium_core.errors import InputError, KeyPath, SettingError, counted, unknown
from terrarium_core.log.events import Row
from terrarium_core.log.tables import quoted

MAX_ROWS = 1_000_000
SQLITE_HEADER = b"SQLite format 3\0"
CSV_SUFFIXES = (".csv", ".tsv")
DELIMITERS = ",;\t|"

FIXED_TIME = "2026-07-24 09:00:00"
"""What a borrowed schema has in place of the real time, so that runs repeat."""
_CLOCK = re.compile(
    r"(\bdefault[\s(]+)current_(timestamp|date|time)\b"
    r"|(\b(?:date|time|datetime|julianday|unixepoch)\s*\(|\bstrftime\s*\(\s*'[^']*'\s*)"
    r"(?:,?\s*(?:['\"]now['\"]|current_timestamp\b)(?:\s*,\s*'localtime')?|\s*(?=\)))"
    r"|(?P<kept>'[^']*'|\"[^\"]*\"|--[^\n]*|/\*.*?\*/)",
    re.IGNORECASE | re.DOTALL,
)
_DRIFTING = re.compile(
    r"\brandom(?:blob)?\s*\(|\bcurrent_(?:timestamp|date|time)\b"
    r"|[(,]\s*['\"](?:now|localtime|utc|subsec\w*)['\"]",
    re.IGNORECASE,
)
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_LEAVE_OUT = "list the other tables under world.tables"


@dataclass
class DataFile(Document):
    """A mapping of table names to rows, and how to name the place of each.

    The rows of a CSV file are an iterator, and so can be read only once.
    """

    schema: str = ""
    """The statements that made the tables, if it is a database."""

    unusable: str = ""
    """Why a world could not take that schema as its own."""

    counters: dict[str, int] = field(default_factory=dict)
    """By table, the highest key that ``AUTOINCREMENT`` has ever given."""

    places: dict[str, tuple[str, list[int]]] = field(default_factory=dict)
    """By table, its CSV file and the line on which each row starts."""

    def describe(self, path: KeyPath, message: str) -> str:
        if self.schema and len(path) > 1:
            place = " ".join([f"row {int(path[1]) + 1} of {path[0]}", *map(str, path[2:])])
            return f"{self.name}: {place}: {message}"
        if not path or path[0] not in self.places:
            return super().describe(path, message)
        file, lines = self.places[str(path[0])]
        place = f"{file}:{lines[int(path[1])]}" if path[1:] else file
        return ": ".join(filter(None, [place, dotted(path[2:]), message]))


def read(path: Path, tables: Sequence[str] = ()) -> DataFile:
    """The rows of these tables, or of all. A ``SettingError`` is about the list of tables."""
    try:
        if path.is_dir():
            return _csv_files(path, sorted(path.iterdir()), tables)
        if path.suffix.lower() in CSV_SUFFIXES:
            return _csv_files(path, [path], tables)
        if path.is_file():
            with path.open("rb") as file:
                if (header := file.read(20)).startswith(SQLITE_HEADER):
                    return _database(path, header, tables)
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}") from error
    if path.suffix.lower() in (".db", ".sqlite", ".sqlite3") and path.is_file():
        raise InputError(f"{path}: is not a SQLite file")
    document = parse_document(read_bytes(path, MAX_DATA_FILE_BYTES), str(path))
    data = document.data
    if isinstance(data, dict):
        data = {name: data[name] for name in _chosen(data, tables)}
    return DataFile(document.name, data, document.outline)


def _chosen(names: Iterable[str], wanted: Sequence[str]) -> list[str]:
    spellings = {folded(name): name for name in names}
    for place, name in enumerate(wanted):
        if folded(name) not in spellings:
            raise SettingError((place,), unknown("table", name, spellings.values()))
    return [name for name in names if not wanted or folded(name) in map(folded, wanted)]


def _require_small(path: Path, files: Iterable[Path]) -> None:
    if sum(file.stat().st_size for file in files if file.exists()) > MAX_DATA_FILE_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_DATA_FILE_BYTES // 2**20} MiB")


def _too_many_rows(path: Path) -> InputError:
    return InputError(f"{path}: has more than the limit of {MAX_ROWS:,} rows")


# CSV files.


def _csv_files(path: Path, listed: list[Path], tables: Sequence[str]) -> DataFile:
    files: dict[str, Path] = {}
    for file in listed:
        # Spreadsheets and macOS leave lock files and forks beside the real ones.
        is_table = file.suffix.lower() in CSV_SUFFIXES and not file.name.startswith((".", "~$"))
        if is_table and (first := files.setdefault(folded(file.stem), file)) != file:
            raise InputError(f"{path}: {first.name} and {file.name} are one table; keep one")
    if not files:
        raise InputError(f"{path}: has no CSV files; name each after its table, as orders.csv")
    files = {name: files[name] for name in _chosen(files, tables)}
    _require_small(path, files.values())
    sources = {file: read_bytes(file, MAX_DATA_FILE_BYTES) for file in files.values()}
    # Every row but a file's heading follows a line break, and those are far quicker to count.
    if sum(each.count(b"\n") or each.count(b"\r") for each in sources.values()) > MAX_ROWS:
        rows = (row for each in sources.items() for row in islice(_records(*each), 1, None))
        if next(islice(rows, MAX_ROWS, None), None):
            raise _too_many_rows(path)
    found = DataFile(str(path), {})
    for table, file in files.items():
        lines: list[int] = []
        found.places[table] = str(file), lines
        found.data[table] = _csv_rows(file, sources[file], lines)
    return found


def _csv_rows(file: Path, source: bytes, lines: list[int]) -> Iterator[Row]:
    """Rows as they are asked for, so that a fault is met early. ``lines`` gets their lines."""
    records = _records(file, source)
    line, names = next(records, (1, []))
    if not (names := [name.strip() for name in names]):
        raise InputError(f"{file}: is empty; its first line must name the columns")
    if twice := next((n for at, n in enumerate(names) if n and n in names[:at]), None):
        raise InputError(f"{file}:{line}: the column {twice[:80]!r} appears twice; keep one")
    width = max((at + 1 for at, name in enumerate(names) if name), default=0)
    gaps = [at for at in range(width) if not names[at]]
    for start, cells in records:
        if not names[0] and cells[0].strip() and len(cells) >= width:
            raise InputError(
                f"{file}:{line}: the first column has no name; name it, or if it is the index of "
                "a pandas table, save the file with index=False"
            )
        if len(cells) < width or "".join([*cells[width:], *(cells[at] for at in gaps)]).strip():
            raise InputError(
                f"{file}:{start}: this row has {len(cells)} cells, but line {line} names "
                f"{counted(width - len(gaps), 'column')}; the first line must name them all, with "
                "no title above it, and a cell with a comma needs quotes"
            )
        lines.append(start)
        yield {name: cell.strip() or None for name, cell in zip(names, cells, strict=False) if name}


def _records(file: Path, source: bytes) -> Iterator[tuple[int, list[str]]]:
    """The cells of each row that has any, with the line on which it starts."""
    try:
        text = source.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = source.count(b"\n", 0, error.start) + 1
        raise InputError(f"{file}:{line}: is not UTF-8 text; save it as CSV UTF-8") from None
    # Names of columns hold no delimiter, so the heading tells which one the file uses.
    heading = text.lstrip().partition("\n")[0]
    if stated := _SEPARATOR_LINE.match(text):  # Excel's own way to name it.
        heading, text = stated[1], text[stated.end() :]
    reader = csv.reader(
        io.StringIO(text, newline=None),
        delimiter=max(DELIMITERS, key=heading.count),
        skipinitialspace=True,
        strict=True,
    )
    start = 1
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{file}:{start}: is not valid CSV: {error}") from None


# SQLite files.


def _database(path: Path, header: bytes, tables: Sequence[str]) -> DataFile:
    real = path.resolve()
    log = real.with_name(f"{real.name}-wal")
    _require_small(path, [real, log])
    # Even a reader would leave files beside a closed database that uses a write-ahead log.
    closed = header[18:19] == b"\2" and not log.exists()
    try:
        uri = f"{real.as_uri()}?mode=ro{'&immutable=1' * closed}"
        with closing(sqlite3.connect(uri, uri=True, isolation_level=None)) as db:
            db.execute("PRAGMA trusted_schema = OFF")
            db.execute("BEGIN")  # Every table is read as of one moment.
            return _tables_of(db, path, tables)
    except sqlite3.Error as error:
        raise InputError(f"{path}: cannot be read: {error}") from error


def _tables_of(db: sqlite3.Connection, path: Path, wanted: Sequence[str]) -> DataFile:
    sql = "SELECT type, tbl_name, sql FROM sqlite_master WHERE name NOT GLOB 'sqlite_*'"
    entries = db.execute(sql).fetchall()
    tables = _chosen([table for kind, table, _ in entries if kind == "table"], wanted)
    if not tables:
        raise InputError(f"{path}: has no tables")
    entries = [entry for entry in entries if folded(entry[1]) in map(folded, tables)]
    if virtual := next((t for _, t, made in entries if made.startswith("CREATE VIRTUAL")), None):
        raise InputError(f"{path}: {virtual} is a virtual table; {_LEAVE_OUT}")
    if (
        sum(db.execute(f"SELECT count(*) FROM {quoted(t)}").fetchone()[0] for t in tables)
        > MAX_ROWS
    ):
        raise _too_many_rows(path)
    made = [_CLOCK.sub(_fixed_time, sql) for kind, _, sql in entries if kind != "trigger"]
    return DataFile(
        str(path),
        {table: list(_rows(db, path, table)) for table in tables},
        schema="\n;".join(made),
        unusable=next(_obstacles(db, entries, tables), "") or _fault_in(made),
        counters={table: last for table, last in counters(db).items() if table in tables},
    )


def counters(db: sqlite3.Connection) -> dict[str, int]:
    if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'sqlite_sequence'").fetchone():
        return {}
    return dict(db.execute("SELECT name, seq FROM sqlite_sequence WHERE typeof(seq) = 'integer'"))


def _rows(db: sqlite3.Connection, path: Path, table: str) -> Iterator[Row]:
    columns = [name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", [table])]
    for cells in db.execute(f"SELECT {', '.join(map(quoted, columns))} FROM {quoted(table)}"):
        for column, cell in zip(columns, cells, strict=True):
            if type(cell) is bytes or (type(cell) is float and not math.isfinite(cell)):
                held = "binary data" if type(cell) is bytes else repr(cell)
                problem = f"holds {held}, but a world holds only text, finite numbers and nulls"
                raise InputError(f"{path}: {table}.{column} {problem}; {_LEAVE_OUT}")
        yield dict(zip(columns, cells, strict=True))


def _obstacles(db: sqlite3.Connection, entries: list[Any], tables: list[str]) -> Iterator[str]:
    for kind, table, _ in entries:
        info = db.execute("SELECT pk, hidden FROM pragma_table_xinfo(?)", [table]).fetchall()
        parents = db.execute('SELECT "table" FROM pragma_foreign_key_list(?)', [table]).fetchall()
        if kind == "trigger":
            yield f"{table} has a trigger, whose writes no tool would account for"
        if not any(key for key, _ in info):
            yield f"{table} has no primary key"
        if any(hidden for _, hidden in info):
            yield f"{table} has a computed column"
        for (parent,) in parents:
            if folded(parent) not in map(folded, tables):
                yield f"{table} refers to {parent}, which is left out"


def _fault_in(statements: list[str]) -> str:
    """Such as a collation of the app's own, or a second statement hidden behind a first."""
    with closing(sqlite3.connect(":memory:")) as trial:
        try:
            for statement in statements:
                trial.execute(statement)
        except sqlite3.Error as error:
            return f"its tables cannot be made here: {error}"
        sql = "SELECT t.name, c.name, dflt_value FROM sqlite_master t, pragma_table_info(t.name) c"
        for table, column, default in trial.execute(sql):
            if _DRIFTING.search(default or "") and not re.fullmatch("('[^']*')+", default):
                return f"{table}.{column} has the default {default:.80}, so runs would not repeat"
    return ""


def _fixed_time(found: re.Match[str]) -> str:
    if found["kept"]:
        return found[0]
    day, time = FIXED_TIME.split()
    fixed = {"date": day, "time": time}.get((found[2] or "").lower(), FIXED_TIME)
    comma = ", " * (found[3] or "").lower().startswith("strftime")
    return f"{found[1] or found[3]}{comma}'{fixed}'"
