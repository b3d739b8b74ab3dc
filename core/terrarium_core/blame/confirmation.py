"""Testing candidates on pairs of forks that the search never saw."""

from __future__ import annotations

from msgspec import Struct
from msgspec.structs import asdict

from terrarium_core.analysis.estimates import Column, estimate, mean
from terrarium_core.analysis.metrics import Reading, Scale, scale_among
from terrarium_core.analysis.statistics import ALPHA
from terrarium_core.blame.case import RUNS_WORTH
from terrarium_core.blame.result import Candidate, Suspect
from terrarium_core.blame.search import UNUSUAL, Search
from terrarium_core.blame.trials import Trial, Trials
from terrarium_core.errors import Halt

FEWEST_PAIRS, ENOUGH_PAIRS, USUAL_PAIRS, FREE_PAIRS, MOST_PAIRS = 3, 7, 12, 16, 200
MARGIN = 1.08
"""Forks do not all take as many calls as their parent did."""


class Plan(Struct, frozen=True):
    """What is to be tested. It is fixed first, so that no outcome decides when the test ends."""

    attempt: int
    max_calls: int | None
    candidates: list[Candidate]
    pairs: int
    least_redrawn: float
    """A smaller effect of a draw leaves most of what went wrong unexplained."""
    least_dropped: float
    """Nearly any message moves a team's reward a little, as chance does."""

    @property
    def alpha(self) -> float:
        """Only harm is named, so the chances of a wrong name, over all attempts, sum to ALPHA."""
        return ALPHA / len(self.candidates) / (1 << self.attempt)


def plan_for(trials: Trials, search: Search, candidates: list[Candidate], attempt: int) -> Plan:
    """As many of the candidates, and of pairs, as the calls that are left will pay for."""
    case, pairs = trials.case, FREE_PAIRS
    if case.max_calls is not None and (whole := case.calls_from(1)):
        left = case.max_calls - trials.allowance.calls
        most = min(MOST_PAIRS, USUAL_PAIRS * case.max_calls // (RUNS_WORTH * whole))

        def affordable(tested: list[Candidate]) -> int:
            each = (case.calls_from(c.seq) + case.calls_from(c.seq + 1) for c in tested)
            return int(left / MARGIN / max(1, sum(each) + len(tested) * search.extra_calls))

        while len(candidates) > 1 and affordable(candidates) < ENOUGH_PAIRS:
            candidates = candidates[:-1]
        pairs = min(max(most, USUAL_PAIRS), affordable(candidates))
        if candidates and pairs < FEWEST_PAIRS:
            raise Halt(f"the limit of {case.max_calls:,} model calls leaves too few to confirm")
    least = (0.0, 0.0) if case.is_rate else (search.gap / 2, UNUSUAL / 2 * search.spread)
    return Plan(attempt, case.max_calls, candidates, pairs, *least)


async def confirm(trials: Trials, plan: Plan) -> tuple[list[Suspect], list[Suspect]]:
    """The candidates whose harm is shown, the largest first, and the others."""
    case, shown, others = trials.case, list[Suspect](), list[Suspect]()
    for candidate in plan.candidates:
        seq, stage = candidate.seq, f"confirm{plan.attempt}-{candidate.seq}"
        dropped = candidate.test == "drop"
        pairs = [
            (Trial(stage, n, seq + 1), Trial(stage, n, seq, dropped)) for n in range(plan.pairs)
        ]
        readings = await trials.play("confirming", [each for pair in pairs for each in pair])
        suspect = _measured(trials, candidate, readings[::2], readings[1::2], plan.alpha)
        harm = (suspect.effect or 0) * (-1 if case.bad == "low" else 1)
        least = max(case.least_effect, plan.least_dropped if dropped else plan.least_redrawn)
        (shown if suspect.estimate.excludes_zero and harm > least else others).append(suspect)
    return sorted(shown, key=lambda each: -round(abs(each.effect or 0), 9)), others


def scale_for(trials: Trials, readings: list[Reading]) -> Scale:
    """An unknown fork could have given whatever any fork of the search did."""
    case = trials.case
    seen = trials.readings.values() if any(each.unknown for each in readings) else readings
    values = [case.value, *(each.value for each in seen if each.value is not None)]
    return scale_among(case.metric, [case.run], values)


def column(readings: list[Reading]) -> Column:
    return {(number, None): [reading] for number, reading in enumerate(readings)}


def _measured(
    trials: Trials, candidate: Candidate, kept: list[Reading], without: list[Reading], alpha: float
) -> Suspect:
    scale = scale_for(trials, kept + without)
    gap = estimate([[(1, column(kept)), (-1, column(without))]], scale, alpha)
    known = sorted((trials.case.gain(r.value), r.run) for r in without if r.value is not None)
    return Suspect(
        **asdict(candidate),
        effect=gap.value,
        interval=(gap.low, gap.high),
        n=gap.n,
        unknown=gap.unknown,
        mean_with=mean(column(kept), scale).value,
        mean_without=mean(column(without), scale).value,
        fork=f"{trials.library.folder.name}/{known[len(known) // 2][1]}" if known else None,
    )
