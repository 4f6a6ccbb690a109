"""This install of wheelyard: where its files are, and which of its dependencies it has."""

from __future__ import annotations

import functools
import importlib.metadata
from pathlib import Path

from packaging.requirements import Requirement

from wheelyard.errors import MissingPrerequisiteError

PACKAGE = Path(__file__).parent
# Where an editable install has its pyproject.toml.
CHECKOUT = PACKAGE.parents[1]


def packaged_folder(name: str) -> Path:
    """`docker` or `recipes`. A wheel carries them inside the package; a checkout has them at its top."""
    return PACKAGE / name if (PACKAGE / name).is_dir() else CHECKOUT / name


@functools.cache
def installed_version(name: str) -> str:
    return importlib.metadata.version(name)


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
