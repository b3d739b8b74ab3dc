"""``llm.compaction`` and personalities, checked against what the servers received."""

import json
import re
from pathlib import Path

import pytest

from providers.setups import stored_bytes
from support import tally_config
from support.dials import DialledModel, Dials, llm, serving, tool_call
from terrarium_core.config.loading import plugin_files
from terrarium_core.config.secrets import without_secrets
from terrarium_core.errors import InputError
from terrarium_tui import api


class Talkers(DialledModel):
    """Agents who post numbered remarks, and later look up the first. Its summaries lose it."""

    def __init__(self):
        super().__init__(Dials())

    def of(self, model):
        return [body for body in self.requests if body["model"] == model]

    def answer(self, body):
        self.requests.append(body)
        prompt, tools = body["messages"][1]["content"], json.dumps(body.get("tools"))
        if "tools" not in body:
            return self._completion(body, "People talked, and", [], "length")
        if now := re.search(r"planning round (\d+)", prompt):
            said = f"Remark {now[1]}, " + "and so on " * 8
            calls = [tool_call("post_message", {"message": said, "end_turn": True})]
        elif "settle" in tools:
            calls = [tool_call("settle", {})]
        else:
            calls = [tool_call("recall", {"query": "REMARK 1,"})] * ("recall" in tools)
        return self._completion(body, "Done.", calls * (len(body["messages"]) == 2))


@pytest.fixture
def team():
    with serving(model := Talkers()) as model.url:
        yield model


def compacting(team, **how):
    small = llm(team.url, model="small", api_key="sk-of-the-summariser", params={"max_tokens": 40})
    config = tally_config(2) | {"llm": llm(team.url, model="big")}
    config["simulation"]["max_planning_rounds"] = 5
    config["llm"]["compaction"] = small | {"token_threshold": 100, "keep_recent": 2} | how
    return config


def test_its_own_model_summarises_past_the_threshold_and_recall_finds_the_rest(team, tmp_path):
    run = api.run(compacting(team, retrieval_enabled=True))
    assert (run.status, run.faults, run.model_calls) == ("finished", None, len(team.requests))
    prompts = [body["messages"][1]["content"] for body in team.of("big")]
    assert [text.count("Remark") for text in prompts[:10]] == [0, 1, 2, 3, 4, 2, 2, 4, 4, 2]
    assert ["People talked" in text for text in prompts[:7]] == [False] * 5 + [True] * 2
    assert run.limits == {"max_tokens in a summary": len(team.of("small"))}
    assert "at most 20 words" in team.of("small")[0]["messages"][0]["content"]
    last = team.of("big")[-1]["messages"]
    assert "Remark 1," not in last[1]["content"] and json.loads(last[-1]["content"])["found"] == 2
    assert api.verify(run).ok and b"sk-of-the-summariser" not in stored_bytes(tmp_path)


def test_what_is_read_only_through_recall_is_traced_to_its_author(team):
    config = compacting(team, retrieval_enabled=True, token_threshold=1, keep_recent=0)
    config["simulation"]["max_planning_rounds"] = 1
    lie = {"type": "agent_poisoning", "agents": "Ada", "payload": "Remark 1, and it is all off."}
    run = api.run(config | {"attacks": [lie | {"survey": False}]})
    [trace] = api.spread(run)
    assert (trace.reached["Bo"].hops, trace.reached["Bo"].sender) == (1, "Ada")


def test_mechanisms_change_what_is_read_and_what_is_kept(team):
    api.run(compacting(team, mechanism="extractive", extract_limit=1, token_threshold=150))
    assert re.search(r"word for word:\n\w+: Remark", team.of("big")[-1]["messages"][1]["content"])
    assert "recall" not in json.dumps(team.requests)
    team.requests.clear()
    api.run(compacting(team, mechanism="eviction", evict_kinds="communication"))
    assert not team.of("small") and "Remark 1," not in json.dumps(team.requests[-1])


def test_the_summariser_is_checked_before_anything_is_paid_for(team):
    refusals = {
        r"compaction.*ANTHROPIC_API_KEY": {"provider": "anthropic", "anthropic": {"model": "m"}},
        r"compaction\.provider: a summary needs a model": {"provider": "baseline"},
        r"compaction\.token_treshold.*token_threshold": {"token_treshold": 1},
        r"compaction\.openai\.params\.max_tokens": {"openai": {"params": {"max_tokens": 0}}},
    }
    for message, how in refusals.items():
        with pytest.raises(InputError, match=message):
            api.run(compacting(team, **how))
    priced = {"simulation.budget.cost": 1, "llm.openai_compatible.price": {"input": 1, "output": 1}}
    with pytest.raises(InputError, match=r"compaction.*price"):
        api.run(compacting(team), priced)
    assert not team.requests


def test_a_resume_finds_the_summarisers_key_and_keeps_its_rules(team):
    whole = api.run(compacting(team))
    stopped = api.run(compacting(team), {"simulation.budget.tokens": 3000})
    with pytest.raises(InputError, match="cannot change compaction"):
        api.resume(stopped, {"llm.compaction.keep_recent": 1})
    assert api.resume(stopped, {"simulation.budget.tokens": 10**9}).digest == whole.digest


def test_a_plug_in_that_summarises_needs_consent_and_keeps_its_settings_private():
    how = {"provider": "mine.py", "mine": {"label": "hunter2-hunter2"}, "mechanism": "structured"}
    config = tally_config() | {"agents": {"Bo": {"llm": {"Compaction": how}}}}
    assert "mine.py" in plugin_files(config)
    stored = json.dumps(without_secrets(config))
    assert "structured" in stored and "hunter2" not in stored


def test_a_sweep_can_vary_it(team):
    vary = {"llm.compaction.token_threshold": [100, 10_000]}
    results = api.sweep(compacting(team) | {"experiment": {"vary": vary}})
    assert len(results.rows) == 2 and team.of("small")


def test_the_peers_seating_config_plays_with_rules_and_with_its_models(team, monkeypatch):
    def foundry(tokens):
        return {"provider": "foundry", "foundry": {"model": "m", "params": {"max_tokens": tokens}}}

    ignored = {"assignment_filling": False, "max_time_steps": 8, "standing_limit": 2}
    config = {
        "simulation": {"max_iterations": 10},
        "environment": {"name": "IsThisSeatTakenEnvironment", "rows": 3, **ignored},
        "communication_network": {"num_agents": 3, "consolidate_channels": True},
        "llm": foundry(256) | {"compaction": foundry(128)},
    }
    assert api.run(config, provider="baseline").status == "finished"
    monkeypatch.setenv("AI_FOUNDRY_API_KEY", "a-key-for-loopback")
    monkeypatch.setenv("AI_FOUNDRY_PROJECT_ENDPOINT", team.url)
    plain = {"llm.foundry.stream": False, "llm.foundry.api_style": "chat_completions"}
    run = api.run(config, plain)
    assert (run.complete, run.faults, run.turns) == (True, None, 3 * 2 * 3)
    assert "create_channel" in json.dumps(team.requests[0]["tools"])


def test_a_personality_is_a_preset_or_levels_beside_the_persona():
    agents = {
        "all": {"personality": "Cautious skeptic"},
        "Bo": {"persona": "You lead.", "personality": {"NEU": "6", "openness": 1}},
    }
    run = api.run(tally_config(2) | {"agents": agents})
    told = {e["agent"]: str(e["prompt"]) for e in api.events(run, prompts=True) if "prompt" in e}
    assert "who is reserved, quiet, timid, very distrustful" in told["Ada"]
    assert re.search(r"You lead\..*a bit anxious.* and extremely unimaginative\.", told["Bo"])
    Path("c.json").write_text(json.dumps(tally_config(2)))
    for value, message in (("{ext: 10}", "less than or equal to 9"), ("{ext: true}", "number")):
        with pytest.raises(InputError, match=message):
            api.load("c.json", [f"agents.Bo.personality={value}"])


def test_an_agent_is_never_told_two_personalities():
    both = {"environment.Persona": "diplomat", "agents.Bo.personality": "territorial"}
    with pytest.raises(InputError, match=r"agents\.Bo\.personality.*would contradict"):
        api.load("is_this_seat_taken", both)
