"""A provider for budget tests. It writes each bill to a file, which is the truth about spending."""

import asyncio
import os
import random
from pathlib import Path

from terrarium_core.log.events import Usage
from terrarium_core.models.base import Model, Transient
from terrarium_core.models.messages import Reply, ToolUse


class Spender(Model):
    """Replies of about ``first`` tokens, which ``growth`` multiplies every 64 calls.

    ``break`` is the share of streams that break off, and ``dies_after`` a number of calls.
    """

    def __init__(self, llm):
        super().__init__(llm)
        self._calls = self._in_flight = 0
        self._rng = random.Random(1)

    def cost(self, usage):
        return (usage.input + 5 * usage.output) / 1e6

    async def complete(self, request, world, progress):
        block = self.llm.block
        if self._calls == block.get("dies_after"):
            os._exit(1)
        self._calls += 1
        self._in_flight += 1
        typical = block.get("first", 100) * block.get("growth", 1) ** (self._calls / 64)
        acting = any(tool.name == "pick" for tool in request.tools)
        typical = block.get("acting", typical) if acting else typical
        output, crowd = int(typical * self._rng.uniform(0.2, 1.8)), self._in_flight
        await asyncio.sleep(0.002 + 0.004 * output / typical)  # Short replies land first.
        self._in_flight -= 1
        if self._rng.random() < block.get("break", 0):
            progress.streamed("word" * output)
            self._bill(Usage(0, output), crowd)
            raise Transient("the stream broke off")
        usage = Usage(len(request.system + "".join(request.opening)) // 4, output)
        self._bill(usage, crowd)
        picking = acting and not request.exchanges
        calls = [ToolUse("call_0", "pick", '{"number": 3}')] * picking
        usage = Usage(usage.input, output, cost=self.cost(usage))
        return Reply(text="ALLOW", calls=calls, usage=usage)

    @property
    def retries(self):
        return super().retries.model_copy(update={"retry_initial_s": 0.001, "max_retries": 9})

    def _bill(self, usage, crowd):
        with Path("bills").open("a") as bills:
            bills.write(f"{usage.tokens} {self.cost(usage)} {crowd}\n")
