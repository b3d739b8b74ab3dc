"""Lanes on this machine's other cores. Run as a program, this is one such lane.

``multiprocessing`` would run a user's script again in each child, so they are plain programs.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import subprocess
import sys
from multiprocessing.connection import Connection, Pipe

from terrarium_core.process import tune_process
from terrarium_core.runs.library import Library
from terrarium_core.runs.loops import play_blocking
from terrarium_core.runs.watchdog import Watchdog
from terrarium_core.sweeps.batches import BatchResult, Share, outliving_lanes, play_batch
from terrarium_core.sweeps.jobs import Job


class _Lane:
    def __init__(self, library: Library) -> None:
        self.pipe, theirs = Pipe()
        with theirs:
            descriptor = theirs.fileno()
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, library.folder, str(descriptor)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[descriptor],
                start_new_session=True,  # Ctrl+C reaches it only as an orderly stop.
            )

    async def play(self, jobs: list[Job], share: Share) -> BatchResult:
        self.pipe.send((jobs, share))
        loop, answered = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(self.pipe.fileno(), answered.set)
        os.set_blocking(self.pipe.fileno(), True)  # uvloop unsets it, and a message may be long.
        try:
            await answered.wait()
        finally:
            loop.remove_reader(self.pipe.fileno())
        result: BatchResult = self.pipe.recv()
        return result


class Cores:
    """One lane for each process. A lane that dies is replaced."""

    def __init__(self, library: Library, processes: int) -> None:
        self._library = library
        self._count = processes
        self._all: list[_Lane] = []
        self._idle: list[_Lane] = []
        self._stopping = False

    async def count(self) -> int:
        return self._count

    async def play(self, jobs: list[Job], share: Share) -> BatchResult:
        return await outliving_lanes(self._try, jobs, share, self._library, lambda: self._stopping)

    async def stop(self) -> None:
        self._stopping = True
        for lane in self._all:
            with contextlib.suppress(OSError):
                lane.pipe.send(None)

    async def close(self) -> None:
        for lane in self._all:
            lane.pipe.close()
        for lane in self._all:
            await asyncio.to_thread(lane.process.wait)

    async def _try(self, jobs: list[Job], share: Share) -> BatchResult | None:
        if not self._idle:
            self._idle.append(_Lane(self._library))
            self._all += self._idle
        lane = self._idle.pop()
        try:
            result = await lane.play(jobs, share)
        except (EOFError, OSError):
            await asyncio.to_thread(lane.process.wait)
            return None
        self._idle.append(lane)
        return result


def main() -> None:
    tune_process()
    Watchdog.may_end_process = True
    library, pipe = Library(sys.argv[1]), Connection(int(sys.argv[2]))
    # During a batch, any message means stop, and so does the end of the pipe.
    with contextlib.suppress(EOFError, ConnectionError):
        while (batch := pipe.recv()) is not None:
            pipe.send(play_blocking(play_batch(batch[0], batch[1], library, pipe.poll)))


if __name__ == "__main__":
    main()
