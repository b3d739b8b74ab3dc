"""A provider whose posts and answers are 2 to 20 KB of words that never repeat."""

from __future__ import annotations

import json
import random

from terrarium_core import Model, Reply, ToolUse

WORDS = [f"{a}{b}{c}" for a in "bcdfglmnprst" for b in "aeiou" for c in ("n", "st", "lly", "ble")]


class LongWinded(Model):
    def __init__(self, llm):
        super().__init__(llm)
        self._rng = random.Random(1)

    async def complete(self, request, world, progress):
        text = " ".join(self._rng.choices(WORDS, k=self._rng.randint(400, 4000)))
        if not any(tool.name == "post_message" for tool in request.tools):
            return Reply(text=text)
        arguments = json.dumps({"message": text, "end_turn": True})
        return Reply(calls=[ToolUse("call", "post_message", arguments)])
