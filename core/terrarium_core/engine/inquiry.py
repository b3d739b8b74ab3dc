"""Questions about a run that has ended. Each answer is kept as a finding, and paid for once."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from terrarium_core.config.llm import Llm
from terrarium_core.engine.replies import Replies
from terrarium_core.engine.sharing import identity
from terrarium_core.engine.spending import Spending
from terrarium_core.log.faults import GARBLED
from terrarium_core.log.findings import ANSWER, Finding, Keep, read_findings
from terrarium_core.log.reader import RunReader
from terrarium_core.log.sink import Sink
from terrarium_core.models.judge import PURPOSE, Judge, whole_text
from terrarium_core.models.messages import Reply, Request
from terrarium_core.models.pool import ModelPool
from terrarium_core.seeding import content_hash
from terrarium_core.world.base import World

_FINAL = {*GARBLED, "refused_by_service", "output_limit"}


class _Answers(Sink):
    """Keeps each reply as it lands, even if whoever asked has been stopped since."""

    def __init__(self, keep: Keep, known: dict[str, Any]) -> None:
        self.known = known
        self.asked: list[tuple[str, str]] = []
        """The name and the purpose of each question, by its number."""
        self._keep = keep
        self._landed: list[Finding] = []

    def recording(self, turn: int, call: int, data: object) -> None:
        assert isinstance(data, Reply)
        name, purpose = self.asked[call]
        value = {"purpose": purpose, "reply": msgspec.to_builtins(replace(data, opaque={}))}
        # A fault that its server may have caused is on record for its cost, and is asked again.
        lasting = data.fault is None or data.fault[0] in _FINAL
        self.known |= {name: value} if lasting else {}
        self._landed.append(Finding(ANSWER, name if lasting else "", value))

    def flush(self) -> None:
        landed, self._landed = self._landed, []
        self._keep(*landed)


class Inquiry:
    """The questions about one run, whose claim the caller holds.

    ``keep`` is called whenever what is spent or in flight changes, even with no finding. It can
    therefore store those figures in the same write as the answers that they count.
    """

    def __init__(
        self,
        run: RunReader,
        keep: Keep,
        pool: ModelPool,
        spendings: Iterable[Spending] = (),
        *,
        elsewhere: Iterable[Finding] = (),
    ) -> None:
        """``elsewhere`` has the answers that could not be kept in the file."""
        self.run = run
        self.keep = keep
        known = {e.name: e.value for e in (*elsewhere, *read_findings(run, ANSWER))}
        self._answers = _Answers(keep, known)
        self.replies = Replies(World(None, 0), self._answers, None, pool, list(spendings))

    async def reply(self, llm: Llm, request: Request) -> Reply:
        """The model's reply, from the file if it has been asked this before."""
        name = content_hash([identity(llm), [*request.content, request.sample]])[:32]
        if name in (known := self._answers.known):
            return self.run.convert(known[name]["reply"], Reply)
        self._answers.asked.append((name, request.purpose))
        key = (0, len(self._answers.asked) - 1)
        reply = await self.replies.from_model(key, request.purpose, llm, request, lambda same: same)
        self._answers.flush()  # Nothing else stores the reply of a model in this process.
        return reply

    async def ask(self, llm: Llm, system: str, prompt: str) -> str | None:
        return whole_text(await self.reply(llm, Request(system, [prompt], purpose=PURPOSE)))

    def judge(self, llm: Llm) -> Judge:
        return Judge(partial(self.ask, llm), overlap=True)
