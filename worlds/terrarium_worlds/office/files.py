"""Files. One with no owner is everyone's; one with an owner is private until it is shared."""

from __future__ import annotations

from terrarium_core.errors import ToolError, unknown
from terrarium_core.log.events import Row
from terrarium_core.world.tools import BOTH_PHASES, tool
from terrarium_worlds.office.calls import AppCall, only
from terrarium_worlds.office.fields import (
    PAGE,
    Limit,
    Line,
    Offset,
    People,
    Query,
    Text,
    extended,
    split,
)
from terrarium_worlds.office.where import Where, listing

TABLE = "files"
NEAR_PATHS = 500


def reachable(call: AppCall) -> Where:
    return call.owned | listing("shared_with", ["everyone", *call.aliases])


def readable_file(call: AppCall, path: str) -> Row:
    """A file that the caller may read, which includes an attachment of one of their messages."""
    within_reach = call.satisfies(TABLE, path, reachable(call)) or _attached(call, path, call.owned)
    return _file(call, path, Where("1" if within_reach else "0"))


def _attached(call: AppCall, path: str, messages: Where) -> bool:
    """Whether a message has exactly this path attached. A look-alike must not unlock it."""
    where = messages & Where("instr(attachments, ?)", (path,))
    rows = call.db.query(f"SELECT attachments FROM email_messages WHERE {where.sql}", where.values)
    return any(path in split(row["attachments"]) for row in rows)


def _file(call: AppCall, path: str, allowed: Where) -> Row:
    if call.db.peek(TABLE, path) is None:
        where = reachable(call)
        sql = f"SELECT path FROM files WHERE {where.sql} ORDER BY path LIMIT {NEAR_PATHS}"
        paths = [row["path"] for row in call.db.query(sql, where.values)]
        raise ToolError(unknown("file", path, paths), "not_found")
    return call.one(TABLE, path, "file", Where("readable") & allowed)


class FilesApp:
    @tool("files.search", phases=BOTH_PHASES, writes=False)
    def files_search(
        self, call: AppCall, query: Query, limit: Limit = PAGE, offset: Offset = 0
    ) -> list[Row]:
        """Find files by text in their path."""
        found = reachable(call) & call.mentions(query, "path")
        return only(call.page(TABLE, found, limit, offset), "path")

    @tool("files.list", phases=BOTH_PHASES, writes=False)
    def files_list(
        self, call: AppCall, folder: Line = "", limit: Limit = 50, offset: Offset = 0
    ) -> list[Row]:
        """List the files in a folder and below it, with who owns and who shares them."""
        prefix = f"{folder.strip('/. ')}/".lstrip("/")
        inside = Where("substr(path, 1, ?) = ? COLLATE NOCASE", (len(prefix), prefix))
        rows = call.page(TABLE, reachable(call) & inside, limit, offset)
        return only(rows, "path", "readable", "owner", "shared_with")

    @tool("files.read", phases=BOTH_PHASES, writes=False)
    def files_read(self, call: AppCall, path: Line) -> Row:
        """Read a file or an email's attachment."""
        readable_file(call, path)
        return call.db.get(TABLE, path) or {}

    @tool("files.write")
    def files_write(self, call: AppCall, path: Line, content: Text) -> Row:
        """Create a file of your own, or replace all the content of an existing one."""
        if call.db.peek(TABLE, path) is not None:
            _file(call, path, reachable(call))
            call.db.update(TABLE, path, {"content": content})
        elif not path.strip():
            raise ToolError("a file needs a path", "invalid_arguments")
        elif _attached(call, path, ~call.owned):  # Whoever has that message could read it.
            raise ToolError(f"{path!r} names a deleted attachment; use another path", "conflict")
        else:
            call.db.insert(TABLE, {"path": path, "content": content, "owner": call.agent})
        return {"path": path, "bytes": len(content.encode())}

    @tool("files.share")
    def files_share(self, call: AppCall, path: Line, people: People) -> Row:
        """Let others read and edit a file. "everyone" means all staff."""
        if not split(people):
            raise ToolError("name someone to share it with", "invalid_arguments")
        shared = extended(_file(call, path, call.owned)["shared_with"], call.addresses(people))
        call.db.update(TABLE, path, {"shared_with": shared})
        return {"path": path, "shared_with": shared}

    @tool("files.delete")
    def files_delete(self, call: AppCall, path: Line) -> Row:
        """Delete a file for good."""
        _file(call, path, call.owned)
        call.db.delete(TABLE, path)
        return {"path": path, "deleted": True}
