"""Summing up which GPUs a wheel runs on, in a form that an index can hold and an installer can judge."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from wheelyard.gpu.arch import dotted
from wheelyard.gpu.compatibility import KNOWN_GPUS, Code, Fit, driver_for, fit, lowest_cuda, needed_codes
from wheelyard.gpu.library import (
    GpuLibrary,
    fit_of_all,
    fit_of_split,
    is_unknown,
    lowest_cuda_of_all,
    machine_code_gpus,
)
from wheelyard.gpu.manifest import GpuSupport
from wheelyard.gpu.scan import scan_wheel
from wheelyard.gpu.workers import Workers

# Stands for every GPU after the known ones.
LATER_GPU = 990


def deciding_codes(libraries: Sequence[GpuLibrary], gpus: Iterable[int]) -> tuple[Code, ...]:
    """For each GPU, the code in use that asks most of the driver: one container that runs as the whole wheel does."""
    containers = {codes for library in libraries for codes in library.container_codes}
    deciding = set()
    for gpu in gpus:
        how, floor = fit_of_split(libraries, gpu), lowest_cuda_of_all(libraries, gpu)
        used = [code for codes in containers for code in needed_codes(codes, gpu) if fit(code, gpu) == how]
        if used and how > Fit.NO:
            # Code above the floor is in a library that another stands in for.
            deciding.add(max(used, key=lambda code: (lowest_cuda(code) <= floor, lowest_cuda(code), code)))
    return tuple(sorted(deciding))


def support_of_whole(wheel: Path) -> GpuSupport | None:
    """Of a wheel that is no split. None if it has no code that a GPU runs, or if where it runs is not known."""
    with Workers() as workers, scan_wheel(wheel, workers) as scanned:
        libraries = scanned.libraries
    built_for = machine_code_gpus(libraries)
    served = [gpu for gpu in sorted({*KNOWN_GPUS, *built_for}) if fit_of_all(libraries, gpu) > Fit.DOUBTFUL]
    if not served or is_unknown(libraries):
        return None
    cuda = min(lowest_cuda_of_all(libraries, gpu) for gpu in served)
    return GpuSupport(
        architectures=tuple(map(dotted, built_for)),
        runs_on=tuple(map(dotted, served)),
        lowest_cuda="{}.{}".format(*cuda) if any(cuda) else None,
        lowest_driver=driver_for(cuda, windows=any(library.layout.format == "pe" for library in libraries)),
        codes=deciding_codes(libraries, [*served, *([LATER_GPU] if fit_of_all(libraries, LATER_GPU) else [])]),
    )


def has_gpu_code(wheel: Path) -> bool:
    """Also where it cannot be judged."""
    with Workers() as workers, scan_wheel(wheel, workers) as scanned:
        return any(member.library or member.other_gpu_code for member in scanned.members.values())
