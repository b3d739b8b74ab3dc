"""The program of a detached sweep: ``SWEEP DESCRIPTOR``, with its work on standard input."""

from __future__ import annotations

import pickle
import sys
from pathlib import Path

from terrarium_core.process import tune_process
from terrarium_core.runs.watchdog import Watchdog


def main() -> None:
    tune_process()
    Watchdog.may_end_process = True
    # The parent waits until this is read, so read it before the slow imports.
    payload = sys.stdin.buffer.read()

    from terrarium_core.log.claim import Claim
    from terrarium_core.runs.library import Library
    from terrarium_core.sweeps.launch import OwnedSweep

    work, folder = pickle.loads(payload)
    library = Library(folder)
    OwnedSweep(Claim(Path(sys.argv[1]), int(sys.argv[2])), work, library).play()
    library.listing()  # Writes the index, from summaries that are still in memory.


if __name__ == "__main__":
    main()
