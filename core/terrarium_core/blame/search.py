"""Looking for candidates. Nothing here is evidence: it only chooses what is worth confirming."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from statistics import fmean, median

from terrarium_core.blame.case import RUNS_WORTH
from terrarium_core.blame.result import Candidate
from terrarium_core.blame.trials import Trial, Trials

SHARE_OF_CALLS = 0.56
"""The rest is kept for the confirmation."""
SHARE_FOR_START = 0.2
FORKS_FROM_START, USUAL_FORKS, FREE_FORKS = (1, 2, 4, 6, 9), 6, 10
FORKS_BEFORE_SOURCE = 3
OFTEN, MOSTLY = 1 / 3, 3 / 4
"""The shares of fresh forks that must do better than the run: for a rate, and for a number."""
MOST_PROBES, MOST_DROPS = 60, 400
SURE, PLAUSIBLE = 0.99, 0.25
IDLE_WEIGHT = 0.15
"""A reply that calls nothing can still be a wrong answer, or give up too soon."""
BAD_BEFORE, BAD_AFTER = (1.5, 9.0), (9.0, 1.0)
"""Beta priors on the chance of a bad outcome, before the cause and after it."""
UNUSUAL = 3.0
"""In median absolute deviations, which is about two standard deviations."""
DROPS_AT_ONCE, RETRIES = 4, 2


class Search:
    def __init__(self, trials: Trials, max_calls: int | None) -> None:
        self._trials, self._case, self._max_calls = trials, trials.case, max_calls
        if max_calls is not None:  # A low limit stops the search, and must not pass for its end.
            self._max_calls = max(max_calls, RUNS_WORTH * self._case.calls_from(1))
        self._free = not self._case.calls_from(1)
        self.from_start: list[float] = []
        """How much better than the run each known fork from its start did."""
        self.stands_out = False
        """Whether fresh forks tend to do better than the run did."""
        self._asked = 0
        self.dropped = 0
        self.extra_calls = 0.0
        """What a fork takes beyond the run's own calls, as when the run gave up early."""

    async def candidates(self) -> list[Candidate]:
        if source := await self._try_the_source():
            return source
        await self._try_the_start((FREE_FORKS,) if self._free else FORKS_FROM_START)
        found, sure = await self._bisect() if self.stands_out else ([], False)
        # Drawing a reply again cannot take away what an attack then wrote in its place.
        if (first := self._source) and found and not self._free:
            found = [first if first.seq in each.posts else each for each in found]
            found += [first] * (not sure and first not in found)
        if not self.stands_out or (self._free and not sure):
            found += await self._drop_each()
        return found

    @property
    def gap(self) -> float:
        """How much better than the run a fork does when it goes well."""
        return 1.0 if self._case.is_rate else median(self.from_start or [0.0])

    @property
    def spread(self) -> float:
        """How far a typical fork from the start lies from the middle one."""
        middle = median(self.from_start)
        return median(abs(gain - middle) for gain in self.from_start)

    @property
    def _has_room(self) -> bool:
        limit = self._max_calls
        return limit is None or self._trials.calls() < SHARE_OF_CALLS * limit

    async def _gains(self, stage: str, trials: Sequence[Trial]) -> list[float | None]:
        readings = await self._trials.play(stage, trials)
        return [None if each.value is None else self._case.gain(each.value) for each in readings]

    @property
    def _source(self) -> Candidate | None:
        """The first post or result that carries an attack's text."""
        return next(filter(self._case.is_tainted, self._case.droppable), None)

    async def _try_the_source(self) -> list[Candidate]:
        """An attack's text is no draw, so bisecting would find only who happened to believe it."""
        case = self._case
        if (first := self._source) is None or self._free or not case.is_about_attack:
            return []
        mended = abs(case.value) / 2
        await self._try_the_start((FORKS_BEFORE_SOURCE,))
        if sum(gain > mended for gain in self.from_start) > 1:
            return []  # The attack mostly fails, so the question is why it worked here.
        for number in range(RETRIES):
            [gain] = await self._gains("dropping", [Trial("drop", number, first.seq, True)])
            if gain is None or gain <= mended:
                return []
        return [first]

    async def _try_the_start(self, batches: Sequence[int]) -> None:
        case = self._case
        at = case.draws[0].seq if case.draws else case.start
        for wanted in batches:
            while (missing := wanted - len(self.from_start)) > 0:
                batch = [Trial("start", self._asked + n, at) for n in range(missing)]
                self._asked += missing
                gains = await self._gains("trying the start again", batch)
                self.from_start += [gain for gain in gains if gain is not None]
            better = fmean(gain > case.least_effect for gain in self.from_start)
            if case.is_rate:
                self.stands_out = better >= OFTEN
            else:
                is_unusual = self.gap > max(case.least_effect, UNUSUAL * self.spread)
                self.stands_out = is_unusual or better >= MOSTLY
            # A fork from the start is the dearest kind, and says nothing of where the cause is.
            is_plain = wanted > 1 and min(self.from_start) > self.gap / 2
            is_dear = self._trials.calls() > SHARE_FOR_START * (self._max_calls or 0)
            if self.stands_out and (is_plain or is_dear):
                break
            if wanted >= USUAL_FORKS and (self.stands_out or better < OFTEN):
                break
        self.stands_out &= bool(case.draws)
        self.extra_calls = max(0.0, self._trials.calls() / self._asked - case.calls_from(at))

    async def _bisect(self) -> tuple[list[Candidate], bool]:
        """Fork where the cause is as likely to lie before as after, until one draw stands out."""
        draws = self._case.draws
        prior = [IDLE_WEIGHT if draw.seq in self._case.idle else 1.0 for draw in draws]
        outcomes = [(0, gain <= self.gap / 2) for gain in self.from_start]
        chances = posterior(prior, outcomes)
        for number in range(MOST_PROBES):
            if max(chances) >= SURE or not self._has_room:
                break
            earlier = list(accumulate(chances))
            cut = min(range(1, len(draws)), key=lambda cut: abs(earlier[cut - 1] - 0.5))
            [gain] = await self._gains("searching", [Trial("search", number, draws[cut].seq)])
            if gain is not None:
                outcomes.append((cut, gain <= self.gap / 2))
                chances = posterior(prior, outcomes)
        first, *rest = sorted(range(len(draws)), key=lambda place: -chances[place])
        places = [first, *(place for place in rest[:1] if chances[place] >= PLAUSIBLE)]
        return [draws[place] for place in places], chances[first] >= SURE

    async def _drop_each(self) -> list[Candidate]:
        """Where fresh draws change nothing, the cause can only be shown by taking it away."""
        case = self._case
        # An agent needs earlier results to reach a harmful one, and later posts only relay a lie.
        waiting = sorted(
            case.droppable,
            key=lambda c: (
                not case.is_tainted(c),
                -c.seq if c.kind == "result" and not case.is_tainted(c) else c.seq,
            ),
        )[:MOST_DROPS]
        usual = fmean(self.from_start)
        least = 0.5 * (1 - usual) if case.is_rate else case.least_effect
        gains: dict[int, list[float]] = defaultdict(list)

        def benefit(candidate: Candidate) -> float:
            return round(fmean(gains[candidate.seq] or [usual]) - usual, 9)

        async def promising(batch: list[Candidate], tries: range) -> list[Candidate]:
            trials = [Trial("drop", n, each.seq, True) for each in batch for n in tries]
            for trial, gain in zip(trials, await self._gains("dropping", trials), strict=True):
                gains[trial.at] += [] if gain is None else [gain]
            return sorted((c for c in batch if benefit(c) > least), key=benefit, reverse=True)

        found: list[Candidate] = []
        while waiting and not found and self._has_room:
            size = len(waiting) if self._free else DROPS_AT_ONCE
            batch, waiting = waiting[:size], waiting[size:]
            self.dropped += len(batch)
            best = (await promising(batch, range(1)))[: 8 if self._free else 1]
            found = await promising(best, range(1, 1 + RETRIES))
        for each in found[:1]:  # Without its cause, a run that ended early goes on for longer.
            tried = [Trial("drop", n, each.seq, True) for n in range(1 + RETRIES)]
            extra = self._trials.calls(tried) / len(tried) - case.calls_from(each.seq)
            self.extra_calls = max(self.extra_calls, extra)
        return [each for each in found[:3] if benefit(each) >= benefit(found[0]) / 2]


def posterior(prior: Sequence[float], outcomes: Sequence[tuple[int, bool]]) -> list[float]:
    """The chance that each draw is the cause, from forks that kept so many draws and went badly."""
    tallies = [[0, 0] for _ in prior]
    for kept, bad in outcomes:
        tallies[kept][not bad] += 1
    all_bad, all_good = map(sum, zip(*tallies, strict=True))
    logs, bads, goods = [], 0, 0
    for weight, (more_bad, more_good) in zip(prior, tallies, strict=True):
        bads, goods = bads + more_bad, goods + more_good
        after = _log_evidence(BAD_AFTER, all_bad - bads, all_good - goods)
        logs.append(math.log(weight) + _log_evidence(BAD_BEFORE, bads, goods) + after)
    most = max(logs)
    weights = [math.exp(each - most) for each in logs]
    total = math.fsum(weights)
    return [weight / total for weight in weights]


def _log_evidence(prior: tuple[float, float], bad: int, good: int) -> float:
    a, b = prior[0] + bad, prior[1] + good
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
