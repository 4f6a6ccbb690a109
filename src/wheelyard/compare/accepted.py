"""The differences that the user has accepted."""

from __future__ import annotations

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from wheelyard.files import read_text


class Accepted:
    """Each pattern is an id, or ID@PLATFORM, with globs. It remembers those that have matched."""

    def __init__(self, patterns: Iterable[str], file: Path | None) -> None:
        lines = read_text(file).splitlines() if file else []
        given = (*patterns, *(re.split(r"(?:^|\s)#", line)[0] for line in lines))
        self._patterns = list(dict.fromkeys(filter(None, map(str.strip, given))))
        self._matched: set[str] = set()

    def covers(self, difference: str, platform: str) -> bool:
        spellings = (difference, f"{difference}@{platform}")
        # A file's name may have brackets.
        matching = {each for each in self._patterns for text in spellings if text == each or fnmatchcase(text, each)}
        self._matched |= matching
        return bool(matching)

    @property
    def unmatched(self) -> tuple[str, ...]:
        return tuple(each for each in self._patterns if each not in self._matched)
