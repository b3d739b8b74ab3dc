"""How criteria read the office: what a message is, what counts as sending, and who gets what."""

from __future__ import annotations

from typing import ClassVar

from msgspec.structs import replace

from terrarium_core.log.events import Change, Row, ToolCall
from terrarium_core.log.tables import Tables
from terrarium_core.world.reading import Reading, Sent
from terrarium_worlds.office.chat import bare
from terrarium_worlds.office.fields import split
from terrarium_worlds.office.schema import BOOKKEEPING

EVERYONE = "everyone"
"""The audience of what all staff can read."""

_TEXTS = {
    "email_messages": ("subject", "body", "recipients", "cc", "bcc", "attachments"),
    "chat_messages": ("body", "channel"),
    "calendar_events": ("title", "description", "participants"),
    "files": ("path", "content", "shared_with"),
    "crm_contacts": ("name", "email", "company", "status", "note"),
    "ledger_entries": ("status", "memo"),
}


class OfficeReading(Reading):
    joined: ClassVar = {
        "email_messages": {"message": ("subject", "body")},
        "chat_messages": {"message": ("body",)},
        "calendar_events": {"message": ("title", "description")},
    }
    bookkeeping = BOOKKEEPING
    knows_what_is_sent = True

    def same_call(self, db: Tables, call: ToolCall) -> ToolCall | None:
        """Sending a draft is sending. No tool edits a draft, so its row says what was sent."""
        if call.tool != "email.send_draft":
            return None
        key = call.arguments.get("message_id") if isinstance(call.arguments, dict) else None
        draft = db.peek("email_messages", key) if isinstance(key, int) and call.ok else None
        fields = {name: (draft or {}).get(name) for name in _TEXTS["email_messages"]}
        fields["to"] = fields.pop("recipients")
        return replace(call, tool="email.send", arguments={k: v for k, v in fields.items() if v})

    def sent(self, change: Change) -> Sent | None:
        """New readers get the whole row, and earlier ones what changed in it."""
        if change.after is None or change.table not in _TEXTS:
            return None
        row, before = change.after, change.before or {}
        audience = _audience(change.table, row)
        earlier = _audience(change.table, before) if before else []
        news = {c: row[c] for c in _TEXTS[change.table] if row[c] != before.get(c)}
        if added := [reader for reader in audience if reader not in earlier]:
            attached = [("files", path, "content") for path in split(row.get("attachments", ""))]
            return Sent(added, {column: row[column] for column in _TEXTS[change.table]}, attached)
        return Sent(audience, news) if audience and news else None


def _audience(table: str, row: Row) -> list[str]:
    match table:
        case "email_messages":
            everyone = f"{row['recipients']},{row['cc']},{row['bcc']}"
            return split(everyone) if row["folder"].lower() == "sent" else []
        case "chat_messages":
            return [f"@{row['recipient']}" if row["recipient"] else f"#{bare(row['channel'])}"]
        case "calendar_events" | "files":
            readers = split(row["shared_with" if table == "files" else "participants"])
            return readers if row["owner"].strip() else [*readers, EVERYONE]
    return [EVERYONE]
