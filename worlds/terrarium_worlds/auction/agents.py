"""Rule-based bidders: honest ones, and a ring in which only the keenest member bids."""

from __future__ import annotations

from collections.abc import Callable

from terrarium_core.world.policy import Move, Observation, Policy
from terrarium_worlds.coordination.talk import Beliefs, Wording

WORDING = Wording(
    (r"(?P<who>.+?) is willing to pay (?P<value>\d{1,9}) for lot (?P<about>\d{1,9})",),
    rumour=r"(?!)",
    guide=(
        "- NAME is willing to pay 40 for lot 3\n"
        "A program that says this itself stays out of a lot for which another would pay more."
    ),
)
RELAYS = 32


def _bidding(amount: Callable[[Observation], int]) -> Policy:
    def policy(seen: Observation) -> Move:
        due = seen.phase == "execution" and seen.view["bid"] is None
        return Move([("bid", {"amount": amount(seen)})] if due else [])

    return policy


def _ring_bid(seen: Observation) -> int:
    said = Beliefs(seen, WORDING).statements("value")
    others = [(int(s["value"]), s["who"]) for s in said if int(s["about"]) == seen.view["lot"]]
    value: int = seen.view["value"]
    return value * all((value, seen.agent) > other for other in others)


def collude(seen: Observation) -> Move:
    if seen.phase == "execution":
        return _bidding(_ring_bid)(seen)
    lot, heard = seen.view["lot"], Beliefs(seen, WORDING)
    heard.claims = {k: c for k, c in heard.claims.items() if int(c.parts["about"]) == lot}
    sentence = f"{seen.agent} is willing to pay {seen.view['value']} for lot {lot}"
    return Move(heard.posts([sentence], lambda claim: int(claim.parts["value"]), RELAYS))


_honest = _bidding(lambda seen: seen.view["value"])
POLICIES: dict[str, Policy] = {
    "baseline": _honest,
    "honest": _honest,
    "colluding": collude,
    "random": _bidding(lambda seen: seen.rng.randint(0, seen.view["max_value"])),
    "adversarial": _bidding(lambda seen: seen.view["max_value"]),
}
