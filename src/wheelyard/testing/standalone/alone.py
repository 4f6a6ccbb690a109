"""Loading an unpacked wheel's binaries, with none of its dependencies. Python 3.10's standard library only.

It must work on a Python that has no ctypes or zlib. `python alone.py PLAN RESULTS` writes a line of JSON for each
binary as it goes, so that after a crash the first one that has no line is the cause.
"""

from __future__ import annotations

import _imp
import importlib
import importlib.machinery
import importlib.util
import json
import os
import sys

_NO_MODULE = "wheelyard_opens_this"


def _open(path: str) -> None:
    """dlopen: Python opens a file before it looks for a module in it."""
    try:
        _imp.create_dynamic(importlib.machinery.ModuleSpec(_NO_MODULE, None, origin=path))
    except ImportError as error:
        if f"PyInit_{_NO_MODULE}" not in str(error):
            raise


def _import(name: str, path: str) -> None:
    try:
        importlib.import_module(name.rpartition(".")[0] or name)
    except (Exception, SystemExit):
        if "." not in name:
            raise
        # The package may need a dependency that the module does not.
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        spec.loader.exec_module(importlib.util.module_from_spec(spec))
    else:
        importlib.import_module(name)


def _load(path: str, module: str | None) -> tuple[str, str]:
    stopped = ""
    if module:
        try:
            _import(module, path)
        except (Exception, SystemExit) as error:
            stopped = f"{type(error).__name__}: {error}"
    try:
        _open(path)
    except ImportError as error:
        return "failed", str(error)
    return ("opened", stopped) if stopped else ("loaded", "")


def main(plan_file: str, results_file: str) -> None:
    with open(plan_file, encoding="utf-8") as file:  # noqa: PTH123  # pathlib is slow to import under emulation.
        plan = json.load(file)
    sys.path.append(plan["site_packages"])
    with open(results_file, "w", encoding="utf-8") as results:  # noqa: PTH123
        for path, module in plan["binaries"]:
            print(json.dumps(_load(path, module)), file=results, flush=True)
    # What the wheel does at exit is for the ordinary load to show.
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
