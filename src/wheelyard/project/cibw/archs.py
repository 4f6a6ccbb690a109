"""cibuildwheel's `archs`. Its words like `auto` depend on the runner, so here they mean those of any hosted runner."""

from __future__ import annotations

from wheelyard.platforms.cpus import AARCH64, X86_64
from wheelyard.platforms.systems import WINDOWS
from wheelyard.platforms.targets import TARGETS, Target
from wheelyard.project.cibw.other_targets import OTHER_TARGETS, PYODIDE
from wheelyard.project.cibw.table import Table, words

_GROUPS = ("all", "auto", "auto32", "auto64", "native")


def archs_allow(table: Table, target: Target) -> bool:
    """A table without the key allows all: most projects give their archs in the workflow's matrix."""
    asked = table.items("archs", _archs)
    return not asked or not _words_for(target).isdisjoint(asked)


def _arch(target: Target) -> str:
    return target.family_tag.partition("_")[2] or target.machine


def _words_for(target: Target) -> set[str]:
    has_runner = target.cpu in (X86_64, AARCH64)
    is_native = has_runner and not target.name.endswith("iphoneos")
    groups = {
        "all": True,
        "auto": has_runner or target.system in (WINDOWS, PYODIDE),
        "auto32": target.cpu.bits == 32,
        "auto64": is_native,
        "native": is_native or target.system == PYODIDE,
    }
    return {_arch(target), *(word for word, applies in groups.items() if applies)}


def _archs(value: object) -> list[str]:
    asked = " ".join(words(value)).replace(",", " ").lower().split()
    known = [*_GROUPS, *sorted({_arch(target) for target in (*TARGETS, *OTHER_TARGETS)})]
    if not set(asked) <= set(known):
        raise ValueError(f"Choose from: {', '.join(known)}.")
    return asked
