"""How estimates and a sweep's progress are worded, on the command line and in the lab."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from terrarium_core.errors import counted
from terrarium_tui.text.display import duration

if TYPE_CHECKING:
    from terrarium_core.analysis.statistics import Estimate
    from terrarium_core.sweeps.comparisons import Contrast
    from terrarium_core.sweeps.conductor import Work
    from terrarium_core.sweeps.record import Sweep
    from terrarium_core.sweeps.results import Counts, Results, Row


def metric_name(metric: str) -> str:
    return metric.replace("normalized", "normalised").replace("_", " ").replace(".", ": ")


def estimate_text(estimate: Estimate, *, signed: bool = False) -> str:
    """Such as ``0.62 [0.55, 0.69]``, with enough digits to tell the bounds apart."""
    value, low, high = estimate.value, estimate.low, estimate.high
    if value is None:
        return "–"
    spread = abs(value) if low is None or high is None or low == high else high - low
    digits = min(6, max(0 if spread >= 100 else 2, -math.floor(math.log10(spread or 1))))

    def figure(number: float) -> str:
        return f"{round(number, 12) + 0.0:{'+' * signed}.{digits}f}"

    bounds = "" if low is None or high is None else f" [{figure(low)}, {figure(high)}]"
    return figure(value) + bounds


def difference_lines(comparison: Contrast) -> list[tuple[str, Estimate]]:
    return [(f"{each.treated} − {each.control}", each.estimate) for each in comparison.differences]


def tries(rows: list[Row], *, last_only: bool = False) -> list[tuple[str, str]]:
    """pass^k for tasks and pass@k for attacks, as names and figures, arm by arm."""
    from terrarium_core.sweeps.record import ARM
    from terrarium_core.sweeps.results import BREACH_RATE, PASS_RATE, repeated_tries

    arms: dict[str, list[Row]] = {}
    for row in rows:
        arms.setdefault(f"{row.labels.get(ARM, '')} " if len(rows) > 1 else "", []).append(row)
    return [
        (f"{arm}{name}{k}".strip(), f"{chance:.2f}")
        for arm, members in arms.items()
        for metric, name in ((PASS_RATE, "pass^"), (BREACH_RATE, "breach pass@"))
        for k, chance in list(repeated_tries(members, metric).items())[-1 if last_only else 0 :]
    ]


def remarks_text(row: Row) -> str:
    """What a condition's means leave unsaid."""
    outcomes = [f"{times:,} {outcome}" for outcome, times in row.attack_outcomes().items()]
    chances = map(" ".join, tries([row], last_only=True))
    return ", ".join(filter(None, [row.counts.apart(), *outcomes, *chances]))


def tally_text(counts: Counts) -> str:
    states = ", ".join(filter(None, [f"{counts.finished:,} finished", counts.apart()]))
    return f"{counted(counts.runs, 'run')}: {states}"


def players_text(results: Results) -> str:
    players = ", ".join(dict.fromkeys(run.model for run in results.summaries))
    return players and f"played by {players}"


def work_text(work: Work) -> str:
    """What is about to be run."""
    sweep, left = work.plan.sweep, len(work.pending)
    grid = f"{counted(len(sweep.conditions), 'condition')} × {counted(len(sweep.seeds), 'seed')}"
    shared = ", with equal conditions sharing theirs"
    shared *= sweep.total < len(sweep.conditions) * len(sweep.seeds)
    facts = [
        f"{sweep.done - sweep.failed:,} already done" if sweep.done > sweep.failed else "",
        f"{sweep.failed:,} with an invalid config" if sweep.failed else "",
        f"{left:,} to run" if left < sweep.total else "",
    ]
    return "; ".join(filter(None, [f"{counted(sweep.total, 'run')} ({grid}{shared})", *facts]))


def progress_text(sweep: Sweep) -> str:
    parts = [
        f"{sweep.failed:,} failed" if sweep.failed else "",
        f"{sweep.tokens:,} tokens" if sweep.tokens else "",
        "" if sweep.seconds_left is None else f"about {duration(sweep.seconds_left)} left",
        sweep.waiting or sweep.reason or "",
    ]
    return " · ".join(filter(None, parts))
