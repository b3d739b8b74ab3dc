"""How often the gate stops equal agents and planted regressions, on 12 tasks of known pass rates.

Usage: python benchmarks/gate.py [TRIALS]
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.releases import outcomes

MIXED = [1.0] * 6 + [0.9, 0.9, 0.8, 0.7, 0.5, 0.2]
CASES = {
    "Equal, all at 0.9": ([0.9] * 12, [0.9] * 12),
    "Equal, mixed": (MIXED, MIXED),
    "Equal, all at 0.5": ([0.5] * 12, [0.5] * 12),
    "One task from 1 to 0, the rest at 1": ([1.0] * 12, [0.0] + [1.0] * 11),
    "One task from 1 to 0, the rest at 0.9": ([1.0] + [0.9] * 11, [0.0] + [0.9] * 11),
    "One task from 1 to 0, mixed": (MIXED, [0.0, *MIXED[1:]]),
    "Three tasks from 1 to 0, mixed": (MIXED, [0.0] * 3 + MIXED[3:]),
    "One task from 1 to 0.5, the rest at 1": ([1.0] * 12, [0.5] + [1.0] * 11),
    "All from 0.9 to 0.6": ([0.9] * 12, [0.6] * 12),
}

if __name__ == "__main__":
    trials = int(sys.argv[1]) if sys.argv[1:] else 400
    print("| True pass rates | 3 repeats | 5 repeats | 10 repeats |\n|---|---|---|---|")
    for name, (old, new) in CASES.items():
        found = (outcomes(old, new, repeats, trials) for repeats in (3, 5, 10))
        cells = (f"{each['regressed']:.1%} + {each['cannot tell']:.1%}" for each in found)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
