"""One CPython of a target, as it lies in the cache."""

from __future__ import annotations

import runpy
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from wheelyard.platforms.interpreter import Interpreter


@dataclass(frozen=True, kw_only=True)
class PythonSource:
    """Headers and settings to build against, and a program to test with, if the target's code can run here."""

    interpreter: Interpreter
    full_version: str
    prefix: Path
    # The tree with the target's C library, for an emulator.
    sysroot: Path | None = None
    windows: bool = False
    # False if it came without the libraries that modules such as ssl and ctypes need.
    whole: bool = True
    # What its headers and settings were made from, if it is no real Python and has no program.
    derived_from: str | None = None
    # Names and versions, for the report.
    tools: Mapping[str, str]

    @property
    def executable(self) -> Path:
        return self.prefix / ("python.exe" if self.windows else f"bin/python{self.interpreter}")

    @property
    def include(self) -> Path:
        return self.prefix / ("include" if self.windows else f"include/python{self.interpreter}")

    @property
    def standard_library(self) -> Path:
        return self.prefix / ("Lib" if self.windows else f"lib/python{self.interpreter}")

    def build_settings(self) -> dict[str, object]:
        """What its `sysconfig` says. Windows keeps none."""
        module = min(self.standard_library.glob("_sysconfigdata_[_t]*.py"))
        return dict(runpy.run_path(str(module))["build_time_vars"])
