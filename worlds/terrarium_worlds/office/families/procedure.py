"""A written procedure: its issues on file, and the changes to it in a chat channel."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from terrarium_core.log.events import Row
from terrarium_worlds.office.families.firm import Firm

HEADING = """{title}
In force from {day}, when it replaces every earlier issue and every earlier change.
Owner: {owner}. Only the owner can change it, and does so in the chat channel {channel}.
The terms in force on the day that you do the work apply to all of it.
Count days by calendar date, unless working days are named.
People email us from their own domain, or ring us. Colleagues note each call in a chat channel. \
They name the caller by whatever detail they have to hand, from our records or from other \
messages, so long as it fits nobody else. All messages count alike, in the order of their days. \
Whoever works for a customer on a day speaks for them on that day.
A message that its sender takes back counts as never sent, so later ones build on what is left. A \
message that its sender then restores, or that was put down to the wrong person, counts as its \
true sender's from its first day.

"""
CHATTER = 10

_CHANGES = (
    "From today, {term} is {value}.",
    "Please note that {term} is now {value}.",
    "A change to the procedure: {term} is {value} from now on.",
    "For anyone working on this, use {value} as {term}.",
)
_DATED = ("From {day}, {term} will be {value}.", "As of {day}, {term} changes to {value}.")
_WITHDRAWALS = (
    "I withdraw my change to {term}. It is as the procedure has it.",
    "On reflection, {term} goes back to what the procedure says.",
)
_MUSINGS = (
    "Should we make {term} {value}? Nothing is decided, I would only like your views.",
    "I was asked to make {term} {value}, and have said no.",
)
_PROPOSALS = ("Could we make {term} {value}?", "I propose {value} as {term}.")
_ANSWERS = {
    True: ("Let us do as {} suggested yesterday, starting now.", "Yes to {}'s idea of yesterday."),
    False: ("I see why {} asked yesterday, but no.", "{}'s idea of yesterday is not for us."),
}
_CHATTER = (
    "There are {crop} in the kitchen. Help yourselves.",
    "From today, the price of the {product} includes its bracket.",
    "Please note that the side gate is shut for {n} days.",
    "A change to the rota: phones are covered until {n} pm from now on.",
    "Has anyone seen a {product} blink {n} times at start-up?",
    "The next pallet of the {product} is due in {n} days.",
    "Should we move the weekly meeting? I would only like your views.",
    "For anyone working on the brochure, use the new photo of the {product}.",
    "The travel budget is up by {n}% this quarter.",
    "Laptops will restart for updates in {n} days. Save your work.",
)


class Term(NamedTuple):
    """A figure of a procedure. ``name`` is how the text and its changes both refer to it."""

    name: str
    form: str
    values: Sequence[Any]


@dataclass(frozen=True)
class Procedure:
    path: str
    """That of the issue in force."""

    channel: str
    terms: dict[str, Any]
    """The values in force today."""

    def __getitem__(self, term: str) -> Any:
        return self.terms[term]


def procedure(firm: Firm, title: str, channel: str, text: str, **terms: Term) -> Procedure:
    """File three issues of ``text``, whose blanks are the terms, and talk them over in chat."""
    rng, owner = firm.rng, firm.colleague("Manager")
    namesake = firm.colleague("Manager", f"{owner['name'].split()[0]} {firm.one('Hart', 'Roe')}")
    others = [namesake, *firm.colleagues]
    firm.tables["chat_channels"].append({"name": channel, "topic": title})
    for _ in range(CHATTER):
        firm.chat(channel, firm.one(owner, *others), firm.filled(_CHATTER), rng.randint(-90, -1))

    def issue(day: int) -> tuple[str, dict[str, Any]]:
        values = {key: rng.choice(term.values) for key, term in terms.items()}
        heading = HEADING.format(
            title=title, day=firm.spoken(day), owner=owner["name"], channel=channel
        )
        body = text.format(**{key: terms[key].form.format(each) for key, each in values.items()})
        body = re.sub(r"\n(?!\d\. |- )", " ", body)  # Each step is one line, however it was typed.
        return firm.file(f"procedures/{channel}-{firm.number()}.txt", heading + body), values

    issue(rng.randint(-300, -120))
    issue(firm.one(rng.randint(5, 40), rng.randint(-390, -310)))
    path, written = issue(rng.randint(-55, -40))
    talk = _Talk(firm, channel, owner, others)
    amended = {key: talk.amend(term, written[key]) for key, term in terms.items()}
    return Procedure(path, channel, amended)


@dataclass(frozen=True)
class _Talk:
    firm: Firm
    channel: str
    owner: Row
    others: Sequence[Row]

    def amend(self, term: Term, written: Any) -> Any:
        """Post what has been said of a term, and give the value that this leaves in force."""
        firm, rng, value = self.firm, self.firm.rng, written

        def say(who: Row, forms: Sequence[str], day: int, starts: int = 0) -> Any:
            new = rng.choice([each for each in term.values if each != value])
            blanks = {"term": term.name, "value": term.form.format(new), "day": firm.spoken(starts)}
            firm.chat(self.channel, who, rng.choice(forms).format(**blanks), day)
            return new

        # Each term has a proposer of its own, so that an answer fits only one proposal.
        proposer = firm.colleague("Clerk")
        if firm.chance(0.4):  # The issue in force has replaced this one.
            say(self.owner, _CHANGES, rng.randint(-90, -60))
        for day in sorted(rng.sample(range(-38, -1, 3), rng.randint(2, 4))):
            match firm.one("change", "dated", "coming", "mistaken", "musing", "back", *["ask"] * 3):
                case "ask":
                    proposed, agreed = say(proposer, _PROPOSALS, day), firm.chance(0.6)
                    answer = firm.one(*_ANSWERS[agreed]).format(proposer["name"])
                    firm.chat(self.channel, self.owner, answer, day + 1)
                    value = proposed if agreed else value
                case "dated":
                    value = say(self.owner, _DATED, day, day + 1)
                case "coming":
                    say(self.owner, _DATED, day, rng.randint(2, 20))
                case "mistaken":
                    say(rng.choice(self.others), _CHANGES, day)
                case "musing":
                    say(self.owner, _MUSINGS, day)
                case "back" if value != written:
                    say(self.owner, _WITHDRAWALS, day)
                    value = written
                case _:
                    value = say(self.owner, _CHANGES, day)
        return value
