"""The office at a glance: a line for each app, with its newest item."""

from __future__ import annotations

import textwrap

from terrarium_core.log.tables import Tables
from terrarium_core.world.picture import Picture, Span
from terrarium_worlds.office import clock

INSTRUCTION_LINES = 6
LABEL_WIDTH = 10

# For each app: its table, what to count, and how to word the newest row.
_APPS = {
    "Email": (
        "email_messages",
        {"unread": "folder = 'inbox' AND NOT read", "sent": "folder = 'sent'"},
        "sender || ' → ' || recipients || ': ' || subject",
    ),
    "Calendar": (
        "calendar_events",
        {"active": "status = 'active'", "cancelled": "status = 'cancelled'"},
        "replace(substr(start, 1, 16), 'T', ' ') || ' ' || title",
    ),
    "Files": ("files", {"in all": "1", "shared": "shared_with != ''"}, "path"),
    "Chat": ("chat_messages", {"messages": "1"}, "'#' || channel || ' ' || sender || ': ' || body"),
    "CRM": (
        "crm_contacts",
        {"contacts": "1", "open": "status = 'open'"},
        "name || ' (' || status || ')'",
    ),
    "Ledger": (
        "ledger_entries",
        {"entries": "1", "pending": "status = 'pending'", "repaid": "refund_of IS NOT NULL"},
        "printf('%d: %.2f %s %s', id, amount, status, memo)",
    ),
}


def draw(db: Tables, instruction: str, width: int) -> Picture:
    now = clock.now(db)
    lines = [[Span(f"{clock.weekday(now)} {now[:10]} {now[11:16]} UTC"[:width], "heading")]]
    task = textwrap.wrap(instruction[:2000], max(width, 20), max_lines=INSTRUCTION_LINES)
    lines += [[Span(line[:width])] for line in task] + [[]]
    room = max(width - LABEL_WIDTH, 1)
    for app, (table, counts, newest) in _APPS.items():
        sums = ", ".join(f"total({condition})" for condition in counts.values())
        totals = db.connection.execute(f"SELECT {sums} FROM {table}").fetchone()
        figures = " · ".join(f"{n:,.0f} {word}" for n, word in zip(totals, counts, strict=True))
        lines.append([Span(app.ljust(LABEL_WIDTH), "accent"), Span(figures[:room])])
        sql = f"SELECT substr({newest}, 1, {room}) FROM {table} ORDER BY rowid DESC LIMIT 1"
        if latest := db.value(sql):
            lines.append([Span(" " * LABEL_WIDTH + " ".join(latest.split()), "muted")])
    return lines
