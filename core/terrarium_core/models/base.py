"""The interface of a provider."""

from __future__ import annotations

import time
from typing import ClassVar, TypeVar

from pydantic import ValidationError

from terrarium_core import plugins
from terrarium_core.config.llm import Llm
from terrarium_core.config.section import Section, problems
from terrarium_core.config.services import Retries
from terrarium_core.errors import SettingError
from terrarium_core.log.events import Usage
from terrarium_core.log.summary import Activity
from terrarium_core.models.messages import Reply, Request
from terrarium_core.world.base import World

S = TypeVar("S", bound=Section)

STREAMED_CHARS_SHOWN = 2000
FREE_SLOT = "a free slot"
LEFT_OUT = "left out "
"""Begins a reply's note about a parameter, which the run's summary then shows too."""
CUT_OFF = "the reply was cut off at its token limit"
"""The note of a reply that is used although it is not whole."""
MAX_REPLY_BYTES = 4 * 2**20
"""Of a reply's text, reasoning and calls together."""


class Transient(Exception):
    """A call failed in a way that may pass. The pool waits, shows why, and calls again."""

    def __init__(
        self, reason: str, retry_after: float | None = None, *, rate_limited: bool = False
    ) -> None:
        super().__init__(reason)
        self.retry_after = retry_after
        self.rate_limited = rate_limited


class TooLarge(Exception):
    """A reply has passed the size limit, so the rest of it is not read."""


class Progress:
    """How a call in flight tells viewers what it is doing, and the pool what it has cost."""

    def __init__(self) -> None:
        self.activity = Activity(FREE_SLOT, time.time())
        self.billed = False
        """Whether the attempt in flight costs tokens even if it fails."""
        self.received = 0
        """The bytes of reply that this attempt has streamed."""

    def waiting_on(self, what: str, seconds: float | None = None) -> None:
        """With ``seconds`` it is a back-off, which shows a countdown and no time budget counts."""
        now = time.time()
        self.activity = Activity(what, now, until=None if seconds is None else now + seconds)

    def streamed(self, text: str) -> None:
        data = text.encode(errors="replace")  # A chunk can end in half a character.
        self.activity.streamed = (self.activity.streamed + data.decode())[-STREAMED_CHARS_SHOWN:]
        self.billed |= bool(data)
        self.received += len(data)
        if self.received > MAX_REPLY_BYTES:
            raise TooLarge


class Model:
    """Answers prompts. Making one is cheap: SDKs load, and servers start, on the first call."""

    remote: ClassVar[bool] = True
    """Whether calls wait on something outside this process, and so count as in flight."""

    def __init__(self, llm: Llm) -> None:
        """Raise ``SettingError``, with a path inside the ``llm`` section, on bad settings."""
        self.llm = llm

    @property
    def label(self) -> str:
        """The name that runs show. Only a real model may carry a model's name."""
        return type(self).__name__

    @property
    def as_judge(self) -> Llm | None:
        """The section that judges a run which it plays, if the config names no judge."""
        return self.llm if self.remote else None

    @property
    def retries(self) -> Retries:
        return self.llm.service or Retries()

    def own_settings(self, kind: type[S]) -> S:
        """Its block of the ``llm`` section, checked."""
        try:
            return kind.model_validate(self.llm.block)
        except ValidationError as error:
            path, message = next(problems(error, self.llm.block))
            raise SettingError((self.llm.block_name, *path), message) from None

    @property
    def address(self) -> str | None:
        """Where its server is, in a form that is fit to show."""
        return None

    def check_ready(self, world: World) -> None:
        """Raise ``SettingError`` before a run starts if, say, a key is missing."""

    def cost(self, usage: Usage) -> float | None:
        """In dollars, or ``None`` if the price is not known."""
        return None

    def ignored_params(self) -> dict[str, str]:
        """The names in ``params`` that are known to have no effect on this model, and why."""
        return {}

    def check_priced(self) -> None:
        """Raise ``SettingError`` if calls would have no known cost, for a run that budgets it."""

    async def connect(self, progress: Progress) -> None:
        """Runs before every call and outside its latency: the place to start things, once."""

    async def complete(self, request: Request, world: World, progress: Progress) -> Reply:
        """Raise ``Transient`` to be retried, ``RunError`` to fail, or ``Halt`` to resume later."""
        raise NotImplementedError

    async def close(self) -> None: ...


def make_model(llm: Llm) -> Model:
    return plugins.find("provider", llm.provider, Model)(llm)
