"""A project's shell commands, and the sources that its tests need. Python 3.10's standard library only."""

from __future__ import annotations

import re
import shlex
import shutil
from collections.abc import Iterable
from pathlib import Path

_SHELL_PIECE = re.compile(r"""\\.|['"]|\{\w+\}""", re.DOTALL)


def copy_test_sources(project: Path, names: Iterable[str], destination: Path) -> None:
    for name in names:
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        if (project / name).is_dir():
            ignore = shutil.ignore_patterns("__pycache__")
            shutil.copytree(project / name, destination / name, ignore=ignore, dirs_exist_ok=True)
        else:
            shutil.copy(project / name, destination / name)


def fill_test_command(command: str, *, wheel: str, project: str | None, windows: bool) -> str:
    folders = {"project": project, "package": project} if project else {}
    return fill_placeholders(command, {"wheel": wheel, **folders}, windows)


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
