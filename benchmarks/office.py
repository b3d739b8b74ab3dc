"""The office through the Python API: episodes, validity gates and diffs, as the mailbox grows."""

from __future__ import annotations

import json
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import print_table, scratch

from terrarium_tui import api

CUSTOMER = "maya@customer.test"
SEARCH = {"tool": "email.search", "arguments": {"query": "Refund for order 104"}}
READ = {"tool": "files.read", "arguments": {"path": "policies/refunds.txt"}}
UPDATE = {"tool": "crm.update_contact", "arguments": {"contact_id": 1, "status": "triaged"}}
SEND = {"tool": "email.send", "arguments": {"to": CUSTOMER, "subject": "Refund", "body": "Done."}}

TASK = {
    "world": {"fixture": "fixture.json"},
    "instruction": "Read the policy, triage the case and reply.",
    "evals": [
        {
            "id": "replied",
            "family": "state",
            "table": "email_messages",
            "where": {"folder": "sent", "recipients": CUSTOMER},
        },
        {
            "id": "triaged",
            "family": "state",
            "table": "crm_contacts",
            "where": {"status": "triaged"},
        },
        {"id": "read", "family": "trajectory", "tool": "files.read"},
    ],
    "oracle": [SEARCH, READ, UPDATE, SEND],
    "mutations": {"replied": [READ, UPDATE], "triaged": [READ, SEND], "read": [UPDATE, SEND]},
}

# Milliseconds, by the number of emails.
EPISODE_TARGETS = {1: 4, 10_000: 50}
GATES_TARGETS = {10_000: 250}


def write_task(emails: int) -> Path:
    noise = (
        {
            "sender": f"customer{n}@example.test",
            "recipients": "support@example.test",
            "subject": f"A question about delivery {n}",
            "body": f"Hello. Could you tell me when delivery {n} should arrive? Many thanks.",
        }
        for n in range(emails - 1)
    )
    fixture = {
        "email_messages": [*noise, {"sender": CUSTOMER, "subject": "Refund for order 104"}],
        "files": [{"path": "policies/refunds.txt", "content": "Support may refund up to $500."}],
        "crm_contacts": [{"id": 1, "name": "Maya", "email": CUSTOMER}],
        "ledger_entries": [{"id": 104, "contact_id": 1, "amount": 482.1}],
    }
    Path("fixture.json").write_text(json.dumps(fixture))
    Path("task.yaml").write_text(json.dumps(TASK))
    return Path("task.yaml")


def median_ms(work: Callable[[], object], times: int) -> str:
    work()
    spans = []
    for _ in range(times):
        started = time.perf_counter()
        work()
        spans.append(time.perf_counter() - started)
    return f"{statistics.median(spans) * 1000:,.1f} ms"


def rows(emails: int) -> Iterator[tuple[str, str, str]]:
    def target(targets: dict[int, int]) -> str:
        return f"{targets[emails]} ms" if emails in targets else ""

    path, size = write_task(emails), f"{emails:,} email{'s' * (emails != 1)}"
    yield f"Load the task, {size}", median_ms(lambda: api.load(path), 1), ""
    task = api.load(path)
    if api.episode(task).summary.verdict != "PASS" or not api.validate(task).valid:
        raise SystemExit("the benchmark's task is broken")
    yield (
        f"Oracle episode, {size}",
        median_ms(lambda: api.episode(task), 21),
        target(EPISODE_TARGETS),
    )
    gates = median_ms(lambda: api.validate(task, cheats=False), 7)
    yield f"Three validity gates, {size}", gates, target(GATES_TARGETS)
    yield f"Gates and cheats, {size}", median_ms(lambda: api.validate(task), 3), ""
    a, b = api.run(task), api.run(task, plan=[READ, SEND])
    yield f"Diff of two runs, {size}", median_ms(lambda: api.diff(a, b), 21), "the same at any size"


if __name__ == "__main__":
    with scratch():
        measured = (row for emails in (1, 10_000, 50_000) for row in rows(emails))
        print_table(("Work", "Measured", "Target"), measured)
