"""The machine that wheels are chosen for. It is what a profile holds: see docs/reference/formats.md."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from wheelyard.platforms.cpus import I686
from wheelyard.platforms.floors import dotted
from wheelyard.platforms.interpreter import Interpreter
from wheelyard.platforms.standalone.platform_tags import glibc_platforms, macos_platforms, musl_platforms
from wheelyard.platforms.systems import GLIBC, LIBSYSTEM, MACOS, MUSL, UCRT
from wheelyard.platforms.targets import Target

FORMAT_VERSION = 1
_NEWER_MACOS = (12, 13, 14)


@dataclass(frozen=True, kw_only=True)
class Gpu:
    # Like "8.6".
    capability: str
    name: str | None = None
    # False if CUDA_VISIBLE_DEVICES hides it.
    visible: bool = True


@dataclass(frozen=True, kw_only=True)
class Driver:
    # Like "580.65.06", where it is known.
    version: str | None = None
    # The newest CUDA that it supports, like "13.0".
    cuda: str | None = None


@dataclass(frozen=True, kw_only=True)
class Machine:
    format_version: int = FORMAT_VERSION
    # The wheel tags that its Python takes, best first.
    tags: tuple[str, ...]
    # Every variable of PEP 508's markers but `extra`.
    markers: Mapping[str, str]
    libc: str | None = None
    page_size: int | None = None
    gpus: tuple[Gpu, ...] = ()
    driver: Driver | None = None
    # Why the GPUs are not known, as when the driver is broken, and the mend. This is not "no GPU".
    gpu_problem: str | None = None

    def capabilities(self, *, with_hidden: bool = False) -> tuple[int, ...]:
        return tuple(sorted({int(gpu.capability.replace(".", "")) for gpu in self.gpus if gpu.visible or with_hidden}))

    @property
    def driver_cuda(self) -> tuple[int, int] | None:
        if not self.driver or not self.driver.cuda:
            return None
        major, minor = self.driver.cuda.split(".")
        return int(major), int(minor)


def oldest_machine(target: Target, python: Interpreter, more_platforms: Iterable[str] = ()) -> Machine:
    """The oldest system that the target's wheels run on. It takes `more_platforms` as a last resort."""
    libc = f"{target.libc.name} {dotted(target.floor)}" if target.libc in (GLIBC, MUSL) else None
    # A 32-bit Python names the CPU that Windows has, and that is nearly always a 64-bit one.
    on_64_bits = {"platform_machine": "AMD64"} if (target.libc, target.cpu) == (UCRT, I686) else {}
    machine = Machine(tags=(), markers=target.markers | on_64_bits, libc=libc)
    return with_python(machine, python, [*oldest_platforms(target), *more_platforms])


def oldest_platforms(target: Target) -> list[str]:
    """The platform tags of that system, best first."""
    if target.libc == GLIBC:
        return glibc_platforms(target.machine, target.floor[1])
    if target.libc == MUSL:
        return musl_platforms(target.machine, target.floor[1])
    if target.libc == LIBSYSTEM:
        return list(dict.fromkeys(macos_platforms(target.machine, *target.floor)))
    assert target.libc == UCRT, f"The tags of {target.libc.name} are not known."
    return [target.platform_tag]


def newer_macos_platforms(target: Target) -> list[str]:
    """For what only builds or tests a wheel: many projects have no wheel for the oldest macOS."""
    majors = _NEWER_MACOS if target.system == MACOS else ()
    return [tag for major in majors for tag in macos_platforms(target.machine, major, 0) if f"_{major}_0_" in tag]


def with_python(machine: Machine, python: Interpreter, platforms: Iterable[str]) -> Machine:
    tags = python.tags(list(dict.fromkeys(platforms)))
    return replace(machine, tags=tuple(map(str, tags)), markers={**machine.markers, **python.markers})
