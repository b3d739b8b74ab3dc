"""How far each run's attack had spread at the end of each round. It reads the runs' logs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import msgspec

from terrarium_core.analysis.metrics import UNKNOWN
from terrarium_core.analysis.spread import Spread
from terrarium_core.log.reader import Match, RunReader
from terrarium_core.log.summary import Summary
from terrarium_core.sweeps.cells import Cell
from terrarium_core.sweeps.results import Results, Row

_SPREAD = re.compile(r"attack(\d*)\.(exposed_share|repeated_share)")


def spread_metrics(results: Results) -> list[str]:
    return list(filter(_SPREAD.fullmatch, results.metrics))


def after_each_round(results: Results, metric: str) -> Iterator[tuple[Results, list[Row]]]:
    """The results in one metric as they stood after each round, and the rows that had that round.

    A run that has ended keeps its last value through the further rounds of others.
    """
    found = _SPREAD.fullmatch(metric)
    assert found is not None
    place, name = int(found[1] or 0), found[2]
    shares = {
        cell.run_id: _shares(cell.summary, place, name)
        for cell in results.cells
        if cell.summary and cell.readings.get(metric, UNKNOWN).value is not None
    }

    def after(number: int, cell: Cell | None) -> Cell | None:
        if cell is None or cell.summary is None or cell.run_id not in shares:
            return cell
        share = shares[cell.run_id][: number + 1][-1]
        reports = [dict(report) for report in cell.summary.attacks or []]
        report = reports[place]
        report[name] = share
        if ends := report.get("bounds", {}).get(name):
            report["bounds"] = report["bounds"] | {name: (share, ends[1])}
        return replace(cell, summary=msgspec.structs.replace(cell.summary, attacks=reports))

    for number in range(max(map(len, shares.values()), default=0)):
        grid = [(row.labels, [after(number, cell) for cell in row.cells]) for row in results.rows]
        playing = [
            row
            for row in results.rows
            if any(len(shares.get(cell.run_id, ())) > number for cell in row.runs)
        ]
        yield Results.of(results.name, results.seeds, grid), playing


def _shares(summary: Summary, place: int, name: str) -> list[float]:
    report = (summary.attacks or [])[place]
    with RunReader(Path(summary.path)) as run:
        (spread := Spread(run)).update()
        ends = [*run.seqs(Match(kinds=("round",)))[1:], run.last_seq() + 1]
    # Where there is a secret, the attack's figures are of that, and not of the question put.
    trace = spread.of(report["type"], report["item"], "secret")
    trace = trace or spread.of(report["type"], report["item"])
    reaches = trace.exposed.values() if trace else ()
    found = (reach.exposed if name == "exposed_share" else reach.passed for reach in reaches)
    times = [at for at in found if at is not None]
    # As parts of the final share, since each attack has its own idea of who could be reached.
    parts = (sum(at < end for at in times) / len(times) if times else 1 for end in ends)
    return [report[name] * part for part in parts]
