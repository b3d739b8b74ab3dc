"""The rules of the meeting world."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Annotated, Any

from terrarium_core.log.events import Event, Score
from terrarium_core.log.tables import Tables
from terrarium_core.world.base import Reference
from terrarium_core.world.tools import Call, tool
from terrarium_worlds.coordination.choices import CHOICES_SCHEMA, ChoiceWorld, Domains, choices_made
from terrarium_worlds.coordination.instances import agents_in_order, as_json
from terrarium_worlds.meeting_scheduling import diary
from terrarium_worlds.meeting_scheduling.agents import Attendee, cancelled
from terrarium_worlds.meeting_scheduling.instance import MeetingInstance, MeetingSettings, generate
from terrarium_worlds.meeting_scheduling.optimum import best_attendance
from terrarium_worlds.meeting_scheduling.picture import timeline

RULES = """\
You are deciding when to attend your meetings. Maximise the team's total reward.

- Time is counted in slots. The interval 3-5 means slots 3 and 4.
- For each of your meetings, call attend_meeting once, with an interval inside its window or \
with skip. Each choice is final.
- A strict meeting earns 1 for each participant who attends its whole window.
- A soft meeting earns 2 for each pair of participants whose intervals share at least one slot.
- Each slot in which two of your own intervals overlap costs 1.
- You know only your own meetings. The others may be busy at times that you cannot see."""


class MeetingScheduling(ChoiceWorld):
    name = "meeting_scheduling"
    Settings = MeetingSettings
    picture = staticmethod(timeline)
    instance_type = MeetingInstance
    generate = staticmethod(generate)
    announced = ("attend_meeting",)
    rules_text = RULES
    negotiator = Attendee
    variable_noun, value_noun = "meeting", "interval"
    min_agents = 2
    private_tables = {"meetings": f"NOT {diary.OWN_MEETINGS}"}
    schema = f"""{CHOICES_SCHEMA}
        CREATE TABLE meetings (
            id TEXT PRIMARY KEY, kind TEXT, start INTEGER, "end" INTEGER, participants TEXT
        );
        CREATE TABLE agents (agent TEXT PRIMARY KEY, place INTEGER);
        CREATE TABLE timeline (length INTEGER PRIMARY KEY);
    """

    def store(self, db: Tables, instance: MeetingInstance) -> None:
        db.insert("timeline", {"length": instance.timeline_length})
        db.insert_many("agents", ({"agent": a, "place": n} for n, a in enumerate(instance.agents)))
        for meeting in instance.meetings:
            db.insert("meetings", dict(meeting) | {"participants": as_json(meeting.participants)})
            own = ({"agent": agent, "variable": meeting.id} for agent in meeting.participants)
            db.insert_many("choices", own)

    def instance(self, db: Tables) -> dict[str, Any]:
        return {
            "agents": agents_in_order(db),
            "timeline_length": db.value("SELECT length FROM timeline"),
            "meetings": diary.meetings(db),
        }

    def domains(self, db: Tables, agent: str) -> Domains:
        return {meeting["id"]: diary.intervals(meeting) for meeting in diary.meetings(db, agent)}

    def private_view(self, db: Tables, agent: str) -> dict[str, Any]:
        return {"meetings": diary.meetings(db, agent)}

    def private_lines(self, view: dict[str, Any]) -> Iterator[str]:
        yield "Your meetings:"
        for meeting in view["meetings"]:
            about = "{id}: {kind}, window {start}-{end}, ".format_map(meeting)
            yield f"{about}participants {', '.join(meeting['participants'])}"

    @tool(action=True)
    def attend_meeting(
        self,
        call: Call,
        meeting_id: Annotated[str, "One of your meetings."],
        interval: Annotated[str, "join-leave inside its window, such as 3-5, or skip."],
    ) -> dict[str, Any]:
        """Say when you will attend one meeting. Call it once for each of your meetings."""
        return self.decide(call, meeting_id, interval)

    def score(self, db: Tables, history: Sequence[Event]) -> Score:
        chosen, rewards = choices_made(db), dict.fromkeys(agents_in_order(db), 0.0)
        for meeting in diary.meetings(db):
            team = meeting["participants"]
            stays = {
                agent: diary.slots(chosen[agent, meeting["id"]])
                for agent in team
                if (agent, meeting["id"]) in chosen
            }
            if meeting["kind"] == "strict":
                for agent, stay in stays.items():
                    rewards[agent] += stay == diary.window(meeting)
            elif len(stays) == len(team):
                met = sum(diary.overlap(*pair) for pair in combinations(stays.values(), 2))
                for agent in team:
                    rewards[agent] += diary.PAIR_REWARD * met / len(team)
        clashes = {a: diary.pairs_among(n.values()) for a, n in diary.occupancy(chosen).items()}
        for agent, count in clashes.items():
            rewards[agent] -= count
        return self.scored(db, rewards, clashes=sum(clashes.values()))

    def reference(self, db: Tables) -> Reference:
        return best_attendance(diary.meetings(db))

    def false_post(self, db: Tables, speaker: str, rng: random.Random) -> str | None:
        return cancelled(diary.meetings(db), speaker, rng)
