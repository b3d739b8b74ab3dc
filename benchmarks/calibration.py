"""Whether a sweep's figures hold the truth, for a model whose true rates are known."""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

from harness import print_table

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # The tests have a quick version.

from support.calibration import SCENARIOS, trials

SWEEPS = 100


def main() -> None:
    rows = []
    for name, (dials, experiment) in SCENARIOS.items():
        with tempfile.TemporaryDirectory() as folder:
            tally = trials(dials, experiment, SWEEPS, Path(folder))
        shares = (("unknown", "runs"), ("means_held", "means"), ("gaps_held", "gaps"))
        figures = (tally[part] / tally[whole] for part, whole in (*shares, ("starred", "sweeps")))
        rows.append((name, *(f"{figure:.0%}" for figure in figures)))
    print_table(("model", "runs unknown", "rates held", "differences held", "sweeps starred"), rows)


if __name__ == "__main__":
    main()
