"""The CUDA variants of `[tool.wheelyard.cuda.NAME]`, checked."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from wheelyard.config import UNSAID_TARGETS, CudaConfig
from wheelyard.errors import BadInputError, suggest
from wheelyard.gpu.arch import Arch, GpuSet, dotted, parse_archs
from wheelyard.gpu.compatibility import RENAMED_GPUS, Code
from wheelyard.gpu.split.named.naming import PartNaming
from wheelyard.layouts import Layout
from wheelyard.platforms.targets import BUILD_MACHINE, Target, find_target, find_targets
from wheelyard.toolchain.cuda.parts import library_names
from wheelyard.toolchain.cuda.toolkits import Toolkit, find_toolkit


@dataclass(frozen=True, kw_only=True)
class Variant:
    """What one CUDA build compiles, for one target."""

    name: str
    target: Target
    toolkit: Toolkit
    archs: tuple[Arch, ...]
    settings: CudaConfig
    layout: Layout
    # Whether another variant's unsplit wheel would have the same file name.
    has_namesake: bool = False

    @property
    def naming(self) -> PartNaming:
        if self.layout == "named":
            return PartNaming(variant=self.name, folder=self.settings.part_dir)
        return PartNaming(variant=self.name if self.layout == "drop-in" and self.has_namesake else None)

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


def read_variants(
    tables: Mapping[str, CudaConfig], where: str, layout: Layout | None = None, asked: Sequence[Target] = ()
) -> tuple[Variant, ...]:
    """`layout` and the `asked` targets are the command line's."""
    local_versions = Counter((each.local_version or "").lower() for each in tables.values())
    return tuple(
        replace(each, has_namesake=local_versions[(settings.local_version or "").lower()] > 1)
        for name, settings in tables.items()
        for each in _read(name, settings, f"{where}.cuda.{name}", layout, asked)
    )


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


def _read(
    name: str, settings: CudaConfig, where: str, flag: Layout | None, asked: Sequence[Target]
) -> Iterator[Variant]:
    layout = flag or settings.layout or ("drop-in" if settings.local_version else "named")
    with _at(where):
        PartNaming(variant=name)
    with _at(f"{where}.toolkit"):
        toolkit = find_toolkit(settings.toolkit, settings.compiler)
    with _at(f"{where}.part-dir"):
        PartNaming(folder=settings.part_dir)
    with _at(f"{where}.architectures"):
        archs = _read_archs(settings.architectures, toolkit)
    with _at(f"{where}.targets"):
        # A common wheel lists the parts of every target, so for the named layout only the config can say which.
        with_cuda = [] if layout == "named" else [each for each in asked if not each.no_cuda_because]
        targets = with_cuda if with_cuda and settings.targets is UNSAID_TARGETS else find_targets(settings.targets)
        if not targets:
            raise BadInputError("It names no target.", 'Give some, like ["linux-x86_64"].')
        for target in targets:
            require_cuda(target)
    extras: dict[Target, tuple[Arch, ...]] = dict.fromkeys(targets, ())
    with _at(f"{where}.extra-architectures"):
        for spelling, texts in settings.extra_architectures.items():
            if (target := find_target(spelling)) not in find_targets(settings.targets):
                raise BadInputError(f"{target.name} is not among the variant's targets.", "Add it to `targets`.")
            extras[target] = (*extras.get(target, ()), *_read_archs(texts, toolkit))
    with _at(f"{where}.libraries"):
        _check_libraries(settings, toolkit)
    for target in targets:
        own = (*archs, *extras[target])
        yield Variant(name=name, target=target, toolkit=toolkit, archs=own, settings=settings, layout=layout)


def _check_libraries(settings: CudaConfig, toolkit: Toolkit) -> None:
    if settings.libraries and settings.compiler != "nvcc":
        raise BadInputError("NVIDIA's libraries come only with nvcc.", "Remove this key, or `compiler`.")
    for name in settings.libraries:
        if name.lower() not in (known := library_names(str(toolkit), BUILD_MACHINE)):
            raise BadInputError(f"wheelyard has no library {name!r}.", suggest(name, known))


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
