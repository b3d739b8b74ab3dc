"""A run file may come from anyone. Whatever it holds, a reader gives a result or a message."""

import contextlib
import json
import random
import shutil
import sqlite3
import zlib

import pytest

from support import HOSTILE
from terrarium_tui import api

ODD_VALUES = [None, -1, 0, 10**6, 2**70, 1e308, "", HOSTILE, "../../x", [], [[]], {}, {"x": 1}]
TRIALS = 30
SMALL = {"communication_network": {"num_agents": 3}, "simulation.max_planning_rounds": 1}
READERS = [
    ["show"],
    ["events", "--prompts"],
    ["state"],
    ["verify"],
    ["report", "-o", "report.html"],
    ["export"],
    ["diff", "last"],
]


def spoil(value, rng):
    """Replace one value somewhere inside a JSON document."""
    if isinstance(value, dict | list) and value and rng.random() < 0.9:
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = spoil(value[key], rng)
        return value
    same_type = [odd for odd in ODD_VALUES if type(odd) is type(value)]
    return rng.choice(same_type if same_type and rng.random() < 0.8 else ODD_VALUES)


def craft(path, rng):
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        table, column = rng.choice(
            [("events", "data")] * 3
            + [("meta", "value")] * 3
            + [("recordings", "data"), ("texts", "text"), ("checkpoints", "snapshot")]
        )
        rows = db.execute(f"SELECT rowid, {column} FROM {table}").fetchall()
        for rowid, old in rng.sample(rows, min(len(rows), 6 if table == "events" else 1)):
            if table == "checkpoints":
                new = spoil_world(old, rng)
            else:
                new = HOSTILE if table == "texts" else json.dumps(spoil(json.loads(old), rng))
            db.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (new, rowid))


def spoil_world(packed, rng):
    with contextlib.closing(sqlite3.connect(":memory:", isolation_level=None)) as world:
        world.deserialize(zlib.decompress(packed))
        tables = world.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        (table,) = rng.choice(tables)
        column = rng.choice(world.execute(f"PRAGMA table_info({table})").fetchall())[1]
        damage = [
            f"DROP TABLE {table}",
            f"DELETE FROM {table}",
            f"UPDATE OR IGNORE {table} SET \"{column}\" = x'00ff'",
            f"UPDATE OR IGNORE {table} SET \"{column}\" = CAST(x'ff' AS TEXT)",
            "CREATE TABLE keyless (x)",
        ]
        with contextlib.suppress(sqlite3.IntegrityError):
            world.execute(rng.choice(damage))
        return zlib.compress(world.serialize())


@pytest.mark.parametrize("config", ["jira_ticket", "office/refund-triage"])
def test_no_reader_crashes_or_passes_on_an_escape(cli, config):
    original = api.run(config, SMALL if config == "jira_ticket" else {})
    for trial in range(TRIALS):
        shutil.copy(original.path, "crafted.terrarium")
        craft("crafted.terrarium", random.Random(trial))
        for command, *options in READERS:
            outcome = cli(command, "crafted.terrarium", *options)
            assert outcome.status in (0, 1, 2), (trial, command, outcome.err)
            assert not set("\x1b\x07\x9b\u202e") & set(outcome.out + outcome.err), (trial, command)
