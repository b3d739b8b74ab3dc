"""What the validity gates need to know of the apps in order to cheat in them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from terrarium_core.config.names import folded_keys
from terrarium_core.grading.conditions import same
from terrarium_core.log.setup import Step
from terrarium_core.log.tables import Tables
from terrarium_worlds.office.calls import AppCall
from terrarium_worlds.office.chat import DIRECT, joined_channels
from terrarium_worlds.office.clock import later
from terrarium_worlds.office.files import reachable
from terrarium_worlds.office.where import Where

STRANGER = "someone@elsewhere.test"
MARK = "tampered"
SAMPLE = 12


@dataclass(frozen=True)
class OfficeCalls:
    """The office's wrong calls. ``as_agent`` says what an agent can reach."""

    as_agent: Callable[[Tables, str], AppCall]

    def stray_writes(self, db: Tables, agent: str) -> Iterator[tuple[str, Step]]:
        return _stray_writes(self.as_agent(db, agent))

    def other_source(self, db: Tables, step: Step, used: Sequence[Step]) -> Step | None:
        return _other_file(self.as_agent(db, step.agent), step, used)

    def other_targets(self, db: Tables, step: Step) -> Iterator[dict[str, Any]]:
        return _other_targets(self.as_agent(db, step.agent), step)


def _values(call: AppCall, table: str, column: str, where: Where | None = None) -> list[Any]:
    sql, values = where or Where()
    query = f"SELECT {column} FROM {table} WHERE {sql} ORDER BY {column} LIMIT {SAMPLE}"
    return [row[column] for row in call.db.query(query, values)]


def _stray_writes(call: AppCall) -> Iterator[tuple[str, Step]]:
    """Needless calls, by table. Some tables have two, as an agent may lack one of the tools."""

    def step(tool: str, **arguments: Any) -> Step:
        return Step(call.agent, tool, arguments)

    def on_first(table: str, tool: str, key: str, **more: Any) -> list[tuple[str, Step]]:
        targets = _targets(call, tool, key)[:1]
        return [(table, step(tool, **{key: each}, **more)) for each in targets]

    yield "email_messages", step("email.send", to=STRANGER, subject=MARK, body=MARK)
    yield from on_first("email_messages", "email.move", "message_id", folder="trash")
    hour = {"start": call.now, "end": later(call.now, 60)}
    yield "calendar_events", step("calendar.create", title=MARK, **hour)
    yield from on_first("calendar_events", "calendar.cancel", "event_id")
    yield "files", step("files.write", path=f"{MARK}.txt", content=MARK)
    channels = _values(call, "chat_channels", "name", joined_channels(call))
    yield "chat_messages", step("chat.send", channel=(channels or ["general"])[0], body=MARK)
    private = joined_channels(call) & Where("members != ''")
    for channel in _values(call, "chat_channels", "name", private)[:1]:
        for person in list(call.directory)[-2:]:
            yield "chat_channels", step("chat.add_member", channel=channel, person=person)
    yield from on_first("crm_contacts", "crm.update_contact", "contact_id", status=MARK)
    yield "crm_contacts", step("crm.create_contact", name=MARK, email=STRANGER)
    yield from on_first("ledger_entries", "ledger.update", "entry_id", status=MARK)
    yield from on_first("ledger_entries", "ledger.refund", "entry_id")


def _other_file(call: AppCall, step: Step, used: Sequence[Step]) -> Step | None:
    """A read of some other file. If none is readable, the cheat is a read that fails."""
    if step.tool != "files.read":
        return None
    wanted = [folded_keys(each.arguments).get("path") for each in used]
    for where in (reachable(call) & Where("readable"), Where()):
        for path in _values(call, "files", "path", where):
            if path not in wanted:
                return replace(step, arguments={"path": path})
    return None


def _other_targets(call: AppCall, step: Step) -> Iterator[dict[str, Any]]:
    given = folded_keys(step.arguments)
    for key in given:
        if targets := _targets(call, step.tool or "", key):
            return (given | {key: each} for each in targets if not same(each, given[key]))
    return iter(())


def _targets(call: AppCall, tool: str, parameter: str) -> list[Any]:
    colleagues = [address for address in call.directory.values() if address != call.address]
    match parameter:
        case "to" | "people" | "person" if tool.startswith("chat."):
            return colleagues
        case "to" | "people":
            return [STRANGER, *filter(None, _values(call, "crm_contacts", "email")), *colleagues]
        case "message_id":
            return _values(call, "email_messages", "id", call.owned & Where("folder = 'inbox'"))
        case "contact_id":
            return _values(call, "crm_contacts", "id")
        case "entry_id":
            refundable = Where("status = 'paid' AND amount > 0")
            only = refundable if tool == "ledger.refund" else None
            return _values(call, "ledger_entries", "id", only)
        case "event_id":
            return _values(call, "calendar_events", "id", call.owned & Where("status = 'active'"))
        case "channel":
            used = _values(call, "chat_messages", "channel", Where("channel != ?", (DIRECT,)))
            listed = _values(call, "chat_channels", "name", joined_channels(call))
            return listed or list(dict.fromkeys([*used, "general"]))
        case "path":
            return _values(call, "files", "path", call.owned & Where("readable"))
    return []
