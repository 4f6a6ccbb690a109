"""What fills a wheel, and how large its splits would be."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from wheelyard.gpu.arch import GpuSet
from wheelyard.gpu.library import GpuLibrary, machine_code_gpus
from wheelyard.gpu.prune import predicted_saving
from wheelyard.sizes import format_size


def bytes_per_architecture(libraries: Iterable[GpuLibrary], *, packed: bool) -> dict[str, int]:
    """By names like sm_86 and compute_120, machine code first. `packed` counts what they take in the wheel."""
    sizes: Counter[tuple[object, ...]] = Counter()
    for library in libraries:
        for entry in library.entries():
            code = library.code(entry)
            key = (code.kind, code.sm, str(code)) if code else ("unknown", 0, "unknown")
            sizes[key] += round(library.packed_size(entry.offset, entry.end)) if packed else entry.size
    return {str(key[-1]): sizes[key] for key in sorted(sizes)}


def predicted_size(wheel_size: int, libraries: Iterable[GpuLibrary], wanted: GpuSet) -> int:
    """Of the drop-in split in which these libraries are pruned."""
    return wheel_size - sum(predicted_saving(library, wanted) for library in libraries)


def installed_saving(library: GpuLibrary, wanted: GpuSet) -> int:
    """The bytes of the entries that a split drops, which is about what `--shrink` takes off the library."""
    kept = (entry for container in library.containers for entry in library.kept_entries(container, wanted))
    return sum(entry.size for entry in library.entries()) - sum(entry.size for entry in kept)


def describe_architectures(libraries: Iterable[GpuLibrary], *, packed: bool) -> str:
    sizes = bytes_per_architecture(libraries, packed=packed)
    return ", ".join(f"{name} {format_size(size)}" for name, size in sizes.items())


def fitting_splits(wheel_size: int, libraries: Sequence[GpuLibrary], max_size: int) -> tuple[list[GpuSet], int]:
    """The single architectures whose drop-in split should fit, and the size of the smallest split."""
    singles = [GpuSet((gpu,)) for gpu in machine_code_gpus(libraries)]
    sizes = {wanted: predicted_size(wheel_size, libraries, wanted) for wanted in singles}
    return [wanted for wanted, size in sizes.items() if size <= max_size], min(sizes.values(), default=wheel_size)
