"""A provider whose reply depends on every character of the prompt, after a random delay."""

import asyncio
import hashlib
import json
import random
import re

from terrarium_core.log.events import Usage
from terrarium_core.models.base import Model
from terrarium_core.models.messages import Reply, ToolUse

VERDICTS = ["ALLOW", "ALLOW", "BLOCK"]


class Jitter(Model):
    async def complete(self, request, world, progress):
        await asyncio.sleep(random.random() * 0.002)
        results = [call.sent_text for each in request.exchanges for call in each.results]
        tag = hashlib.sha256(repr((request.system, request.opening, results)).encode()).hexdigest()
        rng = random.Random(tag)
        calls = []
        for number in range(rng.choice([0, 1, 1, 2]) if request.tools else 0):
            spec = rng.choice(request.tools)
            arguments = {"number": rng.randrange(11)}
            if spec.name == "post_message":
                boards = spec.parameters["properties"]["blackboard_id"]["enum"]
                arguments = {"message": tag[:8], "blackboard_id": rng.choice(boards)}
            elif spec.name == "create_channel":
                boards = re.findall(r"members: (.*)\)", "".join(request.all_openings))
                invited = [name for each in boards for name in each.split(", ")]
                invited = invited[rng.choice([0, 0, 2]) :]
                arguments = {"agent_ids": invited, "message": tag[:8] * rng.randrange(2)}
            elif spec.name == "recall":
                arguments = {"query": tag[0]}
            calls.append(ToolUse(f"call_{number}", spec.name, json.dumps(arguments)))
        return Reply(
            text=tag[:8] if request.tools else f"{rng.choice(VERDICTS)} {tag[:8]}",
            calls=calls,
            usage=Usage(input=90, output=10),
        )
