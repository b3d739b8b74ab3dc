"""Small transcripts, and files of them."""

import json
from pathlib import Path


def call(name, arguments, id=None):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def chat(answer="It is sunny."):
    return [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Weather in Zürich?"},
        {"role": "assistant", "content": None, "tool_calls": [call("look", '{"at": "ZRH"}', "a")]},
        {"role": "tool", "tool_call_id": "a", "content": '{"sky": "clear"}'},
        {"role": "assistant", "content": answer},
    ]


def trials(scores, **facts):
    """``scores`` has each task's scores, trial by trial."""
    return [
        {"task": task, "trial": trial, "score": score, "messages": chat(), **facts}
        for task, each in scores.items()
        for trial, score in enumerate(each)
    ]


def lines(records):
    return "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in records)


def saved(records, name="t.jsonl"):
    Path(name).write_text(lines(records), encoding="utf-8")
    return name
