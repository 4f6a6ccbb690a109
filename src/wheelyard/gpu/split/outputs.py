"""What a split will write, decided before any of it is written."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from email.message import Message
from functools import cached_property
from pathlib import Path
from typing import Literal

from wheelyard.gpu.arch import GpuSet, dotted
from wheelyard.gpu.compatibility import KNOWN_GPUS, Code, Fit, driver_for, loses_code
from wheelyard.gpu.library import GpuLibrary, fit_of_all, lowest_cuda_of_all
from wheelyard.gpu.manifest import MANIFEST, GpuSupport, Manifest, read_manifest, was_kept_for
from wheelyard.gpu.scan import ScannedWheel
from wheelyard.gpu.support import LATER_GPU, deciding_codes
from wheelyard.wheel import WheelName
from wheelyard.wheel.record import UNRECORDED_FILES

Role = Literal["drop-in", "part", "common", "whole"]
# The codes of containers, before a split and after it.
_Changes = set[tuple[tuple[Code, ...], tuple[Code, ...]]]


def _loses(changes: _Changes, gpu: int) -> bool:
    return any(loses_code(before, after, gpu) for before, after in changes)


@dataclass(frozen=True, kw_only=True, eq=False)
class Source:
    """An input wheel, and what is to become of it."""

    wheel: ScannedWheel
    sha256: str
    # The members to prune; any other GPU library stays whole.
    editable: frozenset[str] = frozenset()
    gpu_sets: Sequence[GpuSet] = ()

    @property
    def path(self) -> Path:
        return self.wheel.reader.path

    @property
    def name(self) -> WheelName:
        return self.wheel.reader.name

    @property
    def cuda_major(self) -> int:
        """The newest toolkit's; 0 if it is not known."""
        libraries = self.wheel.libraries
        return max((c.toolkit[0] for each in libraries for codes in each.container_codes for c in codes), default=0)

    @cached_property
    def manifest(self) -> Manifest | None:
        """The input's own, if it is a split already."""
        return read_manifest(self.wheel.reader)

    def was_kept_for(self, gpu: int) -> bool:
        return was_kept_for(self.manifest, gpu)

    def members(self) -> list[str]:
        """All but the files that describe this very wheel."""
        own = {f"{self.wheel.reader.dist_info}/{name}" for name in (*UNRECORDED_FILES, MANIFEST)}
        return [name for name in self.wheel.members if name not in own]

    def support(self, wanted: GpuSet) -> GpuSupport:
        libraries = self.wheel.libraries
        candidates = sorted(filter(self.was_kept_for, {*KNOWN_GPUS, *wanted.gpus}))
        pruned = [self._pruned(library, wanted) for library in libraries]
        changes = self._changes(wanted)

        def is_served(gpu: int) -> bool:
            return fit_of_all(libraries, gpu) > Fit.DOUBTFUL and not _loses(changes, gpu)

        cuda = max(lowest_cuda_of_all(libraries, gpu) for gpu in wanted.gpus)
        windows = any(library.layout.format == "pe" for library in libraries)
        served = list(filter(is_served, candidates))
        later = [LATER_GPU] if is_served(LATER_GPU) and self.was_kept_for(LATER_GPU) else []
        return GpuSupport(
            architectures=tuple(map(dotted, wanted.gpus)),
            runs_on=tuple(map(dotted, served)),
            lowest_cuda="{}.{}".format(*cuda) if any(cuda) else None,
            lowest_driver=driver_for(cuda, windows=windows),
            codes=deciding_codes(pruned, [*served, *later]),
        )

    def loses(self, wanted: GpuSet, gpu: int) -> bool:
        """Whether the whole wheel is for this GPU, and something that ran on it does not run in the split."""
        return fit_of_all(self.wheel.libraries, gpu) > Fit.NO and _loses(self._changes(wanted), gpu)

    def _changes(self, wanted: GpuSet) -> _Changes:
        return {
            pair
            for whole in self.wheel.libraries
            for pair in zip(whole.container_codes, self._pruned(whole, wanted).container_codes, strict=True)
        }

    def _pruned(self, library: GpuLibrary, wanted: GpuSet) -> GpuLibrary:
        if library.member not in self.editable:
            return library
        kept = (replace(each, entries=library.kept_entries(each, wanted)) for each in library.containers)
        return replace(library, containers=tuple(kept))


@dataclass(frozen=True, kw_only=True, eq=False)
class Output:
    # From the output folder.
    path: Path
    role: Role
    source: Source
    dist_info: str
    wanted: GpuSet | None = None
    support: GpuSupport | None = None
    # The source's members, by their names in the output.
    copied: Mapping[str, str] = field(default_factory=dict)
    # These take the place of any copied member of the same name.
    added: Mapping[str, bytes] = field(default_factory=dict)
    # It is the source's file, byte for byte.
    verbatim: bool = False

    def pruned_libraries(self) -> list[GpuLibrary]:
        chosen = self.source.editable & set(self.copied.values()) if self.wanted else set()
        return [library for library in self.source.wheel.libraries if library.member in chosen]


def header_file(fields: Iterable[tuple[str, str]], body: str = "") -> bytes:
    """METADATA or WHEEL. Values keep their own line breaks."""
    return ("".join(f"{key}: {value}\n" for key, value in fields) + (f"\n{body}" if body else "")).encode()


def fields_without(message: Message, *keys: str) -> list[tuple[str, str]]:
    return [(key, value) for key, value in message.raw_items() if key.lower() not in keys]
