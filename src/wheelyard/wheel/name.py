"""A wheel's file name, taken apart."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from itertools import product

from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from wheelyard.errors import BadInputError

_TAG_SET = re.compile(r"\w+(\.\w+)*", re.ASCII)
# PEP 825's label comes last. Only the Python tag tells such a name from one with a malformed build tag.
_WITH_LABEL = re.compile(r"([^-]+-[^-]+(?:-\d[^-]*)?-(?:py|cp|pp|ip|jy|graalpy)\d[^-]*-[^-]+-[^-]+)-([0-9a-z_.]+)\.whl")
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
    # The label of a wheel variant.
    variant: str | None = None

    @classmethod
    def parse(cls, filename: str) -> WheelName:
        if labelled := _WITH_LABEL.fullmatch(filename):
            return replace(cls.parse(f"{labelled[1]}.whl"), variant=labelled[2])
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
        return "-".join(filter(None, (self.distribution, self.version, self.build, *tags, self.variant))) + ".whl"


def without_variant(filename: str) -> str:
    """Any file's name, less the label if it is a wheel variant's."""
    return f"{labelled[1]}.whl" if (labelled := _WITH_LABEL.fullmatch(filename)) else filename


def with_local_version(version: str, local: str | None) -> str:
    """It follows any local part that the version has. A plan's version may be `*`."""
    if not local:
        return version
    return f"{version}{'.' if '+' in version else '+'}{Version(f'0+{local}').local}"
