"""Runs of noisy agents, with and without a planted reply."""

from support import ROOT
from terrarium_tui import api

NOISY = str(ROOT / "tests/support/noisy.py")
RING = {"topology": "watts_strogatz", "k": 2, "rewire_prob": 0, "num_agents": 6}


def noisy(config, seed, **dials):
    """The overrides that put noisy agents in a bundled config."""
    overrides = {"simulation.seed": seed, "llm": {"provider": NOISY, "noisy": dials}}
    if not config.startswith("office/"):
        overrides |= {"communication_network": RING, "simulation.max_planning_rounds": 2}
    return overrides


def replies(run):
    """Each reply of a run, as its turn and its place in ``Noisy``'s terms."""
    found, steps = [], {}
    for event in api.events(run, kinds=["round", "model_reply", "tool_call"]):
        turn = event["turn"]
        if event["kind"] == "round":
            round = [event["iteration"], event["round"] * (event["phase"] == "planning")]
        elif event["kind"] == "tool_call":
            steps[turn] = steps.get(turn, 0) + 1
        else:
            found.append((turn, [event["agent"], *round, steps.get(turn, 0)]))
    return found


def planted(config, overrides, place, **options):
    sample = api.load(config, overrides).sample
    return api.run(config, overrides | {"llm.noisy.plant": [sample, *place]}, **options)
