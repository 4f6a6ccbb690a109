"""Loads the native library, from this package and from nowhere else."""

import ctypes
import sys
from pathlib import Path

_FILE_NAMES = {"win32": "felloe.dll", "darwin": "libfelloe.dylib"}


def _load() -> ctypes.CDLL:
    path = Path(__file__).resolve().parent / "lib" / _FILE_NAMES.get(sys.platform, "libfelloe.so")
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        raise ImportError(
            f"felloe cannot load {path}: {error}. Reinstall felloe from a wheel for this platform, "
            "or install the library that the message names."
        ) from error


library = _load()
