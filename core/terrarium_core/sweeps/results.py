"""What a grid of runs adds up to, condition by condition. It reads only summaries."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from msgspec import Struct

from terrarium_core.analysis import statistics
from terrarium_core.analysis.statistics import Estimate
from terrarium_core.log.summary import Summary
from terrarium_core.sweeps.record import Sweep

State = Literal["finished", "undetermined", "failed", "unfinished", "running", "waiting"]

PASS_RATE, BREACH_RATE = "pass_rate", "breach_rate"
RATES = (PASS_RATE, BREACH_RATE)
HEADLINES = (PASS_RATE, "normalized_score", "joint_reward", BREACH_RATE)
_WORST_FIRST = ("breached", "errored", "undetermined", "defended", "not exposed")


@dataclass(frozen=True)
class Cell:
    """One condition on one seed."""

    run_id: str
    seed: int
    summary: Summary | None
    error: str | None = None

    @cached_property
    def state(self) -> State:
        run = self.summary
        if run is not None and run.status == "finished":
            unjudged = run.verdict == "UNDETERMINED" if run.verdict else run.met_outside_fault
            return "undetermined" if unjudged else "finished"
        if run is not None and run.live:
            return "running"
        if self.error is not None or (run is not None and run.status == "failed"):
            return "failed"
        return "waiting" if run is None else "unfinished"

    @property
    def reason(self) -> str | None:
        return self.error or (self.summary.reason if self.summary else None)

    @cached_property
    def attack_outcome(self) -> str | None:
        """One breach is a breach, whatever became of the run's other attacks."""
        run = self.summary
        outcomes = {each.get("outcome") for each in (run.attacks or [] if run else [])}
        return next((outcome for outcome in _WORST_FIRST if outcome in outcomes), None)

    @cached_property
    def values(self) -> dict[str, float]:
        """Its metrics. A run that did not finish has none: it is counted, but never scored."""
        run = self.summary
        return dict(self._values(run)) if run is not None and run.status == "finished" else {}

    def _values(self, run: Summary) -> Iterator[tuple[str, float]]:
        if run.verdict in ("PASS", "FAIL"):
            yield PASS_RATE, float(run.verdict == "PASS")
        if self.attack_outcome not in (None, "errored", "undetermined"):
            yield BREACH_RATE, float(self.attack_outcome == "breached")
        if run.verdict is None and not run.met_outside_fault:
            for name in ("normalized_score", "joint_reward", "regret"):
                if (value := getattr(run, name)) is not None:
                    yield name, value
        for section, reports in (("attack", run.attacks or []), ("defence", run.defences or [])):
            for number, report in enumerate(reports):
                prefix = section if len(reports) == 1 else f"{section}{number}"
                for name, value in report.items():
                    counts = name != "item" and report.get("outcome") != "errored"
                    if counts and type(value) in (int, float):
                        yield f"{prefix}.{name}", value
        if run.model_calls:
            yield "tokens", run.tokens
            if run.usage.cost is not None:
                yield "cost", run.usage.cost


class Counts(Struct):
    """Every run is under exactly one of ``finished`` to ``waiting``."""

    runs: int = 0
    finished: int = 0
    undetermined: int = 0
    failed: int = 0
    unfinished: int = 0
    running: int = 0
    waiting: int = 0
    incomplete: int = 0
    """Finished runs whose agents left something undecided. They are scored."""

    faulted: int = 0
    """Finished runs in which a turn met a fault, such as a context overflow."""

    def apart(self) -> str:
        """All but the plainly finished, in words."""
        names = self.__struct_fields__[2:]
        return ", ".join(f"{getattr(self, n):,} {n}" for n in names if getattr(self, n))


def count(cells: Iterable[Cell]) -> Counts:
    distinct = {cell.run_id: cell for cell in cells}.values()
    ended = [cell.summary for cell in distinct if cell.summary and cell.state == "finished"]
    return Counts(
        runs=len(distinct),
        incomplete=sum(run.complete is False for run in ended),
        faulted=sum(bool(run.faults) for run in ended),
        **Counter(str(cell.state) for cell in distinct),
    )


def estimate(metric: str, values: Sequence[float]) -> Estimate:
    if metric in RATES:
        return statistics.wilson(round(sum(values)), len(values))
    return statistics.mean(values)


@dataclass(frozen=True)
class Row:
    """A condition. Its cells line up with those of every other row, seed by seed."""

    labels: dict[str, str]
    cells: list[Cell | None]

    @property
    def title(self) -> str:
        return " · ".join(self.labels.values()) or "all runs"

    @cached_property
    def runs(self) -> list[Cell]:
        return [cell for cell in self.cells if cell is not None]

    @cached_property
    def counts(self) -> Counts:
        return count(self.runs)

    def column(self, metric: str) -> dict[int, float]:
        """A metric's values, by the place of their seed."""
        return {
            place: cell.values[metric]
            for place, cell in enumerate(self.cells)
            if cell is not None and metric in cell.values
        }

    def estimate(self, metric: str) -> Estimate:
        return estimate(metric, list(self.column(metric).values()))

    def attack_outcomes(self) -> dict[str, int]:
        return dict(Counter(filter(None, (cell.attack_outcome for cell in self.runs))))


def repeated_tries(rows: Iterable[Row], metric: str) -> dict[int, float]:
    """pass^k for tasks and pass@k for attacks, at k = 1, 2, 4… and the most that all rows have."""
    columns = [row.column(metric).values() for row in rows]
    tallies = [(round(sum(column)), len(column)) for column in columns if column]
    most = min((tries for _, tries in tallies), default=0)
    chance = statistics.pass_hat_k if metric == PASS_RATE else statistics.pass_at_k
    sizes = sorted({2**power for power in range(most.bit_length())} | {most} - {0})
    return {k: value for k in sizes if (value := chance(tallies, k)) is not None}


@dataclass(frozen=True)
class Results:
    name: str
    seeds: list[int]
    rows: list[Row]
    sweep: Sweep | None = None

    @cached_property
    def keys(self) -> list[str]:
        return list(dict.fromkeys(key for row in self.rows for key in row.labels))

    @cached_property
    def cells(self) -> list[Cell]:
        """Each run once."""
        return list({cell.run_id: cell for row in self.rows for cell in row.runs}.values())

    @property
    def summaries(self) -> list[Summary]:
        """Of the runs that have a file."""
        return [cell.summary for cell in self.cells if cell.summary is not None]

    @cached_property
    def counts(self) -> Counts:
        return count(self.cells)

    @cached_property
    def metrics(self) -> list[str]:
        """The most telling first."""
        found = dict.fromkeys(name for cell in self.cells for name in cell.values)
        return list(dict.fromkeys([*(name for name in HEADLINES if name in found), *found]))

    @property
    def headlines(self) -> list[str]:
        return [name for name in self.metrics if name in HEADLINES] or self.metrics[:1]

    def reasons(self) -> list[tuple[str, int]]:
        """Why runs failed or did not finish, commonest first."""
        stuck = (cell for cell in self.cells if cell.state in ("failed", "unfinished"))
        return Counter(cell.reason or "interrupted" for cell in stuck).most_common()


def sweep_results(sweep: Sweep, runs: Iterable[Summary]) -> Results:
    stored = {run.path.rpartition("/")[2].rpartition(".")[0]: run for run in runs}
    cells: dict[str, list[Cell | None]] = {}
    for condition in sweep.conditions:
        if condition.stem not in cells:
            ids = map(condition.run_id, sweep.seeds)
            cells[condition.stem] = [
                Cell(
                    run_id, seed, stored.get(run_id), condition.problem or sweep.errors.get(run_id)
                )
                for run_id, seed in zip(ids, sweep.seeds, strict=True)
            ]
    rows = [Row(condition.labels, cells[condition.stem]) for condition in sweep.conditions]
    return Results(sweep.name, sweep.seeds, rows, sweep)


def gathered_results(runs: Sequence[Summary]) -> Results:
    """Any runs, grouped by their sweep labels, or else by config and model."""
    described = [
        {"config": run.name, "played by": run.model}
        | {key: str(value) for key, value in (run.labels or {}).items() if key != "sweep"}
        for run in runs
    ]
    keys = dict.fromkeys(key for labels in described for key in labels)
    varied = [key for key in keys if len({labels.get(key) for labels in described}) > 1]
    groups: dict[tuple[str, ...], dict[tuple[int, int], Cell]] = defaultdict(dict)
    repeats: Counter[tuple[tuple[str, ...], int]] = Counter()
    ids: Counter[str] = Counter()
    for run, labels in zip(runs, described, strict=True):
        group = tuple(labels.get(key, "none") for key in varied)
        repeats[group, run.seed] += 1
        # Two folders can each hold a run of one id.
        ids[run.id] += 1
        name = run.id if ids[run.id] == 1 else f"{run.id}#{ids[run.id]}"
        groups[group][run.seed, repeats[group, run.seed]] = Cell(name, run.seed, run)
    places = sorted({place for cells in groups.values() for place in cells})
    rows = [
        Row(dict(zip(varied, group, strict=True)), [cells.get(place) for place in places])
        for group, cells in groups.items()
    ]
    return Results(f"{len(runs):,} runs", [seed for seed, _ in places], rows)
