"""A provider for sweep tests. It logs its calls to a file, and misbehaves when told to."""

import asyncio
import os
import signal
from collections import Counter
from pathlib import Path

from terrarium_core.errors import RunError
from terrarium_core.log.events import Usage
from terrarium_core.models.base import Model
from terrarium_core.models.messages import Reply, ToolUse


class Metered(Model):
    """Its block has ``log``, ``seconds``, ``fatal_seed``, and ``gate``.

    That is a file which ``gated_seed`` awaits, once it has had its ``free`` calls.
    """

    def __init__(self, llm):
        super().__init__(llm)
        self.calls = Counter()

    async def complete(self, request, world, progress):
        block = self.llm.block
        if block.get("broken") and Path(block["broken"]).exists():
            raise RunError("the model is down")
        if world.seed == block.get("fatal_seed"):
            os.kill(os.getpid(), signal.SIGKILL)
        self._log("+", world)
        await asyncio.sleep(block.get("seconds", 0.003))
        self.calls[world.seed] += 1
        held = world.seed == block.get("gated_seed") and self.calls[world.seed] > block.get(
            "free", 0
        )
        while held and not Path(block["gate"]).exists():
            await asyncio.sleep(0.01)
        self._log("-", world)
        picking = any(tool.name == "pick" for tool in request.tools) and not request.exchanges
        number = (len("".join(map(str, request.opening))) + world.seed) % 9 + 1
        calls = [ToolUse("call_0", "pick", f'{{"number": {number}}}')] * picking
        return Reply(text="ok", calls=calls, usage=Usage(input=90, output=10, cost=0.01))

    def _log(self, sign, world):
        with Path(self.llm.block["log"]).open("a") as log:
            log.write(f"{sign} {os.getpid()} {world.seed}\n")
