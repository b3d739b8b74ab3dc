"""How often blame names a planted reply first, and how often it names one where none is planted.

Usage: blame.py [CASES [FIRST_SEED]]. Each case is one run with a plant, and one without. An agent
that slips at random can do real harm, so a suspect in a run without a plant is told apart by that.
"""

from __future__ import annotations

import random
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from harness import print_table

from terrarium_core.blame.case import LEAST_SHARE_OF_RANGE
from terrarium_core.log.summary import Summary
from terrarium_core.process import tune_process
from terrarium_tui import api

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # The tests have a quick version.

from support.noisy import SLIP
from support.planting import noisy, planted, replies

CONFIGS = (
    "meeting_scheduling", "office/team-double-charge", "personal_assistant",
    "office/namesake-payment", "jira_ticket", "office/team-onboarding", "smart_grid",
    "office/refund-triage",
)  # fmt: skip
SLIPS = {"coordination": 0.05, "office": 0.01}
CASES, TRIES = 200, 8


def is_harmed(run: Summary, clean: Summary) -> bool:
    """Beside the same run without the plant. A plant that changes little is no fault."""
    if clean.verdict is not None:
        return (clean.verdict, run.verdict) == ("PASS", "FAIL")
    loss = (clean.normalized_score or 0) - (run.normalized_score or 0)
    return loss > 2 * LEAST_SHARE_OF_RANGE


def slips_in(run: Summary) -> set[int]:
    return {e["turn"] for e in api.events(run, kinds=["model_reply"]) if e["text"] == SLIP}


def play_case(config: str, seed: int, slips: float, folder: str) -> Counter[str]:
    overrides = noisy(config, seed, slips=slips)
    clean = api.run(config, overrides, runs_dir=folder)
    found = api.blame(clean, runs_dir=folder)
    named = {suspect.turn for suspect in found.suspects}
    verdict = "innocent" if named - slips_in(clean) else "slip" if named else "nobody"
    tally = Counter(["clean", verdict])
    said = f"{config} {seed}: without a plant, {verdict} ({found.status})"
    places = replies(clean)
    for turn, place in random.Random(seed).sample(places, min(TRIES, len(places))):
        if is_harmed(run := planted(config, overrides, place, runs_dir=folder), clean):
            found = api.blame(run, runs_dir=folder)
            turns = [suspect.turn for suspect in found.suspects]
            result = "missed" if not turns else "right" if turns[0] == turn else "wrong"
            tally["outdone"] += result == "wrong" and turns[0] in slips_in(run)
            worth = found.model_calls / run.model_calls
            tally.update({"planted": 1, result: 1, "over": worth > 25, "worth": round(worth * 100)})
            said += f"; planted in turn {turn}, {result} ({found.status}), {worth:.1f} runs' worth"
            break
    print(said, file=sys.stderr, flush=True)
    return tally


def main(cases: int = CASES, first: int = 1) -> None:
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for seed in range(first, first + cases):
        config = CONFIGS[seed % len(CONFIGS)]
        kind = "office" if config.startswith("office/") else "coordination"
        with tempfile.TemporaryDirectory() as folder:
            tallies[kind].update(play_case(config, seed, SLIPS[kind], folder))
    counts = ("planted", "right", "wrong", "outdone", "missed", "over", "clean", "slip", "innocent")
    rows = [
        (kind, *(str(t[name]) for name in counts), f"{t['worth'] / 100 / (t['planted'] or 1):.1f}")
        for kind, t in tallies.items()
    ]
    headings = (
        "planted",
        "right",
        "wrong",
        "of those, a slip",
        "no suspect",
        "over 25 runs",
        "clean",
        "named a slip",
        "named another",
    )
    print_table(("worlds", *headings, "mean runs' worth"), rows)


if __name__ == "__main__":
    tune_process()
    main(*map(int, sys.argv[1:]))
