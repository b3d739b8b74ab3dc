"""Replies that a run shares with its parent or its twins, so that each is paid for once."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import ClassVar
from weakref import WeakValueDictionary

import msgspec
from msgspec.structs import replace

from terrarium_core import plugins
from terrarium_core.config.llm import Llm
from terrarium_core.config.secrets import without_secrets
from terrarium_core.config.services import Retries
from terrarium_core.errors import InputError
from terrarium_core.log.faults import may_pass
from terrarium_core.log.reader import RunReader
from terrarium_core.models.base import Model
from terrarium_core.models.messages import Reply, Request
from terrarium_core.seeding import content_hash

SHARES_WITH = "shares_with"
"""The key in a run file's ``meta`` of the runs that it shares with, as paths from its folder."""

_HOW_IT_IS_REACHED = {"api_key_env_var", "request_timeout", "price", "stream"}
_HOW_IT_IS_REACHED |= {*Retries.model_fields}
_RECORDED = (
    "SELECT json_extract(data, '$.question'), json_extract(data, '$.fault[0]'), data "
    "FROM recordings WHERE json_type(data, '$.question') NOT NULL"
)


def identity(llm: Llm) -> object:
    """What decides a model's answers. Its key does not, but two servers may share a name."""
    service = llm.service
    block = service.model_dump(mode="json", exclude_defaults=True) if service else llm.block
    kept = {key: value for key, value in block.items() if key not in _HOW_IT_IS_REACHED}
    return without_secrets({"llm": {"provider": llm.provider, llm.block_name: kept}})


def model_mark(model: Model) -> str:
    """A hash of the model's identity, with its address and a plug-in's code as they are now."""
    hashes = plugins.code_hashes([("provider", model.llm.provider)])
    code = {name: each for name, each in hashes.items() if name not in plugins.BUNDLED}
    return content_hash([identity(model.llm), model.address, code])


class SharedReplies:
    """The replies in some run files, and those that their runs are waiting for now."""

    _open: ClassVar[WeakValueDictionary[object, SharedReplies]] = WeakValueDictionary()

    def __init__(self, files: frozenset[Path]) -> None:
        self._unread = sorted(files)
        self._known: dict[str, str | bytes] = {}
        self._asking: dict[str, asyncio.Event] = {}

    @classmethod
    def among(cls, files: frozenset[Path], pool: object) -> SharedReplies:
        """Runs that play in one pool and name the same files get the same object."""
        return cls._open.setdefault((files, pool), cls(files))

    async def once(
        self, question: str, request: Request, ask: Callable[[], Awaitable[Reply]]
    ) -> Reply:
        """If the run that asks first is stopped or failed by its service, the next one asks."""
        self._read()
        while asking := self._asking.get(question):
            await asking.wait()
        if (known := self._known.get(question)) is not None:
            with contextlib.suppress(msgspec.MsgspecError):
                if request.can_reuse(reply := msgspec.json.decode(known, type=Reply)):
                    return replace(reply, reused=True)
        self._asking[question] = asking = asyncio.Event()
        try:
            reply = await ask()
            self._learn(question, reply.fault and reply.fault[0], encodable(reply))
            return reply
        finally:
            del self._asking[question]
            asking.set()

    def _read(self) -> None:
        while self._unread:
            # A twin that has not begun, or a parent that is gone, has nothing to give.
            with contextlib.suppress(InputError), RunReader(self._unread.pop()) as run:
                for question, fault, data in run.query(_RECORDED):
                    self._learn(question, fault, data)

    def _learn(self, question: str, fault: str | None, data: str | bytes) -> None:
        if fault is None or not may_pass(fault):
            self._known[question] = data


def encodable(reply: Reply) -> bytes:
    try:
        return msgspec.json.encode(reply)
    except UnicodeEncodeError:  # Models do emit half of a surrogate pair.
        import json

        return json.dumps(msgspec.to_builtins(reply), ensure_ascii=False).encode(errors="replace")
