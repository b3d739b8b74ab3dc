"""What a program makes up at each start is told from what its author has edited."""

import re
from pathlib import Path

import pytest

from providers.setups import events_of
from providers.strict import Say
from terrarium_core.errors import InputError
from terrarium_tui import api

TASK = "office/refund-triage"
DRAFTING = """
    import policy
    draft = f"draft_{os.urandom(4).hex()}"
    said = ask(f"{policy.RULE} Name the draft {draft}.", "Go.")["content"]
    call("email_send", to=["kim@shop.test"], subject=draft, body="Hello.")
    found = call("email_search", query=draft)["content"][0]["text"]
    again = ask(f"Which draft is {draft}?", "Go on.")["content"]
    print([draft in text for text in (said, found, again)])
"""


def answer_of(run):
    assert run.status == "finished", run.reason
    return events_of(run, "answer")[0]["text"]


def has_rule(rule):
    Path("policy.py").write_text(f"RULE = {rule!r}")


@pytest.fixture
def drafting(agent, server):
    server.script = lambda seen: Say(re.search(r"draft_\w+", seen.system)[0])
    has_rule("Follow policy v1-2024a until 2031-03-01.")
    return {"llm": agent.written(DRAFTING, timeout=0.5)}


def test_after_a_fork_the_world_keeps_the_recorded_id_and_the_program_its_own(drafting, server):
    run = api.run(TASK, drafting)
    sent, searched = events_of(run, "tool_call")
    fork = api.fork(run, searched["seq"])
    assert answer_of(fork) == answer_of(run) == "[True, True, True]"
    draft = sent["arguments"]["subject"]
    assert events_of(fork, "tool_call")[1]["arguments"] == {"query": draft}
    assert (len(server.seen), server.seen[-1].system) == (3, f"Which draft is {draft}?")
    assert api.verify(fork).reproduced


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("Follow policy v2-2025b until 2031-03-01.", '"v2-2025b" at each start'),
        ("Follow policy v1-2024a until 2031-04-01.", "2031-04-01"),
    ],
)
def test_an_edit_to_an_import_is_no_random_id_and_no_clock(drafting, server, rule, words):
    run = api.run(TASK, drafting)
    has_rule(rule)
    fork = api.fork(run, events_of(run, "tool_call")[0]["seq"])
    assert (fork.status, words in fork.reason) == ("failed", True), fork.reason
    with pytest.raises(InputError, match=f"program has changed since run.*{words}"):
        api.blame(run)
    assert len(server.seen) == 2


def test_a_reply_that_names_another_starts_id_is_not_shared(drafting):
    run = api.run(TASK, drafting)
    fork = api.fork(run, 1, overrides={"llm.openai.max_retries": 1})
    assert (answer_of(fork), fork.model_calls) == ("[True, True, True]", 2)


@pytest.mark.parametrize(
    ("rule", "files", "paid"),
    [
        ("Policy v1-2024a, until 2031-03-01.", [], 0),
        ("Policy v1-2024a, until 2031-04-01.", [], 1),
        ("Policy v2-2025b, until 2031-03-01.", ["policy.py"], 1),
    ],
)
def test_a_reply_is_shared_only_with_the_same_prompt_and_version(agent, rule, files, paid):
    has_rule("Policy v1-2024a, until 2031-03-01.")
    source = "import policy; ask(f'{policy.RULE} {time.ctime()} {os.urandom(8).hex()}', 'Go.')"
    run = api.run(TASK, {"llm": agent.written(source, files=files)})
    has_rule(rule)
    fork = api.fork(run, 1, overrides={"llm.openai.max_retries": 1})
    assert (fork.status, fork.model_calls, fork.use.model_calls) == ("finished", paid, 1)
