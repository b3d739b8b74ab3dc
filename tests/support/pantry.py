"""A small app of someone's own: nested, async and ready-made tools over tables with references."""

import asyncio
import enum
from pathlib import Path

from pydantic import BaseModel

from terrarium_core import Call, Section, ToolError, World, tool

RENAMING = {
    "type": "object",
    "properties": {"shelf": {"$ref": "#/definitions/id"}, "label": {"type": "string"}},
    "required": ["shelf"],
    "definitions": {"id": {"type": "integer", "minimum": 1}},
}


class Size(enum.Enum):
    SMALL = "small"
    LARGE = "large"


class Jar(BaseModel):
    title: str
    size: Size = Size.SMALL


class Box(BaseModel):
    boxes: list["Box"] = []


class PantrySettings(Section):
    counted: list[str] = []


class Pantry(World):
    name = "pantry"
    Settings = PantrySettings
    schema = """
        CREATE TABLE shelves (id INTEGER PRIMARY KEY, label TEXT);
        CREATE TABLE jars (
            id INTEGER PRIMARY KEY, shelf INTEGER REFERENCES Shelves ON DELETE CASCADE,
            title TEXT, size TEXT
        );
        CREATE TABLE lids (id INTEGER PRIMARY KEY, jar INTEGER REFERENCES jars ON DELETE SET NULL);
        CREATE TABLE hooks (id INTEGER PRIMARY KEY, shelf INTEGER REFERENCES shelves (id));
    """

    def populate(self, db, draw):
        db.insert("lids", {"id": 1, "jar": 1})
        db.insert("jars", {"id": 1, "shelf": 1, "title": "Plum jam", "size": "small"})
        db.insert("hooks", {"id": 1, "shelf": 2})
        db.insert_many("shelves", [{"id": 1, "label": "Sweet"}, {"id": 2, "label": "Salt"}])
        return draw.agents

    @tool()
    async def stock(self, call: Call, shelfId: int, jars: list[Jar], size: Size | None = None):
        """Put jars on a shelf."""
        for jar in jars:
            row = {"shelf": shelfId, "title": jar.title, "size": (size or jar.size).value}
            call.db.insert("jars", row)
            await asyncio.sleep(0)
            if not jar.title:
                raise ToolError("a jar needs a title")
        return jars

    @tool(writes=False)
    def depth(self, call: Call, box: Box):
        """Say how deep boxes go."""
        return 1 + max((self.depth.function(self, call, each) for each in box.boxes), default=0)

    @tool(writes=False)
    def look(self, call: Call):
        """Read the shelves' labels."""
        return "\n".join(row["label"] or "" for row in call.db.rows("shelves"))

    @tool()
    def clear(self, call: Call, shelf: int):
        """Take a shelf down."""
        call.db.delete("shelves", shelf)

    @tool(description="Label a shelf.", parameters=RENAMING)
    def rename(self, call, shelf, label="none"):
        if not call.db.peek("shelves", shelf):
            raise ToolError("there is no such shelf")
        return call.db.update("shelves", shelf, {"label": label})

    def extra_tools(self):
        def counter(table):
            return lambda world, call: len(call.db.rows(table))

        return [tool(f"count_{t}", writes=False)(counter(t)) for t in self.settings.counted]


def step(tool, **arguments):
    return {"tool": tool, "arguments": arguments}


def pantry_config(**environment):
    evals = [{"id": "stocked", "family": "state", "table": "jars", "where": {"title": "Figs"}}]
    task = {"instruction": "Stock figs.", "evals": evals}
    task["oracle"] = [step("look"), step("stock", shelfId=1, jars=[{"title": "Figs"}])]
    return {"environment": {"name": str(Path(__file__)), **task, **environment}}
