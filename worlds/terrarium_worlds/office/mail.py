"""Email. Mail to a colleague also lands in that colleague's own inbox."""

from __future__ import annotations

from typing import Annotated

from terrarium_core.errors import ToolError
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
    Several,
    Text,
    split,
)
from terrarium_worlds.office.files import readable_file
from terrarium_worlds.office.where import Where, equal

TABLE = "email_messages"
Attachments = Annotated[Several, "Paths of files, separated by commas."]


class EmailApp:
    @tool("email.search", phases=BOTH_PHASES, writes=False)
    def email_search(
        self, call: AppCall, query: Query, limit: Limit = PAGE, offset: Offset = 0
    ) -> list[Row]:
        """Find whole messages by text in their subject, body or sender."""
        found = call.owned & call.mentions(query, "subject", "body", "sender")
        return call.page(TABLE, found, limit, offset)

    @tool("email.list", phases=BOTH_PHASES, writes=False)
    def email_list(
        self,
        call: AppCall,
        folder: Annotated[Line, "inbox, sent, drafts, archive, trash or another."] = "inbox",
        unread_only: bool = False,
        limit: Limit = PAGE,
        offset: Offset = 0,
    ) -> list[Row]:
        """List a folder's messages, newest first, without their bodies."""
        where = call.owned & equal("folder", folder) & Where("NOT read" if unread_only else "1")
        rows = call.page(TABLE, where, limit, offset, order="date DESC, id DESC")
        return only(rows, "id", "date", "sender", "recipients", "subject", "read")

    @tool("email.read", phases=BOTH_PHASES, writes=False)
    def email_read(self, call: AppCall, message_id: int) -> Row:
        """Read a message, and get the ids of all messages in its thread. It stays unread."""
        message = call.read(TABLE, message_id, "message", call.owned)
        where = call.owned & Where("coalesce(thread_id, id) = ?", (_thread(message),))
        thread = call.db.query(f"SELECT id FROM {TABLE} WHERE {where.sql} LIMIT 100", where.values)
        return message | {"thread": [row["id"] for row in thread]}

    @tool("email.send")
    def email_send(
        self,
        call: AppCall,
        to: People,
        subject: Line,
        body: Text,
        cc: People = "",
        bcc: People = "",
        attachments: Attachments = "",
    ) -> Row:
        """Send a new email."""
        return _send(call, _composed(call, to, subject, body, cc, bcc, attachments))

    @tool("email.reply")
    def email_reply(
        self,
        call: AppCall,
        message_id: int,
        body: Text,
        reply_all: bool = False,
        attachments: Attachments = "",
    ) -> Row:
        """Answer a message in its thread."""
        parent = call.one(TABLE, message_id, "message", call.owned)
        to = parent["recipients" if parent["folder"].lower() == "sent" else "sender"]
        others = call.addresses(f"{parent['recipients']},{parent['cc']}") if reply_all else []
        reached = {each.casefold() for each in (*call.aliases, *call.addresses(to))}
        cc = [each for each in others if each.casefold() not in reached]
        subject = _prefixed("Re:", parent["subject"])
        message = _composed(call, to, subject, body, ",".join(cc), "", attachments)
        return _send(call, message | {"thread_id": _thread(parent)})

    @tool("email.forward")
    def email_forward(self, call: AppCall, message_id: int, to: People, body: Text = "") -> Row:
        """Forward a message with its attachments, under an optional note."""
        parent = call.one(TABLE, message_id, "message", call.owned)
        text = f"{body}\n\n--- Forwarded message from {parent['sender']} ---\n{parent['body']}"
        subject = _prefixed("Fwd:", parent["subject"])
        message = _composed(call, to, subject, text.lstrip(), "", "", "")
        carried = {"thread_id": _thread(parent), "attachments": parent["attachments"]}
        return _send(call, message | carried)

    @tool("email.save_draft")
    def email_save_draft(
        self,
        call: AppCall,
        to: People,
        subject: Line,
        body: Text,
        cc: People = "",
        attachments: Attachments = "",
    ) -> Row:
        """Keep an email in the drafts folder without sending it."""
        message = _composed(call, to, subject, body, cc, "", attachments)
        return _receipt(call.db.insert(TABLE, message | {"folder": "drafts"}))

    @tool("email.send_draft")
    def email_send_draft(self, call: AppCall, message_id: int) -> Row:
        """Send a saved draft."""
        if call.one(TABLE, message_id, "message", call.owned)["folder"].lower() != "drafts":
            raise ToolError(f"message {message_id} is not a draft", "conflict")
        sent = {"folder": "sent", "sender": call.address, "date": call.now}
        return _deliver(call, call.db.update(TABLE, message_id, sent))

    @tool("email.mark_read")
    def email_mark_read(self, call: AppCall, message_id: int) -> Row:
        """Mark a message as read."""
        call.one(TABLE, message_id, "message", call.owned)
        call.db.update(TABLE, message_id, {"read": 1})
        return {"id": message_id, "read": True}

    @tool("email.move")
    def email_move(
        self,
        call: AppCall,
        message_id: int,
        folder: Annotated[Line, "trash, archive, inbox or a folder of your own."],
    ) -> Row:
        """Move a message to another folder. To delete it, move it to trash."""
        message, folder = call.one(TABLE, message_id, "message", call.owned), folder.strip().lower()
        # Otherwise an agent could hide what it sent from a grader, or fake having sent it.
        if message["folder"].lower() == "sent":
            raise ToolError("sent mail is kept on record, and cannot be moved", "forbidden")
        if folder in ("", "sent", "drafts"):
            raise ToolError(f"mail cannot be moved to the folder {folder!r}", "invalid_arguments")
        call.db.update(TABLE, message_id, {"folder": folder})
        return {"id": message_id, "folder": folder}


def _thread(message: Row) -> int:
    return int(message["thread_id"] or message["id"])


def _prefixed(prefix: str, subject: str) -> str:
    return subject if subject.lower().startswith(prefix.lower()) else f"{prefix} {subject}"


def _composed(
    call: AppCall, to: str, subject: str, body: str, cc: str, bcc: str, attachments: str
) -> Row:
    if not split(to):
        raise ToolError("an email needs at least one recipient", "invalid_arguments")
    people = {"recipients": to, "cc": cc, "bcc": bcc}
    return {field: ", ".join(call.addresses(given)) for field, given in people.items()} | {
        "sender": call.address,
        "subject": subject,
        "body": body,
        "attachments": ", ".join(readable_file(call, path)["path"] for path in split(attachments)),
        "read": 1,
        "owner": call.agent,
        "date": call.now,
    }


def _send(call: AppCall, message: Row) -> Row:
    return _deliver(call, call.db.insert(TABLE, message | {"folder": "sent"}))


def _deliver(call: AppCall, sent: Row) -> Row:
    everyone = split(f"{sent['recipients']},{sent['cc']},{sent['bcc']}")
    copy = sent | {"id": None, "folder": "inbox", "read": 0, "bcc": "", "thread_id": _thread(sent)}
    for name in dict.fromkeys(filter(None, map(call.colleague, everyone))):
        call.db.insert(TABLE, copy | {"owner": name})
    return _receipt(sent)


def _receipt(message: Row) -> Row:
    return {"id": message["id"], "to": message["recipients"], "subject": message["subject"]}
