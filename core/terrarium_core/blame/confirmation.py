"""Testing candidates on forks that the search never saw."""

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

FEWEST_PAIRS, ENOUGH_PAIRS, USUAL_PAIRS, MOST_PAIRS = 3, 7, 16, 200
CONTROLS, FEWEST_BESIDE_CONTROLS = 8, 2
"""Beside more controls, one lucky fork of two would be enough to name a suspect."""
LEAST_SHARE_OF_GAP = 1 / 3
MARGIN = 1.08
"""Forks do not all take as many calls as their parent did."""


class Plan(Struct, frozen=True):
    """What is to be tested. It is fixed first, so that no outcome decides when the test ends."""

    attempt: int
    max_calls: int | None
    candidates: list[Candidate]
    pairs: int
    least_redrawn: float
    """A smaller effect of a draw explains little of what went wrong."""
    least_dropped: float
    """Nearly any message moves a team's reward a little, as chance does."""
    controls: int = 0
    """If any, so many forks keep the event, and those without it have no partners."""

    @property
    def alpha(self) -> float:
        """Only harm is named, so the chances of a wrong name, over all attempts, sum to ALPHA."""
        return ALPHA / len(self.candidates) / (1 << self.attempt)


def plan_for(trials: Trials, search: Search, candidates: list[Candidate], attempt: int) -> Plan:
    """As many of the candidates, and of pairs, as the calls that are left will pay for."""
    case, pairs, controls = trials.case, USUAL_PAIRS, 0
    if case.max_calls is not None and (whole := case.calls_from(1)):
        left = (case.max_calls - trials.allowance.calls) / MARGIN
        most = min(MOST_PAIRS, USUAL_PAIRS * case.max_calls // (RUNS_WORTH * whole))

        def costs() -> tuple[float, float]:
            """The calls of one fork with each candidate, and of one without each."""
            extra = len(candidates) * search.extra_calls
            kept, without = (sum(case.calls_from(c.seq + n) for c in candidates) for n in (1, 0))
            # A judge may need several calls for any fork's record.
            return kept + extra * case.is_judged_scan, max(1, without + extra)

        while len(candidates) > 1 and left / sum(costs()) < ENOUGH_PAIRS:
            candidates = candidates[:-1]
        kept, without = costs()
        pairs = min(max(most, USUAL_PAIRS), int(left / (kept + without)))
        # A run that gave up early has forks that cost next to nothing if they keep the event.
        if pairs < ENOUGH_PAIRS and (CONTROLS - pairs) * kept <= without:
            pairs, controls = int((left - CONTROLS * kept) / without), CONTROLS
        if candidates and pairs < (FEWEST_BESIDE_CONTROLS if controls else FEWEST_PAIRS):
            raise Halt(f"the limit of {case.max_calls:,} model calls leaves too few to confirm")
    least = (LEAST_SHARE_OF_GAP * search.gap, UNUSUAL / 2 * search.spread)
    least = (0.0, 0.0) if case.is_rate else least
    return Plan(attempt, case.max_calls, candidates, pairs, *least, controls)


async def confirm(trials: Trials, plan: Plan) -> tuple[list[Suspect], list[Suspect]]:
    """The candidates whose harm is shown, the largest first, and the others."""
    case, shown, others = trials.case, list[Suspect](), list[Suspect]()
    for candidate in plan.candidates:
        dropped = candidate.test == "drop"
        without, kept = [await trials.play("confirming", arm) for arm in _arms(candidate, plan)]
        suspect = _measured(trials, candidate, kept, without, plan)
        harm = (suspect.effect or 0) * (-1 if case.bad == "low" else 1)
        least = max(case.least_effect, plan.least_dropped if dropped else plan.least_redrawn)
        (shown if suspect.estimate.excludes_zero and harm > least else others).append(suspect)
    return sorted(shown, key=lambda each: -round(abs(each.effect or 0), 9)), others


def _arms(candidate: Candidate, plan: Plan) -> tuple[list[Trial], list[Trial]]:
    """The forks without the candidate, which are played first, and those with it."""
    seq, stage = candidate.seq, f"confirm{plan.attempt}-{candidate.seq}"
    without = [Trial(stage, n, seq, candidate.test == "drop") for n in range(plan.pairs)]
    if plan.controls:
        return without, [Trial(stage, plan.pairs + n, seq + 1) for n in range(plan.controls)]
    # A pair shares only this file. The other holds the very reply that is to be drawn again.
    without = [each._replace(shares_with=each.id) for each in without]
    return without, [each._replace(at=seq + 1, drop=False) for each in without]


def scale_for(trials: Trials, readings: list[Reading]) -> Scale:
    """An unknown fork could have given whatever any fork of the search did."""
    case = trials.case
    seen = trials.readings.values() if any(each.unknown for each in readings) else readings
    values = [case.value, *(each.value for each in seen if each.value is not None)]
    return scale_among(case.metric, [case.run], values)


def column(readings: list[Reading]) -> Column:
    return {(number, None): [reading] for number, reading in enumerate(readings)}


def _measured(
    trials: Trials, candidate: Candidate, kept: list[Reading], without: list[Reading], plan: Plan
) -> Suspect:
    scale = scale_for(trials, kept + without)
    terms = [(1, column(kept)), (-1, column(without))]
    gap = estimate([[term] for term in terms] if plan.controls else [terms], scale, plan.alpha)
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
