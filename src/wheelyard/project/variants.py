"""The CUDA variants of `[tool.wheelyard.cuda.NAME]`, checked."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

from wheelyard.config import CudaConfig
from wheelyard.errors import BadInputError, suggest
from wheelyard.gpu.arch import Arch, GpuSet, dotted, parse_archs
from wheelyard.gpu.compatibility import RENAMED_GPUS, Code
from wheelyard.gpu.split.named.naming import PartNaming
from wheelyard.platforms.targets import Target, find_target, find_targets
from wheelyard.toolchain.cuda.toolkits import Toolkit, find_toolkit


@dataclass(frozen=True, kw_only=True)
class Variant:
    """What one CUDA build compiles, for one target."""

    name: str
    target: Target
    toolkit: Toolkit
    archs: tuple[Arch, ...]
    settings: CudaConfig

    @property
    def naming(self) -> PartNaming:
        return PartNaming(variant=self.name, folder=self.settings.part_dir)

    @property
    def parts(self) -> tuple[GpuSet, ...]:
        gpus = sorted({arch.sm for arch in self.archs})
        return tuple(GpuSet((gpu,), any(arch.ptx for arch in self.archs if arch.sm == gpu)) for gpu in gpus)

    @property
    def codes(self) -> set[Code]:
        cubins = {Code("cubin", arch.sm, arch.suffix) for arch in self.archs if arch.machine_code}
        return cubins | {Code("ptx", arch.sm, arch.suffix) for arch in self.archs if arch.ptx}

    def only(self, part: GpuSet) -> Variant:
        return replace(self, archs=tuple(arch for arch in self.archs if arch.sm in part.gpus))


def read_variants(tables: Mapping[str, CudaConfig], where: str) -> tuple[Variant, ...]:
    return tuple(each for name, settings in tables.items() for each in _read(name, settings, f"{where}.cuda.{name}"))


def choose_variants(variants: Iterable[Variant], texts: Iterable[str]) -> list[Variant]:
    """A text may be `all`, or a list with commas."""
    variants = list(variants)
    known = list(dict.fromkeys(variant.name for variant in variants))
    names = {word for text in texts for word in text.lower().replace(",", " ").split() or [text]}
    if names and not known:
        raise BadInputError("The project has no CUDA variant.", "Add a [tool.wheelyard.cuda.NAME] table.")
    for name in sorted(names - {*known, "all"}):
        raise BadInputError(f"The project has no CUDA variant {name!r}.", suggest(name, known))
    return [variant for variant in variants if names & {variant.name, "all"}]


def require_cuda(target: Target) -> None:
    if target.no_cuda_because:
        raise BadInputError(f"There is no CUDA for {target.name}: {target.no_cuda_because}.", "Leave that target out.")


@contextmanager
def _at(where: str) -> Iterator[None]:
    try:
        yield
    except BadInputError as error:
        raise BadInputError(f"{where}: {error.cause}", error.mend) from error


def _read(name: str, settings: CudaConfig, where: str) -> Iterator[Variant]:
    with _at(where):
        PartNaming(variant=name)
    with _at(f"{where}.toolkit"):
        toolkit = find_toolkit(settings.toolkit, settings.compiler)
    with _at(f"{where}.part-dir"):
        PartNaming(folder=settings.part_dir)
    with _at(f"{where}.architectures"):
        archs = _read_archs(settings.architectures, toolkit)
    with _at(f"{where}.targets"):
        targets = find_targets(settings.targets)
        if not targets:
            raise BadInputError("It names no target.", 'Give some, like ["linux-x86_64"].')
        for target in targets:
            require_cuda(target)
    extras: dict[Target, tuple[Arch, ...]] = dict.fromkeys(targets, ())
    with _at(f"{where}.extra-architectures"):
        for spelling, texts in settings.extra_architectures.items():
            if (target := find_target(spelling)) not in targets:
                raise BadInputError(f"{target.name} is not among the variant's targets.", "Add it to `targets`.")
            extras[target] += _read_archs(texts, toolkit)
    for target, more in extras.items():
        yield Variant(name=name, target=target, toolkit=toolkit, archs=(*archs, *more), settings=settings)


def _read_archs(texts: Iterable[str], toolkit: Toolkit) -> tuple[Arch, ...]:
    archs = parse_archs(texts)
    for arch in archs:
        if arch.sm not in toolkit.gpus and (renamed := RENAMED_GPUS.get(arch.sm, 0)) in toolkit.gpus:
            raise BadInputError(
                f"CUDA {toolkit} calls the GPU {dotted(arch.sm)} by the number {dotted(renamed)}.",
                f'Write "{dotted(renamed)}" in this variant.',
            )
        if arch.sm not in toolkit.gpus:
            raise BadInputError(
                f"CUDA {toolkit} cannot compile for {dotted(arch.sm)}.",
                f"It has: {', '.join(map(dotted, toolkit.gpus))}. Put others in a variant with another toolkit.",
            )
    return archs
