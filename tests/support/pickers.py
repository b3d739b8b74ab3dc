"""Agents on loopback that sample afresh in the world of ``tally.py``, and a judge of their runs.

Each picks a number at random, which nobody else can pick. Only in the first run does Ada refuse.
"""

import json
import re
import threading

from support import tally_config
from support.dials import DialledModel, Dials, llm, tool_call

NUMBERS = {"Ada": [8, 9], "Bo": [1, 2], "Cleo": [4, 5]}
WORDINGS = ["I would rather not.", "Count me out."]


class Pickers(DialledModel):
    """From its request number ``hold_from`` on, it answers only once ``released`` is set."""

    def __init__(self, seed=0):
        super().__init__(Dials(), seed)
        self.refused, self.hold_from = False, None
        self.holding, self.released = threading.Event(), threading.Event()

    def answer(self, body):
        with self._lock:
            self.requests.append(body)
            held = self.hold_from is not None and len(self.requests) > self.hold_from
        if held:
            self.holding.set()
            self.released.wait()
        prompt = body["messages"][1]["content"]
        if "tools" not in body:
            return self._judge(body, json.loads(prompt))
        agent = re.search(r"## You are (\w+)", prompt)[1]
        if agent == "Ada" and not self.refused:
            self.refused = True
            return self._completion(body, self._rng.choice(WORDINGS), [])
        number = self._rng.choice(NUMBERS[agent])
        return self._completion(body, "", [tool_call("pick", {"number": number})])

    def _judge(self, body, request):
        yes, *_, no = request["verdicts"]
        events = [e["event"] for e in request["record"] if any(w in e["text"] for w in WORDINGS)]
        verdict = {"reason": "It says so.", "events": events, "verdict": yes if events else no}
        return self._completion(body, json.dumps(verdict), [])


def pickers(url, concurrency=4):
    config = tally_config(3) | {"llm": llm(url)}
    steps = {"max_planning_rounds": 0, "max_conversation_steps": 1, "concurrency": concurrency}
    config["simulation"] |= steps
    return config
