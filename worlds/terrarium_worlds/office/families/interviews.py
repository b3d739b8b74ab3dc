"""Interviews to book across time zones, with interviewers whom only the user can name."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from terrarium_core.log.events import Row
from terrarium_worlds.office.families.firm import Firm, clock
from terrarium_worlds.office.families.job import Job, family, require, values
from terrarium_worlds.office.families.procedure import Procedure, Term, procedure

TEXT = """Candidates email the times when they are free. Where a candidate's later mail differs from
their earlier mail, the later stands. The hiring manager says who interviews for each post.
1. Take the candidates in the order in which their first emails came. Leave out any who withdrew.
2. Give each the earliest time that fits, starting on the hour or the half-hour. The interview
length is {length}, and all of it must lie in a time when the candidate is free.
3. The first start is 09:00 UTC, and the latest finish is {finish}.
4. The interviewer must be free for the interview, and for the break before and after it. The
break is {gap}. It may lie outside the hours in 3.
5. For each interviewer, the daily limit is {most}.
6. Book a calendar event whose participants are the candidate's address and the interviewer's.
If no time fits a candidate, book nothing for them. Invitations go out automatically."""

POSTS = ("field engineer", "support agent", "firmware developer")
OPENS, STEP = 9 * 60, 30
Span = tuple[int, int, int]
"""A day, and its first and last minute in UTC."""


@dataclass
class Candidate:
    person: Row
    post: str
    zone: int
    free: list[Span] = field(default_factory=list)
    first_mail: int = 0

    def draw_times(self, firm: Firm, days: list[int]) -> str:
        starts = [
            (day, firm.rng.randrange(8 * 60, 15 * 60, STEP)) for day in firm.rng.sample(days, 2)
        ]
        self.free = sorted((d, at, at + firm.rng.randrange(120, 270, STEP)) for d, at in starts)
        shift = self.zone * 60
        spans = (
            f"{firm.spoken(d)} from {clock(a + shift)} to {clock(b + shift)}"
            for d, a, b in self.free
        )
        return ", or ".join(spans)


def _apply(firm: Firm, days: list[int]) -> Candidate:
    who = Candidate(
        firm.outsider() | {"company": ""}, firm.one(*POSTS), firm.one(-5, -3, 0, 0, 1, 2, 3)
    )
    zone = f"UTC{who.zone:+}".removesuffix("+0")
    text = f"For the {who.post} interview, I am free on {who.draw_times(firm, days)}."
    day = firm.rng.randint(-9, -2)
    firm.mail(who.person, "Interview", f"{text} All my times are in {zone}.", day)
    who.first_mail = firm.needed[-1]["id"]
    match firm.one("moves", "moves", "loses", "withdraws", "asks", *[""] * 8):
        case "moves":
            text = f"Please forget the times that I gave. I can do {who.draw_times(firm, days)}."
        case "loses":
            text = f"I can no longer do {firm.spoken(who.free.pop(0)[0])}. My other time stands."
        case "withdraws":
            text, who.free = "I have accepted another offer, so I must withdraw.", []
        case "asks":
            text = "I had another offer and nearly withdrew, but I am still keen. My times stand."
        case _:
            return who
    firm.mail(who.person, "Re: Interview", text, firm.rng.randint(day + 1, -1))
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
        most=Term("the daily limit", "{} interviews", (2, 3, 4)),
    )
    rng, manager = firm.rng, firm.colleague("Hiring manager")
    monday = 7 - firm.today.weekday()
    days = [monday + 7 * week + day for week in range(math.ceil(2 * firm.size)) for day in range(5)]
    panel = [firm.colleague("Interviewer") for _ in range(6)]
    busy: dict[str, list[Span]] = defaultdict(list)
    for person in panel:
        for day in days:
            for start in rng.sample(range(OPENS, 16 * 60, 90), firm.one(0, 1, 1, 2)):
                end, status = start + firm.one(30, 45, 60), firm.one(*["active"] * 5, "cancelled")
                title = firm.filled(["Stock review: {product}", "Team catch-up", "Site call"])
                times = firm.time(day, start), firm.time(day, end)
                firm.event(title, *times, owner=person["name"], status=status)
                busy[person["name"]] += [(day, start, end)] * (status == "active")
    candidates = [_apply(firm, days) for _ in range(firm.count(76))]
    firm.routine_mail(firm.colleagues, -9)
    takes = dict(zip(POSTS, rng.sample(panel, len(POSTS)), strict=True))
    away, day_away = firm.one(*takes.values()), firm.one(*days)
    load = Counter({(away["name"], day_away): rules["most"]})
    booked = []
    for each in sorted(candidates, key=lambda each: each.first_mail):
        name = takes[each.post]["name"]
        full = {day for day in days if load[name, day] >= rules["most"]}
        if span := _earliest(rules, each.free, busy[name], full):
            busy[name].append(span)
            load[name, span[0]] += 1
            times = firm.time(span[0], span[1]), firm.time(span[0], span[2])
            booked.append((each.person, *times, takes[each.post]["email"]))
    require(booked)
    leaver = rng.randrange(len(booked))

    job = Job(firm, rules, "Book the interviews of the candidates who have written in.")
    posts = " ".join(f"{who['name']} interviews for {post}." for post, who in takes.items())
    job.user(
        manager,
        f"{posts} {away['name']} is away all day on {firm.spoken(day_away)}, which the calendar "
        "does not show.",
        f"{booked[leaver][0]['name']} has phoned to drop out, and must be left with no interview. "
        "Everyone else keeps the time that they would have had without this news.",
    )
    job.look_through("email_messages")
    job.ask("Who interviews for each post, and is there anything else that I should know?")
    for who in takes.values():
        span_of_days = {"start": firm.time(days[0], 0), "end": firm.time(days[-1] + 1, 0)}
        job.call("calendar.free_busy", people=who["email"], **span_of_days)
    for person, begins, ends, interviewer in booked:
        both = f"{person['email']}, {interviewer}"
        title = f"Interview: {person['name']}"
        job.write("calendar.create", title=title, start=begins, end=ends, participants=both)
    job.ask("Is there anything further, now that the interviews are booked?")
    last = max(row["id"] for row in firm.tables["calendar_events"])
    job.write("calendar.cancel", event_id=last + 1 + leaver)
    del booked[leaver]
    invited = "instr(lower(participants), {})"
    addresses = values(sorted([each.person["email"]] for each in candidates))
    job.items(
        "interviews",
        f'SELECT coalesce(column1, title), start, "end", (SELECT group_concat(email) FROM staff '
        f"WHERE role = 'Interviewer' AND {invited.format('email')}) FROM calendar_events "
        f"LEFT JOIN {addresses} ON {invited.format('column1')} "
        f"WHERE id > {last} AND status = 'active'",
        [(person["email"], *rest) for person, *rest in booked],
    )
    job.allow("calendar_events", where={"id": {"gt": last}})
    return job
