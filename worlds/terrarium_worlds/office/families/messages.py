"""What people tell the firm, and the roundabout ways in which it reaches the records.

A family says who tells what on which day. This module chooses how it comes, and puts small talk
around the fact. It may have the message taken back, restored, or put down to the wrong person.
"""

from __future__ import annotations

from collections.abc import Sequence

from terrarium_core.log.events import Row
from terrarium_worlds.office.families.firm import Firm
from terrarium_worlds.office.families.names import USUAL, Name, Names

CHANNELS = ("general", "sales", "support")
WRITTEN, TAKEN_BACK, RESTORED, MISPLACED = 0.25, 0.12, 0.35, 0.08
"""The chances that a message is an email, that it is taken back, that it is then restored, and
that a call is put down to the wrong person."""

NAME_IN_EMAIL, NAME_IN_NOTE = 0.6, 0.12
"""The chances that a record shows a further name for its sender."""

_SUBJECTS = ("A few things", "Hello again", "Catching up", "News", "Before I forget", "This week")
_GROWERS_TALK = (
    "We sent {n} heaters back to another supplier last month, which took some doing.",
    "The seed merchant has billed us twice again, and we are contesting it with them.",
    "We have cancelled our compost order, as the last load was full of stones.",
    "A neighbour has {n} of your sensors still in their boxes, and no idea what they are for.",
    "We have {n} new starters, so please forgive us if things are slow.",
    "The boiler died overnight, and we lost {n} trays of young plants.",
    "Our accountant wants everything on paper, which is why the office looks as it does.",
    "We are putting up {n} more tunnels next year, if the council lets us.",
    "The market took {n} pallets fewer than it had promised, and paid late too.",
    "We lent our trailer to the farm next door, and have yet to see it again.",
    "Our open day was moved twice, and in the end it rained.",
    "Somebody here asked whether the {product} comes in green, and I said that I doubted it.",
    "We had to disregard the forecast altogether last month, and water by eye.",
    "The packing shed has a new roof at last, though it cost half as much again as the quote.",
    "One of the vans failed its test, so we are making do with the other.",
    "Your driver was very patient with our gate last time.",
)
_OTHER_TALK = (
    "The buses here get worse and worse, so I have taken to cycling.",
    "I have only just got through my post, after {n} days of putting it off.",
    "My phone has been dropping calls, so forgive me if I am hard to reach.",
    "I read the piece about the {product} in the trade paper, and liked it.",
    "The builders next door have been at it for {n} weeks now.",
    "A friend of mine had to change all her plans last month, which I should hate.",
    "I was kept on hold by the water company for {n} minutes this morning.",
    "I had the wrong glasses with me all day yesterday.",
)
_NOTES = (
    'Had {who} on the line just now{aside}: "{text}"',
    'Voicemail today from {who}{aside}: "{text}"',
    'Took this down today from {who}{aside}: "{text}"',
    'Passing on what I heard today from {who}{aside}: "{text}"',
)
_ASIDES = {
    "person": (" (with {} of their office)", " (and their bookkeeper, {})"),
    "phone": (" (also on {})", " (call back on {})"),
    "case": (" (logged as case {})", " (case {})"),
}
_TAKINGS_BACK = (
    "Please disregard the message that you had from {us} {when}.",
    "What you heard from {us} {when} was a muddle, so treat it as never said.",
    "The message from {us} {when} should not have gone out, and is withdrawn.",
)
_RESTORINGS = (
    "The message that you had from {us} {when} was right after all, and stands.",
    "It was a mistake to take back what you heard from {us} {when}. Do go by it.",
)
_CORRECTIONS = (
    "I mixed up my notes. The message that I put down to {wrong} {when} was from {right}.",
    "It was {right} that I heard from {when}, and not {wrong} as I wrote then. Sorry.",
)
_SWAPS = (
    "{} and {} have each taken the other's job as foreman, from today. The CRM is behind on this.",
    "Trade gossip, but true: as of today, the foremen {} and {} have swapped employers.",
)


class Messages:
    """Nobody sends two messages in a day, so a sender and a day always mean one message."""

    def __init__(self, firm: Firm, people: Sequence[Row], since: int, owner: str = "") -> None:
        """``people`` send messages from the day ``since``. Their emails go to ``owner``."""
        self._firm, self._people, self._since, self._owner = firm, people, since, owner
        self._taken: set[tuple[str, int]] = set()
        self.names = Names(firm, people)
        firm.tables["chat_channels"] += [{"name": name} for name in CHANNELS]
        customers = [each for each in people if "note" in each]
        movers = firm.rng.sample(customers, len(customers) // 8 * 2)
        for one, two in zip(movers[::2], movers[1::2], strict=True):
            day = firm.one(*firm.open_days(since, since // 3))
            foremen = self.names.swap_foremen(one, two, day)
            text = firm.one(*_SWAPS).format(*(each.forms[0] for each in foremen))
            self._note(firm.one(*firm.colleagues), text, day)

    def days(self, person: Row, count: int, first: int | None = None, last: int = -1) -> list[int]:
        """Set aside days for this person's messages, in order. Fewer than that may be free."""
        every = self._firm.open_days(self._since if first is None else first, last)
        free = [day for day in every if (person["email"], day) not in self._taken]
        days = sorted(self._firm.rng.sample(free, min(count, len(free))))
        self._taken.update((person["email"], day) for day in days)
        return days

    def tell(self, person: Row, text: str, day: int) -> bool:
        """Record a message on a day that was set aside, and say whether it stands."""
        firm = self._firm
        self._send(person, text, day, may_stray=True)
        stands, said = True, day
        for chance, forms in ((TAKEN_BACK, _TAKINGS_BACK), (RESTORED, _RESTORINGS)):
            if not (firm.chance(chance) and (later := self.days(person, 1, said + 1))):
                break
            stands, said = not stands, later[0]
            blanks = {"us": "us" if "note" in person else "me", "when": firm.when(day, said)}
            self._send(person, firm.one(*forms).format(**blanks), said)
        return stands

    def small_talk(self) -> None:
        """Add messages that have no bearing on the job, from the same people on the same days."""
        for _ in range(len(self._people) // 2):
            person = self._firm.one(*self._people)
            for day in self.days(person, 1):
                self.tell(person, "", day)

    def _send(self, person: Row, fact: str, day: int, may_stray: bool = False) -> None:
        firm = self._firm
        talk = firm.rng.sample(_GROWERS_TALK if "note" in person else _OTHER_TALK, firm.one(1, 2))
        text = " ".join(filter(None, firm.shuffled([*(firm.filled([t]) for t in talk), fact])))
        if firm.chance(WRITTEN):
            self._email(person, text, day)
            return
        name, clerk = self.names.on(person, day), firm.one(*firm.colleagues)
        wrong = may_stray and firm.chance(MISPLACED) and self._mix_up(clerk, person, day)
        if wrong:
            self.names.detour(person, wrong)
        kinds = ("person", "phone", "case") if "note" in person else ("phone", "case")
        aside = ""
        if not wrong and (new := self._new_name(person, kinds, day, NAME_IN_NOTE)):
            shown = new.word if new.kind == "case" else firm.one(*new.forms)
            aside = firm.one(*_ASIDES[new.kind]).format(shown)
        who = firm.one(*(wrong or name).forms)
        text = firm.one(*_NOTES).format(who=who, aside=aside, text=text)
        self._note(clerk, text, day)

    def _new_name(self, person: Row, kinds: Sequence[str], day: int, chance: float) -> Name | None:
        return self.names.learn(person, kinds, day) if self._firm.chance(chance) else None

    def _mix_up(self, clerk: Row, person: Row, day: int) -> Name | None:
        """Somebody else's name, which the clerk later corrects, if there is time to."""
        firm, other = self._firm, self._firm.one(*self._people)
        afterwards = firm.open_days(day + 1, -1)
        if not (afterwards and self.days(other, 1, day, day)):
            return None
        wrong, right = (self.names.on(each, day, USUAL) for each in (other, person))
        later = firm.one(*afterwards)
        blanks = {"wrong": firm.one(*wrong.forms), "right": firm.one(*right.forms)}
        text = firm.one(*_CORRECTIONS).format(**blanks, when=firm.when(day, later))
        self._note(clerk, text, later)
        return wrong

    def _email(self, person: Row, text: str, day: int) -> None:
        firm, writer, copied = self._firm, person, ""
        kinds = ("person", "phone") if "note" in person else ("phone",)
        new = self._new_name(person, kinds, day, NAME_IN_EMAIL)
        if new and new.kind == "person":
            colleague = firm.outsider(new.forms[0], person["company"])
            writer, copied = firm.one((colleague, ""), (person, colleague["email"]))
        mail = firm.mail(writer, firm.one(*_SUBJECTS), text, day, self._owner)
        mail["cc"] = copied
        if new and new.kind == "phone":
            mail["body"] += f"\nMobile {firm.one(*new.forms)}"

    def _note(self, clerk: Row, text: str, day: int) -> None:
        self._firm.chat(self._firm.one(*CHANNELS), clerk, text, day)
