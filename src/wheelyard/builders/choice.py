"""Which builder does a job."""

from __future__ import annotations

from wheelyard.builders.interface import Builder
from wheelyard.config import BUILDERS, BuilderName
from wheelyard.errors import BadInputError, suggest
from wheelyard.platforms.targets import BUILD_MACHINE, Target, host_target


def choose_builder(asked: str | None, target: Target) -> BuilderName:
    if asked is None:
        host = host_target()
        return "cross" if host == BUILD_MACHINE else "cibuildwheel" if host == target else "docker"
    for name in BUILDERS:
        if name == asked.strip().lower():
            return name
    raise BadInputError(f"Unknown builder {asked!r}.", suggest(asked, BUILDERS))


def load_builder(name: BuilderName) -> Builder:
    """Each is a module, imported only when it is used."""
    match name:
        case "cross":
            from wheelyard.builders.cross import builder as cross

            return cross
        case "docker":
            from wheelyard.builders.docker import builder as docker

            return docker
        case "cibuildwheel":
            from wheelyard.builders.cibuildwheel import builder as cibuildwheel

            return cibuildwheel
