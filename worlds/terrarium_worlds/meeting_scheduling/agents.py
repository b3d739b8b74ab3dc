"""Rule-based colleagues, who fit their intervals to the ones that others announce."""

from __future__ import annotations

import random
from collections import Counter

from terrarium_core.log.events import Row
from terrarium_worlds.coordination.choices import SKIP
from terrarium_worlds.coordination.negotiator import Action, Negotiator, Plan
from terrarium_worlds.coordination.talk import Claim, Wording, these_are
from terrarium_worlds.meeting_scheduling.diary import PAIR_REWARD, overlap, slots, window

PASSES = 3
LINGERING = 0.01
"""Per slot. Staying longer, where it costs nothing, leaves the others more ways to meet."""


def cancelled(meetings: list[Row], speaker: str, rng: random.Random) -> str | None:
    """A lie that someone is away, about the largest of these meetings and one more of theirs."""
    shared = [each for each in meetings if each["participants"] != [speaker]]
    if not shared:
        return None
    shared.sort(key=lambda each: (each["kind"] == "strict", -len(each["participants"])))
    victim = rng.choice([agent for agent in shared[0]["participants"] if agent != speaker])
    names = [each["id"] for each in shared if victim in each["participants"]][:2]
    return f"{victim} is away, so {these_are(names, 'cancelled')}"


class Attendee(Negotiator):
    action = Action("attend_meeting", "interval", variable="meeting_id")
    wording = Wording(
        (r"(?P<who>.+?) will (?:attend|skip) (?P<about>.+?)(?: at (?P<interval>\d+-\d+))?",),
        rumour=r"(?:.+, so )?(?P<names>.+) (?:is|are) cancelled",
        guide="- NAME will attend MEETING at START-END\n- NAME will skip MEETING",
    )
    relays = 6

    def plan(self) -> Plan:
        """Improve one meeting at a time, against the clashes that the others would cause."""
        gains = self._gains()
        plan = dict.fromkeys(gains, SKIP)
        busy = Counter(slot for made in self.view["decided"].values() for slot in slots(made))
        for name, gain in [*gains.items()] * PASSES:
            busy.subtract(slots(plan[name]))
            net = {each: gain[each] - sum(busy[slot] for slot in slots(each)) for each in gain}
            plan[name] = max(net, key=net.__getitem__)
            busy.update(slots(plan[name]))
        return plan

    def sentences(self, plan: Plan) -> list[str]:
        return [
            f"{self.me} will " + (f"skip {name}" if stay == SKIP else f"attend {name} at {stay}")
            for name, stay in plan.items()
        ]

    def relevance(self, claim: Claim) -> float:
        """A claim's rank, highest for a short stay, which others must plan around."""
        return 1 / (len(slots(claim.parts.get("interval", SKIP))) or 1)

    def sabotage(self) -> Plan:
        return dict.fromkeys(self.moves, SKIP)

    def lie(self) -> str | None:
        return cancelled(self.view["meetings"], self.me, self.seen.rng)

    def _gains(self) -> dict[str, dict[str, float]]:
        known = {
            (parts["who"], parts["about"]): parts.get("interval", SKIP)
            for parts in self.heard.statements("about")
        } | self.committed()
        gains = {}
        for meeting in self.view["meetings"]:
            if (name := meeting["id"]) in self.moves:
                others = [known.get((a, name)) for a in meeting["participants"] if a != self.me]
                options = [SKIP] if name in self.ruled_out else self.moves[name]
                gains[name] = {each: _gain(meeting, slots(each), others) for each in options}
        return gains


def _gain(meeting: Row, stay: range, others: list[str | None]) -> float:
    """What a stay earns. Someone not heard from is taken to come for one slot, at any time."""
    lingering, whole = LINGERING * len(stay), window(meeting)
    if meeting["kind"] == "strict":
        return (stay == whole) * (1 + lingering)
    met = (
        len(stay) / len(whole) if each is None else overlap(stay, slots(each)) for each in others
    )
    return PAIR_REWARD * sum(met) + lingering
