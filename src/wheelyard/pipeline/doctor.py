"""What works on this machine, what is missing, and the command that mends it."""

from __future__ import annotations

import platform
import shutil
import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from wheelyard.builders.choice import choose_builder
from wheelyard.cache import Cache, OfflineError
from wheelyard.errors import MissingPrerequisiteError, WheelyardError
from wheelyard.installation import require_build_extra
from wheelyard.platforms.interpreter import PYTHONS, preferred_first
from wheelyard.platforms.systems import GLIBC, LINUX
from wheelyard.platforms.targets import BUILD_MACHINE, TARGETS, Target, host_target
from wheelyard.sizes import format_size
from wheelyard.toolchain.compilers.choice import choose_toolchain
from wheelyard.toolchain.compilers.gcc import installed as gcc
from wheelyard.toolchain.containers.engine import connect, engine_errors, require_binfmt
from wheelyard.toolchain.fetch import conda
from wheelyard.toolchain.fetch.pypi import CMAKE, NINJA, PATCHELF, ZIG, PinnedWheel
from wheelyard.toolchain.runners.readiness import check_can_run

_LEAST_FREE_SPACE = 2 * 10**9


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    subject: str
    works: bool
    # Without it nothing can be built. Without the others, a target, a test or another builder is lost.
    required: bool
    detail: str
    mend: str | None = None


def diagnose() -> list[Diagnosis]:
    """Look at this machine. Nothing is downloaded."""
    cache = Cache.from_environment()
    target = host_target() or BUILD_MACHINE
    builder = choose_builder(None, target)
    return [
        _examine("build machine", _build_machine, builder),
        _examine("build packages", _build_packages),
        _examine("cache", _cache, cache),
        *(_examine_cross(cache) if builder == "cross" else ()),
        # cibuildwheel builds for Linux in containers, and for macOS and Windows without.
        *_examine_containers(target if builder != "cross" and target.system == LINUX else None),
    ]


def _examine_cross(cache: Cache) -> list[Diagnosis]:
    return [
        *(
            _examine(f"GCC for {target.name}", _gcc, cache, target, required=target == BUILD_MACHINE)
            for target in TARGETS
            if choose_toolchain(None, target) == "gcc"
        ),
        *(_examine(pin.project, _tool, cache, pin, required=pin != ZIG) for pin in (ZIG, CMAKE, NINJA, PATCHELF)),
        *(_examine(f"tests on {target.name}", _runner, target, required=False) for target in TARGETS if target.runs_by),
    ]


def _examine_containers(needed: Target | None) -> list[Diagnosis]:
    engine = _examine("Docker engine", _engine, required=needed is not None)
    targets = [target for target in TARGETS if target.libc == GLIBC and engine.works]
    return [
        engine,
        *(_examine(f"containers for {each.name}", _binfmt, each, required=each == needed) for each in targets),
    ]


def _examine(subject: str, check: Callable[..., str], *arguments: object, required: bool = True) -> Diagnosis:
    try:
        return Diagnosis(subject=subject, works=True, required=required, detail=check(*arguments))
    except WheelyardError as error:
        return Diagnosis(subject=subject, works=False, required=required, detail=error.cause, mend=error.mend)


def _build_machine(builder: str) -> str:
    if builder == "cross":
        return "x86_64 Linux"
    others = ", and docker for other targets" if builder != "docker" else ""
    return f"{platform.machine()} {platform.system()}: the builder is {builder}{others}"


def _engine() -> str:
    with closing(connect()) as client, engine_errors("describe itself"):
        return "{Version}, on {Arch}".format_map(client.version())


def _binfmt(target: Target) -> str:
    with closing(connect()) as client, engine_errors("describe itself"):
        return require_binfmt(client, target)


def _build_packages() -> str:
    require_build_extra()
    return "installed"


def _cache(cache: Cache) -> str:
    mend = "Set WHEELYARD_CACHE_DIR to another folder."
    try:
        tempfile.TemporaryFile(dir=cache.folder("work")).close()
    except OSError as error:
        raise MissingPrerequisiteError(f"Cannot write to {cache.root}: {error.strerror}.", mend) from error
    free = shutil.disk_usage(cache.root).free
    detail = f"{cache.root}, {format_size(free)} free"
    if free < _LEAST_FREE_SPACE:
        raise MissingPrerequisiteError(f"{detail}; a toolchain takes {format_size(_LEAST_FREE_SPACE)}.", mend)
    return detail


def _tool(cache: Cache, pin: PinnedWheel) -> str:
    return _download(cache, pin.cache_name, pin.project, pin.version)


def _gcc(cache: Cache, target: Target) -> str:
    return _download(cache, conda.cache_name(gcc.environment_of(target.cpu)), "GCC", gcc.version_for(target.cpu))


def _download(cache: Cache, entry: str, name: str, version: str) -> str:
    if cache.has(entry):
        return f"{version}, in the cache"
    if cache.offline:
        raise OfflineError(f"{name} {version}")
    return f"{version}, fetched on first use"


def _runner(target: Target) -> str:
    return check_can_run(target, preferred_first(PYTHONS))[1]
