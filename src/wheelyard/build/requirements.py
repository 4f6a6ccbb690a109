"""What building and testing need of the machine and of the install."""

from __future__ import annotations

import functools
import importlib.metadata

from packaging.requirements import Requirement

from wheelyard.errors import MissingPrerequisiteError
from wheelyard.toolchain.cross import require_build_machine


@functools.cache
def installed_version(name: str) -> str:
    return importlib.metadata.version(name)


def require_build_support() -> None:
    require_build_machine()
    require_build_extra()


def require_build_extra() -> None:
    missing = []
    for requirement in map(Requirement, importlib.metadata.requires("wheelyard") or ()):
        if requirement.marker and requirement.marker.evaluate({"extra": "build"}):
            try:
                importlib.metadata.distribution(requirement.name)
            except importlib.metadata.PackageNotFoundError:
                missing.append(requirement.name)
    if missing:
        raise MissingPrerequisiteError(
            f"This needs wheelyard's build extra, and these packages are missing: {', '.join(missing)}.",
            'In wheelyard\'s checkout, run: pip install ".[build]"',
        )
