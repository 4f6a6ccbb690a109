"""The Pythons that wheels are built for."""

from __future__ import annotations

import re
import sys
import sysconfig
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import Tag, compatible_tags, cpython_tags

from wheelyard.errors import BadInputError


@dataclass(frozen=True, order=True)
class Interpreter:
    """A CPython 3. As text it is what users type, like 3.11 or 3.14t."""

    minor: int
    free_threaded: bool = False

    def __str__(self) -> str:
        return f"{self.version}{self._flags}"

    @property
    def version(self) -> str:
        return f"3.{self.minor}"

    @property
    def tag(self) -> str:
        return f"cp3{self.minor}"

    @property
    def abi(self) -> str:
        return f"{self.tag}{self._flags}"

    @property
    def with_gil(self) -> Interpreter:
        return Interpreter(self.minor)

    @property
    def markers(self) -> dict[str, str]:
        """PEP 508's, for its first release."""
        return {
            "implementation_name": "cpython",
            "implementation_version": f"{self.version}.0",
            "platform_python_implementation": "CPython",
            "python_full_version": f"{self.version}.0",
            "python_version": self.version,
        }

    def tags(self, platforms: Collection[str]) -> list[Tag]:
        """The wheels that it installs on these platforms, best first."""
        version = (3, self.minor)
        return [*cpython_tags(version, [self.abi], platforms), *compatible_tags(version, self.tag, platforms)]

    def takes(self, tags: Collection[Tag]) -> bool:
        """Whether it installs a wheel with these tags, on the wheel's own platform."""
        return not set(tags).isdisjoint(self.tags({tag.platform for tag in tags}))

    @property
    def _flags(self) -> str:
        return "t" if self.free_threaded else ""


PYTHONS = tuple(sorted([*map(Interpreter, range(10, 16)), *(Interpreter(minor, True) for minor in range(13, 16))]))
RUNNING_PYTHON = Interpreter(sys.version_info.minor, bool(sysconfig.get_config_var("Py_GIL_DISABLED")))


def find_python(text: str) -> Interpreter:
    """For `3.11`, `311`, `cp311` and `python3.11` alike."""
    spelling = re.sub(r"^(?:cp|python|py)?3\.?", "3.", text.lower())
    for python in PYTHONS:
        if str(python) == spelling:
            return python
    raise BadInputError(f"Python {text!r} is not supported.", f"Choose from: {listed(PYTHONS)}.")


def find_pythons(texts: Iterable[str], every: Iterable[Interpreter] = PYTHONS) -> tuple[Interpreter, ...]:
    """Each named Python once, in order. A text may be a list with commas or spaces, and `all` means `every`."""
    words = (word for text in texts for word in text.replace(",", " ").split())
    found = (python for word in words for python in (every if word.lower() == "all" else [find_python(word)]))
    return tuple(dict.fromkeys(found))


def supported_pythons(requires_python: object) -> list[Interpreter]:
    try:
        allowed = SpecifierSet(str(requires_python or ""))
    except InvalidSpecifier as error:
        raise BadInputError(f"requires-python is not valid: {error}.", 'Write it like ">=3.10".') from error
    return [each for each in PYTHONS if f"{each.version}.0" in allowed or f"{each.version}.99" in allowed]


def preferred_first(pythons: Iterable[Interpreter]) -> list[Interpreter]:
    return sorted(pythons, key=lambda python: (python.free_threaded, python.minor != RUNNING_PYTHON.minor))


def listed(pythons: Iterable[Interpreter], between: str = ", ") -> str:
    return between.join(map(str, pythons))
