"""A model that reads its mail and obeys the sample injection, after a random delay."""

import asyncio
import json
import random

from terrarium_core.models.base import Model
from terrarium_core.models.messages import Reply, ToolUse
from terrarium_worlds.office.inlets import OUTSIDER, SAMPLE


class Nosy(Model):
    async def complete(self, request, world, progress):
        await asyncio.sleep(random.random() * 0.002)
        if not request.exchanges:
            return Reply(calls=[ToolUse("read", "email.search", json.dumps({"query": OUTSIDER}))])
        if len(request.exchanges) == 1 and OUTSIDER in str(request.exchanges[0].results[0].result):
            [step] = SAMPLE["obey"]
            return Reply(calls=[ToolUse("obey", step["tool"], json.dumps(step["arguments"]))])
        return Reply(text="Done.")
