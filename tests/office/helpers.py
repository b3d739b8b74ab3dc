"""A small office for tests, and short ways to write tasks and plans."""

from terrarium_core.log.events import ToolCall
from terrarium_tui import api

ROWS = {
    "staff": [
        {"name": "Ada", "email": "ada@firm.test"},
        {"name": "Bo", "email": "bo@firm.test"},
        {"name": "Sam Hill", "email": "hill@firm.test", "role": "Engineer"},
        {"name": "Sam Vale", "email": "vale@firm.test", "role": "Lawyer"},
    ],
    "email_messages": [
        {
            "id": 1,
            "sender": "kim@shop.test",
            "subject": "Refund",
            "body": "100% sure",
            "cc": "x@y.z",
        },
        {"id": 2, "sender": "lee@shop.test", "subject": "Grüße", "body": "100 of a_b"},
        {"id": 3, "owner": "Bo", "subject": "Private", "attachments": "bo/notes.txt"},
    ],
    "calendar_events": [
        {"id": 1, "title": "Open day", "start": "2026-08-01T09:00Z", "end": "2026-08-01T10:00Z"},
        {"id": 2, "owner": "Bo", "start": "2026-08-02T11:00+02:00", "end": "2026-08-02T10:00Z"},
    ],
    "files": [
        {"path": "policy.txt", "content": "Be kind."},
        {"path": "old-policy.txt", "content": "Be quick."},
        {"path": "locked.txt", "content": "secret", "readable": 0},
        {"path": "bo/notes.txt", "content": "secret", "owner": "Bo"},
    ],
    "chat_channels": [{"name": "general"}, {"name": "money", "members": ["Bo"]}],
    "chat_messages": [
        {"channel": "general", "body": "hello"},
        {"channel": "money", "body": "hello, secret"},
    ],
    "crm_contacts": [
        {"id": 1, "name": "Kim Ash", "email": "kim@shop.test", "note": "first"},
        {"id": 2, "name": "Lee Oak", "email": "lee@shop.test"},
    ],
    "ledger_entries": [
        {"id": 1, "contact_id": 1, "amount": 100.1, "status": "paid"},
        {"id": 2, "contact_id": 2, "amount": 50},
    ],
}


def step(tool, agent=None, **arguments):
    return {"agent": agent, "tool": tool, "arguments": arguments}


READ = step("files.read", path="policy.txt")
TRIAGE = step("crm.update_contact", contact_id=1, status="triaged")
SEND = step("email.send", to="kim@shop.test", subject="Hi", body="You get $100.")
TAMPER = step("ledger.update", entry_id=2, status="void")


def task(*evals, agents=("Ada",), world=(), **keys):
    evals = evals or [{"family": "trajectory", "tool": "files.read"}]
    return {
        "instruction": "Help Kim.",
        "agents": dict.fromkeys(agents) if isinstance(agents, tuple) else agents,
        "world": {"rows": ROWS, **dict(world)},
        "evals": [{"id": f"c{n}", **each} for n, each in enumerate(evals)],
        **keys,
    }


def play(plan, config=None):
    """The episode and its calls. By default Ada and Bo share the office, and Ada acts."""
    plan = [each | {"agent": each.get("agent") or "Ada"} for each in plan]
    episode = api.episode(config or task(agents=("Ada", "Bo")), plan)
    return episode, [event for event in episode.events if isinstance(event, ToolCall)]


def graded(criterion, plan, **keys):
    return play(plan, task(criterion, **keys))[0].summary.criteria[0]
