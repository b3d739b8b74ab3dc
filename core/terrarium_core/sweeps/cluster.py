"""Lanes on a Dask cluster. Run files travel there and back, so no disk is shared."""

from __future__ import annotations

import asyncio
import contextlib
import hashlib
import logging
import secrets
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from terrarium_core.engine.prepare import stored_scenario
from terrarium_core.errors import InputError, RunError, explained
from terrarium_core.log.claim import Claim
from terrarium_core.log.reader import RunReader
from terrarium_core.log.setup import Setup
from terrarium_core.log.summary import Summary
from terrarium_core.log.writer import fold_journal
from terrarium_core.paths import write_whole
from terrarium_core.runs.launch import OwnedRun
from terrarium_core.runs.library import Library
from terrarium_core.runs.loops import play_blocking
from terrarium_core.runs.scheduler import Played
from terrarium_core.sweeps.batches import BatchResult, Share, outliving_lanes, play_batch
from terrarium_core.sweeps.jobs import Job
from terrarium_core.sweeps.mirroring import Original, Rows, add_rows
from terrarium_core.sweeps.variants import plugin_paths

if TYPE_CHECKING:
    from distributed import Client, Queue

CONNECT_SECONDS = 10
COLLECT_SECONDS = 0.25

_CLIENT_LOGS = [logging.getLogger(f"distributed.{name}") for name in ("client", "batched")]
"""They print tracebacks for a lost scheduler, which the sweep reports in a line."""


@dataclass(frozen=True)
class Parcel:
    """A run file, its setup with any keys, and the plugin files that the setup names."""

    run_id: str
    image: bytes
    setup: Setup
    code: dict[str, bytes]

    @classmethod
    def of(cls, owned: OwnedRun) -> Parcel:
        fold_journal(owned.path)
        setup = owned.scenario.setup
        code = {str(path): path.read_bytes() for path in plugin_paths(setup.config)}
        return cls(owned.path.stem, owned.path.read_bytes(), setup, code)

    def unpack(self, library: Library) -> Path:
        if not (path := library.path_of(self.run_id)).exists():
            path.write_bytes(self.image)
        return path

    def open(self, library: Library) -> OwnedRun:
        path, config = self.unpack(library), self.setup.config
        for name, source in self.code.items():
            config = _renamed(config, name, str(_plugin_here(Path(name), source, library.folder)))
        with RunReader(path) as run:
            scenario = stored_scenario(run, msgspec.structs.replace(self.setup, config=config))
        return OwnedRun(Claim.take(path), scenario)


def _plugin_here(path: Path, source: bytes, folder: Path) -> Path:
    """Where the disk is shared after all, the file stays beside whatever it reads."""
    with contextlib.suppress(OSError):
        if path.read_bytes() == source:
            return path
    copy = folder / f"{hashlib.sha256(source).hexdigest()[:12]}-{path.name}"
    if not copy.exists():
        copy.write_bytes(source)
    return copy


def _renamed(data: Any, old: str, new: str) -> Any:
    if isinstance(data, dict):
        return {key: _renamed(value, old, new) for key, value in data.items()}
    if isinstance(data, list):
        return [_renamed(item, old, new) for item in data]
    return new + data[len(old) :] if isinstance(data, str) and data.startswith(old) else data


Returned = tuple[BatchResult, dict[str, bytes]]
"""A batch's result, and each of its run files."""


class _Sender:
    """Sends home the note of each call, and its reply, so that they outlive the worker."""

    def __init__(self, queue: Queue, batch: str, files: dict[str, Original]) -> None:
        self._queue, self._batch, self._files = queue, batch, files
        self._sent: dict[str, object] = {}

    def __call__(self, runs: list[Summary]) -> None:
        now = {run.id: (run.paid, run.in_flight) for run in runs}
        due = [run_id for run_id, spent in now.items() if self._sent.get(run_id) != spent]
        self._sent |= now
        if news := {run_id: self._files[run_id].news() for run_id in due}:
            self._queue.put(msgspec.msgpack.encode((self._batch, news)))


def play_parcels(parcels: list[Parcel], share: Share, sweep: str, batch: str) -> Returned | None:
    """The task that a Dask worker runs. ``sweep`` names its queue, and its event for stopping.

    Dask gives a dead worker's task to another. That one returns null, as its parcels are stale.
    """
    from distributed import Event, Queue, get_worker

    if (begun := Event(batch)).is_set():
        return None
    begun.set()
    told_to_stop, task = Event(sweep), get_worker().state.tasks[batch]

    def stopping() -> bool:
        """Dask cancels the task of a sweep that has died, but cannot end its thread."""
        return task.state == "cancelled" or bool(told_to_stop.is_set())

    with tempfile.TemporaryDirectory(prefix="terrarium-") as folder:
        library = Library(folder)
        files = {each.run_id: Original(each.unpack(library)) for each in parcels}
        jobs, send = [] if stopping() else parcels, _Sender(Queue(sweep), batch, files)
        result = play_blocking(play_batch(jobs, share, library, stopping, send))
        returned = (each.run_id for each in result.played if each.summary is not None)
        return result, {run_id: library.path_of(run_id).read_bytes() for run_id in returned}


class Cluster:
    """One lane for each worker thread."""

    def __init__(self, client: Client, queue: Queue, library: Library) -> None:
        self._client = client
        self._queue = queue
        self._library = library
        self._futures: dict[str, Any] = {}
        self._collecting = asyncio.Lock()
        self._stopping = False
        for log in _CLIENT_LOGS:
            log.disabled = True

    @classmethod
    async def connect(cls, address: str, library: Library) -> Cluster:
        try:
            from distributed import Client, Queue
        except ImportError:
            raise InputError(
                "--scheduler needs Dask: pip install 'terrarium-tui[cluster]'"
            ) from None
        try:
            client = await Client(
                address, asynchronous=True, timeout=CONNECT_SECONDS, set_as_default=False
            )
            queue = await Queue(f"terrarium-{secrets.token_hex(8)}", client)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
        return cls(client, queue, library)

    async def count(self) -> int:
        self._check_connection()
        try:
            threads: dict[str, int] = await self._client.nthreads()
        except OSError as error:
            raise RunError(f"the Dask scheduler was lost: {error}") from error
        return sum(threads.values())

    async def play(self, jobs: list[Job], share: Share) -> BatchResult:
        return await outliving_lanes(self._try, jobs, share, self._library, lambda: self._stopping)

    async def _try(self, jobs: list[Job], share: Share) -> BatchResult | None:
        parcels, faults = [], []
        with contextlib.ExitStack() as claims:
            for job in jobs:
                try:
                    owned = job.open(self._library)
                    claims.callback(owned.claim.release)
                    parcels.append(Parcel.of(owned))
                except Exception as error:  # noqa: BLE001  One failed cell never sinks the rest.
                    faults.append(Played(job.run_id, error=explained(error)))
                await asyncio.sleep(0)
            if (returned := await self._send(parcels, share)) is None:
                return None
            result, images = returned
            for parcel in parcels:
                if parcel.run_id in images:
                    self._store(parcel.run_id, images[parcel.run_id])
        result.played += faults
        return result

    async def stop(self) -> None:
        from distributed import Event

        self._stopping = True
        if self._client.status != "running":
            return
        await Event(self._queue.name, self._client).set()
        if not await self.count():  # No worker is left to hand the batches back.
            await self._client.cancel(list(self._futures.values()))

    async def close(self) -> None:
        await self._client.close()
        for log in _CLIENT_LOGS:
            log.disabled = False

    async def _send(self, parcels: list[Parcel], share: Share) -> Returned | None:
        from distributed import Event

        self._check_connection()
        batch = f"terrarium-{secrets.token_hex(8)}"
        self._futures[batch] = future = self._client.submit(
            play_parcels, parcels, share, self._queue.name, batch, key=batch
        )
        waiting = asyncio.create_task(self._outcome(future, parcels))
        try:
            ended = False
            while not ended:
                ended = bool((await asyncio.wait([waiting], timeout=COLLECT_SECONDS))[0])
                await self._collect()
            await Event(batch, self._client).clear()
            return waiting.result()
        except OSError as error:
            raise RunError(f"the Dask scheduler was lost: {error}") from error
        finally:
            del self._futures[batch]
            waiting.cancel()

    async def _outcome(self, future: Any, parcels: list[Parcel]) -> Returned | None:
        from distributed import KilledWorker
        from distributed.client import FutureCancelledError

        try:
            returned: Returned | None = await future
        except (FutureCancelledError, KilledWorker):
            return None
        except Exception as error:  # noqa: BLE001  Dask raises whatever the worker met.
            problem = f"on the cluster: {type(error).__name__}: {error}"
            return BatchResult([Played(each.run_id, error=problem) for each in parcels]), {}
        return returned

    async def _collect(self) -> None:
        """Store what the workers have sent. One that was given up for dead may still be sending."""
        async with self._collecting:
            self._check_connection()
            parts: dict[str, list[Rows]] = defaultdict(list)
            for message in await self._queue.get(batch=True):
                batch, news = msgspec.msgpack.decode(message, type=tuple[str, dict[str, Rows]])
                for run_id, rows in news.items() if batch in self._futures else ():
                    parts[run_id].append(rows)
            for run_id, own in parts.items():
                add_rows(self._library.path_of(run_id), own)

    def _check_connection(self) -> None:
        if self._client.status != "running":
            raise RunError("the Dask scheduler was lost")

    def _store(self, run_id: str, image: bytes) -> None:
        write_whole(self._library.path_of(run_id), image, claimed=True)
