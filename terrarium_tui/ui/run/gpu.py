"""Load and memory of this machine's NVIDIA GPUs."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple


class Gpu(NamedTuple):
    load: int
    """Per cent."""

    used: float
    total: float
    """Gibibytes."""


@cache
def _devices() -> list[Any]:
    import pynvml

    try:
        pynvml.nvmlInit()
        return [pynvml.nvmlDeviceGetHandleByIndex(n) for n in range(pynvml.nvmlDeviceGetCount())]
    except pynvml.NVMLError:
        return []


def read_gpus() -> list[Gpu]:
    """Empty where there is no driver. A GPU that will not say, as under MIG, is left out."""
    import pynvml

    gpus = []
    for device in _devices():
        try:
            memory = pynvml.nvmlDeviceGetMemoryInfo(device)
            load = pynvml.nvmlDeviceGetUtilizationRates(device).gpu
        except pynvml.NVMLError:
            continue
        gpus.append(Gpu(load, memory.used / 2**30, memory.total / 2**30))
    return gpus
