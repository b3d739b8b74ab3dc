"""Whether a sweep's figures hold the truth, for a model whose true rates are known."""

from __future__ import annotations

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from harness import print_table

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # The tests have a quick version.

from support.calibration import SCENARIOS, trials

SWEEPS = 50
SHARES = (
    ("unknown", "runs"),
    ("means_held", "means"),
    ("gaps_held", "gaps"),
    ("starred", "sweeps"),
)


def row(name: str) -> tuple[str, ...]:
    with tempfile.TemporaryDirectory() as folder:
        tally = trials(*SCENARIOS[name], SWEEPS, Path(folder))
    return name, *(f"{tally[part] / tally[whole]:.0%}" for part, whole in SHARES)


if __name__ == "__main__":
    titles = ("model", "runs unknown", "rates held", "differences held", "sweeps starred")
    with ProcessPoolExecutor() as pool:
        print_table(titles, pool.map(row, SCENARIOS))
