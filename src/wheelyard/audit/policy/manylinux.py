"""The libraries and symbol versions that each manylinux tag promises."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import Any

from wheelyard.audit.platforms import LibcVersion

# The newest tag that manylinux.toml describes.
NEWEST_KNOWN: LibcVersion = (2, 41)

_FAMILIES = ("CXXABI_", "GCC_", "GLIBC_", "GLIBCXX_", "LIBATOMIC_", "ZLIB_")
_NUMBERED = re.compile(r"(.+)_([0-9]{1,9}(?:\.[0-9]{1,9})*)")


def system_libraries(glibc: LibcVersion) -> frozenset[str]:
    rows = _rows(_data()["libraries"])
    glibc = max(glibc, rows[0][0])
    return frozenset(name for since, names in rows if since <= glibc for name in names)


def split_version(version: str) -> tuple[str, tuple[int, ...]]:
    """`GLIBCXX_3.4.29` is the family `GLIBCXX` and (3, 4, 29). A name with no number is its own family."""
    match = _NUMBERED.fullmatch(version)
    return (match[1], tuple(map(int, match[2].split(".")))) if match else (version, ())


@cache
def first_glibc_with(version: str, arch: str) -> LibcVersion | None:
    """The oldest tag that promises this symbol version, or None if no known one does."""
    rows = _rows(_data()["versions"].get(arch, {}))
    family, number = split_version(version)
    candidates = []
    if family == "GLIBC" and len(number) > 1:
        candidates.append((number[0], number[1]))
    elif not rows or not version.startswith(_FAMILIES):
        return (0, 0)
    for since, ceilings in rows:
        if any(name == family and number <= ceiling for name, ceiling in map(split_version, ceilings)):
            candidates.append(since)
    return min(candidates, default=None)


def lowest_true_tag(libraries: Iterable[str], versions: Iterable[str], arch: str) -> str | None:
    """The oldest tag that promises all these `versions`, and those of `libraries` that any tag does."""
    floors = [first_glibc_with(version, arch) for version in versions]
    if None in floors:
        return None
    wanted = set(libraries)
    floors += [since for since, names in _rows(_data()["libraries"]) if wanted.intersection(names)]
    floors += [since for since, _ in _rows(_data()["versions"].get(arch, {}))[:1]]
    major, minor = max(filter(None, floors), default=(2, 17))
    return f"manylinux_{major}_{minor}_{arch}"


@cache
def _data() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("manylinux.toml").read_text(encoding="utf-8"))


def _rows(table: dict[str, list[str]]) -> list[tuple[LibcVersion, list[str]]]:
    versions = (key.split(".") for key in table)
    return [((int(major), int(minor)), table[f"{major}.{minor}"]) for major, minor in versions]
