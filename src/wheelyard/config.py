"""The one model of `[tool.wheelyard]`.

The string below each field describes its key. tools/generate_reference.py makes the JSON schema and the reference page
from these models, so run it after a change.
"""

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
from wheelyard.layouts import Layout
from wheelyard.passwords import hide_logins
from wheelyard.platforms.floors import find_glibc, find_macos
from wheelyard.platforms.interpreter import find_pythons
from wheelyard.platforms.systems import GLIBC
from wheelyard.platforms.targets import Target, find_target, find_targets
from wheelyard.records import decode
from wheelyard.sizes import parse_size

BuilderName = Literal["cross", "docker", "cibuildwheel"]
BUILDERS: tuple[BuilderName, ...] = get_args(BuilderName)
ToolchainName = Literal["gcc", "zig"]
TOOLCHAINS: tuple[ToolchainName, ...] = get_args(ToolchainName)
# In an override, these say which jobs it is for.
SELECTING_KEYS = ("targets", "python")
# This very object tells a key that is left out from one that says the same.
UNSAID_TARGETS = ("linux-x86_64",)


@dataclass(frozen=True, kw_only=True)
class ConanConfig:
    requires: tuple[str, ...] = ()
    """The packages to install for the target, like `"openblas/0.3.34"`."""
    recipes: tuple[str, ...] = ()
    """Folders that hold a `conanfile.py` which states its name and version, or folders of such folders."""
    options: tuple[str, ...] = ()
    """Conan options, like `"zlib/*:shared=True"`."""
    remotes: Mapping[str, str] = field(default_factory=dict)
    """The name of each remote, and its URL or folder. Conan reads passwords from its usual variables."""


@dataclass(frozen=True, kw_only=True)
class CompilerConfig:
    cc: str
    """The C compiler: a program, which flags may follow."""
    cxx: str | None = None
    """The C++ compiler. By default, `cc` compiles C++ too."""
    fc: str | None = None
    """The Fortran compiler."""


@dataclass(frozen=True, kw_only=True)
class CudaConfig:
    toolkit: str
    """The version of the CUDA toolkit, like `"12.9"`."""
    architectures: tuple[str, ...]
    """What to compile for, in quotes, like `"8.6"`, `"sm_90a"`, `"12.0+PTX"` or `"86-virtual"`."""
    targets: tuple[str, ...] = UNSAID_TARGETS
    """The targets that the variant is built for. If the key is left out and the layout is not `named`, they are those
    of `--target` that have CUDA."""
    extra_architectures: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """More architectures for single targets, like `{ linux-aarch64 = ["8.7"] }`."""
    compiler: Literal["nvcc", "nvrtc"] = "nvcc"
    """What the toolkit holds: nvcc and the CUDA runtime, or NVRTC and nvFatbin, which compile device code alone."""
    libraries: tuple[str, ...] = ()
    """NVIDIA's libraries that the build links: `cublas`, `cudnn`, `curand`, `cusparse` and `nccl`. The wheel then
    requires NVIDIA's wheels of them."""
    build_requires: tuple[str, ...] = ()
    """Build requirements, like `"torch==2.13.0"`. Each takes the place of any with its name in `[build-system]`. If the
    build links a library of one, the wheel requires that very version."""
    local_version: str | None = None
    """What follows a `+` in the version of the variant's wheels, like `"pt213cu13"`."""
    layout: Layout | None = None
    """How the build is split when there is no `--layout`. The default is `named`, or with a `local-version`,
    `drop-in`."""
    per_arch: bool = False
    """Build once for each architecture. It is for a library that is too large to link with all of them."""
    part_dir: str | None = None
    """A folder in the wheel, like `"package/parts"`. Each part gets a folder of its own in it, so that parts install
    side by side."""
    environment: Mapping[str, str] = field(default_factory=dict)
    """Variables that are laid over the `environment` of `[tool.wheelyard]`."""
    config_settings: Mapping[str, str | tuple[str, ...]] = field(default_factory=dict)
    """Settings that are laid over the `config-settings` of `[tool.wheelyard]`."""


@dataclass(frozen=True, kw_only=True)
class DockerConfig:
    """Read it through its methods, in which the environment comes first."""

    base: str | None = None
    """The Debian image that the docker builder's images are built on. The default is `debian:12-slim`."""
    bases: Mapping[str, str] = field(default_factory=dict)
    """For each target, the base image of the cibuildwheel builder."""
    network: str | None = None
    """The Docker network for building images and running containers, like `"host"`."""

    def cross_base(self) -> str | None:
        return os.environ.get("WHEELYARD_DOCKER_BASE") or self.base

    def base_for(self, target: Target) -> str | None:
        configured = next((image for name, image in self.bases.items() if find_target(name) == target), None)
        # The variables name manylinux images.
        variable = os.environ.get(f"WHEELYARD_DOCKER_BASE_{target.cpu.name.upper()}") if target.libc == GLIBC else None
        return variable or configured

    def chosen_network(self) -> str | None:
        return os.environ.get("WHEELYARD_DOCKER_NETWORK") or self.network


@dataclass(frozen=True, kw_only=True)
class Config:
    builder: BuilderName | None = None
    """How wheels are compiled when there is no `--builder`. The default is `cross` on x86_64 Linux. Elsewhere it is
    `cibuildwheel` for the machine's own platform, and `docker` for other targets."""
    toolchain: ToolchainName | None = None
    """The compiler of the cross and docker builders when there is no `--toolchain`. The default is `gcc` for
    `linux-x86_64`, `linux-aarch64` and `linux-ppc64le`, and `zig` for the rest, which have no other."""
    targets: tuple[str, ...] = ()
    """The targets to build when there is no `--target`: names, `all`, or patterns like `"musllinux-*"`. The default is
    this machine's own platform."""
    python: tuple[str, ...] = ()
    """The Python versions to build for when there is no `--python`, in quotes, like `"3.12"`, `"3.14t"` or `"all"`. The
    default is the running version. A wheel that scikit-build-core's `wheel.py-api` makes `py3` or abi3 is built only
    once."""
    glibc: str | None = None
    """The oldest glibc that Linux wheels run on: `"2.17"` or `"2.28"`. The default is that of cibuildwheel's
    `manylinux-*-image`, or else 2.28."""
    macos: str | None = None
    """The oldest macOS that wheels run on: `"10.13"` to `"10.15"`, or a major version like `"12.0"`. Apple silicon
    starts at 11.0. The default is that of `MACOSX_DEPLOYMENT_TARGET`, or else 11.0."""
    environment: Mapping[str, str] = field(default_factory=dict)
    """Variables for the build backend. They are taken as they are, with no expansion. `CMAKE_ARGS` is added to
    wheelyard's own."""
    config_settings: Mapping[str, str | tuple[str, ...]] = field(default_factory=dict)
    """PEP 517 settings for the build backend, each a string or a list. In a value, `{project}` or `{package}`
    stands for the copy of the sources."""
    libraries: tuple[str, ...] = ()
    """Native libraries to take from conda-forge for the target, like `"yaml"` or `"openssl >=3.4"`."""
    rust: str | None = None
    """The version of Rust to take from conda-forge, like `"1.94.0"`, or `"own"` for the `cargo` on your `PATH`. The
    default is 1.93.1."""
    pure: bool = False
    """Whether a wheel with no native code is wanted. Without this, such a wheel is taken for a failed build."""
    before_all: str | None = None
    """A shell command that runs once for each target, with its compilers. What it installs in `/usr/local` goes to a
    private folder, which the build sees there."""
    before_build: str | None = None
    """A shell command that runs in the copy of the sources, before the backend. It has the build's compilers, and a
    Python of the job's own, to which `pip install` may add packages."""
    repair_exclude: tuple[str, ...] = ()
    """Libraries that are not copied into the wheel, as users' machines have them, like `"libmpi.so.*"`. The default is
    what cibuildwheel's `repair-wheel-command` excludes."""
    max_size: str | None = None
    """A wheel that is larger than this fails. Write it like `"100MiB"` or `"1.5GB"`."""
    before_test: str | None = None
    """A shell command that runs before the `test-command`, with the same `python`, in a copy of the sources."""
    test_command: str | None = None
    """A shell command that tests the installed wheel. It runs in a folder that holds only the `test-sources`, with the
    target's `python` first on `PATH`. `{project}` or `{package}` stands for a copy of the sources, and `{wheel}` for
    the wheel; they are quoted for you. Without a command, the wheel's binaries are still loaded."""
    test_requires: tuple[str, ...] = ()
    """Packages to install for the tests. Each needs a wheel for the target."""
    test_extras: tuple[str, ...] = ()
    """The wheel's extras to install for the tests."""
    test_groups: tuple[str, ...] = ()
    """The groups of `[dependency-groups]` to install for the tests."""
    test_sources: tuple[str, ...] = ()
    """Files and folders of the project to copy into the folder where the tests run."""
    test_timeout: float = 3600
    """The seconds after which a test is stopped."""
    conan: ConanConfig = field(default_factory=ConanConfig)
    """Native libraries that Conan provides for each target."""
    cuda: Mapping[str, CudaConfig] = field(default_factory=dict)
    """A CUDA variant: one more build of the project, with a CUDA toolkit. Its name goes into the names of its parts, so
    it has only lower-case letters and digits, and starts with a letter."""
    docker: DockerConfig = field(default_factory=DockerConfig)
    """Settings for the docker and cibuildwheel builders."""
    compilers: Mapping[str, CompilerConfig] = field(default_factory=dict)
    """Your own cross compiler for one target. The table has that target's name."""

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
    return parse_table(tools.get("wheelyard", {}), f"{origin}: tool.wheelyard")


def parse_table(table: object, where: str) -> Config:
    """Its overrides are checked, and not applied."""
    if isinstance(table, dict) and "overrides" in table:
        for number, override in enumerate(_overrides_of(table, where)):
            _check_override(override, f"{where}.overrides[{number}]")
        table = {key: value for key, value in table.items() if key != "overrides"}
    config = decode(Config, table, where, separator="-")
    checks: dict[str, tuple[Callable[[Any], object], Iterable[object]]] = {
        "targets": (_check_target, config.targets),
        "python": (find_pythons, [config.python]),
        "glibc": (find_glibc, [] if config.glibc is None else [config.glibc]),
        "macos": (find_macos, [] if config.macos is None else [config.macos]),
        "max-size": (parse_size, [] if config.max_size is None else [config.max_size]),
        "test-requires": (_check_requirement, config.test_requires),
        "test-sources": (_check_inside_project, config.test_sources),
        "test-timeout": (_check_positive, [config.test_timeout]),
        "libraries": (_check_library, config.libraries),
        "rust": (_check_rust, {config.rust} - {None}),
        "repair-exclude": (_check_library_pattern, config.repair_exclude),
        "environment": (_check_variable_name, config.environment),
        "compilers": (find_target, config.compilers),
        "docker.bases": (find_target, config.docker.bases),
        "conan.requires": (_check_conan_reference, config.conan.requires),
    }
    for name, variant in config.cuda.items():
        checks[f"cuda.{name}.environment"] = (_check_variable_name, variant.environment)
        checks[f"cuda.{name}.build-requires"] = (_check_requirement, variant.build_requires)
        checks[f"cuda.{name}.local-version"] = (_check_local_version, {variant.local_version} - {None})
    for key, (check, values) in checks.items():
        try:
            for value in values:
                check(value)
        except BadInputError as error:
            raise BadInputError(f"{where}.{key}: {error.cause}", error.mend) from error
    return config


def _overrides_of(table: Mapping[str, Any], where: str) -> list[dict[str, Any]]:
    overrides = table["overrides"]
    if not isinstance(overrides, list) or not all(isinstance(each, dict) for each in overrides):
        raise BadInputError(f"{where}.overrides must be a list of tables.", "Give each a heading in double brackets.")
    return overrides


def _check_override(override: dict[str, Any], where: str) -> None:
    if not any(override.get(key) for key in SELECTING_KEYS):
        raise BadInputError(
            f"{where} selects nothing.", 'Give it targets = ["macos-*"], or python = ["3.10"], or both.'
        )
    for key in sorted({"cuda", "overrides"} & override.keys()):
        raise BadInputError(f"{where} cannot set {key}.", "Move it out of the override.")
    for text in filter(is_identifier, parse_table(override, where).targets):
        raise BadInputError(
            f"{where}.targets: {text!r} is not one of wheelyard's targets.",
            "Select cibuildwheel's identifiers in [[tool.cibuildwheel.overrides]].",
        )


def is_identifier(word: str) -> bool:
    """Whether a word that stands for a target is meant as cibuildwheel's identifier, or as a pattern of those."""
    return bool(
        re.match(r"(cp|pp|gp)[3*?{]|[*?]+t?-((many|musl)linux[_*]|macosx|win[_3*])|.*(android|\bios|pyodide)", word)
    )


def _check_target(text: str) -> None:
    """The plan checks identifiers, as only cibuildwheel has their list."""
    if not is_identifier(text) and "{" not in text:
        find_targets([text])


def _check_library(text: str) -> None:
    if not re.fullmatch(r"(dep:|pkg:)?\w[\w.+/@-]*( *[<>=!~\d][\w.*<>=!~,|]*)?", text.strip()):
        raise BadInputError(f"{text!r} is not a library.", 'Give one in each item, as in ["yaml", "openssl >=3.4"].')


def _check_rust(text: str) -> None:
    if not re.fullmatch(r"own|1\.\d+(\.\d+)?", text):
        raise BadInputError(f"{text!r} is not a version of Rust.", 'Write one like "1.94.0", or "own".')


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


def _check_library_pattern(text: str) -> None:
    if not re.fullmatch(r"[\w.+*?-]+", text) or not re.search(r"[.*]", text):
        raise BadInputError(
            f"{text!r} is not a library's file name.",
            'Give one in each item, with no folder, as in ["libmpi.so.40", "libtbb*"].',
        )


def _check_local_version(text: str) -> None:
    if not re.fullmatch(r"[a-z0-9]+([._-][a-z0-9]+)*", text, re.IGNORECASE | re.ASCII):
        raise BadInputError(
            f"{text!r} cannot follow the + of a version.", 'Use letters, digits and dots: "pt213.cu13".'
        )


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
