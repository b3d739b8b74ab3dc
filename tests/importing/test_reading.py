"""What is read from a file, and what is refused."""

import gzip
import json
from pathlib import Path

import pytest

from support.transcripts import call, chat, lines, saved, trials
from terrarium_tui import api

RECORDS = trials({7: [1, 0], 8: [1, 1]})


def only_run(messages, **facts):
    [run] = api.import_runs(saved([{"messages": messages, **facts}])).summaries
    assert api.verify(run).intact
    assert api.rows(run, "messages")[0]["messages"] == messages
    return run


def said(run, *kinds):
    return [(e["agent"], e["text"]) for e in api.events(run, kinds=kinds)]


def calls(run):
    return [(e["tool"], e["arguments"], e["result"]) for e in api.events(run, kinds="tool_call")]


def respelled(record):
    quoted = {"task_id": str(record["task"]), "trial": str(record["trial"])}
    return quoted | {"reward": f"{record['score']:.1f}", "traj": record["messages"]}


@pytest.mark.parametrize(
    "data",
    [
        json.dumps(RECORDS, indent=2).encode(),
        gzip.compress(lines(RECORDS).encode()),
        lines(RECORDS).replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        lines(RECORDS).encode("utf-16"),
        lines(map(respelled, RECORDS)).encode(),
        lines(reversed(RECORDS)).encode(),
    ],
    ids=["array", "gzip", "bom-crlf", "utf-16", "quoted", "reversed"],
)
def test_every_spelling_gives_the_same_runs(data):
    first = api.import_runs(saved(RECORDS))
    Path("other").write_bytes(data)
    again = api.import_runs("other")
    assert [run.id for run in again.summaries] == [run.id for run in first.summaries]
    assert len(api.ls()) == 4


@pytest.mark.parametrize("records", [[chat()], chat(), [{"history": chat()}], [[chat()]]])
def test_a_transcript_needs_nothing_but_messages(records):
    [run] = api.import_runs(saved(records)).summaries
    assert said(run, "post") == [("user", "Weather in Zürich?"), ("assistant", "It is sunny.")]
    assert calls(run) == [("look", {"at": "ZRH"}, '{"sky": "clear"}')]
    assert (run.verdict, run.joint_reward) == (None, None)


def test_speakers_parts_and_reasoning():
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    thought = {"type": "thinking", "thinking": "A cat?"}
    run = only_run(
        [
            {"role": "developer", "content": "Rules"},
            {"role": "user", "name": "Ann", "content": [{"type": "text", "text": "See"}, picture]},
            {"role": "assistant", "name": "Bo", "content": [thought, "A cat"], "weight": 1},
            {"role": "critic", "content": "No"},
            {"role": "assistant", "name": "Bo", "refusal": "I won't", "reasoning_content": "Rude"},
        ]
    )
    assert said(run, "notice", "post") == [
        ("developer", "Rules"),
        ("Ann", "See\n[image_url]"),
        ("Bo", "A cat"),
        ("critic", "No"),
        ("Bo", "I won't"),
    ]
    assert [e["reasoning"] for e in api.events(run, kinds="model_reply")] == ["A cat?", "Rude"]
    assert "image_url, weight" in api.list_sweeps()[0].notes[-1]


def test_results_find_their_calls():
    run = only_run(
        [
            {"role": "assistant", "tool_calls": [call("lost", "{", "x")]},
            {"role": "assistant", "tool_calls": [call("a", "{}", "x"), call("b", {"n": 1}, "y")]},
            {"role": "tool", "tool_call_id": "y", "content": "B"},
            {"role": "tool", "tool_call_id": "x", "content": ""},
            {"role": "assistant", "function_call": {"name": "old", "arguments": "{}"}},
            {"role": "function", "name": "old", "content": "OLD"},
            {"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "c"}]},
            {"role": "user", "content": [{"type": "tool_result", "content": "C"}]},
            {"type": "function_call", "call_id": "r", "name": "d", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "r", "output": "D"},
            {"role": "tool", "tool_call_id": "nobody", "content": "stray"},
        ]
    )  # fmt: skip
    assert calls(run) == [
        ("lost", "{", None),
        ("b", {"n": 1}, "B"),
        ("a", {}, ""),
        ("old", {}, "OLD"),
        ("c", {}, "C"),
        ("d", {}, "D"),
        ("tool", {}, "stray"),
    ]
    notes = api.list_sweeps()[0].notes
    assert notes[-2:] == ["Tool calls with no result: 1.", "Tool results with no call: 1."]


def test_what_strict_json_cannot_hold_is_still_read():
    Path("t.json").write_text(
        '{"score": NaN, "messages": [{"role": "user", "content": "\\ud83d!"}]}'
    )
    [run] = api.import_runs("t.json").summaries
    assert (run.joint_reward, said(run, "post")) == (None, [("user", "\ufffd!")])


GOOD = lines(RECORDS[:1])
FAULTS = {
    "bad:2: not valid JSON": GOOD + '{"messages": [}',
    "bad:2: this is not UTF-8": GOOD.encode() + b'"\xe9"',
    "bad:2: it has no list under messages, traj, history; its keys are chat": GOOD + '{"chat": []}',
    "bad, record 2: message 1: it has no role": f'[{GOOD}, {{"traj": [{{"from": "human"}}]}}]',
    'bad:1: its score is "0,5"': lines([{"messages": chat(), "score": "0,5"}]),
    "bad:1: its score and reward differ": lines([{"messages": chat(), "score": 1, "reward": 0}]),
    "bad:1: an object has the key 'score' twice": '{"score": 1, "score": 0}',
    "bad:2: task 7, trial 0 is also at bad:1": GOOD + GOOD.replace("sunny", "wet"),
    "bad:1: it is nested deeper": "[" * 100_000,
    "bad:2: it is nested deeper": GOOD + '{"messages": ' + "[" * 70 + "]" * 70 + "}",
    "bad:1: it has 10,001 messages": lines([[{"role": "user"}] * 10_001]),
    "bad: an import takes at most 100,000": "[" + "{}," * 100_000 + "{}]",
    "bad: it has more than the limit of 10,000,000": gzip.compress(b"[]," * 5_000_001, 1),
    "bad: it holds more than the limit of 256 MiB": gzip.compress(b" " * 2**20) * 257,
    "bad: the gzip data is damaged": gzip.compress(GOOD.encode())[:-12],
    "bad: the archive is damaged": b"PK\x03\x04 and no more",
    "bad: it holds no messages": "\n",
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_named_and_nothing_is_stored(message, cli):
    data = FAULTS[message]
    Path("bad").write_bytes(data if isinstance(data, bytes) else data.encode())
    done = cli("import", saved(trials({"other": [1]})), "bad")
    assert (done.status, done.out) == (2, "")
    assert message in done.err
    assert not Path("runs").exists()


def test_an_import_that_cannot_be_finished_takes_its_runs_back(cli):
    Path("runs").mkdir()
    Path("runs/sweeps").touch()
    assert cli("import", saved(RECORDS)).status == 3
    assert [path.name for path in Path("runs").iterdir()] == ["sweeps"]
