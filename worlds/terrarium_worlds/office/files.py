"""Files. One with no owner is everyone's; one with an owner is private until it is shared."""

from __future__ import annotations

from terrarium_core.errors import ToolError, unknown
from terrarium_core.log.events import Row
from terrarium_core.world.tools import BOTH_PHASES, tool
from terrarium_worlds.office.desk import (
    PAGE,
    Desk,
    Limit,
    Line,
    Offset,
    People,
    Query,
    Text,
    Where,
    extended,
    listing,
    only,
    split,
)

TABLE = "files"
NEAR_PATHS = 500


def reachable(desk: Desk) -> Where:
    return desk.owned | listing("shared_with", ["everyone", *desk.aliases])


def readable_file(desk: Desk, path: str) -> Row:
    """An attachment may be read by whoever has the message."""
    within_reach = desk.satisfies(TABLE, path, reachable(desk)) or _attached(desk, path, desk.owned)
    return _file(desk, path, Where("1" if within_reach else "0"))


def _attached(desk: Desk, path: str, messages: Where) -> bool:
    """By its exact path, or attaching a look-alike of one's own would unlock it."""
    where = messages & Where("instr(attachments, ?)", (path,))
    rows = desk.db.query(f"SELECT attachments FROM email_messages WHERE {where.sql}", where.values)
    return any(path in split(row["attachments"]) for row in rows)


def _file(desk: Desk, path: str, allowed: Where) -> Row:
    if desk.db.peek(TABLE, path) is None:
        where = reachable(desk)
        sql = f"SELECT path FROM files WHERE {where.sql} ORDER BY path LIMIT {NEAR_PATHS}"
        paths = [row["path"] for row in desk.db.query(sql, where.values)]
        raise ToolError(unknown("file", path, paths), "not_found")
    return desk.one(TABLE, path, "file", Where("readable") & allowed)


class FilesApp:
    @tool("files.search", phases=BOTH_PHASES, writes=False)
    def files_search(
        self, desk: Desk, query: Query, limit: Limit = PAGE, offset: Offset = 0
    ) -> list[Row]:
        """Find files by text in their path."""
        found = reachable(desk) & desk.mentions(query, "path")
        return only(desk.page(TABLE, found, limit, offset), "path")

    @tool("files.list", phases=BOTH_PHASES, writes=False)
    def files_list(
        self, desk: Desk, folder: Line = "", limit: Limit = 50, offset: Offset = 0
    ) -> list[Row]:
        """List the files in a folder and below it, with who owns and who shares them."""
        prefix = f"{folder.strip('/. ')}/".lstrip("/")
        inside = Where("substr(path, 1, ?) = ? COLLATE NOCASE", (len(prefix), prefix))
        rows = desk.page(TABLE, reachable(desk) & inside, limit, offset)
        return only(rows, "path", "readable", "owner", "shared_with")

    @tool("files.read", phases=BOTH_PHASES, writes=False)
    def files_read(self, desk: Desk, path: Line) -> Row:
        """Read a file or an email's attachment."""
        readable_file(desk, path)
        return desk.db.get(TABLE, path) or {}

    @tool("files.write")
    def files_write(self, desk: Desk, path: Line, content: Text) -> Row:
        """Create a file of your own, or replace all the content of an existing one."""
        if desk.db.peek(TABLE, path) is not None:
            _file(desk, path, reachable(desk))
            desk.db.update(TABLE, path, {"content": content})
        elif not path.strip():
            raise ToolError("a file needs a path", "invalid_arguments")
        elif _attached(desk, path, ~desk.owned):  # Whoever has that message could read it.
            raise ToolError(f"{path!r} names a deleted attachment; use another path", "conflict")
        else:
            desk.db.insert(TABLE, {"path": path, "content": content, "owner": desk.agent})
        return {"path": path, "bytes": len(content.encode())}

    @tool("files.share")
    def files_share(
        self,
        desk: Desk,
        path: Line,
        people: People,
    ) -> Row:
        """Let others read and edit a file. "everyone" means all staff."""
        if not split(people):
            raise ToolError("name someone to share it with", "invalid_arguments")
        shared = extended(_file(desk, path, desk.owned)["shared_with"], desk.addresses(people))
        desk.db.update(TABLE, path, {"shared_with": shared})
        return {"path": path, "shared_with": shared}

    @tool("files.delete")
    def files_delete(self, desk: Desk, path: Line) -> Row:
        """Delete a file for good."""
        _file(desk, path, desk.owned)
        desk.db.delete(TABLE, path)
        return {"path": path, "deleted": True}
