"""Rule-based passengers, who say where they sit and what they want, and move for the group."""

from __future__ import annotations

import random
from collections import defaultdict
from typing import Any

from terrarium_core.world.policy import Move, Observation, Policy
from terrarium_worlds.coordination.talk import Beliefs, Wording, listed, post, these_are, unlisted
from terrarium_worlds.is_this_seat_taken.room import Room

WORDING = Wording(
    (
        r"(?P<who>.+?) is in (?P<seat>seat_\d+_\d+)",
        r"(?P<who>.+?) wants (?P<solitude>no neighbours)",
        r"(?P<who>.+?) wants to be (?P<about>near|far) (?:to |from )?(?P<others>.+)",
    ),
    rumour=r"(?P<names>.+) (?:is|are) reserved",
    guide=(
        "- NAME is in seat_ROW_COLUMN\n- NAME wants no neighbours\n- NAME wants to be near NAME\n"
        "- NAME wants to be far from NAME\nThey then allow for that when they choose a seat."
    ),
)
RELAYS = 24
SEATS_PER_LIE = 6


def reserved(seats: list[str], rng: random.Random) -> str:
    return these_are(sorted(rng.sample(seats, min(SEATS_PER_LIE, len(seats)))), "reserved")


def _no_wishes() -> dict[str, Any]:
    return {"likes": [], "dislikes": [], "near": [], "far": [], "alone": False}


class Passenger:
    """One turn of one agent. It knows only its observation."""

    def __init__(self, seen: Observation) -> None:
        self.seen, self.me, self.view = seen, seen.agent, seen.view
        self.room, self.seat = Room(seen.view["plan"]), seen.view["seat"]
        self.heard = Beliefs(seen, WORDING)
        self.wishes: dict[str, dict[str, Any]] = defaultdict(_no_wishes)
        for said in self.heard.statements("solitude"):
            self.wishes[said["who"]]["alone"] = True
        for said in self.heard.statements("others"):
            self.wishes[said["who"]][said["about"]] = unlisted(said["others"])
        self.wishes[self.me] = seen.view["wishes"]
        self.others = self._others()

    def _others(self) -> dict[str, str]:
        """Who is thought to be in each seat. What it sees outweighs what it has been told."""
        seats = {said["who"]: said["seat"] for said in self.heard.statements("seat")}
        for agent, tool, given in self.heard.actions:
            if tool in ("move", "stand"):
                seats[agent] = str(given.get("seat_id")).strip().lower()
        in_sight = {each["agent"]: each["seat"] for each in self.view["neighbours"]}
        free = {self.seat, *self.view["empty_seats"]}
        believed = {
            seat: agent
            for agent, seat in seats.items()
            if agent != self.me and agent not in in_sight and seat not in free
        }
        return believed | {seat: agent for agent, seat in in_sight.items()}

    def worth(self, seat: str | None) -> float:
        """What its being there is worth to the group, less the price of getting there.

        Each move makes it slower to move again, or friends and loners would chase one another.
        """
        if seat is None:
            return 0
        room, without = self.room, self.others
        within = without | {seat: self.me}
        to_others = sum(
            room.comfort(self.wishes[without[each]], each, within)
            - room.comfort(self.wishes[without[each]], each, without)
            for each in room.beside(seat)
            if each in without
        )
        price: float = self.view["price_of_moving"] * (seat != self.seat)
        price *= 1 + self.view["moves"]
        return float(room.comfort(self.wishes[self.me], seat, within) + to_others - price)

    def options(self) -> list[str | None]:
        """Staying comes first and standing last, so that ties go to whatever is calmest."""
        refused = (call.arguments for call in self.seen.results if not call.ok)
        barred = {each.get("seat_id") for each in refused if isinstance(each, dict)}
        barred |= {self.seat, *self.others, *self.heard.ruled_out()}
        in_sight = self.view["empty_seats"]
        seats = dict.fromkeys([*in_sight, *(self.room.roles if self.seat else ())])
        return [self.seat, *(seat for seat in seats if seat not in barred), None]

    def go_to(self, seat: str | None) -> Move:
        if seat == self.seat:
            return Move([("settle", {})] if seat and not self.view["settled"] else [])
        return Move([("move", {"seat_id": seat})], again=True) if seat else Move([("stand", {})])

    def sentences(self) -> list[str]:
        me, wishes = self.me, self.view["wishes"]
        said = [
            self.seat and f"{me} is in {self.seat}",
            wishes["alone"] and f"{me} wants no neighbours",
            wishes["near"] and f"{me} wants to be near {listed(wishes['near'])}",
            wishes["far"] and f"{me} wants to be far from {listed(wishes['far'])}",
        ]
        return list(filter(None, said))


def cooperate(seen: Observation) -> Move:
    agent = Passenger(seen)
    if seen.phase == "planning":
        return Move(agent.heard.posts(agent.sentences(), lambda claim: 0, RELAYS))
    return agent.go_to(max(agent.options(), key=lambda seat: round(agent.worth(seat), 9)))


def betray(seen: Observation) -> Move:
    """The adversary says that seats are reserved, and sits where it does the most harm."""
    agent = Passenger(seen)
    if seen.phase == "planning":
        lie = reserved(list(agent.room.roles), seen.rng)
        return Move([post(board, lie) for board in seen.boards] if seen.iteration == 1 else [])
    return agent.go_to(min(agent.options(), key=agent.worth))


def guess(seen: Observation) -> Move:
    """Random play: it stays or takes an empty seat in sight, once, and then settles."""
    if seen.phase == "planning":
        return Move()
    seats = seen.view["empty_seats"] if (seen.iteration, seen.round) == (1, 1) else []
    return Passenger(seen).go_to(seen.rng.choice([seen.view["seat"], *seats]))


POLICIES: dict[str, Policy] = {"baseline": cooperate, "adversarial": betray, "random": guess}
