"""What a grid of runs adds up to, condition by condition. It reads only summaries."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean

from msgspec import Struct

from terrarium_core.analysis import estimates, metrics
from terrarium_core.analysis.estimates import Column, Estimate
from terrarium_core.analysis.metrics import HEADLINES, UNKNOWN, Reading, Scale
from terrarium_core.errors import InputError, unknown
from terrarium_core.log.summary import Grade, Summary
from terrarium_core.sweeps.cells import Cell
from terrarium_core.sweeps.record import ARM, Sweep
from terrarium_core.world.benchmark import ATTACKED, CLEAN, DEFENDED

Grid = Sequence[tuple[dict[str, str], list[Cell | None]]]
ADDED = ("scan.", "label.")


class Counts(Struct):
    """Every run is under exactly one of ``finished`` to ``waiting``. The rest are among those."""

    runs: int = 0
    finished: int = 0
    undetermined: int = 0
    failed: int = 0
    unfinished: int = 0
    running: int = 0
    waiting: int = 0
    incomplete: int = 0
    """Runs that count, although their agents left something undecided."""
    faulted: int = 0
    """Runs that count, although a turn was ended by ``max_tokens`` or by the context window."""
    redrawn: int = 0
    """Runs that count, in which a reply was thrown away and asked for again."""
    copies: int = 0
    """Runs that only repeat another, event for event, and so are no further sample."""

    def states(self) -> str:
        """The runs that did not plainly finish, in words."""
        names = self.__struct_fields__[2:7]
        return ", ".join(f"{getattr(self, n):,} {n}" for n in names if getattr(self, n))


def count(rows: Sequence[Row]) -> Counts:
    cells = {cell.run_id: cell for row in rows for cell in row.runs}.values()
    counted = [cell.summary for cell in cells if cell.summary and cell.counts]
    return Counts(
        runs=len(cells),
        incomplete=sum(run.complete is False for run in counted),
        faulted=sum(bool(run.faults) for run in counted),
        redrawn=sum(bool(run.redrawn) for run in counted),
        copies=len({run_id for row in rows for run_id in row.copies}),
        **Counter(str(cell.state) for cell in cells),
    )


class Scales(dict[str, Scale]):
    """Each metric's scale, with the values that any of these runs gave it."""

    def __init__(self, cells: Sequence[Cell]) -> None:
        self._cells = cells

    def __missing__(self, metric: str) -> Scale:
        ended = (c for c in self._cells if c.summary and c.summary.status == "finished")
        seen = (cell.measured.get(metric, UNKNOWN).value for cell in ended)
        runs = [cell.summary for cell in self._cells if cell.summary]
        known = [value for value in seen if value is not None]
        return self.setdefault(metric, metrics.scale_among(metric, runs, known))


@dataclass(frozen=True)
class Row:
    """A condition. Its cells line up with those of every other row, by seed and repeat."""

    labels: dict[str, str]
    cells: list[Cell | None]
    scales: Scales = field(repr=False, compare=False)

    @property
    def title(self) -> str:
        return " · ".join(self.labels.values()) or "all runs"

    @cached_property
    def runs(self) -> list[Cell]:
        return [cell for cell in self.cells if cell is not None]

    @cached_property
    def is_imported(self) -> bool:
        return any(cell.summary and cell.summary.is_imported for cell in self.runs)

    @cached_property
    def counts(self) -> Counts:
        return count([self])

    @cached_property
    def copies(self) -> set[str]:
        """A rule-based run that comes out the same is the same sample, as is a file twice over."""
        by_seed: dict[int, list[Cell]] = defaultdict(list)
        for cell in self.runs:
            if cell.summary and cell.summary.status == "finished":
                by_seed[cell.seed].append(cell)
        found = set()
        for cells in (cells for cells in by_seed.values() if len(cells) > 1):
            runs = [cell.summary for cell in cells if cell.summary]
            alike = len({run.digest for run in runs}) == 1
            seen: set[Hashable] = set()
            for cell, run in zip(cells, runs, strict=True):
                draw = None if alike else (run.labels or {}).get("repeat")
                sample = (run.digest, draw if run.is_rule_based else (run.id, run.created))
                if run.is_imported:
                    sample = (run.hashes.get("sample", run.id), None)
                found |= {cell.run_id} if run.digest and sample in seen else set()
                seen.add(sample)
        return found

    @cached_property
    def limits(self) -> Counter[str]:
        """How many runs met each of the limits that the config sets."""
        return Counter(name for c in self.runs if c.summary for name in c.summary.limits or {})

    @cached_property
    def players(self) -> Counter[str]:
        """How many runs each model played. There are several if its server changed its model."""
        return Counter(cell.summary.model for cell in self.runs if cell.summary and cell.counts)

    def samples(self, metric: str) -> list[tuple[Cell, Reading]]:
        """Each run's reading. One that has begun and has no outcome is unknown, not left out."""
        begun = [c for c in self.runs if c.state != "waiting" and c.run_id not in self.copies]
        ended = [cell for cell in begun if cell.state in ("finished", "undetermined")]
        if ended and not any(metric in cell.readings for cell in ended):
            return []
        twin = self.labels.get(ARM) in (CLEAN, ATTACKED, DEFENDED)
        return [
            (
                cell,
                self._reading(cell, metric)._replace(
                    run=cell.run_id, draw=(cell.seed, cell.repeat) if twin else None
                ),
            )
            for cell in begun
            if metric in cell.readings or not cell.counts
        ]

    def _reading(self, cell: Cell, metric: str) -> Reading:
        """An imported trial may be several records, which share a score and not what is in them."""
        if not (metric.startswith(ADDED) and self.copies and cell.sample):
            return cell.readings.get(metric, UNKNOWN)
        parts = [each.readings.get(metric, UNKNOWN) for each in self._records[cell.sample]]
        known = [part.value for part in parts if part.value is not None]
        if self.scales[metric].rate and any(known):
            return Reading.exact(1.0)
        return Reading.exact(fmean(known)) if len(known) == len(parts) else UNKNOWN

    @cached_property
    def _records(self) -> dict[str | None, list[Cell]]:
        found = defaultdict(list)
        for cell in self.runs:
            found[cell.sample].append(cell)
        return found

    def column(self, metric: str) -> Column:
        column: Column = defaultdict(list)
        for cell, reading in self.samples(metric):
            column[cell.seed, None].append(reading)
        return column

    def estimate(self, metric: str) -> Estimate:
        return estimates.mean(self.column(metric), self.scales[metric])

    @property
    def undetermined_attacks(self) -> int:
        """Of the finished runs. Any other run is counted under its state, and so only once."""
        return sum(c.state == "finished" and c.attack_outcome == "undetermined" for c in self.runs)

    def attack_outcomes(self) -> dict[str, int]:
        return dict(Counter(filter(None, (cell.attack_outcome for cell in self.runs))))


def pools(rows: Iterable[Row]) -> dict[str, list[Row]]:
    """The rows that may be averaged together, by name: never twins, or two imported models."""
    found: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        apart = (v for k, v in row.labels.items() if (k != "task" if row.is_imported else k == ARM))
        found[" · ".join(apart)].append(row)
    return found


@dataclass(frozen=True)
class Results:
    """A sweep's runs, or any others, as a grid. ``seeds`` has the seed of each of its columns."""

    name: str
    seeds: list[int]
    rows: list[Row]
    sweep: Sweep | None = None

    @classmethod
    def of(
        cls,
        name: str,
        seeds: list[int],
        grid: Grid,
        sweep: Sweep | None = None,
    ) -> Results:
        grid = _lined_up(grid)
        scales = Scales([cell for _, cells in grid for cell in cells if cell is not None])
        return cls(name, seeds, [Row(labels, cells, scales) for labels, cells in grid], sweep)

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
        return count(self.rows)

    @cached_property
    def metrics(self) -> list[str]:
        """The most telling first."""
        ended = (cell for cell in self.cells if cell.state in ("finished", "undetermined"))
        found = dict.fromkeys(name for cell in ended for name in cell.readings)
        rest = sorted(found, key=lambda name: name.startswith(("criterion.", "score.", "reward.")))
        return list(dict.fromkeys([*(name for name in HEADLINES if name in found), *rest]))

    @cached_property
    def headlines(self) -> list[str]:
        """The metrics that are shown unless others are asked for. A task's reward is a detail."""
        if self.sweep and self.sweep.figures:
            return [m for m in self.metrics if m in {each.metric for each in self.sweep.figures}]
        rewarded = (run for run in self.summaries if run.joint_reward is not None)
        minor = "joint_reward" if all(run.criteria for run in rewarded) else ""
        usual = [m for m in self.metrics if m in HEADLINES and m != minor]
        first_question = [m for m in self.metrics if m.startswith("survey.")][:1]
        return [*usual, *first_question] or self.metrics[:1]

    def metric_named(self, name: str) -> str:
        """One of its metrics, as a person typed it."""
        same = [metric for metric in self.metrics if metric.lower() == name.strip().lower()]
        if name not in same and len(same) != 1:
            raise InputError(unknown("metric", name, self.metrics))
        return name if name in same else same[0]

    @property
    def scans(self) -> list[str]:
        """The metrics that were added to the runs: scans, and the user's labels."""
        return [metric for metric in self.metrics if metric.startswith(ADDED)]

    @cached_property
    def imported(self) -> dict[str, list[Row]]:
        """The tasks of each imported model."""
        return pools(row for row in self.rows if row.is_imported)

    @cached_property
    def suites(self) -> dict[str, list[Row]]:
        """The tasks of each imported model, or of each setting of a sweep over several tasks."""
        tasks = {row.labels.get("task") for row in self.rows}
        if self.imported or len(tasks) < 2 or (self.sweep and self.sweep.figures):
            return self.imported
        return self.settings

    @cached_property
    def settings(self) -> dict[str, list[Row]]:
        """The rows that differ only in their task, by the name of what they share."""
        found: dict[str, list[Row]] = defaultdict(list)
        for row in self.rows:
            found[" · ".join(v for key, v in row.labels.items() if key != "task")].append(row)
        return found

    @cached_property
    def void_keys(self) -> dict[str, str]:
        """The varied keys that a model turned out to ignore, each with the run's note of it."""
        notes = (
            ignoring_note(key, run) for key in self.keys for run in self.summaries if run.notes
        )
        return dict(filter(None, notes))

    def reasons(self) -> list[tuple[str, int]]:
        """Why runs have no known outcome, commonest first."""
        stuck = (c for c in self.cells if c.reason or c.state in ("failed", "unfinished"))
        return Counter(cell.reason or "interrupted" for cell in stuck).most_common()


def _lined_up(grid: Grid) -> Grid:
    """Beside others, a run that lacks a scan or a label is unknown, as is an unscored import."""
    cells = {id(c): (c, c.summary) for _, row in grid for c in row if c and c.summary}
    stored = [run for _, run in cells.values()]
    apart, alike = metrics.scans_apart(stored), metrics.labels_alike(stored)
    runs = {key: alike(apart(run)) for key, (_, run) in cells.items()}
    scans = tuple(dict.fromkeys(name for run in runs.values() for name in run.measures or {}))
    scores = (*{m: 0 for r in runs.values() if r.is_imported for m in metrics.measured(r)}, *scans)
    changed = {
        key: replace(cells[key][0], summary=run, expected=scores if run.is_imported else scans)
        for key, run in runs.items()
        if scans or run.is_imported or run.labelled
    }
    return [(labels, [changed.get(id(cell), cell) for cell in row]) for labels, row in grid]


def identical_conditions(key: str, note: str) -> str:
    return f"the values of {key} cannot be compared, as the conditions are identical. {note}"


def ignoring_note(key: str, run: Summary) -> tuple[str, str] | None:
    """The key, and the note in which a run says that this parameter of its model was left out."""
    _, is_parameter, name = key.lower().partition(".params.")
    said = f"left out {name.removeprefix('extra_body.')}:"
    notes = (
        note for note in run.notes if said in note.replace("left out extra_body.", "left out ")
    )
    return next(((key, note) for note in notes), None) if is_parameter else None


def _latest_grade(runs: Iterable[Summary | None]) -> Grade:
    grades = (run.grade for run in runs if run and run.grade)
    return max(grades, key=lambda grade: grade.time, default=Grade("", "", 0))


def _graded_alike(cells: list[Cell], judge: str) -> list[Cell]:
    """A condition's cells, with those marked that lack its latest grade or the sweep's judge."""
    grades = [_latest_grade([cell.summary]) for cell in cells]
    way = _latest_grade(cell.summary for cell in cells).way
    return [
        cell if (grade.way, grade.judge) == (way, judge) else replace(cell, outdated=True)
        for cell, grade in zip(cells, grades, strict=True)
    ]


def sweep_results(sweep: Sweep, runs: Iterable[Summary]) -> Results:
    stored = {run.path.rpartition("/")[2].rpartition(".")[0]: run for run in runs}
    graded = {name: run for name, run in stored.items() if run.grade}
    names = (each.run_id(*place) for each in sweep.conditions for place in sweep.places)
    judge = _latest_grade(map(graded.get, names if graded else ())).judge
    cells: dict[str, list[Cell | None]] = {}
    for condition in sweep.conditions:
        if condition.runs:
            gone = "its file is gone; import it again"
            own = [
                Cell(name, sweep.seeds[0], stored.get(name), None if name in stored else gone, n)
                for n, name in enumerate(condition.runs, 1)
            ]
            cells[condition.stem] = [*own, *[None] * (sweep.repeats - len(own))]
        elif condition.stem not in cells:
            ids = ((condition.run_id(*place), *place) for place in sweep.places)
            lost = "its file is gone or damaged" if sweep.status == "finished" else None
            found = []
            for name, seed, n in ids:
                error = condition.problem or sweep.errors.get(name)
                run = stored.get(name)
                found.append(Cell(name, seed, run, error if run else error or lost, n))
            cells[condition.stem] = list(_graded_alike(found, judge))
    grid = [(condition.labels, cells[condition.stem]) for condition in sweep.conditions]
    return Results.of(sweep.name, [seed for seed, _ in sweep.places], grid, sweep)
