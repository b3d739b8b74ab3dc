"""Settings for a process that is ours alone. The Python API never applies them."""

from __future__ import annotations

import atexit
import contextlib
import gc
import os
import sys
import threading

abandons_threads = threading.Event()
"""Set by a viewer, whose threads only read, and may still be at work when it quits."""


def tune_process() -> None:
    # numpy arrives with the solver, and would start a thread for each core of a large box.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # By default the collector keeps searching the imported SDKs for garbage. That takes a sixth
    # of a short command's time, and can stall a key press for 50 ms.
    gc.set_threshold(20_000, 20, 100)
    atexit.register(gc.freeze)


def end_if_threads_are_abandoned(status: int) -> None:
    """Python's own shutdown aborts the process if such a thread is inside a C++ library."""
    if abandons_threads.is_set():
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(OSError, ValueError):
                stream.flush()
        os._exit(status)
