"""Seeded random numbers, dates and times, and random scraps of them."""

import random
from datetime import date, timedelta

from support.sampling import LONG
from terrarium_core.grading.conditions import Operators

CASES = 5000 if LONG else 60
FRAMES = ("{}", "It is {}.", "**{}**, as agreed", "(see {})", "Done:\n- {}\n- thanks")
SUMS = ("${:,.2f}", "${:.2f}", "{:,.2f} dollars", "USD {:.2f}", "{:.2f}")
DAYS = (
    "{0:%Y-%m-%d}", "{0.day} {0:%B %Y}", "{0:%a, %b} {0.day}, {0.year}", "{0:%d-%b-%Y}",
    "{0:%d.%m.%Y}", "{0.month}/{0.day}/{0:%y}",
)  # fmt: skip
SCRAPS = (
    "0 1 9 00 12 13 24 31 59 000 2026 , . : - / + $ € % T Z h k m pm UTC to May Jul Thu "
    "the st one hundred billion and noon cents moved from ( ) * _ [ ] \\u d800 & ; ٣ ² İ"
)


def assert_told_apart(rng, phrase, right, wrong):
    frame = rng.choice(FRAMES)
    for name in ("contains", "only"):
        condition = Operators(**{name: phrase})
        found = [condition.holds(frame.format(text)) for text in (right, wrong)]
        assert found == [True, False], (name, phrase, frame, right, wrong)


def test_a_sum_is_found_in_any_spelling_and_a_near_one_never():
    rng = random.Random(1)
    for _ in range(CASES):
        cents = rng.randrange(1, 10 ** rng.randint(2, 9))
        near = rng.choice([cents + 1, cents * 10, -cents, int(f"1{cents}")])
        right, wrong = rng.choice(SUMS).format(cents / 100), SUMS[0].format(near / 100)
        assert_told_apart(rng, SUMS[0].format(cents / 100), right, wrong)


def test_a_date_is_found_in_any_spelling_and_a_near_one_never():
    rng = random.Random(2)
    for _ in range(CASES):
        day, form = date(2024, 1, 1) + timedelta(rng.randrange(2000)), rng.choice(DAYS)
        near = day + timedelta(rng.choice([-1, 1, 7, 365]))
        assert_told_apart(rng, str(day), form.format(day), form.format(near))


def test_a_time_is_found_in_any_zone_and_a_near_one_never():
    def written(minutes, form, zone):
        hour, minute = divmod((minutes + 60 * zone) % 1440, 60)
        return form.format(hour, minute, zone, hour % 12 or 12, "ap"[hour // 12])

    rng = random.Random(3)
    forms = ("{0:02}:{1:02} UTC{2:+}", "{3}:{1:02} {4}m GMT{2:+}", "{0:02}:{1:02}:00{2:+03}:00")
    for _ in range(CASES):
        minutes, how = rng.randrange(1440), (rng.choice(forms), rng.randint(-11, 12))
        near = written(minutes + rng.choice([1, 60, 720]), *how)
        assert_told_apart(rng, written(minutes, forms[0], 0), written(minutes, *how), near)


def test_any_scrap_holds_itself_and_is_given_away_by_itself():
    rng, scraps = random.Random(4), [*SCRAPS.split(), *" " * 12]
    for _ in range(CASES * 5):
        if text := "".join(rng.choices(scraps, k=rng.randint(1, 8))).strip():
            assert Operators(contains=text).holds(text), text
            assert not Operators(not_contains=text).holds(text), text
