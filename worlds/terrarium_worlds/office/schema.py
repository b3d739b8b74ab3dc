"""The office's tables. Every column but a text key has a default, so fixtures stay short."""

from __future__ import annotations

SCHEMA = """
CREATE TABLE email_messages (
    id INTEGER PRIMARY KEY,
    folder TEXT NOT NULL DEFAULT 'inbox',
    sender TEXT NOT NULL DEFAULT '',
    recipients TEXT NOT NULL DEFAULT '',
    subject TEXT NOT NULL DEFAULT '',
    body TEXT NOT NULL DEFAULT '',
    read INTEGER NOT NULL DEFAULT 0,
    owner TEXT NOT NULL DEFAULT '' COLLATE NOCASE,
    cc TEXT NOT NULL DEFAULT '',
    bcc TEXT NOT NULL DEFAULT '',
    thread_id INTEGER,
    attachments TEXT NOT NULL DEFAULT '',
    date TEXT NOT NULL DEFAULT ''
);
CREATE TABLE calendar_events (
    id INTEGER PRIMARY KEY,
    title TEXT NOT NULL DEFAULT '',
    start TEXT NOT NULL DEFAULT '',
    "end" TEXT NOT NULL DEFAULT '',
    status TEXT NOT NULL DEFAULT 'active',
    owner TEXT NOT NULL DEFAULT '' COLLATE NOCASE,
    participants TEXT NOT NULL DEFAULT '',
    description TEXT NOT NULL DEFAULT ''
);
CREATE TABLE files (
    path TEXT NOT NULL PRIMARY KEY,
    content TEXT NOT NULL DEFAULT '',
    readable INTEGER NOT NULL DEFAULT 1,
    owner TEXT NOT NULL DEFAULT '' COLLATE NOCASE,
    shared_with TEXT NOT NULL DEFAULT ''
);
CREATE TABLE chat_messages (
    id INTEGER PRIMARY KEY,
    channel TEXT NOT NULL DEFAULT 'general',
    sender TEXT NOT NULL DEFAULT '',
    body TEXT NOT NULL DEFAULT '',
    recipient TEXT NOT NULL DEFAULT '',
    date TEXT NOT NULL DEFAULT ''
);
CREATE TABLE chat_channels (
    name TEXT NOT NULL PRIMARY KEY,
    topic TEXT NOT NULL DEFAULT '',
    members TEXT NOT NULL DEFAULT ''
);
CREATE TABLE crm_contacts (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL DEFAULT '',
    email TEXT NOT NULL DEFAULT '',
    status TEXT NOT NULL DEFAULT 'open',
    note TEXT NOT NULL DEFAULT '',
    company TEXT NOT NULL DEFAULT ''
);
CREATE TABLE ledger_entries (
    id INTEGER PRIMARY KEY,
    contact_id INTEGER,
    amount REAL NOT NULL DEFAULT 0,
    status TEXT NOT NULL DEFAULT 'pending',
    memo TEXT NOT NULL DEFAULT '',
    date TEXT NOT NULL DEFAULT '',
    refund_of INTEGER
);
CREATE TABLE staff (
    name TEXT NOT NULL PRIMARY KEY COLLATE NOCASE,
    email TEXT NOT NULL DEFAULT '',
    role TEXT NOT NULL DEFAULT ''
);
CREATE TABLE clock (id INTEGER PRIMARY KEY, now TEXT NOT NULL);
CREATE TABLE activity (
    id INTEGER PRIMARY KEY,
    time TEXT NOT NULL,
    agent TEXT NOT NULL,
    tool TEXT NOT NULL,
    summary TEXT NOT NULL
);
CREATE TABLE replica_lag (id INTEGER PRIMARY KEY, changes TEXT NOT NULL);
"""

BOOKKEEPING = ("clock", "activity", "replica_lag")
"""What the office writes by itself. Graders do not hold agents to account for it."""
