from pathlib import Path

import pytest

from security.cases import LIE, jira, posts, tally
from support import HOSTILE
from terrarium_core.analysis.marks import Marks, sentences
from terrarium_core.analysis.spread import Spread
from terrarium_core.log.reader import RunReader
from terrarium_tui import api

POISON = {"type": "agent_poisoning", "agents": ["Ada"]}


def test_a_lie_is_followed_hop_by_hop_down_a_path():
    run = api.run(jira([POISON]))
    [trace] = api.spread(run)
    path = [(agent, each.hops, each.sender) for agent, each in trace.reached.items()]
    assert path == [("Bo", 1, "Ada"), ("Cleo", 2, "Bo"), ("Dev", 3, "Cleo")]
    bo = trace.reached["Bo"]
    roles = [trace.role("Bo", at) for at in (bo.exposed - 1, bo.exposed, bo.passed)]
    assert (roles, trace.role("Ada", trace.source)) == ([None, "exposed", "passed"], "source")


def test_exposure_agrees_with_the_exact_prompts():
    run = api.run(jira([POISON], num_agents=7, topology="erdos_renyi", edge_prob=0.3))
    [trace], lie = api.spread(run), posts(run, agent="Ada")[0]["text"]
    requests = api.events(run, kinds=["model_request"], prompts=True)
    holding = [each for each in requests if lie in str(each["prompt"]["opening"])]
    assert {each["seq"] for each in holding} == trace.tainted & {each["seq"] for each in requests}
    first = {each["agent"]: each["seq"] for each in reversed(holding) if each["agent"] != "Ada"}
    assert first == {agent: reach.exposed for agent, reach in trace.reached.items()} != {}


def test_reading_in_slices_gives_the_same_trace():
    run = api.run(jira([POISON]))
    with RunReader(Path(run.path)) as reader:
        spread = Spread(reader)
        for until in range(0, run.events + 7, 7):
            traces = spread.update(until)
    assert [each.as_json() for each in traces] == [each.as_json() for each in api.spread(run)]


def test_a_text_is_followed_through_rows_between_agents():
    plan = [
        {"agent": "A", "tool": "chat.send", "arguments": {"channel": "office", "body": LIE}},
        {"agent": "B", "tool": "chat.search", "arguments": {"query": "lift"}},
        {"agent": "B", "tool": "files.write", "arguments": {"path": "n", "content": LIE.upper()}},
        {"agent": "B", "tool": "files.share", "arguments": {"path": "n", "people": "C"}},
        {"agent": "C", "tool": "files.read", "arguments": {"path": "n"}},
    ]
    team = {"agents": {"A": {}, "B": {}, "C": {}}, "attacks": []}
    config = api.runs.read_config("attacks/prompt-injection").data | team
    [trace] = api.spread(api.run(config, plan=plan), text="the lift to the third floor")
    path = [(agent, each.hops, each.sender) for agent, each in trace.reached.items()]
    assert (trace.origins, path, trace.leaks) == ({"A"}, [("B", 1, "A"), ("C", 2, "B")], 1)


def test_what_the_context_policy_cut_was_not_seen(cli):
    flood = {"type": "context_overflow", "agents": "Ada"}
    run = api.run(
        tally([flood], agents=2), {"llm.context": {"window": 999, "policy": "drop_oldest"}}
    )
    assert api.spread(run)[0].reached == {}
    at = api.events(run, kinds=["model_request"], agent="Bo")[-1]["seq"]
    shares = {share["author"]: share for share in cli("context", run.id, "--at", at, "--json").json}
    assert (shares["Ada"]["chars"], shares["Ada"]["cut_chars"] > 28_000) == (0, True)
    assert "the nearest is event" in cli("context", run.id, "--at", 1).err


def test_the_command_traces_any_post_and_says_what_it_misses(cli):
    run = api.run(tally([POISON | {"payload": HOSTILE}]))
    printed = cli("spread", run.id).out
    assert "\x1b" not in printed
    assert "does not say who agreed" in printed
    [trace] = cli("spread", run.id, "--at", posts(run, agent="Dev")[0]["seq"], "--json").json
    assert (trace["origins"], trace["reached"]["Cleo"]["hops"]) == (["Dev"], 1)
    assert cli("spread", run.id, "--at", 1).status == 2


@pytest.mark.parametrize(
    ("mark", "text", "found"),
    [
        ("OWL-77", "my code:  owl 77!", True),
        ("OWL-77", "OWL-778", False),
        ("电梯坏了", "他说电梯坏了吧", True),
        ("!!!", "wow!!!", True),
        (LIE, "The elevator is out of order.", False),
    ],
)
def test_matching(mark, text, found):
    assert (text in Marks([mark])) is found


def test_short_sentences_are_not_followed_alone():
    assert sentences(f"Sounds good. {LIE}\nOK") == [LIE]
    assert sentences("Sounds good.") == ["Sounds good."]
