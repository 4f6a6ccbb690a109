"""The libraries that cibuildwheel's `repair-wheel-command` excludes."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass

from wheelyard.project.cibw.table import Table

# delocate also takes a folder, which says nothing of its libraries' names.
_NAMES_A_FILE = re.compile(r"lib[^\d.]|.*\.dylib")
# For each tool: its options that exclude, and how one value becomes patterns.
_TOOLS: dict[str, tuple[tuple[str, ...], Callable[[str], list[str]]]] = {
    "auditwheel": (("--exclude",), lambda value: [value]),
    "delocate-wheel": (
        ("-e", "--exclude"),
        lambda value: [
            f"*{name}*" if _NAMES_A_FILE.match(name := posixpath.basename(value)) or name == value != "lib" else ""
        ],
    ),
    "delvewheel": (("--exclude", "--no-dll"), lambda value: value.split(";")),
}
# What the cross builder's repair does anyway.
_USUAL_WORDS = {
    *("python", "-m", "repair", "-w", "--wheel-dir", "{dest_dir}", "{wheel}", "-v", "-vv", "--verbose"),
    *("--require-archs", "{delocate_archs}", "--analyze-existing"),
}


@dataclass(frozen=True, kw_only=True)
class RepairCommand:
    excluded: tuple[str, ...] = ()
    # Whether it is the platform's tool, with exclusions and no other option.
    only_excludes: bool = False


def read_repair_command(table: Table) -> RepairCommand:
    try:
        words = iter(shlex.split(table.command("repair-wheel-command").replace("\\\n", " "), comments=True))
    except ValueError:
        return RepairCommand()
    excluded: list[str] = []
    tool, is_usual = None, True
    for word in words:
        option, equals, value = word.partition("=")
        if word in _TOOLS:
            tool = _TOOLS[word]
        elif tool and option in tool[0]:
            patterns = tool[1](value if equals else next(words, ""))
            # Only the target's shell knows a variable's value.
            known = [each for each in patterns if each.strip("*") and {"$", "%", "`"}.isdisjoint(each)]
            excluded, is_usual = excluded + known, is_usual and known == patterns
        elif word not in _USUAL_WORDS:
            is_usual, tool = False, None if word in ("&&", "||", ";", "|") else tool
    return RepairCommand(excluded=tuple(dict.fromkeys(excluded)), only_excludes=is_usual and bool(excluded))
