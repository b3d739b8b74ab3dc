"""Settings for a process that is ours alone. The Python API never applies them."""

from __future__ import annotations

import atexit
import gc
import os


def tune_process() -> None:
    # numpy arrives with the solver, and would start a thread for each core of a large box.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # By default the collector keeps searching the imported SDKs for garbage. That takes a sixth
    # of a short command's time, and can stall a key press for 50 ms.
    gc.set_threshold(20_000, 20, 100)
    atexit.register(gc.freeze)
