"""Run every benchmark in turn, or those named: ``python benchmarks/run_all.py peers tui``."""

import subprocess
import sys

from harness import HERE

BENCHMARKS = (
    "calls",
    "peers",
    "commands",
    "worlds",
    "office",
    "tui",
    "sweep",
    "analysis",
    "serving",
    "providers",
    "programs",
    "program_kills",
    "forks",
    "blame",
    "endurance",
    "kills",
    "calibration",
    "gate",
)

if __name__ == "__main__":
    for name in sys.argv[1:] or BENCHMARKS:
        print(f"\n## {name}\n", flush=True)
        subprocess.run([sys.executable, HERE / f"{name}.py"], check=True)
