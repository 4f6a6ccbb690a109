"""Loading an installed wheel's binaries, on the target's Python. Python 3.10's standard library only.

`python loading.py PLAN` stops at the first that fails. `python loading.py PLAN ERRORS` tries them all, and writes
their errors to that file.
"""

from __future__ import annotations

import ctypes
import importlib
import importlib.util
import json
import sys
import sysconfig
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType

# Isolated, so that only what is installed can be imported.
PYTHON_OPTIONS = ("-I", "-Xutf8", "-Xfaulthandler")


def module_name(member: str, has_hook: Callable[[str], bool]) -> str | None:
    """The name that imports this binary, if it is an extension module. `has_hook` is asked about its last part."""
    scheme, (*packages, file_name) = _scheme_and_parts(member)
    stem = file_name.partition(".")[0]
    names = packages if stem == "__init__" else [*packages, stem]
    if scheme not in ("platlib", "purelib") or not names or any("." in name for name in names):
        return None
    return ".".join(names) if has_hook(names[-1]) else None


def _scheme_and_parts(member: str) -> tuple[str, list[str]]:
    parts = member.split("/")
    return (parts[1], parts[2:]) if len(parts) > 2 and parts[0].endswith(".data") else ("platlib", parts)


def write_plan(path: Path, modules: Mapping[str, str], libraries: Mapping[str, str | None]) -> Path:
    """By member: each module's name, and each library's path. With no path, it is where pip puts it."""
    path.write_text(json.dumps({"modules": modules, "libraries": libraries}), encoding="utf-8")
    return path


def _load_module(member: str, name: str) -> None:
    print(f"importing {name} ({member})", flush=True)
    origin = getattr(_import(name, member), "__file__", None) or ""
    if Path(origin).name != Path(member).name:
        sys.exit(f"Importing {name} gave {origin or 'a module with no file'}, and not {member}.")


def _load_library(member: str, path: str | None) -> None:
    print(f"loading {member}", flush=True)
    package = member.partition("/")[0]
    if sys.platform == "win32" and package.isidentifier():
        # Windows has no rpath: the package's own code says where its other DLLs are.
        importlib.import_module(package)
    scheme, parts = _scheme_and_parts(member)
    ctypes.CDLL(path or str(Path(sysconfig.get_path("include" if scheme == "headers" else scheme), *parts)))


def _import(name: str, member: str) -> ModuleType:
    """A subpackage, such as one of tests, may need what the wheel does not require. Its module must still load."""
    top, *below = name.split(".")
    try:
        importlib.import_module(name.rpartition(".")[0] or name)
    except ModuleNotFoundError as error:
        if len(below) < 2 or top not in sys.modules or (error.name or top).partition(".")[0] == top:
            raise
        print(f"  without its package, which needs {error.name}", flush=True)
        paths = (Path(folder, *below[:-1], Path(member).name) for folder in sys.modules[top].__path__)
        spec = importlib.util.spec_from_file_location(name, next(filter(Path.is_file, paths)))
        assert spec and spec.loader
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module
    try:
        return importlib.import_module(name)
    except ImportError as error:
        # It and a Python module import each other, which works only when that one comes first.
        if error.name != name or "partially initialized" not in str(error):
            raise
        *_, (frame, _line) = traceback.walk_tb(error.__traceback__)
        importlib.import_module(frame.f_globals["__name__"])
        return importlib.import_module(name)


def main(plan_file: Path, errors_file: Path | None = None) -> None:
    """Each binary is named before it loads, so that a crash points at it."""
    plan, errors = json.loads(plan_file.read_bytes()), {}
    for kind, load in (("modules", _load_module), ("libraries", _load_library)):
        for member, name_or_path in plan[kind].items():
            try:
                load(member, name_or_path)
            except (Exception, SystemExit) as error:
                if not errors_file:
                    raise
                errors[member] = f"{type(error).__name__}: {error}"
    if errors_file:
        errors_file.write_text(json.dumps(errors), encoding="utf-8")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
