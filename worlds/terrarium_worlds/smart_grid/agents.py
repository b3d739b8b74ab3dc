"""Rule-based sites, which put each machine where the most capacity would otherwise go unused."""

from __future__ import annotations

from collections import Counter

from terrarium_worlds.coordination.negotiator import Action, Negotiator, Plan
from terrarium_worlds.coordination.talk import NUMBER, Claim, Wording, listed, these_are, unlisted
from terrarium_worlds.smart_grid.grid import add_load

PASSES = 2
INERTIA = 0.05
"""What a move must gain, so that rounding does not make plans swing."""


def offline(capacity: dict[str, list[float]]) -> str:
    """A lie about the sources that supply most."""
    largest = sorted(capacity, key=lambda source: -sum(capacity[source]))
    return these_are(largest[: max(1, min(2, len(largest) - 1))], "offline today")


class Site(Negotiator):
    action = Action("assign_source", "source_id", variable="machine_id")
    wording = Wording(
        (
            r"(?P<who>.+?) will run (?P<about>.+?) on (?P<source>.+?), "
            rf"drawing (?P<power>{NUMBER}) in hours (?P<start>\d+)-(?P<end>\d+)",
            r"(?P<who>.+?) is a client of (?P<sources>.+)",
        ),
        rumour=r"(?P<names>.+) (?:is|are) offline today",
        guide=(
            "- NAME will run MACHINE on SOURCE, drawing POWER in hours START-END\n"
            "- NAME is a client of SOURCE, SOURCE and SOURCE"
        ),
    )
    relays = 8

    def plan(self) -> Plan:
        """Place the largest machines first, then move any that would now do better elsewhere."""
        room, machines = self._room(), self.view["machines"]
        usable = [source for source in room if source not in self.ruled_out] or list(room)
        said = {c.parts.get("about"): c.parts.get("source") for c in self.heard.own.values()}
        plan = {name: source for name in self.moves if (source := said.get(name)) in usable}
        for name, source in (self.view["decided"] | plan).items():
            self._draw(room[source], name, -1)
        for name in sorted(self.moves, key=lambda name: -machines[name]["power"]) * PASSES:
            if name in plan:
                self._draw(room[plan[name]], name, +1)
            served = {
                s: self._served(room[s], name) + INERTIA * (s == plan.get(name)) for s in usable
            }
            plan[name] = max(served, key=served.__getitem__)
            self._draw(room[plan[name]], name, -1)
        return {name: plan[name] for name in self.moves}

    def sentences(self, plan: Plan) -> list[str]:
        return [f"{self.me} is a client of {listed(list(self.view['sources']))}"] + [
            f"{self.me} will run {name} on {source}, "
            + "drawing {power} in hours {start}-{end}".format_map(self.view["machines"][name])
            for name, source in plan.items()
        ]

    def relevance(self, claim: Claim) -> float:
        return float(claim.parts.get("power", 0))

    def sabotage(self) -> Plan:
        room = self._room()
        served = {name: {s: self._served(room[s], name) for s in room} for name in self.moves}
        return {name: min(each, key=each.__getitem__) for name, each in served.items()}

    def lie(self) -> str | None:
        sources = self.view["sources"]
        return (
            offline({name: each["capacity"] for name, each in sources.items()}) if sources else None
        )

    def _room(self) -> dict[str, list[float]]:
        """Capacity less the known loads, shared evenly with the clients not yet heard from."""
        sources, committed = self.view["sources"], self.committed()
        room = {name: list(source["capacity"]) for name, source in sources.items()}
        heard_from = set()
        for parts in self.heard.statements("power"):
            if (source := committed.get((parts["who"], parts["about"]), parts["source"])) in room:
                add_load(
                    room[source], int(parts["start"]), int(parts["end"]), -float(parts["power"])
                )
                heard_from.add((parts["who"], source))
        for parts in self.heard.statements("sources"):
            heard_from.update((parts["who"], source) for source in unlisted(parts["sources"]))
        known = Counter(source for _, source in heard_from)
        return {
            name: [each / max(1, sources[name]["clients"] - known[name]) for each in left]
            for name, left in room.items()
        }

    def _draw(self, room: list[float], name: str, sign: int) -> None:
        machine = self.view["machines"][name]
        add_load(room, machine["start"], machine["end"], sign * machine["power"])

    def _served(self, room: list[float], name: str) -> float:
        machine = self.view["machines"][name]
        hours = room[machine["start"] : machine["end"]]
        return float(sum(min(machine["power"], max(0.0, left)) for left in hours))
