"""The CPythons that may load a binary, going by its name, the wheel's tags and Requires-Python."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import Tag

from wheelyard.audit.policy.python import known_minors

_NAMED_FOR_ONE = re.compile(r"\.(?:(?:cpython-|cp)3(\d{1,3})(\w*)|pypy\d\w*|graalpy\d\w*)(?:-[\w-]+)?\.(?:so|pyd)$")
_CPYTHON = re.compile(r"cp3(\d{1,3})")
_CPYTHON_ABI = re.compile(r"cp3(\d{1,3})(t?)")
# The stable ABI came with 3.2.
_STABLE_MINORS = range(2, 100)


@dataclass(frozen=True)
class Promise:
    """`minors` are those whose exports are known. With `stable_from`, later ones must load the binary too."""

    minors: tuple[int, ...] = ()
    stable_from: int | None = None
    free_threaded: bool = False


class Pythons:
    def __init__(self, tags: Collection[Tag], requires_python: str) -> None:
        self._tags = tags
        try:
            self._allowed = SpecifierSet(requires_python)
        except InvalidSpecifier:
            self._allowed = SpecifierSet()
        self._promises: dict[bool, Promise] = {}

    def of(self, member: str, needed: Collection[str]) -> Promise:
        if named := _NAMED_FOR_ONE.search(member):
            # A debug build has other exports.
            minors = [int(named[1])] if named[1] and named[2] in ("", "t") else []
            return Promise(_known(minors), free_threaded=named[2] == "t")
        says_stable = member.endswith(".abi3.so") or "python3.dll" in map(str.lower, needed)
        if says_stable not in self._promises:
            self._promises[says_stable] = self._of_tags(says_stable)
        return self._promises[says_stable]

    def threading_of(self, member: str) -> set[bool]:
        """For each kind of CPython that must load it, whether that is free-threaded."""
        if named := _NAMED_FOR_ONE.search(member):
            return {"t" in named[2]} if named[1] else set()
        abis = {tag.abi for tag in self._tags if tag.abi.startswith("abi3") or _CPYTHON_ABI.fullmatch(tag.abi)}
        kinds = {abi.endswith("t") for abi in abis}
        # A wheel for both kinds may have a file for each.
        return {False} if len(kinds) > 1 and re.search(r"\.abi3[.-]", member) else kinds

    def _of_tags(self, says_stable: bool) -> Promise:
        exact, floors = set(), set()
        threaded = [named for tag in self._tags if (named := _CPYTHON_ABI.fullmatch(tag.abi)) and named[2]]
        if len(threaded) == len(self._tags):
            return Promise(_known([int(named[1]) for named in threaded]), free_threaded=True)
        for tag in self._tags:
            if tag.abi in ("abi3", "abi3t") and (named := _CPYTHON.fullmatch(tag.interpreter)):
                floors.add(int(named[1]))
            elif named := _CPYTHON.fullmatch(tag.interpreter if tag.abi == "none" else tag.abi):
                exact.add(int(named[1]))
            # A bare py3 tag names no oldest Python, so only Requires-Python can.
            elif says_stable and (named := re.fullmatch(r"py3(\d{0,3})", tag.interpreter)):
                floors |= {int(named[1] or 0)} if named[1] or not self._allows(_STABLE_MINORS[0]) else set()
        stable = [minor for minor in _STABLE_MINORS if minor >= min(floors) and self._allows(minor)] if floors else []
        return Promise(_known([*exact, *stable]), min(stable, default=None))

    def _allows(self, minor: int) -> bool:
        return f"3.{minor}.0" in self._allowed or f"3.{minor}.99" in self._allowed


def _known(minors: Collection[int]) -> tuple[int, ...]:
    return tuple(minor for minor in known_minors() if minor in minors)
