"""Settings for a process that is ours alone. The Python API never applies them."""

from __future__ import annotations

import atexit
import gc
import os

from terrarium_core.errors import RunError

OLDEST_SQLITE = (3, 36)


def tune_process() -> None:
    # numpy arrives with the solver, and would start a thread for each core of a large box.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # By default the collector keeps searching the imported SDKs for garbage. That takes a sixth
    # of a short command's time, and can stall a key press for 50 ms.
    gc.set_threshold(20_000, 20, 100)
    atexit.register(gc.freeze)


def require_sqlite() -> None:
    """Raise if this Python's SQLite cannot copy a database in memory, as every world needs."""
    import sqlite3

    if sqlite3.sqlite_version_info < OLDEST_SQLITE or not hasattr(sqlite3.Connection, "serialize"):
        raise RunError(
            f"SQLite 3.36 or later is needed, and this Python (SQLite {sqlite3.sqlite_version}) "
            "was built with an older one; use a Python from uv or conda-forge, with its own"
        )
