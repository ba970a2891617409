"""Whether this machine's GPU can run a build of PyTorch or ONNX Runtime. Both would find out only half-way."""

import ctypes
import os
from dataclasses import dataclass
from functools import cache

_DRIVERS = {12: 525, 13: 580}  # the first driver for each CUDA
_MAJOR, _MINOR = 75, 76  # the driver's names for the two parts of a compute capability


@dataclass(frozen=True)
class Card:
    cuda: int  # the newest that its driver runs
    capability: int  # 75 for sm_75


def obstacle(cuda: str | None, oldest: int = 75) -> str | None:
    """Why a build for this CUDA, with code for cards from `oldest` on, cannot use the GPU."""
    if not cuda:
        return "This build of it is for the CPU only."
    needed, card = int(cuda.split(".")[0]), first_card()
    driver = f"NVIDIA's driver {_DRIVERS[needed]} or newer" if needed in _DRIVERS else "a newer driver from NVIDIA"
    if card is None:
        return f"No GPU was found. CUDA {needed} needs {driver}."
    if card.capability < oldest:
        return f"The GPU is too old: its compute capability is {card.capability / 10}, and {oldest / 10} is needed."
    if card.cuda < needed:
        return f"The GPU's driver is too old. CUDA {needed} needs {driver}."
    return None


@cache
def first_card() -> Card | None:
    try:
        driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return None
    version, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    failed = (
        driver.cuInit(0)
        or driver.cuDriverGetVersion(ctypes.byref(version))
        or driver.cuDeviceGetAttribute(ctypes.byref(major), _MAJOR, 0)
        or driver.cuDeviceGetAttribute(ctypes.byref(minor), _MINOR, 0)
    )
    return None if failed else Card(version.value // 1_000, 10 * major.value + minor.value)
