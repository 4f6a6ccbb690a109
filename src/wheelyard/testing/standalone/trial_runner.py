"""Runs on the target's Python, so it needs only the standard library of Python 3.10.

`python trial_runner.py PLAN.json` loads each binary that the plan lists, from the installed wheel.
"""

from __future__ import annotations

import ctypes
import importlib
import importlib.util
import json
import re
import shlex
import sys
from pathlib import Path
from types import ModuleType

_SHELL_PIECE = re.compile(r"""\\.|['"]|\{\w+\}""", re.DOTALL)


def fill_placeholders(command: str, values: dict[str, str], windows: bool = False) -> str:
    """Put each value in for its `{name}`, so that the shell reads it as text, in quotes or not."""
    if windows:
        return _fill_for_cmd(command, values)
    open_quote = ""

    def replace(match: re.Match[str]) -> str:
        nonlocal open_quote
        piece = match[0]
        if piece in ("'", '"') and open_quote in ("", piece):
            open_quote = "" if open_quote else piece
        elif piece == "\\'" and open_quote == "'":
            open_quote = ""
        elif piece[1:-1] in values:
            return open_quote + shlex.quote(values[piece[1:-1]]) + open_quote
        return piece

    return _SHELL_PIECE.sub(replace, command)


def _fill_for_cmd(command: str, values: dict[str, str]) -> str:
    """cmd.exe knows only double quotes, which no Windows path holds."""

    def replace(match: re.Match[str]) -> str:
        if match[1] not in values:
            return match[0]
        in_quotes = command.count('"', 0, match.start()) % 2
        return values[match[1]] if in_quotes else f'"{values[match[1]]}"'

    return re.sub(r"\{(\w+)\}", replace, command)


def load_binaries(modules: dict[str, str], libraries: dict[str, str]) -> None:
    """Each is named before it loads, so that a crash points at it."""
    for member, name in modules.items():
        print(f"importing {name} ({member})", flush=True)
        origin = getattr(_import(name, member), "__file__", None) or ""
        if Path(origin).name != Path(member).name:
            sys.exit(f"Importing {name} gave {origin or 'a module with no file'}, and not {member}.")
    for member, path in libraries.items():
        print(f"loading {member}", flush=True)
        package = member.partition("/")[0]
        if sys.platform == "win32" and package.isidentifier():
            # Windows has no rpath: the package's own code says where its other DLLs are.
            importlib.import_module(package)
        ctypes.CDLL(path)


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
    return importlib.import_module(name)


def main() -> None:
    plan = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    load_binaries(plan["modules"], plan["libraries"])


if __name__ == "__main__":
    main()
