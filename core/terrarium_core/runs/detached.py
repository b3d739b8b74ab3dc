"""The program of a detached worker: ``RUN DESCRIPTOR``, with the setup on standard input."""

from __future__ import annotations

import sys
from pathlib import Path

import msgspec

from terrarium_core.log.setup import Setup
from terrarium_core.process import tune_process
from terrarium_core.runs.watchdog import Watchdog


def main() -> None:
    tune_process()
    Watchdog.may_end_process = True
    # The parent waits until this is read, so read it before the slow imports.
    setup = msgspec.json.decode(sys.stdin.buffer.read(), type=Setup)

    from terrarium_core.engine.prepare import stored_scenario
    from terrarium_core.log.claim import Claim
    from terrarium_core.log.reader import RunReader
    from terrarium_core.runs.launch import OwnedRun

    path = Path(sys.argv[1])
    with RunReader(path) as run:
        scenario = stored_scenario(run, setup)
    OwnedRun(Claim(path, int(sys.argv[2])), scenario).play()


if __name__ == "__main__":
    main()
