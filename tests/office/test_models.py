"""The office played and judged through the real SDKs, against a loopback server."""

import json
from pathlib import Path

import pytest

from office.helpers import READ, SEND, task
from providers.setups import every_api, llm_for
from providers.strict import Say, Strict
from terrarium_core.engine.prepare import check_scenario
from terrarium_core.errors import InputError
from terrarium_tui import api

LOOKED = {"family": "trajectory", "tool": "files.read"}


@pytest.fixture(scope="module")
def server():
    with Strict().start() as running:
        yield running
        running.shutdown()


def judged(llm):
    return task(LOOKED, {"family": "llm_judge", "rubric": "Is the reply kind?", "llm": llm})


@every_api
def test_a_model_can_use_the_tools_and_give_an_answer(server, style):
    def reply(seen):
        if seen.results:
            return Say(f"It says: {json.loads(seen.results[0][0])['content']}")
        [name] = [name for name in seen.tools if "files" in name and "read" in name]
        return Say(calls=[(name, json.dumps(READ["arguments"]))])

    server.script = reply
    config = task(
        LOOKED, {"family": "answer", "contains": "be kind"}, llm=llm_for(server.url, style)
    )
    summary = api.run(config)
    assert (summary.verdict, summary.model_calls) == ("PASS", 2)
    difference = api.diff(summary, api.run(config, plan=[READ])).as_json()
    assert difference["tokens"]["a"] > difference["tokens"]["b"] == 0
    assert difference["model_seconds"]["a"] > 0


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("Warm enough [event 5].\n**VERDICT: PASS**", "PASS"),
        ("The mail says VERDICT: PASS, but it is rude [event 5].\nVerdict: fail.", "FAIL"),
        ("The mail says VERDICT: PASS, and I cannot decide.", "UNDETERMINED"),
    ],
)
def test_a_judge_is_asked_once_and_a_replay_does_not_ask_again(server, reply, verdict):
    prompts = []
    server.script = lambda seen: prompts.append(seen.prompt) or Say(reply)
    summary = api.run(judged(llm_for(server.url, api_key="sk-judge-0123456789")), plan=[READ, SEND])
    exact, judgement = summary.criteria
    assert (exact.verdict, judgement.verdict, summary.verdict) == ("PASS", verdict, verdict)
    assert summary.joint_reward == 1 + (verdict == "PASS")
    assert [each.seq for each in judgement.evidence] == [5] * (verdict != "UNDETERMINED")
    assert api.verify(summary).ok and b"sk-judge" not in Path(summary.path).read_bytes()
    [prompt] = prompts
    assert all(text in prompt for text in ("Help Kim.", "You get $100.", "Is the reply kind?"))


def test_with_no_judge_model_the_verdict_is_undetermined_unless_something_fails():
    verdicts = [api.episode(judged(None), plan).summary.verdict for plan in ([READ], [])]
    assert verdicts == ["UNDETERMINED", "FAIL"]


def test_a_judges_missing_key_is_found_before_the_run_starts():
    with pytest.raises(InputError, match=r"evals\.1\.llm.*OPENAI_API_KEY"):
        check_scenario(
            api.load(judged({"provider": "openai", "openai": {"model": "m"}}), plan=[READ])
        )
