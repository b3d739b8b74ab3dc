import random

import pytest

from support import ROOT, tally_config
from support.sampling import some
from terrarium_core.errors import InputError
from terrarium_core.models.pool import ModelPool
from terrarium_tui import api

JITTER = str(ROOT / "tests/support/jitter.py")


@pytest.mark.parametrize("protocol", ["sequential", "simultaneous"])
@pytest.mark.parametrize("seed", some(range(20), 4))
def test_overlap_gives_the_digest_of_one_turn_at_a_time(seed, protocol):
    rng = random.Random(seed)
    config = tally_config(
        rng.randint(2, 9),
        JITTER,
        topology="erdos_renyi",
        edge_prob=rng.uniform(0.1, 0.7),
        consolidate_channels=rng.random() < 0.5,
    )
    config["environment"]["public"] = rng.random() < 0.4
    config["simulation"] |= {"seed": seed, "protocol": protocol, "max_iterations": 2}
    overlapped = api.episode(config)
    strict = api.episode(api.load(config, {"simulation.concurrency": 1}))
    assert overlapped.summary.digest == strict.summary.digest
    assert overlapped.tables.dump() == strict.tables.dump()


@pytest.mark.parametrize(("topology", "overlaps"), [("path", True), ("complete", False)])
def test_only_turns_that_cannot_see_one_another_overlap(monkeypatch, topology, overlaps):
    in_flight, peaks, complete = [], [], ModelPool.complete

    async def counted(*arguments):
        in_flight.append(1)
        peaks.append(len(in_flight))
        try:
            return await complete(*arguments)
        finally:
            in_flight.pop()

    monkeypatch.setattr(ModelPool, "complete", counted)
    api.episode(tally_config(10, JITTER, topology=topology))
    assert (max(peaks) > 1) is overlaps


def test_a_simultaneous_round_is_prompted_with_the_state_at_its_start():
    config = tally_config(3, topology="complete", consolidate_channels=True)
    events = api.episode(api.load(config, {"simulation.protocol": "simultaneous"})).events
    posts_seen = [event.boards[0].stop for event in events if event.kind == "model_request"]
    assert posts_seen == [0, 0, 0, 3, 3, 3, 6, 6, 6]


@pytest.mark.parametrize("protocol", ["sequential", "simultaneous"])
def test_a_budget_stops_a_run_and_a_resume_reaches_the_same_digest(protocol):
    config = tally_config(6, JITTER)
    config["simulation"]["protocol"] = protocol
    whole = api.run(config)
    stopped = api.run(config, {"simulation.budget.tokens": 1000})
    assert (stopped.status, stopped.complete) == ("stopped", False)
    assert api.verify(stopped).ok
    resumed = api.resume(stopped, {"simulation.budget.tokens": 10**9})
    assert (resumed.digest, resumed.model_calls) == (whole.digest, whole.model_calls)
    assert api.verify(resumed).ok


def test_phases_are_read_as_terrarium_agents_reads_them():
    def load(*phases):
        return api.load(tally_config(2), {"simulation.phases": [*phases, {"name": "Execution"}]})

    [review, _] = load({"name": " review ", "rounds": "2"}).phases
    assert (review.name, review.rounds, review.base) == ("review", 2, "planning")
    for rounds in (-2, 1.5, True, "many"):
        with pytest.raises(InputError, match="rounds"):
            load({"name": "x", "rounds": rounds})
    for phase in ("planning", {"rounds": 1}, {"name": "  "}):
        with pytest.raises(InputError, match="phases"):
            load(phase)
