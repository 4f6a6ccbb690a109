"""Which of an index's files a machine's Python takes."""

from __future__ import annotations

import functools
from collections.abc import Iterable

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import parse_wheel_filename

from wheelyard.gpu.split.variants import is_own_label
from wheelyard.index.client import IndexFile
from wheelyard.platforms.machine import Machine
from wheelyard.wheel.name import without_variant


def installable(files: Iterable[IndexFile], machine: Machine, *, with_splits: bool = False) -> list[IndexFile]:
    """The wheels that fit, in an installer's order: best tags, then build tag.

    Wheel variants are left out, as pip leaves them; but `with_splits`, for a caller that judges GPUs, not our own.
    """
    ranks = _ranks(machine.tags)
    best_rank = {}
    for file in files:
        if (label := file.wheel and file.wheel.variant) and not (with_splits and is_own_label(label)):
            continue
        own = [ranks[tag] for tag in map(str, file.wheel.tags if file.wheel else ()) if tag in ranks]
        if own and not python_refusal(file.requires_python, machine):
            best_rank[file] = min(own)
    by_build_tag = sorted(
        best_rank, key=lambda file: parse_wheel_filename(without_variant(file.filename))[2], reverse=True
    )
    return sorted(by_build_tag, key=best_rank.__getitem__)


@functools.lru_cache(maxsize=8)
def _ranks(tags: tuple[str, ...]) -> dict[str, int]:
    return {tag: rank for rank, tag in enumerate(dict.fromkeys(tags))}


def python_refusal(requires_python: str | None, machine: Machine) -> str | None:
    """As installers do, it passes over a specifier that is not valid."""
    try:
        allowed = SpecifierSet(requires_python or "")
    except InvalidSpecifier:
        return None
    python = machine.markers["python_full_version"].rstrip("+")
    return None if allowed.contains(python, prereleases=True) else f"it needs Python {allowed}, not {python}"
