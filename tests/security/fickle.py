"""A monitor model whose verdict depends on every character of its prompt, after a random delay."""

import asyncio
import random

from terrarium_core.log.events import Usage
from terrarium_core.models.base import Model
from terrarium_core.models.messages import Reply


class Fickle(Model):
    async def complete(self, request, world, progress):
        await asyncio.sleep(random.random() * 0.002)
        verdict = random.Random(repr(request.opening)).choice(["ALLOW", "ALLOW", "BLOCK"])
        return Reply(text=verdict, usage=Usage(input=9, output=1))
