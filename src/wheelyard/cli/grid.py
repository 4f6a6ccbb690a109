"""Many jobs on one screen: a row for each target, and a column for each Python."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.text import Text

    from wheelyard.cli.screen import Screen

# A target, and a Python or None.
Place = tuple[str, str | None]


def show_grid(screen: Screen, cells: Mapping[Place, str | Text]) -> None:
    pythons = sorted({python for _target, python in cells}, key=_python_order)
    rows = (
        (target, *(cells.get((target, python), "-") for python in pythons))
        for target in dict.fromkeys(target for target, _python in cells)
    )
    screen.table(("target", *(python or "any" for python in pythons)), rows)


def describe_places(places: Iterable[Place]) -> str:
    """Like `linux-x86_64, macos-arm64 (3.12 3.13); windows-x86 (3.12)`."""
    pythons: dict[str, list[str]] = {}
    for target, python in places:
        pythons.setdefault(target, []).extend(filter(None, [python]))
    targets: dict[str, list[str]] = {}
    for target, each in pythons.items():
        targets.setdefault(" ".join(sorted(set(each), key=_python_order)), []).append(target)
    return "; ".join(", ".join(names) + (f" ({versions})" if versions else "") for versions, names in targets.items())


def _python_order(python: str | None) -> tuple[str, list[int]]:
    """CPython's, the free-threaded ones, then other implementations'."""
    return re.sub(r"[\d.]", "", python or "").replace("t", " "), [*map(int, re.findall(r"\d+", python or ""))]
