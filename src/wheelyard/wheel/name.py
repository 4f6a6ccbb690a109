"""A wheel's file name, taken apart."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import product

from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from wheelyard.errors import BadInputError

_TAG_SET = re.compile(r"\w+(\.\w+)*", re.ASCII)
_FORM = "A wheel is named NAME-VERSION[-BUILD]-PYTHON-ABI-PLATFORM.whl, like demo-1.0-py3-none-any.whl."


@dataclass(frozen=True, kw_only=True)
class WheelName:
    """The parts keep their spelling and order, so `str()` gives back the name that was parsed."""

    distribution: str
    version: str
    build: str | None = None
    python_tags: tuple[str, ...]
    abi_tags: tuple[str, ...]
    platform_tags: tuple[str, ...]

    @classmethod
    def parse(cls, filename: str) -> WheelName:
        try:
            parse_wheel_filename(filename)
        except InvalidWheelFilename as error:
            raise BadInputError(f"{error}.", _FORM) from error
        distribution, version, *build, python, abi, platform = filename.removesuffix(".whl").split("-")
        if not distribution or not all(_TAG_SET.fullmatch(tags) for tags in (python, abi, platform)):
            raise BadInputError(f"Invalid wheel filename (empty or malformed part): {filename!r}.", _FORM)
        return cls(
            distribution=distribution,
            version=version,
            build=build[0] if build else None,
            python_tags=tuple(python.split(".")),
            abi_tags=tuple(abi.split(".")),
            platform_tags=tuple(platform.split(".")),
        )

    @property
    def tags(self) -> frozenset[Tag]:
        return frozenset(Tag(*parts) for parts in product(self.python_tags, self.abi_tags, self.platform_tags))

    def __str__(self) -> str:
        tags = (".".join(tags) for tags in (self.python_tags, self.abi_tags, self.platform_tags))
        return "-".join(filter(None, (self.distribution, self.version, self.build, *tags))) + ".whl"
