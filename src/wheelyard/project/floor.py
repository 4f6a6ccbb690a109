"""The oldest glibc or macOS of a job, from wheelyard's keys and from what the project tells cibuildwheel."""

from __future__ import annotations

import os
import re
import shlex
from contextlib import suppress
from dataclasses import replace

from wheelyard.errors import BadInputError
from wheelyard.platforms.cpus import AARCH64, PPC64LE, RISCV64
from wheelyard.platforms.floors import (
    FIRST_APPLE_SILICON,
    GLIBC_IMAGES,
    Floor,
    dotted,
    find_glibc,
    find_macos,
    macos_floor_for,
    macos_version,
)
from wheelyard.platforms.systems import GLIBC, LIBSYSTEM
from wheelyard.platforms.targets import TARGETS, Target
from wheelyard.project.cibw.table import image_option, read_table
from wheelyard.project.job import Job
from wheelyard.project.model import Project

_VARIABLE = "MACOSX_DEPLOYMENT_TARGET"
# An alias, or PyPA's image in any registry, with any tag or digest.
_IMAGE = re.compile(r"(?P<alias>manylinux\w+)|(?:\S+/)?pypa/(?P<name>manylinux\w+)(?:[:@]\S+)?")
# No manylinux policy has an older one for this CPU.
_FIRST_RISCV = (2, 31)


def with_floor(project: Project, job: Job) -> Job:
    """The job's toolchain must have been chosen."""
    images = {image_option(target) for target in TARGETS if target.libc == GLIBC}
    config = replace(
        job.config,
        # The build is given the floor itself, which may be higher.
        environment={name: value for name, value in job.config.environment.items() if name != _VARIABLE},
        assignments=tuple(each for each in job.config.assignments if each.name != _VARIABLE),
        not_honoured=tuple(key for key in job.config.not_honoured if key not in images),
    )
    floor, origin, unmet = job.target.floor, None, None
    if job.target.libc == GLIBC:
        floor, origin, unmet = _glibc(project, job)
    elif job.target.libc == LIBSYSTEM:
        floor, origin, unmet = _macos(job)
    target = replace(job.target, floor=floor)
    return replace(
        job,
        target=target,
        floor_origin=origin,
        config=replace(config, not_honoured=tuple(sorted([*config.not_honoured, *filter(None, [unmet])]))),
        file_name=f"{job.file_name.rpartition('-')[0]}-{'.'.join(target.platform_tags)}.whl",
    )


def way_back(job: Job) -> str | None:
    """What to tell a project whose build fails below the default floor."""
    target, default = job.target, job.target.default_floor
    if target.floor >= default:
        return None
    key, name = ("glibc", "glibc") if target.libc == GLIBC else ("macos", "macOS")
    return (
        f"This build is for {name} {dotted(target.floor)}, because of {job.floor_origin}. If the project or a library "
        f'that it uses needs a newer one, set {key} = "{dotted(default)}" in [tool.wheelyard].'
    )


def _glibc(project: Project, job: Job) -> tuple[Floor, str | None, str | None]:
    """The floor, what set it, and what of cibuildwheel's table it does not meet."""
    target = job.target
    # zig's oldest for this CPU is 2.19, which no manylinux policy has.
    only_default = job.config.toolchain == "zig" and target.cpu == PPC64LE
    if job.config.glibc is not None:
        floor = max(find_glibc(job.config.glibc), _FIRST_RISCV if target.cpu == RISCV64 else (0, 0))
        if only_default and floor != target.floor:
            raise BadInputError(
                f"zig cannot build {target.name} for glibc {dotted(floor)}.",
                'Set glibc = "2.28" in [tool.wheelyard], or build it with GCC.',
            )
        return floor, "glibc in [tool.wheelyard]", None
    option = image_option(target)
    image = read_table(project, target, job.test_pythons[0]).value(option)
    if not image or job.builder == "cibuildwheel":
        return target.floor, None, None
    found = floor_of_image(str(image), target)
    if found is None or (only_default and found != target.floor):
        return target.floor, None, option
    return found, f"{option} in [tool.cibuildwheel]", None


def floor_of_image(image: str, target: Target) -> Floor | None:
    match = _IMAGE.fullmatch(image.strip())
    name = match and (match["alias"] or match["name"]).removesuffix(f"_{target.machine}")
    images = {target.default_floor: ""} | ({} if target.cpu == RISCV64 else GLIBC_IMAGES)
    return next((floor for floor, alias in images.items() if name in (alias, f"manylinux_2_{floor[1]}")), None)


def _macos(job: Job) -> tuple[Floor, str | None, str | None]:
    lowest = FIRST_APPLE_SILICON if job.target.cpu == AARCH64 else (0, 0)
    if job.config.macos is not None:
        return max(lowest, find_macos(job.config.macos)), "macos in [tool.wheelyard]", None
    if job.python and job.python.minor >= 14:
        # cibuildwheel raises it so too, and projects count on that.
        lowest = max(lowest, (10, 15))
    key, unmet = f"environment.{_VARIABLE}", None
    inherited = next((each.value for each in reversed(job.config.assignments) if each.name == _VARIABLE), None)
    if inherited is not None:
        # Its value may be known only to a shell.
        unmet = key
        with suppress(BadInputError, ValueError):
            asked = macos_version(" ".join(shlex.split(inherited)))
            floor = max(lowest, macos_floor_for(asked))
            unmet = f"{key} ({dotted(asked)} is raised to {dotted(floor)})" if floor > max(lowest, asked) else None
            return floor, f"{_VARIABLE} in [tool.cibuildwheel]", unmet
    # cibuildwheel lays its own table over the caller's variables.
    callers = {} if job.builder == "cibuildwheel" else os.environ
    for where, variables in (("[tool.wheelyard]", job.config.environment), ("the environment", callers)):
        if text := variables.get(_VARIABLE):
            try:
                return max(lowest, macos_floor_for(macos_version(text))), f"{_VARIABLE} in {where}", unmet
            except BadInputError as error:
                raise BadInputError(f"{_VARIABLE} in {where}: {error.cause}", error.mend) from error
    return job.target.floor, None, unmet
