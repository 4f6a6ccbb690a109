"""The one model of `[tool.wheelyard]`. docs/configuration.md describes each key."""

from __future__ import annotations

import difflib
import os
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

from packaging.requirements import InvalidRequirement, Requirement

from wheelyard.errors import BadInputError
from wheelyard.files import read_text
from wheelyard.passwords import hide_logins
from wheelyard.platforms.interpreter import find_pythons
from wheelyard.platforms.targets import BUILD_MACHINE, Target, find_target, find_targets
from wheelyard.records import decode
from wheelyard.sizes import parse_size

BuilderName = Literal["cross", "docker", "cibuildwheel"]
BUILDERS: tuple[BuilderName, ...] = get_args(BuilderName)


@dataclass(frozen=True, kw_only=True)
class ConanConfig:
    requires: tuple[str, ...] = ()
    recipes: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    remotes: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class CompilerConfig:
    cc: str
    cxx: str | None = None
    fc: str | None = None


@dataclass(frozen=True, kw_only=True)
class CudaConfig:
    toolkit: str
    architectures: tuple[str, ...]
    targets: tuple[str, ...] = (BUILD_MACHINE.name,)
    extra_architectures: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    compiler: Literal["nvcc", "nvrtc"] = "nvcc"
    per_arch: bool = False
    part_dir: str | None = None
    environment: Mapping[str, str] = field(default_factory=dict)
    config_settings: Mapping[str, str | tuple[str, ...]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class DockerConfig:
    """Read it through its methods, in which the environment comes first."""

    base: str | None = None
    bases: Mapping[str, str] = field(default_factory=dict)
    network: str | None = None

    def cross_base(self) -> str | None:
        return os.environ.get("WHEELYARD_DOCKER_BASE") or self.base

    def base_for(self, target: Target) -> str | None:
        configured = next((image for name, image in self.bases.items() if find_target(name) == target), None)
        return os.environ.get(f"WHEELYARD_DOCKER_BASE_{target.cpu.name.upper()}") or configured

    def chosen_network(self) -> str | None:
        return os.environ.get("WHEELYARD_DOCKER_NETWORK") or self.network


@dataclass(frozen=True, kw_only=True)
class Config:
    builder: BuilderName | None = None
    targets: tuple[str, ...] = ()
    python: tuple[str, ...] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    config_settings: Mapping[str, str | tuple[str, ...]] = field(default_factory=dict)
    before_build: str | None = None
    max_size: str | None = None
    test_command: str | None = None
    test_requires: tuple[str, ...] = ()
    test_extras: tuple[str, ...] = ()
    test_groups: tuple[str, ...] = ()
    test_sources: tuple[str, ...] = ()
    test_timeout: float = 3600
    conan: ConanConfig = field(default_factory=ConanConfig)
    cuda: Mapping[str, CudaConfig] = field(default_factory=dict)
    docker: DockerConfig = field(default_factory=DockerConfig)
    compilers: Mapping[str, CompilerConfig] = field(default_factory=dict)

    def compiler_for(self, target: Target) -> CompilerConfig | None:
        return next((compiler for name, compiler in self.compilers.items() if find_target(name) == target), None)


def read_pyproject(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        lines = text.split("\n")
        place = re.search(r"at line (\d+),", str(error))
        # As a repr, which shows a no-break space and other characters that an editor hides.
        mend = f"Mend this line: {lines[int(place[1]) - 1][:200]!r}" if place else None
        raise BadInputError(f"{path} is not valid TOML: {error}.", mend) from error


def parse_config(pyproject: Mapping[str, Any], origin: Path) -> Config:
    """The checked `[tool.wheelyard]` of a parsed pyproject.toml; the defaults if it has none."""
    tools = pyproject.get("tool", {})
    if not isinstance(tools, dict):
        raise BadInputError(f"{origin}: tool must be a table.")
    _check_table_name(pyproject, origin)
    where = f"{origin}: tool.wheelyard"
    config = decode(Config, tools.get("wheelyard", {}), where, separator="-")
    checks: dict[str, tuple[Callable[[Any], object], Iterable[object]]] = {
        "targets": (find_targets, [config.targets]),
        "python": (find_pythons, [config.python]),
        "max-size": (parse_size, [] if config.max_size is None else [config.max_size]),
        "test-requires": (_check_requirement, config.test_requires),
        "test-sources": (_check_inside_project, config.test_sources),
        "test-timeout": (_check_positive, [config.test_timeout]),
        "environment": (_check_variable_name, config.environment),
        "compilers": (find_target, config.compilers),
        "docker.bases": (find_target, config.docker.bases),
        "conan.requires": (_check_conan_reference, config.conan.requires),
        **{f"cuda.{name}.environment": (_check_variable_name, each.environment) for name, each in config.cuda.items()},
    }
    for key, (check, values) in checks.items():
        try:
            for value in values:
                check(value)
        except BadInputError as error:
            raise BadInputError(f"{where}.{key}: {error.cause}", error.mend) from error
    return config


def _check_table_name(pyproject: Mapping[str, Any], origin: Path) -> None:
    """Settings under a mistyped name would be ignored, and the wheel delivered without its tests."""
    tables: list[tuple[str, ...]] = [(name,) for name in pyproject]
    for parent, table in pyproject.items():
        if parent.lower() in ("tool", "tools") and isinstance(table, dict):
            tables += [(parent, name) for name in table]
    for keys in tables:
        if keys != ("tool", "wheelyard") and difflib.get_close_matches(keys[-1].lower(), ["wheelyard"], cutoff=0.82):
            raise BadInputError(f"{origin} has a table [{'.'.join(keys)}].", "Did you mean [tool.wheelyard]?")


def _check_requirement(text: str) -> None:
    try:
        Requirement(text)
    except InvalidRequirement as error:
        raise BadInputError(
            f"{hide_logins(text)!r} is not a requirement.", 'Give one in each item, as in ["pytest", "numpy>=2"].'
        ) from error


def _check_inside_project(text: str) -> None:
    if Path(text).is_absolute() or ".." in Path(text).parts:
        raise BadInputError(f"{text!r} is outside the project.", "Give a path inside the project's folder.")


def _check_positive(seconds: float) -> None:
    if not seconds > 0:
        raise BadInputError(f"{seconds} is not a time to wait.", "Give seconds, above 0.")


def _check_variable_name(name: str) -> None:
    if not name.isidentifier():
        raise BadInputError(f"{name!r} is not the name of an environment variable.")


def _check_conan_reference(text: str) -> None:
    if not re.fullmatch(r"[\w][\w+.-]*/\S.*", text):
        raise BadInputError(f"{text!r} is not a Conan reference.", "Write NAME/VERSION, as in openblas/0.3.34.")
