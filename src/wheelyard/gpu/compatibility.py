"""Does this code run on that GPU? The one rule, with the standard library alone, so that an installer can embed it.

A GPU is its compute capability as a number: 86 is 8.6, and 120 is 12.0. A CUDA version is (major, minor).
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

Version = tuple[int, int]

KNOWN_GPUS = (
    30, 32, 35, 37, 50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 88, 89, 90, 100, 101, 103, 107, 110, 120, 121,
)  # fmt: skip
TEGRA_GPUS = frozenset({32, 53, 62, 72, 87, 88, 101, 110})
# One GPU, which CUDA 13 renamed.
RENAMED_GPUS = {101: 110, 110: 101}
# NVIDIA's guide says that 10.0 and 10.3 machine code runs on 10.7, and its linker refuses it.
_DISPUTED = frozenset({(100, 107), (103, 107)})
_ZSTD_NEEDS = (12, 4)
# Of lists of architectures in one library. PyTorch and ONNX Runtime have 3; cuSPARSELt has 10, and cuBLASLt 14.
_MOST_LISTS_OF_ONE_BUILD = 6
# The first driver branch that supports each CUDA version.
DRIVER_BRANCHES = {
    (9, 0): 384, (10, 0): 410, (10, 1): 418, (10, 2): 440,
    (11, 0): 450, (11, 1): 455, (11, 2): 460, (11, 3): 465, (11, 4): 470, (11, 5): 495, (11, 6): 510, (11, 7): 515,
    (11, 8): 520, (12, 0): 525, (12, 1): 530, (12, 2): 535, (12, 3): 545, (12, 4): 550, (12, 5): 555, (12, 6): 560,
    (12, 7): 565, (12, 8): 570, (12, 9): 575, (13, 0): 580, (13, 1): 590, (13, 2): 595,
    (13, 3): 610,
}  # fmt: skip
# For Linux and for Windows, where the floor is not the branch's first release.
_EXACT_DRIVERS = {(11, 0): ("450.80.02", "452.39"), (12, 0): ("525.60.13", "528.33")}


class Fit(IntEnum):
    """How a GPU runs something; more is better."""

    NO = 0
    # Reports conflict: never chosen automatically, and never the reason to drop other code.
    DOUBTFUL = 1
    PTX = 2
    MACHINE_CODE = 3


@dataclass(frozen=True, order=True)
class Code:
    """One entry of a fat binary. `suffix` is `a` for exactly this GPU, `f` for its family, or empty."""

    kind: Literal["cubin", "ptx", "lto"]
    sm: int
    suffix: str = ""
    # (0, 0) where it is not known.
    toolkit: Version = (0, 0)
    zstd: bool = False

    def __str__(self) -> str:
        prefix = {"cubin": "sm", "ptx": "compute", "lto": "lto"}[self.kind]
        return f"{prefix}_{self.sm}{self.suffix}"


def lowest_cuda(code: Code) -> Version:
    """The CUDA version that a driver must support. From 11 on, machine code needs only its major version."""
    needed = (code.toolkit[0], 0) if code.kind == "cubin" and code.toolkit >= (11, 0) else code.toolkit
    return max(needed, _ZSTD_NEEDS) if code.zstd else needed


def driver_for(cuda: Version, *, windows: bool = False) -> str | None:
    """The lowest driver that supports this CUDA version, where it is known."""
    if cuda in _EXACT_DRIVERS:
        return _EXACT_DRIVERS[cuda][windows]
    return str(DRIVER_BRANCHES[cuda]) if cuda in DRIVER_BRANCHES else None


def cuda_of_driver(branch: int) -> Version | None:
    """The newest CUDA version that a driver, like 535, supports. None for one that is newer than those known."""
    if branch > max(DRIVER_BRANCHES.values()):
        return None
    return max((cuda for cuda, first in DRIVER_BRANCHES.items() if first <= branch), default=(0, 0))


def _reaches(code: Code, gpu: int) -> bool | None:
    """Whether the code's architecture suits the GPU; None where that is in doubt."""
    if code.sm == gpu:
        return True
    if RENAMED_GPUS.get(code.sm) == gpu:
        return None
    if code.suffix == "a" or code.sm > gpu:
        return False
    if code.kind != "cubin" and not code.suffix:
        return True
    if code.sm // 10 != gpu // 10 or code.sm in TEGRA_GPUS or (code.suffix and gpu in TEGRA_GPUS):
        return False
    return None if code.kind == "cubin" and (gpu in TEGRA_GPUS or (code.sm, gpu) in _DISPUTED) else True


def fit(code: Code, gpu: int, driver_cuda: Version | None = None) -> Fit:
    """LTO code is for a linker, so no GPU runs it as it is. With no `driver_cuda`, any driver is assumed."""
    reaches = _reaches(code, gpu)
    if reaches is False or code.kind == "lto" or (driver_cuda is not None and driver_cuda < lowest_cuda(code)):
        return Fit.NO
    if reaches is None:
        return Fit.DOUBTFUL
    return Fit.MACHINE_CODE if code.kind == "cubin" else Fit.PTX


def container_fit(codes: Iterable[Code], gpu: int, driver_cuda: Version | None = None) -> Fit:
    return max((fit(code, gpu, driver_cuda) for code in codes), default=Fit.NO)


def loses_code(before: Iterable[Code], after: Iterable[Code], gpu: int) -> bool:
    """Whether a container that ran on the GPU no longer does. PTX is as good as machine code for that."""
    return container_fit(after, gpu) < min(container_fit(before, gpu), Fit.PTX)


def needed_codes(codes: Sequence[Code], gpu: int, *, with_ptx: bool = False) -> set[Code]:
    """What a container must keep for this GPU: the best cubin, the best PTX if it is nearer, and usable LTO code.

    Entries that tie, as sm_90 and sm_90a do, all stay. Where a match is in doubt, every candidate and the PTX stay.
    """

    def best(wanted: Fit) -> set[Code]:
        usable = [code for code in codes if fit(code, gpu) == wanted]
        highest = max((code.sm for code in usable), default=0)
        return {code for code in usable if code.sm == highest}

    cubins = best(Fit.MACHINE_CODE)
    doubtful = set() if any(code.sm == gpu for code in cubins) else {c for c in codes if fit(c, gpu) == Fit.DOUBTFUL}
    # NVIDIA's linker takes PTX for 8.6 before machine code for 8.0, so such PTX stays too.
    ptx = {code for code in best(Fit.PTX) if with_ptx or doubtful or all(code.sm > cubin.sm for cubin in cubins)}
    return cubins | doubtful | ptx | {code for code in codes if code.kind == "lto" and _reaches(code, gpu) is not False}


def library_fit(containers: Sequence[Sequence[Code]], gpu: int, driver_cuda: Version | None = None) -> Fit:
    """How a library runs on a GPU, from the codes of each of its containers.

    Libraries keep special kernels in containers of their own, for some GPUs only. So a library runs if at least half
    of its containers with several architectures do; or, where each has one architecture, if any does. One with many
    lists of architectures has kernels for each GPU and picks among them, so there too one container is enough.
    """
    counts = Counter(map(tuple, containers))
    runnable = [codes for codes in counts if any(code.kind != "lto" for code in codes)]
    general = [codes for codes in runnable if len({code.sm for code in codes}) > 1]
    each = ([container_fit(codes, gpu, driver_cuda)] * counts[codes] for codes in general or runnable)
    fits = sorted(itertools.chain.from_iterable(each), reverse=True)
    if not general or len({frozenset(code.sm for code in codes) for codes in general}) > _MOST_LISTS_OF_ONE_BUILD:
        return fits[0] if fits else Fit.NO
    return fits[(len(fits) - 1) // 2]


def summed_up_fit(
    codes: Iterable[Code], runs_on: Sequence[str], needs: str | None, gpu: int, driver_cuda: Version | None = None
) -> Fit:
    """How a wheel runs on a GPU, from the `codes`, `runs_on` and `lowest_cuda` that sum it up in wheelyard.json."""
    if driver_cuda is not None and needs and driver_cuda < tuple(map(int, needs.split("."))):
        return Fit.NO
    how = container_fit(codes, gpu, driver_cuda)
    listed = f"{gpu // 10}.{gpu % 10}" in runs_on or gpu > max(KNOWN_GPUS)
    return how if listed else min(how, Fit.DOUBTFUL)
