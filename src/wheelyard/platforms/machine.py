"""The machine that wheels are chosen for. It is what a profile holds: see docs/reference/formats.md."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

FORMAT_VERSION = 1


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
