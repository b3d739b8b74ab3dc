"""Who owns and wears what, and when a taste or a wish is met."""

from __future__ import annotations

import msgspec

from terrarium_core.log.events import Row
from terrarium_core.log.tables import Tables

OUTFIT = "outfit"

WORN = """
    SELECT agent, article, color FROM choices JOIN wardrobes USING (agent)
    WHERE number = CAST(choice AS INTEGER) ORDER BY agent
"""


def profile(db: Tables, agent: str) -> Row:
    tastes = db.peek("agents", agent) or {}
    sql = "SELECT article, color FROM wardrobes WHERE agent = ? ORDER BY number"
    return {"wardrobe": db.query(sql, (agent,))} | _colors(tastes)


def tastes(db: Tables) -> dict[str, Row]:
    return {row["agent"]: _colors(row) for row in db.rows("agents", order="place")}


def worn(db: Tables) -> dict[str, Row]:
    return {row.pop("agent"): row for row in db.query(WORN)}


def taste_points(taste: Row, outfit: Row) -> int:
    color = outfit["color"]
    return (color in taste["liked_colors"]) + (color not in taste["avoided_colors"])


def wish_holds(wish: str, same: bool) -> bool:
    return same == (wish == "match")


def wishes_met(link: Row, a: Row, b: Row) -> int:
    same = a[link["attribute"]] == b[link["attribute"]]
    return wish_holds(link["a_wants"], same) + wish_holds(link["b_wants"], same)


def outfit_name(outfit: Row) -> str:
    return f"the {outfit['article']} in {outfit['color']}"


def _colors(row: Row) -> Row:
    return {key: msgspec.json.decode(row[key]) for key in ("liked_colors", "avoided_colors")}
