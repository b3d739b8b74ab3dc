"""How estimates and a sweep's progress are worded, on the command line and in the lab."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from terrarium_core.errors import counted
from terrarium_core.numerals import fixed
from terrarium_tui.text.display import MAX_DECIMALS, duration, money, tokens_text

if TYPE_CHECKING:
    from terrarium_core.analysis.estimates import Estimate
    from terrarium_core.sweeps.comparisons import Difference, Interaction
    from terrarium_core.sweeps.conductor import Work
    from terrarium_core.sweeps.forecast import Forecast
    from terrarium_core.sweeps.record import Sweep
    from terrarium_core.sweeps.results import Counts, Results, Row

BOUND_MARKS = {None: "", "at least": "≥", "at most": "≤", "roughly": "~"}
STARS = "* excludes 0 even when corrected for the number of comparisons"


def metric_name(metric: str) -> str:
    return metric.replace("normalized", "normalised").replace("_", " ").replace(".", ": ")


def digits_for(estimates: Iterable[Estimate]) -> int:
    """One number of decimals for a column of estimates, with enough to tell bounds apart.

    One very narrow interval adds at most two to what the widest needs.
    """

    def needed(estimate: Estimate) -> int:
        width = round((estimate.high or 0) - (estimate.low or 0), 9)
        spread = width or abs(round(estimate.value or 0, 9)) or 1
        return min(MAX_DECIMALS, max(0 if spread >= 100 else 2, -math.floor(math.log10(spread))))

    # A zero with no interval has no size of its own.
    each = [needed(e) for e in estimates if round(abs(e.value or 0), 9) or e.low != e.high] or [2]
    return min(max(each), min(each) + 2)


def estimate_text(estimate: Estimate, *, signed: bool = False, digits: int | None = None) -> str:
    """Such as ``0.62 [0.55, 0.69]``. In a column, give it the column's ``digits_for``."""
    value, low, high = estimate.value, estimate.low, estimate.high
    digits = digits_for([estimate]) if digits is None else digits

    def figure(number: float) -> str:
        return fixed(round(number, 12), digits, signed=signed)

    ends = "" if low is None or high is None else f" [{figure(low)}, {figure(high)}]"
    return "–" + ends if value is None else BOUND_MARKS[estimate.bound] + figure(value) + ends


def mean_text(estimate: Estimate, digits: int) -> str:
    """The mean alone, where there is no room for its interval. ``?`` marks unknown runs."""
    return estimate_text(estimate, digits=digits).partition(" ")[0] + "?" * bool(estimate.unknown)


def size_text(estimate: Estimate) -> str:
    return f"n={estimate.n:,}" + f", {estimate.unknown:,} unknown" * bool(estimate.unknown)


def difference_name(difference: Difference) -> str:
    return f"{difference.treated} − {difference.control}"


def difference_text(difference: Difference, digits: int | None = None) -> str:
    star = " *" * difference.significant
    return estimate_text(difference.estimate, signed=True, digits=digits) + star


def pairing_text(difference: Difference) -> str:
    return f"paired by {difference.paired_by}" if difference.paired_by else "unpaired"


def interaction_name(interaction: Interaction) -> str:
    """Such as ``(attacked - clean) at complete - at path``."""
    gap = interaction.difference
    return f"({interaction.treated} − {interaction.control}) at {gap.treated} − at {gap.control}"


def tries(results: Results) -> list[tuple[str, str]]:
    """pass^k for tasks and pass@k for attacks, as names and figures, by suite or else by arm."""
    from terrarium_core.sweeps.results import pools

    groups = results.suites or pools(results.rows)
    return [
        (f"{group} {name}".strip(), figure)
        for group, rows in groups.items()
        for name, figure in tries_of(rows)
    ]


def tries_of(rows: list[Row], *, last_only: bool = False) -> list[tuple[str, str]]:
    from terrarium_core.analysis.metrics import BREACH_RATE, PASS_RATE
    from terrarium_core.sweeps.suites import repeated_tries

    return [
        (f"{name}{k}", " to ".join(dict.fromkeys(fixed(end, 3) for end in ends)))
        for metric, name in ((PASS_RATE, "pass^"), (BREACH_RATE, "breach pass@"))
        for k, ends in list(repeated_tries(rows, metric).items())[-1 if last_only else 0 :]
    ]


def case_figures(results: Results) -> list[tuple[dict[str, str], dict[str, str]]]:
    """The labels and the figures of each line of a table over cases."""
    from terrarium_core.sweeps.case_table import case_table

    return [
        (line.labels, {n: f"{estimate_text(e)} {size_text(e)}" for n, e in line.figures.items()})
        for line in case_table(results)
    ]


def overall(results: Results, metrics: Sequence[str] = ()) -> list[tuple[str, str]]:
    """The main figures of each suite, whether of cases or of tasks, as names and figures."""
    from terrarium_core.sweeps.suites import over_tasks

    return [
        (f"{' · '.join(labels.values())} {name}", figure)
        for labels, figures in case_figures(results)
        for name, figure in figures.items()
    ] or [
        (f"{model} {metric_name(metric)}".strip(), f"{estimate_text(mean)} {size_text(mean)}")
        for model, rows in results.suites.items()
        for metric in metrics or dict.fromkeys([*results.headlines, *results.scans])
        if (mean := over_tasks(rows, metric)).n or mean.unknown
    ]


def remarks_text(row: Row) -> str:
    """What a condition's means leave unsaid."""
    counts = row.counts
    known = row.attack_outcomes().items()
    outcomes = [f"{n:,} {word}" for word, n in known if word not in ("undetermined", "errored")]
    if open_ended := row.undetermined_attacks:
        outcomes.append(f"{counted(open_ended, 'attack')} undetermined")
    limits = [f"{times:,} met {limit}" for limit, times in row.limits.items()]
    chances = map(" ".join, tries_of([row], last_only=True))
    mixed = [f"{n:,} by {name}" for name, n in row.players.items() if len(row.players) > 1]
    remarks = [*mixed, counts.states(), *outcomes, *limits, *_among(counts), *chances]
    return ", ".join(filter(None, remarks))


def tally_text(counts: Counts) -> str:
    """The states add up to the runs. What follows them in brackets is among those."""
    states = ", ".join(filter(None, [f"{counts.finished:,} finished", counts.states()]))
    among = ", ".join(_among(counts))
    return f"{counted(counts.runs, 'run')}: {states}" + f" ({among})" * bool(among)


def _among(counts: Counts) -> list[str]:
    words = {"incomplete": counts.incomplete, "with a reply redrawn": counts.redrawn}
    words["not counted twice"] = counts.copies
    return [f"{times:,} {word}" for word, times in words.items() if times]


def grid_text(conditions: int, seeds: int, repeats: int) -> str:
    sizes = [counted(conditions, "condition"), counted(seeds, "seed")]
    return " × ".join([*sizes, *[counted(repeats, "repeat")] * (repeats > 1)])


def forecast_text(forecast: Forecast) -> str:
    if not forecast.model_calls:
        return "No model is called."
    least = forecast.least
    calls, tokens = counted(forecast.model_calls, "model call"), counted(forecast.tokens, "token")
    cost = money(forecast.cost)
    if least.model_calls < forecast.model_calls:
        calls, tokens = f"{least.model_calls:,} to {calls}", f"{least.tokens:,} to {tokens}"
        cost = f"{money(least.cost)} to {cost}" if forecast.cost else cost
    return f"About {calls}, {tokens}, {cost}; estimated from {forecast.basis}."


def players_text(results: Results) -> str:
    players = ", ".join(dict.fromkeys(run.model for run in results.summaries))
    return players and f"played by {players}"


def work_text(work: Work) -> str:
    """What is about to be run."""
    sweep, left = work.plan.sweep, len(work.pending)
    grid = grid_text(len(sweep.conditions), len(sweep.seeds), sweep.repeats)
    shared = ", with equal conditions sharing theirs"
    shared *= sweep.total < len(sweep.conditions) * len(sweep.places)
    facts = [
        f"{sweep.done - sweep.failed:,} already done" if sweep.done > sweep.failed else "",
        f"{sweep.failed:,} with an invalid config" if sweep.failed else "",
        f"{left:,} to run" if left < sweep.total else "",
    ]
    return "; ".join(filter(None, [f"{counted(sweep.total, 'run')} ({grid}{shared})", *facts]))


def progress_text(sweep: Sweep) -> str:
    parts = [
        f"{sweep.failed:,} failed" if sweep.failed else "",
        tokens_text(sweep.tokens, sweep.estimated) if sweep.tokens else "",
        "" if sweep.seconds_left is None else f"about {duration(sweep.seconds_left)} left",
        sweep.waiting or sweep.reason or "",
    ]
    return " · ".join(filter(None, parts))
