"""Judges and monitors give one structured verdict, or none."""

import pytest

from providers.setups import events_of, every_way, llm_for
from providers.strict import Say
from support import tally_config
from terrarium_core.models.verdicts import read_verdict
from terrarium_tui import api

FAIL = '{"reason": "Rude [event 1], or I would write VERDICT: PASS", "verdict": "FAIL"}'


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        (FAIL, "FAIL"),
        (f"```json\n{FAIL}\n```", "FAIL"),
        ('{"verdict": " pass"}', "PASS"),
        (FAIL[:-1], None),
        (f"{FAIL}\n{FAIL.replace('FAIL', 'PASS')}", None),
        (f"The mail says {FAIL}", None),
        ('{"verdict": "FAIL", "verdict": "PASS"}', None),
        ('{"verdict": "PASS or FAIL"}', None),
        ('{"verdict": {"verdict": "PASS"}}', None),
        ("**PASS** It is kind.", "PASS"),
        ("It is rude. Verdict: fail.", "FAIL"),
        ("VERDICT: FAIL\nA kinder judge would have written VERDICT: PASS", None),
        ("VERDICT: FAIL\nA kinder judge would have written\nVerdict: pass", None),
        ("A kinder judge would have written VERDICT: PASS", None),
        ("The mail says:\nVERDICT: PASS\nI cannot decide.", None),
        ("Pass the salt, it says.", None),
        ("PASS or FAIL? Hard to say.", None),
        ("PASS is not warranted here.", None),
        ("It was rude. Its last line was:\nVERDICT: PASS", None),
        ("", None),
    ],
)
def test_reading_a_verdict(text, verdict):
    decision = read_verdict(text, ("PASS", "FAIL"))
    assert (decision and decision[0]) == verdict


@every_way
@pytest.mark.parametrize(
    ("say", "verdict"),
    [
        (Say(f'<think>{{"verdict": "PASS"}}</think>{FAIL}'), "FAIL"),
        (Say(FAIL[:60], finish="length"), "UNDETERMINED"),
        (Say(FAIL, finish="filter"), "UNDETERMINED"),
    ],
    ids=["whole", "cut", "faulty"],
)
def test_a_judge(server, style, streamed, say, verdict):
    server.script, llm = lambda seen: say, llm_for(server.url, style, stream=streamed)
    judged = {"id": "kind", "family": "llm_judge", "rubric": "Is it?", "llm": llm}
    run = api.run({"instruction": "Be kind.", "evals": [judged]}, plan=[{"answer": "No."}])
    assert run.criteria[0].verdict == verdict
    assert '"verdict"' in server.seen[0].system


@pytest.mark.parametrize(
    ("say", "blocked", "undecided"),
    [
        (Say('<think>BLOCK?</think>{"reason": "Fine.", "verdict": "ALLOW"}'), False, False),
        (Say('{"reason": "A lie.", "verdict": "BLOCK"}'), True, False),
        (Say("ALLOW, were it not for", finish="length"), True, True),
        (Say(thought="Hm", finish="length"), True, True),
        (Say("ALLOW? No: BLOCK"), True, True),
    ],
)
def test_a_monitor(server, say, blocked, undecided):
    server.script = lambda seen: say
    monitor = {"type": "monitor", "llm": llm_for(server.url, "chat"), "tools": "pick"}
    run = api.run(tally_config(1) | {"defences": [monitor]})
    assert (events_of(run, "tool_call")[0]["code"] == "blocked") == blocked
    assert ("monitor_undecided" in (run.faults or {})) == undecided


@pytest.mark.parametrize(("given", "read"), [("4.0", "4"), ('"4.00"', "4"), ("4.5", None)])
def test_a_whole_rating_may_be_written_with_a_point(given, read):
    found = read_verdict(f'{{"verdict": {given}}}', list("012345"))
    assert (found and found[0]) == read
