"""Small sweeps, and what their metered provider saw."""

import json
from itertools import accumulate
from pathlib import Path

from support import tally_config

TOPOLOGY = "communication_network.topology"


def tally_sweep(seeds=3, **experiment):
    return tally_config() | {
        "experiment": {"seeds": seeds, "vary": {TOPOLOGY: ["path", "complete"]}, **experiment}
    }


def metered_sweep(seeds, block=(), **experiment):
    """Each run makes four calls of 100 tokens."""
    config = tally_config(2, str(Path(__file__).with_name("metered.py")))
    config["simulation"] |= {"max_planning_rounds": 1, "max_conversation_steps": 1}
    config["llm"]["metered"] = {"log": str(Path("calls.log").absolute()), **dict(block)}
    return config | {"experiment": {"seeds": seeds, **experiment}}


def gated(seed):
    return {"gated_seed": seed, "gate": str(Path("gate").absolute())}


def saved(config, name="study.yaml"):
    Path(name).write_text(json.dumps(config, indent=1))
    return name


def call_log():
    """``(sign, process, seed)`` for the start and the end of each call."""
    log = Path("calls.log")
    lines = log.read_text().splitlines() if log.exists() else []
    return [(sign, int(pid), int(seed)) for sign, pid, seed in map(str.split, lines)]


def calls_started():
    return sum(sign == "+" for sign, _, _ in call_log())


def most_in_flight():
    return max(accumulate(1 if sign == "+" else -1 for sign, _, _ in call_log()))


def process_at_the_gate(seed):
    return next((pid for _, pid, at in call_log() if at == seed), None)


def digests(results):
    return {cell.run_id: cell.summary.digest for cell in results.cells}
