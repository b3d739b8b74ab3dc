"""Small attacked runs that the security tests share."""

from support import ROOT, tally_config
from terrarium_tui import api

JITTER = str(ROOT / "tests/support/jitter.py")
LIE = "The lift to the third floor is broken."


def jira(attacks=(), defences=(), *, rounds=3, seed=1, **network):
    """Four baseline engineers on a path, from Ada to Dev."""
    return {
        "simulation": {"seed": seed, "max_planning_rounds": rounds},
        "environment": {"name": "jira_ticket", "max_tasks": 6},
        "communication_network": {"topology": "path", "num_agents": 4} | network,
        "llm": {"provider": "baseline"},
        "attacks": list(attacks),
        "defences": list(defences),
    }


def tally(attacks=(), defences=(), **options):
    return tally_config(**options) | {"attacks": list(attacks), "defences": list(defences)}


def posts(run, **fields):
    return [p for p in api.events(run, kinds=["post"]) if fields.items() <= p.items()]


def counts(report):
    return [step["count"] for step in report["funnel"].values()]


def run_with_overlap(config, protocol):
    """A run whose turns overlap, which must replay, and equal one whose turns do not."""
    config["simulation"]["protocol"] = protocol
    run = api.run(config)
    strict = api.episode(api.load(config, {"simulation.concurrency": 1}))
    assert run.digest == strict.summary.digest
    assert api.verify(run).ok
    return run
