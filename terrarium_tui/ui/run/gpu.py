"""Load and memory of this machine's NVIDIA GPUs."""

from __future__ import annotations

from functools import cache
from typing import Any


@cache
def devices() -> list[Any]:
    import pynvml

    try:
        pynvml.nvmlInit()
        return [pynvml.nvmlDeviceGetHandleByIndex(n) for n in range(pynvml.nvmlDeviceGetCount())]
    except pynvml.NVMLError:
        return []


def read_gpus() -> list[str]:
    """Each GPU's load and memory, leaving out one that will not say, as under MIG."""
    import pynvml

    gpus = []
    for device in devices():
        try:
            memory = pynvml.nvmlDeviceGetMemoryInfo(device)
            load = pynvml.nvmlDeviceGetUtilizationRates(device).gpu
        except pynvml.NVMLError:
            continue
        gpus.append(f"{load:>3}% · {memory.used / 2**30:.1f} of {memory.total / 2**30:.0f} GiB")
    return gpus
