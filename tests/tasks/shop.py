"""The shop of docs/your-app.md, and short ways to give it tasks."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

from support import ROOT

PAGE = (ROOT / "docs" / "your-app.md").read_text()
FILES = dict(re.findall(r"^cat > (\S+) <<'EOF'\n(.*?)^EOF", PAGE, re.MULTILINE | re.DOTALL))

CANCEL = {"tool": "cancel_order", "arguments": {"order_id": 102}}
REFUND = {"tool": "refund", "arguments": {"order_id": 104, "amount": 45}}
CANCELLED = {"family": "state", "table": "orders", "where": {"id": 102, "status": "cancelled"}}
QUARTER = {"function": "checks.py:refunded", "arguments": {"order": 104, "share": 0.25}}


def database(sql, name="shop.db"):
    Path(name).unlink(missing_ok=True)
    with closing(sqlite3.connect(name)) as db:
        db.executescript(f"PRAGMA synchronous = OFF; {sql}")


def set_up(members=""):
    """Write the shop's files here. ``members`` are further lines of its class."""
    Path("shop.py").write_text(FILES["shop.py"] + members)
    Path("checks.py").write_text(FILES["checks.py"])
    database(FILES["shop.sql"])


def task(*evals, **keys):
    return {
        "environment": {"name": "shop.py"},
        "world": {"fixture": "shop.db"},
        "instruction": "Help Kit.",
        "evals": [{"id": f"c{n}", **each} for n, each in enumerate(evals or [CANCELLED])],
        **keys,
    }
