"""The code that a split keeps although its GPUs do not use it, and why."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from wheelyard.gpu.arch import GpuSet
from wheelyard.gpu.compatibility import Fit, fit
from wheelyard.gpu.library import GpuLibrary
from wheelyard.gpu.split.outputs import Output


@dataclass(frozen=True, kw_only=True)
class KeptCode:
    member: str
    # As installed.
    size: int
    why: str


def kept_for_others(output: Output) -> tuple[KeptCode, ...]:
    sizes: Counter[tuple[str, str]] = Counter()
    for member in output.copied.values() if output.wanted else ():
        assert output.wanted is not None
        if library := output.source.wheel.members[member].library:
            for why, size in _leftovers(library, output.wanted, edited=member in output.source.editable):
                sizes[member, why] += size
    return tuple(KeptCode(member=member, size=size, why=why) for (member, why), size in sizes.most_common() if size)


def _leftovers(library: GpuLibrary, wanted: GpuSet, *, edited: bool) -> Iterator[tuple[str, int]]:
    yield "it lies outside the standard sections, where nothing is edited, and may be for any GPU", library.hidden_size
    for container in (each for each in library.containers if each.offset not in library.empty):
        needed = library.needed_entries(container, wanted)
        if container.entries is None:
            yield "its format is not known", container.size
        elif not edited:
            yield "the library is left whole", sum(each.size for each in {*container.entries} - {*needed})
        elif not needed:
            kept, stub = library.kept(container, wanted)
            yield "stubs with no kernel, as a container with nothing for the GPU must hold something", len(stub)
            yield "a container with nothing for the GPU keeps its smallest entry", sum(each.size for each in kept)
        for entry in needed if edited else ():
            if not (code := library.code(entry)):
                yield "its format is not known", entry.size
            elif max(fit(code, gpu) for gpu in wanted.gpus) == Fit.DOUBTFUL:
                yield "reports conflict on whether the GPU runs it", entry.size
