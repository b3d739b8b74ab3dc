"""What Anthropic's cache marks cost, against a server that caches by its rules."""

import json
import threading

import pytest

from providers.setups import llm_for
from providers.strict import Say
from support.sampling import some
from terrarium_tui import api

SMALLEST_CACHED = 1024
LOOKS_BACK = 20


class Cache:
    """A prefix is written at a mark, and found at one or a little before it."""

    def __init__(self, together):
        self._written = set()
        self._together = threading.Barrier(together)

    def usage(self, seen):
        texts = [json.dumps(block) for block, _ in seen.blocks]
        prefixes = ["".join(texts[: end + 1]) for end in range(len(texts))]
        marks = [index for index, (_, marked) in enumerate(seen.blocks) if marked]
        near = [p for mark in marks for p in prefixes[max(0, mark - LOOKS_BACK) : mark + 1]]
        read = max((len(p) // 4 for p in near if p in self._written), default=0)
        self._together.wait(10)  # Calls in flight cannot read what each other writes.
        new = [prefixes[mark] for mark in marks if len(prefixes[mark]) // 4 >= SMALLEST_CACHED]
        self._written.update(new)
        written = max([read, *(len(p) // 4 for p in new)]) - read
        return {"input_tokens": len(prefixes[-1]) // 4, "cache": (read, written)}


def price_of_input(server, config, steps, overrides=(), together=1):
    """As a multiple of the price with no cache."""

    def script(seen):
        calls = [("email_list", "{}")]
        if "post_message" in seen.tools:
            board = seen.tools["post_message"]["properties"]["blackboard_id"]["enum"][0]
            text = f"{len(server.seen)} " + "word " * 150
            calls = [("post_message", json.dumps({"message": text, "blackboard_id": board}))]
        return Say("So.", calls, **cache.usage(seen))

    cache, server.script = Cache(together), script
    settings = {"llm": llm_for(server.url, "messages"), "simulation.max_conversation_steps": steps}
    run = api.run(config, settings | dict(overrides))
    assert (run.status, run.faults, server.refusals) == ("finished", None, [])
    usage = run.usage
    return 1 + (0.25 * usage.cache_write - 0.9 * usage.cached) / usage.input


def team(topology, rounds, protocol):
    return {
        "environment": {"name": "jira_ticket"},
        "communication_network": {"num_agents": 6, "topology": topology},
        "simulation": {"max_planning_rounds": rounds, "protocol": protocol},
    }


@pytest.mark.parametrize("protocol", ["sequential", "simultaneous"])
@pytest.mark.parametrize("rounds", some([0, 1, 2, 4], 2))
@pytest.mark.parametrize("topology", ["complete", "path", "star"])
def test_with_one_step_a_turn_marks_cost_nothing(server, topology, rounds, protocol):
    together = 6 if protocol == "simultaneous" else 1
    assert price_of_input(server, team(topology, rounds, protocol), 1, together=together) <= 1


@pytest.mark.parametrize(("steps", "most"), [(1, 1), (2, 1), (4, 0.9), (12, 0.4)])
def test_a_long_turn_pays_less(server, steps, most):
    assert price_of_input(server, "office/refund-triage", steps) <= most


@pytest.mark.parametrize(("steps", "most"), [(2, 0.75), (3, 0.55)])
@pytest.mark.parametrize("topology", ["complete", "path"])
def test_a_team_pays_less(server, topology, steps, most):
    assert price_of_input(server, team(topology, 6, "sequential"), steps) <= most
