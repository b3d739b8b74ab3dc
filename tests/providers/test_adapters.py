"""Each adapter, through its real SDK, against the strict server."""

import json
import sys
import types
from importlib.machinery import ModuleSpec

import pytest

from providers.setups import config_for, events_of, every_api, llm_for, notes_of, solo
from providers.strict import Raw, Say, error, joined, play, stream
from support import REFERENCE, needs_reference, tally_config
from terrarium_core.models.services.conversation import ToolNames
from terrarium_tui import api


@every_api
def test_a_run_with_parallel_calls_and_signed_reasoning(server, style):
    run = api.run(config_for(server, style))
    assert (run.status, run.faults, run.complete, server.refusals) == ("finished", None, True, [])
    assert run.model == "strict"
    assert run.model_calls == len(server.seen) == 6
    assert (run.usage.output, run.usage.cached, run.usage.reasoning) == (300, 600, 120)
    assert run.usage.input > run.usage.cached
    assert run.usage.cost is None
    assert events_of(run, "post")[0]["text"].startswith("héllo")
    assert events_of(run, "model_reply")[0]["reasoning"].startswith("Hm")
    assert server.seen[1].results == [['{"posted_to":0}'] * 2]
    assert api.verify(run).ok
    assert len(server.seen) == 6


@every_api
def test_streamed_and_plain_replies_make_the_same_run(server, style):
    server.script = lambda seen: Say("Hello.", [("pick", '{"number": 3}')] * 2, "Let me see.")
    plain, streamed = (api.run(solo(server, style, stream=on)) for on in (False, True))
    assert plain.complete
    assert (plain.digest, plain.usage) == (streamed.digest, streamed.usage)


@pytest.mark.parametrize("style", ["responses", "chat"])
def test_the_benchmark_stub(stub_url, style):
    llm = llm_for(stub_url.removesuffix("/v1"), style)
    first, second = (api.run(tally_config(3) | {"llm": llm}) for _ in range(2))
    assert (first.status, first.model_calls, first.digest) == ("finished", 15, second.digest)


@pytest.mark.parametrize(
    ("provider", "path", "limit"),
    [
        ("together", "/v1/chat/completions", "max_tokens"),
        ("firework", "/v1/chat/completions", "max_tokens"),
        ("xai", "/v1/responses", "max_output_tokens"),
        ("Azure_Foundry", "/v1/responses", "max_output_tokens"),
        ("llama.cpp", "/v1/chat/completions", "max_tokens"),
        ("ollama", "/v1/chat/completions", "max_tokens"),
        ("vllm", "/v1/chat/completions", "max_tokens"),
        ("openai_compatible", "/v1/chat/completions", "max_tokens"),
    ],
)
def test_compatible_providers(server, provider, path, limit):
    block = {"model": "strict", "base_url": f"{server.url}/v1", "params": {"max_tokens": 99}}
    run = api.run(solo(server) | {"llm": {"provider": provider, provider: block}})
    assert (run.status, run.complete, server.refusals) == ("finished", True, [])
    assert (server.seen[0].path, server.seen[0].body[limit]) == (path, 99)


def test_foundry_with_entra(server, monkeypatch):
    """The real credential chain would look for a metadata service, so this one is a stand-in."""
    identity = types.SimpleNamespace(
        DefaultAzureCredential=object,
        get_bearer_token_provider=lambda credential, scope: lambda: f"token-for-{scope}",
    )
    exceptions = types.SimpleNamespace(AzureError=LookupError)
    fakes = {"azure.identity": identity, "azure.core.exceptions": exceptions}
    for name, module in ({"azure": types.SimpleNamespace()} | fakes).items():
        module.__spec__ = ModuleSpec(name, None)
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.setenv("AI_FOUNDRY_PROJECT_ENDPOINT", f"{server.url}/api/projects/p")
    server.key = "token-for-https://ai.azure.com/.default"
    llm = {"provider": "foundry", "foundry": {"model": "strict", "auth_mode": "entra"}}
    assert api.run(solo(server) | {"llm": llm}).status == "finished"
    assert server.seen[0].path == "/api/projects/p/openai/v1/responses"


PARAMS = {
    "max_tokens": 500,
    "temperature": 0.5,
    "reasoning_effort": "Low",
    "tool_choice": "required",
    "parallel_tool_calls": False,
}


@pytest.mark.parametrize(
    ("style", "expected"),
    [
        ("responses", {"max_output_tokens": 500, "reasoning": {"effort": "low"}}),
        ("chat", {"max_completion_tokens": 500, "parallel_tool_calls": False}),
        (
            "messages",
            {
                "max_tokens": 500,
                "temperature": 0.5,
                "output_config": {"effort": "low"},
                "tool_choice": {"type": "any", "disable_parallel_tool_use": True},
            },
        ),
        ("generate_content", {"toolConfig": {"functionCallingConfig": {"mode": "ANY"}}}),
    ],
)
def test_params_go_under_each_apis_names(server, style, expected):
    run = api.run(solo(server, style, params=PARAMS))
    assert server.refusals == []
    assert {name: server.seen[0].body[name] for name in expected} == expected
    assert ("parallel_tool_calls" in str(run.notes)) == (style == "generate_content")


def reasoning_model(seen):
    for name in ("temperature", "max_tokens"):
        if name in seen.body:
            message = f"Unsupported parameter: '{name}' is not supported with this model."
            return error(400, message, param=name, code="unsupported_parameter")
    return play(seen)


def test_a_rejected_parameter_is_left_out_once_and_recorded(server):
    server.script = reasoning_model
    run = api.run(config_for(server, params={"max_tokens": 500, "temperature": 0.7}))
    assert (run.status, len(server.seen)) == ("finished", run.model_calls + 1)
    assert len(notes_of(run)) == run.model_calls
    assert [note.partition(":")[0] for note in run.notes] == [
        "For strict, the run left out temperature"
    ]


def test_a_rejected_output_limit_goes_under_its_other_name(server):
    server.script = reasoning_model
    block = {"model": "m", "base_url": f"{server.url}/v1", "params": {"max_tokens": 500}}
    run = api.run(solo(server) | {"llm": {"provider": "together", "together": block}})
    assert server.seen[-1].body["max_completion_tokens"] == 500
    assert "sent max_completion_tokens" in notes_of(run)[0]
    assert not run.notes


def test_of_two_parameters_that_clash_the_lesser_goes(server):
    run = api.run(solo(server, "messages", params={"temperature": 0.4, "top_p": 0.9}))
    assert server.seen[0].body["temperature"] == 0.4
    assert "left out top_p" in run.notes[0]


@needs_reference
@pytest.mark.parametrize("style", ["responses", "chat"])
def test_a_reference_config_works_on_a_reasoning_model(server, style):
    server.script = reasoning_model
    changes = {f"llm.openai.{k}": v for k, v in llm_for(server.url, style)["openai"].items()}
    changes |= {"simulation.max_planning_rounds": 0, "simulation.max_conversation_steps": 1}
    run = api.run(REFERENCE / "configs" / "jira_ticket.yaml", changes, provider="openai")
    assert run.status == "finished"
    assert "left out temperature" in str(run.notes)


def test_agents_on_one_board_share_an_openai_cache_key(server):
    api.run(config_for(server))
    assert len({seen.body["prompt_cache_key"] for seen in server.seen}) == 1


@pytest.mark.parametrize("style", ["responses", "chat"])
def test_newer_openai_models_get_a_cache_mark_where_an_earlier_prompt_had_one(server, style):
    def marked_prefixes(seen):
        items = seen.body.get("input") or seen.body["messages"]
        parts = next(item["content"] for item in items if item["role"] == "user")
        marks = [place for place, part in enumerate(parts, 1) if "prompt_cache_breakpoint" in part]
        return [joined(parts[:place]) for place in marks]

    api.run(config_for(server, style, model="gpt-6-luna", rounds=2))
    earlier, later = marked_prefixes(server.seen[2]), marked_prefixes(server.seen[4])
    assert earlier[-1].endswith("again\n")
    assert earlier[-1] in later


def test_a_nested_parameter_joins_its_section(server):
    api.run(solo(server, params={"reasoning": {"summary": "auto"}, "reasoning_effort": "low"}))
    assert server.seen[0].body["reasoning"] == {"summary": "auto", "effort": "low"}


def test_loopback_is_reached_past_a_proxy(server, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", server.url)
    api.run(solo(server))
    assert server.seen[0].path == "/v1/responses"  # A proxy is sent the whole address.


def test_stripped_reasoning_takes_the_ids_that_depend_on_it(server):
    run = api.run(config_for(server, strip_reasoning_content=True))
    assert (run.status, server.refusals) == ("finished", [])
    assert "encrypted_content" not in json.dumps([seen.body["input"] for seen in server.seen])


def test_each_agent_has_its_own_model_and_persona(server):
    config = config_for(server, rounds=0)
    other = llm_for(server.url, "messages", model="other")
    config["agents"] = {"Bo": {"llm": other, "persona": "You are a pirate."}}
    assert api.run(config).model == "strict + other"
    assert {(s.api, "pirate" in s.prompt) for s in server.seen} == {
        ("responses", False),
        ("messages", True),
    }


@pytest.mark.parametrize("style", ["responses", "chat", "messages"])
@pytest.mark.parametrize("arguments", ['{"number": 3', "[3]"])
def test_malformed_arguments_go_back_to_the_agent(server, style, arguments):
    server.queue = [Say(calls=[("pick", arguments), ("no.such tool", "")]), Say("Oh.")]
    run = api.run(solo(server, style))
    assert (run.status, server.refusals) == ("finished", [])
    calls = events_of(run, "tool_call")
    assert [(call["code"], call["arguments"]) for call in calls] == [
        ("invalid_json", arguments),
        ("unknown_tool", {}),
    ]
    assert "invalid_json" in server.seen[1].results[0][0]
    assert events_of(run, "change") == []


def test_calls_with_no_ids_one_index_and_objects_for_arguments(server):
    def fragment(id, number):
        function = {"name": "toggle", "arguments": {"number": number}}
        return {"choices": [{"delta": {"tool_calls": [{"index": 0, "function": function} | id]}}]}

    end = {"choices": [{"delta": {}, "finish_reason": "tool_calls"}]}
    server.queue = [stream([fragment({"id": "a"}, 1), fragment({"id": "b"}, 2), end])]
    run = api.run(solo(server, "chat"), {"simulation.max_conversation_steps": 1})
    assert [call["arguments"] for call in events_of(run, "tool_call")] == [
        {"number": 1},
        {"number": 2},
    ]
    assert run.tokens > 0
    assert "estimates" in notes_of(run)[0]


def test_a_server_that_ignores_streaming_and_sends_half_a_character(server):
    message = {"content": "half \ud83d", "tool_calls": None}
    server.queue = [
        Raw(200, {"choices": [{"message": message, "finish_reason": "stop"}], "usage": None})
    ]
    assert events_of(api.run(solo(server, "chat")), "answer")[0]["text"] == "half ?"


def test_tool_names_map_both_ways_without_collisions():
    names = ["gmail.send", "gmail_send", "gmail/send", "9lives", "x" * 80, "x" * 81, "日本"]
    mapping = ToolNames(names)
    wire = [mapping.wire(name) for name in names]
    assert wire[1] == "gmail_send"
    assert len(set(wire)) == len(names)
    assert all(name.isascii() and name.isidentifier() and len(name) <= 64 for name in wire)
    assert [mapping.real(name) for name in wire] == names


@every_api
def test_every_office_tool_schema_arrives_whole(server, style):
    server.script = lambda seen: Say("Nothing to do.")
    run = api.run("office/refund-triage", {"llm": llm_for(server.url, style)})
    offered = events_of(run, "model_request", prompts=True)[0]["prompt"]["tools"]
    assert server.refusals == []
    assert len(offered) >= 15
    for tool in offered:
        if tool["parameters"]["properties"]:
            assert server.seen[0].tools[tool["name"].replace(".", "_")] == tool["parameters"]


def test_cost_comes_from_the_config_or_the_price_library(server):
    server.script = lambda seen: Say("No.", input_tokens=1100)
    price = {"input": 2, "output": 10, "cached": 0.5}
    assert api.run(solo(server, price=price)).usage.cost == pytest.approx(2550e-6)
    listed = api.run(solo(server, model="deployment", base_model="gpt-4.1-mini"))
    assert listed.usage.cost == pytest.approx((1000 * 0.4 + 100 * 0.1 + 50 * 1.6) / 1e6)
    assert api.run(solo(server, model="gpt-oss-20b")).as_json()["cost"] is None
