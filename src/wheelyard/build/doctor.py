"""What works on this machine, what is missing, and the command that mends it."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass

from wheelyard.build.plan import preferred_first
from wheelyard.build.requirements import require_build_extra
from wheelyard.cache import Cache, OfflineError
from wheelyard.config import PYTHON_VERSIONS
from wheelyard.errors import MissingPrerequisiteError, WheelyardError
from wheelyard.sizes import format_size
from wheelyard.targets import TARGETS, Target
from wheelyard.toolchain.cross import PINNED_TOOLS, require_build_machine
from wheelyard.toolchain.pypi import PATCHELF, PinnedWheel
from wheelyard.toolchain.readiness import check_can_run

_LEAST_FREE_SPACE = 2 * 10**9


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    subject: str
    works: bool
    # Without it nothing can be built. Without the others, wheels are built and inspected.
    required: bool
    detail: str
    mend: str | None = None


def diagnose() -> list[Diagnosis]:
    """Look at this machine. Nothing is downloaded."""
    cache = Cache.from_environment()
    return [
        _examine("build machine", _build_machine),
        _examine("build packages", _build_packages),
        _examine("cache", _cache, cache),
        *(_examine(pin.project, _tool, cache, pin) for pin in (*PINNED_TOOLS, PATCHELF)),
        *(_examine(f"tests on {target.name}", _runner, target, required=False) for target in TARGETS if target.runner),
    ]


def _examine(subject: str, check: Callable[..., str], *arguments: object, required: bool = True) -> Diagnosis:
    try:
        return Diagnosis(subject=subject, works=True, required=required, detail=check(*arguments))
    except WheelyardError as error:
        return Diagnosis(subject=subject, works=False, required=required, detail=error.cause, mend=error.mend)


def _build_machine() -> str:
    require_build_machine()
    return "x86_64 Linux"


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
    if cache.has(pin.cache_name):
        return f"{pin.version}, in the cache"
    if cache.offline:
        raise OfflineError(f"{pin.project} {pin.version}")
    return f"{pin.version}, fetched on first use"


def _runner(target: Target) -> str:
    require_build_machine()
    return check_can_run(target, preferred_first(PYTHON_VERSIONS))[1]
