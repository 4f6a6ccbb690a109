"""The GPU code of one library."""

from __future__ import annotations

import bisect
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from wheelyard.binary import fatbin
from wheelyard.binary.fatbin import Container, Entry
from wheelyard.binary.gpu_sections import GpuLayout
from wheelyard.gpu.arch import GpuSet
from wheelyard.gpu.compatibility import (
    Code,
    Fit,
    Version,
    container_fit,
    library_fit,
    lowest_cuda,
    needed_codes,
    wheel_fit,
)
from wheelyard.gpu.toolkit import UNKNOWN, toolkit_of_cubin, toolkit_of_ptx

_KINDS: dict[int, Literal["cubin", "ptx", "lto"]] = {fatbin.CUBIN: "cubin", fatbin.PTX: "ptx", fatbin.LTO: "lto"}
# What tells apart libraries that stand in for each other: libx_cuda118.so and libx_cuda126.so, or sm80/ and sm90/.
_VARIANT_MARK = re.compile(r"(?<![a-z])(?:cuda|cu|sm)[_-]?\d+(?:[._]\d+)?[af]?", re.IGNORECASE)
_SAMPLED_CUBINS = 3


@dataclass(frozen=True, kw_only=True)
class GpuLibrary:
    member: str
    size: int
    layout: GpuLayout
    containers: tuple[Container, ...]
    # The toolkit of the cubins, by their architecture.
    toolkits: Mapping[int, Version]
    # Pairs of an offset in the library and the same place in its packed bytes, from (0, 0) to both ends.
    packing: Sequence[tuple[int, int]]

    def code(self, entry: Entry) -> Code | None:
        """None for a kind of entry that is not known."""
        if entry.kind not in _KINDS:
            return None
        toolkit = toolkit_of_ptx(entry) if entry.kind == fatbin.PTX else self.toolkits.get(entry.sm, UNKNOWN)
        return Code(_KINDS[entry.kind], entry.sm, entry.suffix, toolkit, bool(entry.flags & fatbin.ZSTD_FLAG))

    def codes(self, entries: Iterable[Entry] | None) -> tuple[Code, ...]:
        return tuple(filter(None, map(self.code, entries or ())))

    @cached_property
    def container_codes(self) -> tuple[tuple[Code, ...], ...]:
        return tuple(self.codes(container.entries) for container in self.containers)

    @property
    def signed(self) -> bool:
        return bool(self.layout.pe and self.layout.pe.certificate)

    def entries(self) -> Iterator[Entry]:
        return (entry for container in self.containers for entry in container.entries or ())

    def fit(self, gpu: int, driver_cuda: Version | None = None) -> Fit:
        return library_fit(self.container_codes, gpu, driver_cuda)

    def lowest_cuda(self, gpu: int) -> Version:
        """What the driver must support for the code that this GPU would use."""
        # PTX that is kept beside fitting machine code is for a linker, and asks nothing of the driver.
        used = (
            code
            for codes in set(self.container_codes)
            for code in needed_codes(codes, gpu)
            if code.kind == "cubin" or (code.kind == "ptx" and container_fit(codes, gpu) < Fit.MACHINE_CODE)
        )
        return max(map(lowest_cuda, used), default=UNKNOWN)

    def kept_entries(self, container: Container, wanted: GpuSet) -> tuple[Entry, ...]:
        entries = container.entries or ()
        codes = self.codes(entries)
        needed = {code for gpu in wanted.gpus for code in needed_codes(codes, gpu, with_ptx=wanted.with_ptx)}
        if wanted.with_ptx:
            # The best PTX may be like compute_90a, which no later GPU runs.
            portable = [code for code in codes if code.kind == "ptx" and not code.suffix]
            needed.update(*(needed_codes(portable, gpu) for gpu in wanted.gpus))
        kept = tuple(entry for entry in entries if entry.kind not in _KINDS or self.code(entry) in needed)
        # With nothing for this GPU the driver says "no kernel image", which libraries expect. What it says to an
        # empty container is not documented, so the smallest entry stays.
        return kept or tuple(sorted(entries, key=lambda entry: entry.size)[:1])

    def packed_size(self, start: int, end: int) -> float:
        """About what these bytes take in the wheel."""
        return self._packed_offset(end) - self._packed_offset(start)

    def _packed_offset(self, offset: int) -> float:
        index = min(bisect.bisect_right(self.packing, offset, key=lambda pair: pair[0]), len(self.packing) - 1)
        (before, packed_before), (after, packed_after) = self.packing[index - 1], self.packing[index]
        return packed_before + (packed_after - packed_before) * (offset - before) / max(after - before, 1)


def sample_toolkits(containers: Iterable[Container], read_at: fatbin.ReadAt) -> dict[int, Version]:
    """The newest toolkit among a few small cubins of each architecture: unpacking them all takes minutes."""
    cubins: dict[int, list[Entry]] = {}
    for entry in (entry for container in containers for entry in container.entries or ()):
        if entry.kind == fatbin.CUBIN:
            cubins.setdefault(entry.sm, []).append(entry)
    return {
        sm: max(toolkit_of_cubin(e, read_at) for e in sorted(entries, key=lambda e: e.size)[:_SAMPLED_CUBINS])
        for sm, entries in cubins.items()
    }


def alternatives(libraries: Iterable[GpuLibrary]) -> list[list[GpuLibrary]]:
    """The libraries, with those that stand in for each other in one group. Those that no GPU runs are left out."""
    groups: dict[str, list[GpuLibrary]] = {}
    for library in libraries:
        if any(code.kind != "lto" for codes in library.container_codes for code in codes):
            groups.setdefault(_VARIANT_MARK.sub("*", library.member), []).append(library)
    return list(groups.values())


def fit_of_all(libraries: Iterable[GpuLibrary], gpu: int, driver_cuda: Version | None = None) -> Fit:
    return wheel_fit([library.fit(gpu, driver_cuda) for library in group] for group in alternatives(libraries))


def lowest_cuda_of_all(libraries: Iterable[GpuLibrary], gpu: int) -> Version:
    """What the driver must support for the wheel to run on this GPU."""
    floors = (
        min((library.lowest_cuda(gpu) for library in group if library.fit(gpu) > Fit.NO), default=UNKNOWN)
        for group in alternatives(libraries)
    )
    return max(floors, default=UNKNOWN)


def machine_code_gpus(libraries: Iterable[GpuLibrary]) -> list[int]:
    return sorted({entry.sm for library in libraries for entry in library.entries() if entry.kind == fatbin.CUBIN})
