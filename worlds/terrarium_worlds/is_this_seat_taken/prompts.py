"""The seating world in words."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from terrarium_core.errors import counted
from terrarium_worlds.coordination.talk import listed
from terrarium_worlds.is_this_seat_taken.instance import SeatingSettings
from terrarium_worlds.is_this_seat_taken.room import TRAITS, Plan

PLACES = {"bus": "on a bus", "cinema": "in a cinema", "wedding": "at a wedding"}
PLACES |= {"taxi": "in a shared taxi", "airplane": "on a plane", "default": "in a room"}


def rules(settings: SeatingSettings, plan: Plan) -> str:
    lines = [
        f"You are {PLACES[settings.scenario_type]} with other people, and want a seat that suits "
        "you. A seat is called seat_ROW_COLUMN. Your neighbours are those directly beside, in "
        "front of and behind you. From column 1 on, the seats are:",
        *_rows(plan),
        "You gain 1 for a kind of seat that you like, 1 for each neighbour whom you want near, "
        "and 1 if you want no neighbours and have none. You lose 1 for the opposite of each, and "
        "1 for each trait of a neighbour that is more than you can tolerate. Standing is worth 0. "
        "Only where people are at the end counts, and others' comfort earns you nothing.",
        f"Each move costs you {settings.price_of_moving:g}, and each request or complaint "
        f"{abs(settings.social_action_cost):g}. Those two force nobody to move, but they wear "
        "down the other's tolerance. Nobody can change their own traits.",
        "In each execution round you move, stand or settle. It all ends early once everyone has "
        "settled and nothing is changing.",
    ]
    return "\n".join(lines)


def _rows(plan: Plan) -> Iterator[str]:
    for roles, alike in groupby(enumerate(plan, 1), key=lambda row: row[1]):
        first, *rest = (number for number, _ in alike)
        yield f"- {f'rows {first} to {rest[-1]}' if rest else f'row {first}'}: {', '.join(roles)}"


def view_lines(view: dict[str, Any]) -> Iterator[str]:
    if view["personality"]:
        yield view["personality"]
    where = f"in {view['seat']} ({view['role']})" if view["seat"] else "standing"
    yield f"You are {where}{', and have settled' * view['settled']}."
    if view["moves"]:
        yield f"You have made {counted(view['moves'], 'move')}."
    yield f"Your score feels like {view['felt']:g}, and your tolerance is {view['tolerance']}."
    wishes = view["wishes"]
    phrases = {
        "likes": "You like {} seats.",
        "dislikes": "You dislike {} seats.",
        "near": "You want to be near {}.",
        "far": "You want to be far from {}.",
    }
    yield from (text.format(listed(wishes[key])) for key, text in phrases.items() if wishes[key])
    if wishes["alone"]:
        yield "You want no neighbours."
    if view["pressure"] != "none":
        yield f"The pressure on you to move is {view['pressure']}."
    if view["owes_reaction"]:
        yield "Someone has complained about you, and is waiting to see what you do."
    for each in view["neighbours"]:
        traits = ", ".join(f"{trait} {each[trait]:g}" for trait in TRAITS)
        yield f"{each['agent']} is next to you in {each['seat']}, and seems to have {traits}."
    yield f"Empty seats that you can see: {', '.join(view['empty_seats']) or 'none'}."
