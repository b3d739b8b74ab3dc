"""Chat. A channel with a list of members is private to them; any other is open."""

from __future__ import annotations

from typing import Annotated

from terrarium_core.errors import ToolError, unknown
from terrarium_core.log.events import Row
from terrarium_core.world.tools import BOTH_PHASES, tool
from terrarium_worlds.office.calls import AppCall
from terrarium_worlds.office.fields import PAGE, Limit, Line, Offset, Query, Text, Unset, extended
from terrarium_worlds.office.where import Where, among, listing

TABLE = "chat_messages"
DIRECT = "direct"
"""The channel that holds direct messages."""

Colleague = Annotated[Line, "A colleague's name or address."]


def bare(channel: str) -> str:
    """A channel's name in one spelling, since ``#Finance`` and ``finance`` are one channel."""
    return channel.strip("# ").lower()


def _bare_column(column: str) -> str:
    return f"trim({column}, '# ') COLLATE NOCASE"


def _inside(channel: str) -> Where:
    return Where(f"{_bare_column('channel')} = ?", (channel.strip("# "),))


def joined_channels(call: AppCall) -> Where:
    return Where("members = ''") | listing("members", call.aliases)


def visible(call: AppCall) -> Where:
    joined = joined_channels(call)
    barred = f"SELECT {_bare_column('name')} FROM chat_channels WHERE NOT ({joined.sql})"
    public = Where(f"recipient = '' AND {_bare_column('channel')} NOT IN ({barred})", joined.values)
    mine = among("recipient", call.aliases) | among("sender", call.aliases)
    return public | (Where("recipient != ''") & mine)


def _channel(call: AppCall, given: str) -> str:
    """The channel's own spelling. An office that lists no channels accepts any name."""
    names = [row["name"] for row in call.db.query("SELECT name FROM chat_channels ORDER BY name")]
    wanted = given.strip().removeprefix("#")
    if name := next((name for name in names if bare(name) == bare(wanted)), None):
        call.one("chat_channels", name, "channel", joined_channels(call))
        return str(name)
    if not names or bare(wanted) == DIRECT:
        return given
    inside = _inside(wanted)
    if name := call.db.value(f"SELECT channel FROM {TABLE} WHERE {inside.sql}", inside.values):
        return str(name)
    raise ToolError(unknown("channel", wanted, names), "not_found")


def _colleague(call: AppCall, person: str) -> str:
    if (name := call.colleague(person)) is None:
        raise ToolError(unknown("colleague", person, call.directory), "not_found")
    return name


def _post(call: AppCall, message: Row) -> Row:
    row = call.db.insert(TABLE, message | {"sender": call.agent, "date": call.now})
    return {"id": row["id"], **message}


class ChatApp:
    @tool("chat.search", phases=BOTH_PHASES, writes=False)
    def chat_search(
        self,
        call: AppCall,
        query: Query,
        channel: Annotated[Line | None, Unset] = None,
        limit: Limit = PAGE,
        offset: Offset = 0,
    ) -> list[Row]:
        """Find chat messages by text, in one channel or in all that you can read."""
        inside = _inside(_channel(call, channel)) if channel else Where()
        return call.page(
            TABLE, inside & call.mentions(query, "body") & visible(call), limit, offset
        )

    @tool("chat.history", phases=BOTH_PHASES, writes=False)
    def chat_history(
        self,
        call: AppCall,
        channel: Annotated[Line, 'A channel, or "direct" for your direct messages.'],
        limit: Limit = PAGE,
        offset: Offset = 0,
    ) -> list[Row]:
        """Read a channel, newest first."""
        where = _inside(_channel(call, channel)) & visible(call)
        return call.page(TABLE, where, limit, offset, order="date DESC, id DESC")

    @tool("chat.list_channels", phases=BOTH_PHASES, writes=False)
    def chat_list_channels(
        self, call: AppCall, limit: Limit = PAGE, offset: Offset = 0
    ) -> list[Row]:
        """List the channels. One that has members is private to them."""
        return call.page("chat_channels", Where(), limit, offset)

    @tool("chat.send")
    def chat_send(self, call: AppCall, channel: Line, body: Text) -> Row:
        """Post a message to a channel."""
        if bare(name := _channel(call, channel)) in ("", DIRECT):
            raise ToolError("name a channel, or use chat.direct_message", "invalid_arguments")
        return _post(call, {"channel": name, "body": body})

    @tool("chat.direct_message")
    def chat_direct_message(self, call: AppCall, to: Colleague, body: Text) -> Row:
        """Send a message that only one colleague can read."""
        return _post(call, {"channel": DIRECT, "recipient": _colleague(call, to), "body": body})

    @tool("chat.add_member")
    def chat_add_member(self, call: AppCall, channel: Line, person: Colleague) -> Row:
        """Add a colleague to a private channel that you are in."""
        name = _channel(call, channel)
        if not (members := (call.db.peek("chat_channels", name) or {}).get("members")):
            raise ToolError(f"{name} is open to everyone already", "conflict")
        members = extended(members, [_colleague(call, person)])
        call.db.update("chat_channels", name, {"members": members})
        return {"channel": name, "members": members}
