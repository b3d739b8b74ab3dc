"""Lanes on a Dask cluster. Run files travel there and back, so no disk is shared."""

from __future__ import annotations

import asyncio
import contextlib
import hashlib
import logging
import secrets
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from terrarium_core.engine.prepare import stored_scenario
from terrarium_core.errors import InputError, RunError, explained
from terrarium_core.log.claim import Claim
from terrarium_core.log.reader import RunReader
from terrarium_core.log.setup import Setup
from terrarium_core.log.writer import fold_journal
from terrarium_core.runs.launch import OwnedRun
from terrarium_core.runs.library import Library
from terrarium_core.runs.loops import play_blocking
from terrarium_core.runs.scheduler import Played
from terrarium_core.sweeps.batches import BatchResult, Share, play_batch
from terrarium_core.sweeps.jobs import Job
from terrarium_core.sweeps.variants import plugin_paths

if TYPE_CHECKING:
    from distributed import Client

CONNECT_SECONDS = 10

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

    def open(self, library: Library) -> OwnedRun:
        path = library.path_of(self.run_id)
        path.write_bytes(self.image)
        config = self.setup.config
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


def play_parcels(
    parcels: list[Parcel], share: Share, stop_signal: str
) -> tuple[BatchResult, dict[str, bytes]]:
    """The task that a Dask worker runs. It returns each run file with the result."""
    from distributed import Event

    stopping: Callable[[], bool] = Event(stop_signal).is_set
    with tempfile.TemporaryDirectory(prefix="terrarium-") as folder:
        library = Library(folder)
        result = play_blocking(play_batch([] if stopping() else parcels, share, library, stopping))
        returned = (each.run_id for each in result.played if each.summary is not None)
        return result, {run_id: library.path_of(run_id).read_bytes() for run_id in returned}


class Cluster:
    """One lane for each worker thread. Dask itself plays a dead worker's batch again."""

    def __init__(self, client: Client, library: Library) -> None:
        self._client = client
        self._library = library
        self._stop_signal = f"terrarium-stop-{secrets.token_hex(8)}"
        self._futures: set[Any] = set()
        for log in _CLIENT_LOGS:
            log.disabled = True

    @classmethod
    async def connect(cls, address: str, library: Library) -> Cluster:
        try:
            from distributed import Client
        except ImportError:
            raise InputError(
                "--scheduler needs Dask: pip install 'terrarium-tui[cluster]'"
            ) from None
        try:
            client = await Client(
                address, asynchronous=True, timeout=CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
        return cls(client, library)

    async def count(self) -> int:
        self._check_connection()
        try:
            threads: dict[str, int] = await self._client.nthreads()
        except OSError as error:
            raise RunError(f"the Dask scheduler was lost: {error}") from error
        return sum(threads.values())

    async def play(self, jobs: list[Job], share: Share) -> BatchResult:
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
            result, images = await self._send(parcels, share)
            for parcel in parcels:
                if parcel.run_id in images:
                    self._store(parcel.run_id, images[parcel.run_id])
        result.played += faults
        return result

    async def stop(self) -> None:
        from distributed import Event

        if self._client.status != "running":
            return
        await Event(self._stop_signal, self._client).set()
        if not await self.count():  # No worker is left to hand the batches back.
            await self._client.cancel(list(self._futures))

    async def close(self) -> None:
        await self._client.close()
        for log in _CLIENT_LOGS:
            log.disabled = False

    async def _send(
        self, parcels: list[Parcel], share: Share
    ) -> tuple[BatchResult, dict[str, bytes]]:
        from distributed.client import FutureCancelledError

        self._check_connection()
        future = self._client.submit(play_parcels, parcels, share, self._stop_signal, pure=False)
        self._futures.add(future)
        try:
            answer: tuple[BatchResult, dict[str, bytes]] = await future
        except FutureCancelledError:
            self._check_connection()
            return BatchResult(), {}
        except Exception as error:  # noqa: BLE001  Dask raises whatever the worker met.
            self._check_connection()
            problem = f"on the cluster: {type(error).__name__}: {error}"
            return BatchResult([Played(each.run_id, error=problem) for each in parcels]), {}
        finally:
            self._futures.discard(future)
        return answer

    def _check_connection(self) -> None:
        if self._client.status != "running":
            raise RunError("the Dask scheduler was lost")

    def _store(self, run_id: str, image: bytes) -> None:
        path = self._library.path_of(run_id)
        draft = path.with_suffix(".draft")
        try:
            draft.write_bytes(image)
            draft.replace(path)
        except OSError as error:
            raise RunError(f"cannot write {path}: {error.strerror}") from error
