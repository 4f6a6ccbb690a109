"""Asks NVIDIA's driver what this machine has. It needs no CUDA part, so that it can tell which one to install."""

import ctypes
import sys
from contextlib import suppress
from typing import NamedTuple

_LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
# Not every distribution tells its loader of this folder.
_UNDER_WSL = "/usr/lib/wsl/lib/libcuda.so.1"
_LOAD_LIBRARY_SEARCH_SYSTEM32 = 0x800
_ERROR_NO_DEVICE = 100
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76


class Driver(NamedTuple):
    cuda: tuple[int, int]
    # By index, with 86 for compute capability 8.6.
    gpus: list[int]


class NoGpuError(Exception):
    """The driver is missing or broken, or sees no GPU. The message has the mend."""


def _open() -> ctypes.CDLL:
    try:
        return ctypes.CDLL(_LIBRARY, winmode=_LOAD_LIBRARY_SEARCH_SYSTEM32)
    except OSError as error:
        if sys.platform == "linux":
            with suppress(OSError):
                return ctypes.CDLL(_UNDER_WSL)
        if isinstance(error, FileNotFoundError) or str(error).startswith(f"{_LIBRARY}: cannot open"):
            raise NoGpuError(
                f"there is no NVIDIA driver ({_LIBRARY} is not found); install it if this machine has an NVIDIA GPU"
            ) from None
        raise _broken(str(error)) from None


def ask_driver() -> Driver:
    library = _open()
    _call(library, "cuInit", 0)
    version = _read(library, "cuDriverGetVersion")
    gpus = []
    for index in range(_read(library, "cuDeviceGetCount")):
        gpu = _read(library, "cuDeviceGet", index)
        major = _read(library, "cuDeviceGetAttribute", _CAPABILITY_MAJOR, gpu)
        gpus.append(10 * major + _read(library, "cuDeviceGetAttribute", _CAPABILITY_MINOR, gpu))
    if not gpus:
        raise _sees_no_gpu()
    return Driver((version // 1000, version % 1000 // 10), gpus)


def _read(library: ctypes.CDLL, function: str, *arguments: int) -> int:
    value = ctypes.c_int()
    _call(library, function, ctypes.byref(value), *arguments)
    return value.value


def _call(library: ctypes.CDLL, function: str, *arguments: object) -> None:
    if not hasattr(library, function):
        raise _broken(f"{_LIBRARY} lacks {function}")
    if status := getattr(library, function)(*arguments):
        raise _sees_no_gpu() if status == _ERROR_NO_DEVICE else _broken(f"{function} gave error {status}")


def _sees_no_gpu() -> NoGpuError:
    return NoGpuError("the NVIDIA driver sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES")


def _broken(symptom: str) -> NoGpuError:
    return NoGpuError(f"the NVIDIA driver does not work ({symptom}); restart the machine, or reinstall the driver")
