"""The GPU code of one library."""

from __future__ import annotations

import bisect
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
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
)
from wheelyard.gpu.stubs import StubKey, key_of
from wheelyard.gpu.toolkit import UNKNOWN, toolkit_of_cubin, toolkit_of_ptx

_KINDS: dict[int, Literal["cubin", "ptx", "lto"]] = {fatbin.CUBIN: "cubin", fatbin.PTX: "ptx", fatbin.LTO: "lto"}
# What tells apart libraries that stand in for each other: libx_cuda118.so and libx_cuda126.so, or sm80/ and sm90/.
_VARIANT_MARK = re.compile(r"(?<![a-z])(?:cuda|cu|sm)[_-]?\d+(?:[._]\d+)?[af]?", re.IGNORECASE)
_SAMPLED_CUBINS = 3
# Libraries with up to this share of a wheel's GPU code are taken for features, as PyTorch's linear algebra is.
_SHARE_OF_FEATURES = 0.25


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
    # The offsets of the containers that have no kernel, and so say nothing of where it runs.
    empty: frozenset[int] = frozenset()
    stubs: Mapping[StubKey, bytes] = field(default_factory=dict)
    # The bytes of the containers outside the standard sections, which are neither judged nor edited.
    hidden_size: int = 0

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
        return tuple(() if each.offset in self.empty else self.codes(each.entries) for each in self.containers)

    @cached_property
    def code_size(self) -> int:
        return sum(container.size for container in self.containers)

    @property
    def mostly_hidden(self) -> bool:
        """It may run on GPUs that the code which can be seen does not."""
        return self.hidden_size > self.code_size

    @property
    def signed(self) -> bool:
        return bool(self.layout.pe and self.layout.pe.certificate)

    def entries(self) -> Iterator[Entry]:
        return (entry for container in self.containers for entry in container.entries or ())

    def fit(self, gpu: int, driver_cuda: Version | None = None) -> Fit:
        if (gpu, driver_cuda) not in self._fits:
            self._fits[gpu, driver_cuda] = library_fit(self.container_codes, gpu, driver_cuda)
        return self._fits[gpu, driver_cuda]

    @cached_property
    def _fits(self) -> dict[tuple[int, Version | None], Fit]:
        return {}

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

    def needed_entries(self, container: Container, wanted: GpuSet) -> tuple[Entry, ...]:
        """With those of an unknown kind."""
        entries = container.entries or ()
        needed = kept_codes(self.codes(entries), wanted)
        return tuple(entry for entry in entries if entry.kind not in _KINDS or self.code(entry) in needed)

    def kept(self, container: Container, wanted: GpuSet) -> tuple[tuple[Entry, ...], bytes]:
        """The entries that a split keeps; or none, and the stub that it puts in their place."""
        if (needed := self.needed_entries(container, wanted)) or not container.entries:
            return needed, b""
        # With nothing for this GPU the driver says "no kernel image", which libraries expect. What it says to an
        # empty container is not documented, so an entry for another GPU stays.
        smallest = min(container.entries, key=lambda entry: entry.size)
        stub = self.stubs.get(key_of(smallest), b"")
        return (
            ((), stub) if 0 < len(stub) < smallest.size and container.offset not in self.empty else ((smallest,), b"")
        )

    def kept_entries(self, container: Container, wanted: GpuSet) -> tuple[Entry, ...]:
        return self.kept(container, wanted)[0]

    def packed_size(self, start: int, end: int) -> float:
        """About what these bytes take in the wheel."""
        return self._packed_offset(end) - self._packed_offset(start)

    def _packed_offset(self, offset: int) -> float:
        index = min(bisect.bisect_right(self.packing, offset, key=lambda pair: pair[0]), len(self.packing) - 1)
        (before, packed_before), (after, packed_after) = self.packing[index - 1], self.packing[index]
        return packed_before + (packed_after - packed_before) * (offset - before) / max(after - before, 1)


@lru_cache(maxsize=1024)
def kept_codes(codes: tuple[Code, ...], wanted: GpuSet) -> frozenset[Code]:
    needed = {code for gpu in wanted.gpus for code in needed_codes(codes, gpu, with_ptx=wanted.with_ptx)}
    if wanted.with_ptx:
        # The best PTX may be like compute_90a, which no later GPU runs.
        portable = [code for code in codes if code.kind == "ptx" and not code.suffix]
        needed.update(*(needed_codes(portable, gpu) for gpu in wanted.gpus))
    return frozenset(needed)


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
    """Every library must run, but for small ones and those that hide their code. Of alternatives, one is enough."""
    groups = [group for group in alternatives(libraries) if not group[0].mostly_hidden] or alternatives(libraries)
    judged = [(max(each.fit(gpu, driver_cuda) for each in group), group[0].code_size) for group in groups]
    lacking = sum(size for fit, size in judged if fit == Fit.NO)
    if lacking > _SHARE_OF_FEATURES * sum(size for _, size in judged):
        return Fit.NO
    return min((fit for fit, _ in judged if fit > Fit.NO), default=Fit.NO)


def fit_of_split(libraries: Sequence[GpuLibrary], gpu: int) -> Fit:
    """For a GPU that it is known to serve: what is left of a library may no longer show that it picks its kernels."""
    containers = {codes for library in libraries for codes in library.container_codes}
    return fit_of_all(libraries, gpu) or max((container_fit(codes, gpu) for codes in containers), default=Fit.NO)


def is_unknown(libraries: Iterable[GpuLibrary]) -> bool:
    """Whether too little of their code can be seen to say that they do not run on a GPU."""
    return all(library.mostly_hidden for library in libraries)


def lowest_cuda_of_all(libraries: Iterable[GpuLibrary], gpu: int) -> Version:
    """What the driver must support for the wheel to run on this GPU."""
    floors = (
        min((library.lowest_cuda(gpu) for library in group if library.fit(gpu) > Fit.NO), default=UNKNOWN)
        for group in alternatives(libraries)
    )
    return max(floors, default=UNKNOWN)


def machine_code_gpus(libraries: Iterable[GpuLibrary]) -> list[int]:
    codes = {code for library in libraries for each in set(library.container_codes) for code in each}
    return sorted({code.sm for code in codes if code.kind == "cubin"})
