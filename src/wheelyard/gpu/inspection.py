"""What is in a wheel: its binaries, its GPU code, where that runs, and how large its splits would be."""

from __future__ import annotations

import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from wheelyard.binary import MAGIC_SIZE, BinaryFacts, CorruptBinaryError, Format, Kind, may_be_binary, read_binary
from wheelyard.gpu.arch import GpuSet, dotted
from wheelyard.gpu.compatibility import KNOWN_GPUS, Fit, Version, container_fit, driver_for
from wheelyard.gpu.forecast import bytes_per_architecture, predicted_size
from wheelyard.gpu.library import (
    GpuLibrary,
    fit_of_all,
    fit_of_split,
    is_unknown,
    lowest_cuda_of_all,
    machine_code_gpus,
)
from wheelyard.gpu.licence import reason_to_keep_whole
from wheelyard.gpu.manifest import Manifest, read_manifest, was_kept_for
from wheelyard.gpu.scan import ScannedMember, ScannedWheel, scan_wheel
from wheelyard.gpu.workers import Workers

How = Literal["machine code", "PTX", "doubtful", "unknown", "not at all"]

_HOW: dict[Fit, How] = {
    Fit.MACHINE_CODE: "machine code",
    Fit.PTX: "PTX",
    Fit.DOUBTFUL: "doubtful",
    Fit.NO: "not at all",
}
_SPOOLED_FROM = 2**23


@dataclass(frozen=True, kw_only=True)
class InspectedBinary:
    member: str
    format: Format
    cpu: str
    kind: Kind
    size: int
    packed_size: int
    needs: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class CodeSize:
    # Like sm_86 or compute_120.
    architecture: str
    size: int
    # Estimated, as a member is packed as a whole.
    packed_size: int


@dataclass(frozen=True, kw_only=True)
class GpuFit:
    how: How
    # What the driver must support; None where that is not known, or nothing runs.
    lowest_cuda: str | None
    lowest_driver: str | None
    # The containers that have code which this GPU runs, or may run.
    containers: int


@dataclass(frozen=True, kw_only=True)
class GpuCode:
    architectures: tuple[CodeSize, ...]
    toolkits: tuple[str, ...]
    # Those with machine code or PTX.
    containers: int
    # By compute capability, like "8.6".
    gpus: Mapping[str, GpuFit]


@dataclass(frozen=True, kw_only=True)
class InspectedLibrary:
    member: str
    code: GpuCode
    # Why a split would not prune it.
    left_whole: str | None


@dataclass(frozen=True, kw_only=True)
class Inspection:
    path: Path
    size: int
    installed_size: int
    binaries: tuple[InspectedBinary, ...]
    # Of the wheel as a whole; None if no library has GPU code.
    gpu: GpuCode | None
    libraries: tuple[InspectedLibrary, ...]
    # The predicted size of each drop-in split, by compute capability; empty if `split` would make none.
    splits: Mapping[str, int]
    notes: tuple[str, ...]


def inspect_wheel(path: str | Path) -> Inspection:
    """Describe any wheel without running any of it. A damaged one raises BadInputError."""
    path, notes = Path(path), list[str]()
    with Workers() as workers, scan_wheel(path, workers) as wheel:
        binaries = tuple(filter(None, (_binary(wheel, member, notes) for member in wheel.members)))
        libraries, metadata = wheel.libraries, wheel.reader.metadata
        manifest = read_manifest(wheel.reader)
        installed_size = sum(member.size for member in wheel.reader.members.values())
    if others := [name for name, member in wheel.members.items() if member.other_gpu_code or _hides_code(member)]:
        more = f" and {len(others) - 1} more" if others[1:] else ""
        notes.append(f"GPU code outside the standard sections is neither counted nor split: {others[0]}{more}.")
        notes += [] if libraries else ["Which GPUs the wheel runs on is unknown."]
    size, built_for = path.stat().st_size, [gpu for gpu in machine_code_gpus(libraries) if was_kept_for(manifest, gpu)]
    gpus = sorted({*KNOWN_GPUS, *built_for})
    whole = {each.member: reason_to_keep_whole(each, metadata, signed=False, licensed=False) for each in libraries}
    editable = [library for library in libraries if not whole[library.member]]
    return Inspection(
        path=path,
        size=size,
        installed_size=installed_size,
        binaries=binaries,
        gpu=_gpu_code(libraries, gpus, manifest, is_whole_wheel=True) if libraries else None,
        libraries=tuple(
            InspectedLibrary(member=each.member, code=_gpu_code([each], gpus, manifest), left_whole=whole[each.member])
            for each in libraries
        ),
        splits={dotted(gpu): predicted_size(size, editable, GpuSet((gpu,))) for gpu in built_for if editable},
        notes=tuple(notes),
    )


def _hides_code(member: ScannedMember) -> bool:
    return bool(member.library and member.library.hidden_size)


def _binary(wheel: ScannedWheel, name: str, notes: list[str]) -> InspectedBinary | None:
    try:
        facts = _facts(wheel, name)
    except CorruptBinaryError as error:
        notes.append(f"{name} is not listed. {error.cause}")
        return None
    if facts is None:
        return None
    member = wheel.reader.members[name]
    return InspectedBinary(
        member=name,
        format=facts.format,
        cpu=facts.arch,
        kind=facts.kind,
        size=member.size,
        packed_size=member.compressed_size,
        needs=facts.needed,
    )


def _facts(wheel: ScannedWheel, name: str) -> BinaryFacts | None:
    # The scan keeps the bytes of GPU libraries alone.
    if wheel.members[name].library:
        return read_binary(wheel.spool(name).region().file)
    with wheel.reader.open(name) as member:
        if not may_be_binary(member.read(MAGIC_SIZE)):
            return None
    with tempfile.SpooledTemporaryFile(_SPOOLED_FROM) as file:
        for chunk in wheel.reader.chunks(name):
            file.write(chunk)
        return read_binary(file)


def _gpu_code(
    libraries: Sequence[GpuLibrary], gpus: Iterable[int], manifest: Manifest | None, *, is_whole_wheel: bool = False
) -> GpuCode:
    every = Counter(codes for library in libraries for codes in library.container_codes)
    runnable = {codes: count for codes, count in every.items() if any(code.kind != "lto" for code in codes)}
    windows = any(library.layout.format == "pe" for library in libraries)

    def gpu_fit(gpu: int) -> GpuFit:
        fit = fit_of_all(libraries, gpu)
        if fit > Fit.DOUBTFUL and not was_kept_for(manifest, gpu):
            fit = Fit.NO
        elif manifest and manifest.gpu and dotted(gpu) in manifest.gpu.runs_on and is_whole_wheel:
            fit = fit_of_split(libraries, gpu)
        cuda = lowest_cuda_of_all(libraries, gpu) if fit > Fit.NO else (0, 0)
        return GpuFit(
            how="unknown" if fit == Fit.NO and is_unknown(libraries) else _HOW[fit],
            lowest_cuda=_version(cuda) if any(cuda) else None,
            lowest_driver=driver_for(cuda, windows=windows),
            containers=sum(count for codes, count in runnable.items() if container_fit(codes, gpu) > Fit.NO),
        )

    packed = bytes_per_architecture(libraries, packed=True)
    known = {code for codes in runnable for code in codes if code.kind != "lto" and any(code.toolkit)}
    # PTX tells only the first toolkit with its instruction set.
    toolkits = {code.toolkit for code in known if code.kind == "cubin"} or {code.toolkit for code in known}
    return GpuCode(
        architectures=tuple(
            CodeSize(architecture=name, size=size, packed_size=packed[name])
            for name, size in bytes_per_architecture(libraries, packed=False).items()
        ),
        toolkits=tuple(map(_version, sorted(toolkits))),
        containers=sum(runnable.values()),
        gpus={dotted(gpu): gpu_fit(gpu) for gpu in gpus},
    )


def _version(version: Version) -> str:
    return "{}.{}".format(*version)
