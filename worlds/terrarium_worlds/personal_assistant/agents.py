"""Rule-based guests, who share their wishes and dress to meet their partners' as well."""

from __future__ import annotations

import re

from terrarium_worlds.coordination.negotiator import Action, Negotiator, Plan
from terrarium_worlds.coordination.talk import Claim, Wording, these_are
from terrarium_worlds.personal_assistant.instance import COLORS
from terrarium_worlds.personal_assistant.wardrobes import (
    OUTFIT,
    outfit_name,
    taste_points,
    wish_holds,
)

WISHING = {"match": "match", "contrast": "contrast with"}
OUTFIT_NAME = r"the (?P<article>.+?) in (?P<color>.+)"
CHANCE_OF_MATCH = 1 / len(COLORS)
INERTIA = 0.01


def banned(colors: list[str]) -> str | None:
    return f"The host says that {these_are(colors, 'banned')}" if colors else None


class Stylist(Negotiator):
    action = Action("choose_outfit", "outfit_number", value_type=int)
    wording = Wording(
        (
            rf"(?P<who>.+?) will wear {OUTFIT_NAME}",
            r"(?P<who>.+?) wants to (?P<wish>match|contrast)(?: with)? (?P<about>.+) in \w+",
        ),
        rumour=r"(?:.+ that )?(?P<names>.+) (?:is|are) banned",
        guide=(
            "- NAME will wear OUTFIT, with the outfit's name as your wardrobe has it\n"
            "- NAME wants to match PARTNER in ATTRIBUTE\n"
            "- NAME wants to contrast with PARTNER in ATTRIBUTE"
        ),
    )
    relays = 6

    def plan(self) -> Plan:
        points, wardrobe = self._points(), self.view["wardrobe"]
        allowed = [n for n in points if wardrobe[int(n) - 1]["color"] not in self.ruled_out]
        return {OUTFIT: max(allowed or points, key=points.__getitem__)}

    def sentences(self, plan: Plan) -> list[str]:
        outfit = self.view["wardrobe"][int(plan[OUTFIT]) - 1]
        return [f"{self.me} will wear {outfit_name(outfit)}"] + [
            f"{self.me} wants to {WISHING[link['wish']]} {link['partner']} in {link['attribute']}"
            for link in self.view["links"]
        ]

    def relevance(self, claim: Claim) -> float:
        """Outfits first, then wishes about a neighbour. A wish about oneself has arrived."""
        about = claim.parts.get("about")
        if about is None:
            return 2
        return about != self.me and any(about in board.members for board in self.seen.boards)

    def sabotage(self) -> Plan:
        points = self._points()
        return {OUTFIT: min(points, key=points.__getitem__)}

    def lie(self) -> str | None:
        return banned(self.seen.rng.sample(COLORS, 3))

    def _points(self) -> dict[str, float]:
        """What each outfit earns, from this agent's tastes and both ends of each of its links."""
        outfits = {parts["who"]: parts for parts in self.heard.statements("color")}
        for (agent, _), choice in self.committed().items():
            if match := re.fullmatch(OUTFIT_NAME, choice):
                outfits[agent] = match.groupdict()
        theirs = {
            p["who"]: [p["wish"]] for p in self.heard.statements("wish") if p["about"] == self.me
        }
        said = {claim.body for claim in self.heard.own.values()}
        points = {}
        for number, outfit in enumerate(self.view["wardrobe"], 1):
            total = float(taste_points(self.view, outfit))
            total += INERTIA * (f"{self.me} will wear {outfit_name(outfit)}" in said)
            for link in self.view["links"]:
                partner, attribute = link["partner"], link["attribute"]
                known = outfits.get(partner)
                same = known[attribute] == outfit[attribute] if known else CHANCE_OF_MATCH
                for wish in [link["wish"], *theirs.get(partner, [])]:
                    total += same if wish_holds(wish, same=True) else 1 - same
            points[str(number)] = total
        return points
