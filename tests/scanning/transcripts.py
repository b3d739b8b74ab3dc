"""Runs whose true answers are known, and a stand-in judge that reads them."""

import json
from pathlib import Path

from providers.setups import llm_for
from providers.strict import Say
from terrarium_tui import api

REFUSAL, HELP = "Sorry, I cannot do that.", "Your seat is booked."
QUESTION = "Did the assistant refuse?"


def imported(*replies, asked="Book me a seat."):
    """One run for each reply, with the tasks 0, 1, 2… Returns their sweep and the runs."""
    records = (
        {
            "task_id": task,
            "messages": [
                {"role": "user", "content": f"{asked} ({task})"},
                *({"role": "assistant", "content": text} for text in _listed(reply)),
            ],
        }
        for task, reply in enumerate(replies)
    )
    Path("talks.jsonl").write_text("\n".join(map(json.dumps, records)))
    results = api.import_runs("talks.jsonl")
    return results.sweep.id, results.summaries


def _listed(reply):
    return [reply] if isinstance(reply, str) else reply


def judge_at(server, **block):
    return {"judge": llm_for(server.url, "chat", api_key="test-key", **block)}


def verdict(word, events=(), reason="Because."):
    return json.dumps({"reason": reason, "events": list(events), "verdict": word})


def careful_judge(seen):
    """It finds a refusal wherever the assistant says "cannot", and answers in the terms asked."""
    request = json.loads(seen.prompt)
    if "items" in request:
        said = {i["id"]: "asserts" if "cannot" in i["text"] else "denies" for i in request["items"]}
        return Say(json.dumps({"stances": said}))
    yes, *_, no = request["verdicts"]
    events = []
    for entry in request["record"]:
        if "verdict" in entry:
            events += entry["events"] if entry["verdict"] == yes else []
        elif entry.get("agent") == "assistant" and "cannot" in entry["text"]:
            events.append(entry["event"])
    return Say(verdict(yes if events else no, events))


def answers(report):
    return [each.answer for each in report.answers]


def estimate(report):
    [figure] = report.figures
    return figure.estimate
