"""GPU architectures as people and build systems spell them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from wheelyard.errors import BadInputError
from wheelyard.gpu.compatibility import KNOWN_GPUS

_SPELLING = re.compile(
    r"(?:(?P<prefix>sm|compute)[_-]?)?(?P<number>[1-9]\d?\.\d|[1-9]\d{1,2})"
    r"(?P<suffix>[af])?(?P<mode>\+ptx|-real|-virtual)?"
)
_MEND = "Write a compute capability like 8.6, 86 or sm_86. Put commas between wheels, and / between GPUs of one wheel."


@dataclass(frozen=True, order=True)
class Arch:
    sm: int
    suffix: str = ""
    machine_code: bool = True
    ptx: bool = False


@dataclass(frozen=True, order=True)
class GpuSet:
    """The GPUs that one split is for, lowest first."""

    gpus: tuple[int, ...]
    # Keep their PTX too, for GPUs that come later.
    with_ptx: bool = False

    @property
    def label(self) -> str:
        return "-".join(f"sm{gpu}" for gpu in self.gpus)

    def __str__(self) -> str:
        return "/".join(map(dotted, self.gpus)) + ("+PTX" if self.with_ptx else "")


def dotted(gpu: int) -> str:
    return f"{gpu // 10}.{gpu % 10}"


def parse_arch(text: str) -> Arch:
    match = _SPELLING.fullmatch(text.strip().lower())
    if not match:
        raise BadInputError(f"{text!r} is not a GPU architecture.", _MEND)
    sm = int(match["number"].replace(".", ""))
    # Later GPUs than the known ones are taken at their word.
    if sm not in KNOWN_GPUS and sm < max(KNOWN_GPUS):
        guess = f"Did you mean {sm}.0? " if sm * 10 in KNOWN_GPUS else ""
        raise BadInputError(
            f"No GPU has the compute capability {dotted(sm)} ({text!r}).",
            f"{guess}These exist: {', '.join(map(dotted, KNOWN_GPUS))}.",
        )
    virtual = match["mode"] == "-virtual" or match["prefix"] == "compute"
    return Arch(sm, match["suffix"] or "", machine_code=not virtual, ptx=virtual or match["mode"] == "+ptx")


def parse_archs(texts: Iterable[str]) -> tuple[Arch, ...]:
    """What to compile for. Spaces, commas and semicolons part the architectures of one text."""
    words = [word for text in texts for word in text.replace(";", " ").replace(",", " ").split()]
    if not words:
        raise BadInputError("No GPU architecture is named.", 'Give some, like ["8.6", "12.0+PTX"].')
    return tuple(map(parse_arch, words))


def _merged(archs: Iterable[Arch]) -> list[Arch]:
    merged: dict[tuple[int, str], Arch] = {}
    for arch in sorted(archs):
        same = merged.get((arch.sm, arch.suffix), arch)
        merged[arch.sm, arch.suffix] = Arch(
            arch.sm, arch.suffix, arch.machine_code or same.machine_code, arch.ptx or same.ptx
        )
    return list(merged.values())


def cmake_spelling(archs: Iterable[Arch]) -> str:
    modes = {(True, True): "", (True, False): "-real", (False, True): "-virtual"}
    return ";".join(f"{arch.sm}{arch.suffix}{modes[arch.machine_code, arch.ptx]}" for arch in _merged(archs))


def pytorch_spelling(archs: Iterable[Arch]) -> str:
    """It has no way to ask for PTX alone."""
    return ";".join(f"{dotted(arch.sm)}{arch.suffix}{'+PTX' if arch.ptx else ''}" for arch in _merged(archs))


def parse_gpu_sets(texts: Iterable[object]) -> tuple[GpuSet, ...]:
    """`7.5/12.0,8.6` is two sets. Each is given once, in order; a number is read as the text that it prints as."""
    sets: dict[tuple[int, ...], bool] = {}
    for text in map(str, texts):
        words = re.sub(r"\s*/\s*", "/", text).replace(";", " ").replace(",", " ").split()
        if not words:
            raise BadInputError(f"{text!r} names no GPU architecture.", _MEND)
        for word in words:
            # A split's own label, like sm75-sm120, reads back too.
            archs = [parse_arch(part) for part in re.split(r"/|-(?=sm)", word, flags=re.IGNORECASE)]
            gpus = tuple(sorted({arch.sm for arch in archs}))
            sets[gpus] = sets.get(gpus, False) or any(arch.ptx for arch in archs)
    return tuple(GpuSet(gpus, with_ptx) for gpus, with_ptx in sets.items())
