"""What glibc, musl, libSystem and CPython export. tools/generate_symbols.py writes the tables."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Literal


@cache
def exports_of(table: Literal["glibc", "musl", "libsystem", "python"]) -> Mapping[str, Mapping[str, tuple[int, ...]]]:
    """Each name, with the heading that it is under: `[unix=9,10]` gives `{"unix": (9, 10)}`."""
    exports: dict[str, Mapping[str, tuple[int, ...]]] = {}
    for section in files(__name__).joinpath(f"{table}.txt").read_text(encoding="utf-8").split("\n[")[1:]:
        heading, _, names = section.partition("]")
        pairs = (word.partition("=") for word in heading.split())
        shared = {key: tuple(map(int, minors.replace(",", " ").split())) for key, _, minors in pairs}
        exports |= dict.fromkeys(names.split(), shared)
    return exports
