"""Building the wheel of a dependency that has only an sdist, for the machine of a bundle."""

from __future__ import annotations

import sys
from contextlib import suppress
from pathlib import Path

from wheelyard.deploy.install.sdists import build_with_uv
from wheelyard.deploy.probe.describe import describe_machine
from wheelyard.errors import CheckFailedError, MissingPrerequisiteError, WheelyardError
from wheelyard.index.client import Index
from wheelyard.pipeline.run import build_wheels
from wheelyard.platforms.machine import Machine
from wheelyard.platforms.targets import target_of_wheel
from wheelyard.progress import Progress, timed_step
from wheelyard.project.sources.sdist import unpack_sdist

_NATIVE_SOURCES = frozenset({".c", ".cc", ".cpp", ".cxx", ".cu", ".pyx", ".rs", ".f", ".f90", ".m", ".mm"})
_NOTHING_COMPILED = "which has no native code"


def build_dependency(sdist: Path, scratch: Path, machine: Machine, private: Index | None, progress: Progress) -> Path:
    """Its sources tell which way to try first; only the wheel tells whether it is pure."""

    def pure() -> Path | None:
        with timed_step(progress, "bundle", f"build {sdist.name}", []):
            here = describe_machine(gpu="none")
            wheel = build_with_uv(sdist, scratch / "pure", Path(sys.executable), here, private, progress)
        return wheel if wheel.name.endswith("-none-any.whl") else None

    if not _has_native_sources(sdist, scratch / "sources"):
        return pure() or _native(sdist, scratch / "native", machine, progress)
    try:
        return _native(sdist, scratch / "native", machine, progress)
    except WheelyardError as error:
        # A pure project may carry C files as examples or test data.
        if isinstance(error, MissingPrerequisiteError) or _NOTHING_COMPILED in error.cause:
            with suppress(CheckFailedError):
                if wheel := pure():
                    return wheel
        raise


def _has_native_sources(sdist: Path, folder: Path) -> bool:
    # Old sdists may be zip files, which only uv unpacks.
    if sdist.suffix == ".zip":
        return False
    folder.mkdir()
    return any(path.suffix.lower() in _NATIVE_SOURCES for path in unpack_sdist(sdist, folder).rglob("*"))


def _native(sdist: Path, folder: Path, machine: Machine, progress: Progress) -> Path:
    mend = "Build it with `wheelyard build`, which takes libraries and settings, and put the wheel in --index."
    # A probed Linux machine's first tag is plain, and does not tell its C library.
    platforms = [tag.rpartition("-")[2] for tag in machine.tags if not tag.endswith("-any")]
    target = target_of_wheel(sorted(platforms, key=lambda platform: platform.startswith("linux_")))
    if not target:
        raise CheckFailedError(f"{sdist.name} has native code, and {platforms[0]} is none of wheelyard's targets.")
    python = machine.markers["python_version"] + "t" * machine.tags[0].split("-")[1].endswith("t")
    results = build_wheels(sdist, targets=[target.name], pythons=[python], output=folder, test=False, progress=progress)
    if wheel := next((result.wheel for result in results if result.wheel), None):
        return wheel
    error, log = results[0].error or CheckFailedError(""), results[0].log
    kind = MissingPrerequisiteError if isinstance(error, MissingPrerequisiteError) else CheckFailedError
    raise kind(
        f"{sdist.name} could not be built for {target.name}. {error}" + (f"\nIts log is {log}" if log else ""), mend
    )
