"""Reaching a run's seats from any process on this machine, with no network port.

The worker listens on a Unix socket in a folder that only its user can enter, and notes the place
in the run file. Each connection carries one request and its answer.
"""

from __future__ import annotations

import asyncio
import contextlib
import tempfile
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from terrarium_core.engine.seats import Played, Seat, SeatMove, SeatView
from terrarium_core.errors import InputError, RunError
from terrarium_core.log.claim import is_claimed
from terrarium_core.log.reader import RunReader
from terrarium_core.log.sink import Sink

T = TypeVar("T")

FAREWELL_SECONDS = 2.0
RETRY_SECONDS = 0.02
PATIENCE_SECONDS = 30.0
"""How long a worker may take to start listening."""


class Seating(Struct, frozen=True):
    """A run file's note of where its worker listens, and for whom."""

    socket: str
    agents: list[str]


class _Request(Struct, frozen=True):
    agent: str
    move: SeatMove | None = None
    leave: bool = False
    lost: bool = False
    wait: float = 0.0


@contextlib.asynccontextmanager
async def host_seats(seats: Mapping[str, Seat], sink: Sink) -> AsyncIterator[None]:
    if not seats:
        yield
        return
    answering: set[asyncio.Task[None]] = set()

    def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        answering.add(task := asyncio.create_task(_answer(seats, reader, writer)))
        task.add_done_callback(answering.discard)

    # Not beside the run: a socket's path is short, and network mounts may not hold one.
    with tempfile.TemporaryDirectory(prefix="terrarium-", ignore_cleanup_errors=True) as folder:
        socket = str(Path(folder) / "seats")
        try:
            server = await asyncio.start_unix_server(connected, socket)
        except OSError as error:
            raise RunError(f"cannot open seats at {socket}: {error}; set TMPDIR") from error
        sink.meta("seats", Seating(socket, list(seats)))
        for seat in seats.values():
            seat.hosted = True
        try:
            yield
        finally:
            sink.meta("seats", Seating("", []))
            server.close()
            for seat in seats.values():
                seat.close()
            if answering:  # The run's last call is still owed its result.
                await asyncio.wait(answering, timeout=FAREWELL_SECONDS)


async def _answer(
    seats: Mapping[str, Seat], reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    with contextlib.closing(writer), contextlib.suppress(ConnectionError, msgspec.MsgspecError):
        request = msgspec.json.decode(await reader.read(), type=_Request)
        seat = seats[request.agent]
        if request.leave:
            seat.leave(lost=request.lost)
        answer = await (seat.play(request.move) if request.move else seat.look(request.wait))
        writer.write(msgspec.json.encode(answer))
        await writer.drain()


def seated_agents(run: RunReader) -> list[str]:
    """The agents whose seats can be taken now."""
    seating = run.meta("seats", Seating)
    return seating.agents if seating and is_claimed(run.path) else []


class Player:
    """One agent's side of a run. It remembers which turn it has read, and moves only in that."""

    def __init__(self, run: Path, agent: str, *, person: bool = False) -> None:
        self.run = run
        self.agent = agent
        self._person = person
        self._turn: int | None = None
        self._socket = ""

    async def look(self, seconds: float = 0.0) -> SeatView:
        view = await self.peek(seconds)
        self._turn = view.turn
        return view

    async def peek(self, seconds: float = 0.0) -> SeatView:
        """Like ``look``, but the turn does not count as read."""
        while (view := await self._ask(_Request(self.agent, wait=seconds), SeatView)) is None:
            if not is_claimed(self.run):
                return SeatView(self.agent, "over")
            await asyncio.sleep(RETRY_SECONDS)
        return view

    async def call(
        self, tool: str, arguments: dict[str, object] | str, *, more: bool = False
    ) -> Played:
        return await self._play(SeatMove(self._turn, tool, arguments, "", self._person, more))

    async def end_turn(self, text: str = "") -> Played:
        return await self._play(SeatMove(self._turn, text=text, by_person=self._person))

    async def leave(self, *, lost: bool = False) -> None:
        await self._ask(_Request(self.agent, leave=True, lost=lost), SeatView)

    async def _play(self, move: SeatMove) -> Played:
        return await self._ask(_Request(self.agent, move), Played) or Played(accepted=False)

    async def _ask(self, request: _Request, shape: type[T]) -> T | None:
        """``None`` if the worker has gone."""
        if (streams := await self._connect()) is None:
            return None
        reader, writer = streams
        with contextlib.closing(writer), contextlib.suppress(OSError, msgspec.DecodeError):
            writer.write(msgspec.json.encode(request))
            writer.write_eof()
            return msgspec.json.decode(await reader.read(), type=shape)
        return None

    async def _connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter] | None:
        for _ in range(int(PATIENCE_SECONDS / RETRY_SECONDS)):
            if not is_claimed(self.run):
                return None
            if self._socket:
                with contextlib.suppress(OSError):
                    return await asyncio.open_unix_connection(self._socket)
            await asyncio.sleep(RETRY_SECONDS)
            with RunReader(self.run) as run:
                seating = run.meta("seats", Seating)
            self._socket = seating.socket if seating and self.agent in seating.agents else ""
        raise InputError(
            f"cannot reach the seat of {self.agent}; only the user who started the run can take "
            "it, on the machine where it runs"
        )
