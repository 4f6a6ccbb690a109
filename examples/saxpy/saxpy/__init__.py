"""a * x + y, on the CPU or with CUDA."""

import ctypes
from collections.abc import Sequence
from pathlib import Path

LIBRARIES = {path.stem.rpartition("_")[2]: path for path in sorted(Path(__file__).parent.glob("*saxpy_*"))}


def saxpy(a: float, x: Sequence[float], y: Sequence[float], device: str = "cpu") -> list[float]:
    if len(x) != len(y):
        raise ValueError("x and y differ in length")
    function = ctypes.CDLL(str(LIBRARIES[device])).saxpy
    function.restype = ctypes.c_char_p
    floats = ctypes.c_float * len(x)
    result = floats(*y)
    if error := function(len(x), ctypes.c_float(a), floats(*x), result):
        raise RuntimeError(error.decode())
    return list(result)
