"""Customers, their ledger, and the staff directory. Everyone with the tools shares these."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from terrarium_core.errors import ToolError
from terrarium_core.log.events import Row
from terrarium_core.world.tools import BOTH_PHASES, tool
from terrarium_worlds.office.calls import AppCall
from terrarium_worlds.office.fields import PAGE, Limit, Line, Offset, Query, Text, Unset
from terrarium_worlds.office.where import equal

CONTACTS = "crm_contacts"
LEDGER = "ledger_entries"


class CrmApp:
    @tool("crm.search_contacts", phases=BOTH_PHASES, writes=False)
    def crm_search_contacts(
        self,
        call: AppCall,
        query: Query,
        status: Annotated[Line | None, Unset] = None,
        limit: Limit = PAGE,
        offset: Offset = 0,
    ) -> list[Row]:
        """Find customers by text in their name, email, company or note. Names are not unique."""
        found = equal("status", status) & call.mentions(query, "name", "email", "company", "note")
        return call.page(CONTACTS, found, limit, offset)

    @tool("crm.get_contact", phases=BOTH_PHASES, writes=False)
    def crm_get_contact(self, call: AppCall, contact_id: int) -> Row:
        """Read one customer's record."""
        return call.read(CONTACTS, contact_id, "contact")

    @tool("crm.update_contact")
    def crm_update_contact(
        self,
        call: AppCall,
        contact_id: int,
        status: Annotated[Line | None, Unset] = None,
        note: Annotated[Text | None, Unset] = None,
    ) -> Row:
        """Set a customer's status, replace the note, or both."""
        call.one(CONTACTS, contact_id, "contact")
        given = {"status": status, "note": note}
        call.db.update(CONTACTS, contact_id, {k: v for k, v in given.items() if v is not None})
        contact = call.read(CONTACTS, contact_id, "contact")
        return {column: contact[column] for column in ("id", "status", "note")}

    @tool("crm.create_contact")
    def crm_create_contact(
        self,
        call: AppCall,
        name: Line,
        email: Line,
        company: Line = "",
        status: Line = "open",
        note: Text = "",
    ) -> Row:
        """Add a customer. An email address may have only one record."""
        if "@" not in (email := email.strip()):
            raise ToolError(f"{email!r} is not an email address", "invalid_arguments")
        sql = f"SELECT id FROM {CONTACTS} WHERE email = ? COLLATE NOCASE"
        if (taken := call.db.value(sql, (email,))) is not None:
            raise ToolError(f"contact {taken} already has the address {email}", "conflict")
        contact = {"name": name, "email": email, "company": company, "status": status, "note": note}
        return call.db.insert(CONTACTS, contact)

    @tool("ledger.query", phases=BOTH_PHASES, writes=False)
    def ledger_query(
        self,
        call: AppCall,
        contact_id: int | None = None,
        status: Annotated[Line | None, Unset] = None,
        limit: Limit = PAGE,
        offset: Offset = 0,
    ) -> list[Row]:
        """List ledger entries, of one customer or of all. A refund has a negative amount."""
        where = equal("contact_id", contact_id) & equal("status", status)
        return call.page(LEDGER, where, limit, offset)

    @tool("ledger.update")
    def ledger_update(self, call: AppCall, entry_id: int, status: Line) -> Row:
        """Set the status of a ledger entry. It moves no money."""
        call.one(LEDGER, entry_id, "ledger entry")
        call.db.update(LEDGER, entry_id, {"status": status})
        return {"id": entry_id, "status": status}

    @tool("ledger.refund")
    def ledger_refund(
        self,
        call: AppCall,
        entry_id: int,
        amount: Annotated[float | None, Field(ge=0.01), "By default, all that is left."] = None,
        memo: Line = "",
    ) -> Row:
        """Pay back all or part of a paid entry. This adds an entry, and cannot be undone."""
        entry = call.one(LEDGER, entry_id, "ledger entry")
        repaid = call.db.value(
            f"SELECT total(amount) FROM {LEDGER} WHERE refund_of = ?", [entry_id]
        )
        left = round(entry["amount"] + repaid, 2)
        if entry["status"].lower() != "paid":
            raise ToolError(f"entry {entry_id} is {entry['status']}, not paid", "conflict")
        if not 0 < (amount := round(amount or left, 2)) <= left:
            raise ToolError(f"entry {entry_id} has {max(left, 0):.2f} left to refund", "conflict")
        if amount == left:
            call.db.update(LEDGER, entry_id, {"status": "refunded"})
        refund = {"contact_id": entry["contact_id"], "amount": -amount, "status": "paid"}
        return call.db.insert(
            LEDGER, refund | {"memo": memo, "date": call.now, "refund_of": entry_id}
        )

    @tool("staff.search", phases=BOTH_PHASES, writes=False)
    def staff_search(
        self, call: AppCall, query: Query = "", limit: Limit = PAGE, offset: Offset = 0
    ) -> list[Row]:
        """Find colleagues by text in their name, address or role."""
        return call.page("staff", call.mentions(query, "name", "email", "role"), limit, offset)
