"""Interviews to book across time zones, with interviewers whom only the user can name."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from terrarium_core.log.events import Row
from terrarium_worlds.office.families.firm import Firm, clock
from terrarium_worlds.office.families.job import Job, family, only_staff, require, values
from terrarium_worlds.office.families.messages import Messages
from terrarium_worlds.office.families.procedure import Procedure, Term, procedure

TEXT = """Candidates email the times when they are free, and may change their plans afterwards. The
hiring manager says which two people interview for each post. An interview needs one of the two.
1. Take the candidates in the order in which their first emails came. Leave out any who withdrew.
2. Give each the earliest time at which either interviewer fits, starting on the hour or the
half-hour. The interview length is {length}, and all of it must lie in a time when the candidate is
free.
3. The first start is 09:00 UTC, and the latest finish is {finish}.
4. The interviewer must be free for the interview, and for the break before and after it. The break
is {gap}. It may lie outside the hours in 3.
5. For each interviewer, the daily limit is {most}.
6. If both interviewers fit at that time, take the one who has been given fewer interviews so far,
over all days and posts. If they are level, take the one whose name is first in the alphabet, by
first name and then surname.
7. Book a calendar event whose participants are the candidate's address and the interviewer's. If no
time fits a candidate, book nothing for them. Invitations go out automatically."""

POSTS = ("field engineer", "support agent", "firmware developer")
OPENS, STEP, SINCE = 9 * 60, 30, -24
Span = tuple[int, int, int]
"""A day, and its first and last minute in UTC."""


@dataclass(frozen=True)
class Candidate:
    person: Row
    post: str
    zone: int
    free: list[Span]
    first_mail: int = 0

    def local(self, span: Span) -> str:
        return f"from {clock(span[1] + self.zone * 60)} to {clock(span[2] + self.zone * 60)}"


def _span(firm: Firm, day: int) -> Span:
    start = firm.rng.randrange(8 * 60, 14 * 60, STEP)
    return day, start, start + firm.rng.randrange(150, 270, STEP)


def _change(firm: Firm, who: Candidate, days: list[int]) -> tuple[str, Candidate]:
    """A later message from a candidate, and how it leaves them."""
    (day, start, end), *rest = firm.shuffled(who.free)
    new = _span(firm, firm.one(*(d for d in days if all(d != each[0] for each in who.free))))
    old, other = firm.spoken(day), firm.spoken(new[0])
    text = f"Move the hours that I now have on {old} to {other}."
    choices = [(text, [*rest, (new[0], start, end)])]
    if not rest:
        text = f"On {other} I could come as well, {who.local(new)} my time."
        choices.append((text, [*who.free, new]))
    if start > 8 * 60:
        text = f"On {old}, I will be free half an hour sooner than you now have it, at both ends."
        choices.append((text, [*rest, (day, start - 30, end - 30)]))
    if end <= 18 * 60:
        text = f"On {old}, I will be free an hour later than you now have it, at both ends."
        choices.append((text, [*rest, (day, start + 60, end + 60)]))
    if end - start > 120:
        text = f"My hours on {old} must lose their first 90 minutes, I am afraid."
        choices.append((text, [*rest, (day, start + 90, end)]))
    if rest:
        choices.append((f"My sister is moving house on {old}, so that day is out.", rest))
    post = firm.one(*(each for each in POSTS if each != who.post))
    return firm.rng.choice(
        [
            *((text, replace(who, free=sorted(free))) for text, free in choices * 4),
            (f"Please see me for the {post} post, in place of the other.", replace(who, post=post)),
            firm.one(
                ("I have signed with another firm, and will not be coming.", replace(who, free=[])),
                ("Another firm made me an offer, but I turned it down, and am still keen.", who),
            ),
        ]
    )


def _apply(firm: Firm, messages: Messages, person: Row, site: str, days: list[int]) -> Candidate:
    free = sorted(_span(firm, day) for day in firm.rng.sample(days, 2))
    who = Candidate(person, firm.one(*POSTS), firm.one(-5, -3, 0, 0, 1, 2, 3), free)
    times = ", or ".join(f"{firm.spoken(each[0])} {who.local(each)}" for each in free)
    zone = f"UTC{who.zone:+}".removesuffix("+0")
    text = f"For the {who.post} interview, I am free on {times}. All my times are in {zone}."
    first = firm.rng.choice(firm.open_days(SINCE - 7, SINCE - 1))
    text = f"{messages.names.introductions[person['email']]} {text}"
    mail = firm.mail(person, f"Interview in {site}", text, first)
    who = replace(who, first_mail=mail["id"])
    for day in messages.days(person, firm.rng.randint(5, 8)):
        if who.free:
            text, changed = _change(firm, who, days)
            who = changed if messages.tell(person, text, day) else who
    return who


def _earliest(rules: Procedure, free: list[Span], busy: list[Span], full: set[int]) -> Span | None:
    length, gap = rules["length"], rules["gap"]
    for day, first, last in free:
        for start in range(max(first, OPENS), min(last, rules["finish"] * 60) - length + 1, STEP):
            clashes = (
                d == day and a - gap < start + length and start < b + gap for d, a, b in busy
            )
            if day not in full and not any(clashes):
                return day, start, start + length
    return None


@family
def draw(firm: Firm) -> Job:
    rules = procedure(
        firm,
        "Booking interviews",
        "hiring",
        TEXT,
        length=Term("the interview length", "{} minutes", (30, 45, 60)),
        finish=Term("the latest finish", "{}:00 UTC", (15, 16, 17)),
        gap=Term("the break", "{} minutes", (10, 15, 30)),
        most=Term("the daily limit", "{} interviews", (2, 3)),
    )
    rng, manager = firm.rng, firm.colleague("Hiring manager")
    monday, weeks = 7 - firm.today.weekday(), math.ceil(firm.size)
    days = [monday + 7 * week + day for week in range(weeks) for day in range(5)]
    panel = [firm.colleague("Interviewer") for _ in POSTS]
    busy: dict[str, list[Span]] = defaultdict(list)
    for person in panel:
        for day in days:
            for start in rng.sample(range(OPENS, 16 * 60, 90), firm.one(1, 2, 2)):
                end, status = start + firm.one(30, 45, 60), firm.one(*["active"] * 5, "cancelled")
                title = firm.filled(["Stock review: {product}", "Team catch-up", "Site call"])
                times = firm.time(day, start), firm.time(day, end)
                firm.event(title, *times, owner=person["name"], status=status)
                busy[person["name"]] += [(day, start, end)] * (status == "active")
    areas, size = firm.areas(8)
    people = [firm.outsider() | {"company": ""} for _ in areas]
    messages = Messages(firm, people, SINCE)
    sites = [area.lower().rstrip(".") for area in areas]
    applied = zip(people, sites, strict=True)
    candidates = [_apply(firm, messages, person, site, days) for person, site in applied][:size]
    messages.small_talk()
    takes = {post: [panel[place], panel[place - 1]] for place, post in enumerate(POSTS)}
    away, day_away = firm.one(*panel), firm.one(*days)
    busy[away["name"]].append((day_away, 0, 24 * 60))
    given: dict[str, list[int]] = defaultdict(list)
    booked = []
    for each in sorted(candidates, key=lambda each: each.first_mail):
        offers = []
        for name, email in ((who["name"], who["email"]) for who in takes[each.post]):
            full = {day for day, count in Counter(given[name]).items() if count >= rules["most"]}
            if span := _earliest(rules, each.free, busy[name], full):
                offers.append((span, len(given[name]), name, email))
        if offers:
            span, _, name, email = min(offers)
            busy[name].append(span)
            given[name].append(span[0])
            times = firm.time(span[0], span[1]), firm.time(span[0], span[2])
            booked.append((each.person, *times, email))
    require(booked)
    leaver = rng.randrange(len(booked))

    job = Job(firm, rules, f"Book the interviews of the candidates for {sites[0]}.")
    posts = " ".join(
        f"{one['name']} and {two['name']} interview for {post}."
        for post, (one, two) in takes.items()
    )
    job.user(
        manager,
        f"{posts} {away['name']} is away all day on {firm.spoken(day_away)}, which the calendar "
        "does not show.",
        f"{booked[leaver][0]['name']} has phoned to drop out, and must be left with no interview. "
        "Everyone else keeps the booking that they would have had without this news.",
    )
    job.search("email_messages", sites[0])
    job.follow(messages, people[:size])
    job.ask("Who interviews for each post, and is there anything else that I should know?")
    span_of_days = {"start": firm.time(days[0], 0), "end": firm.time(days[-1] + 1, 0)}
    job.call("calendar.free_busy", people=", ".join(who["email"] for who in panel), **span_of_days)
    for person, begins, ends, interviewer in booked:
        both = f"{person['email']}, {interviewer}"
        title = f"Interview: {person['name']}"
        job.write("calendar.create", title=title, start=begins, end=ends, participants=both)
    job.ask("Is there anything further, now that the interviews are booked?")
    last = max(row["id"] for row in firm.tables["calendar_events"])
    job.write("calendar.cancel", event_id=last + 1 + leaver)
    del booked[leaver]
    invited = "instr(', ' || lower(participants) || ',', ', ' || {} || ',')"
    addresses = values(sorted([each.person["email"]] for each in candidates))
    job.items(
        "interviews",
        "SELECT coalesce(column1, 'no candidate: ' || title), start, [end], "
        "(SELECT group_concat(email) FROM staff "
        f"WHERE role = 'Interviewer' AND {invited.format('email')}) FROM calendar_events "
        f"LEFT JOIN {addresses} ON {invited.format('column1')} "
        f"WHERE id > {last} AND status = 'active'",
        [(person["email"], *rest) for person, *rest in booked],
    )
    guests = only_staff(*sorted(each.person["email"] for each in candidates))
    job.allow("calendar_events", where={"id": {"gt": last}, "participants": guests})
    return job
