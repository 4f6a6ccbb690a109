"""The plan's CUDA part: which variants are built, by which jobs, and the names of their splits."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from wheelyard.config import UNSAID_TARGETS
from wheelyard.errors import BadInputError
from wheelyard.gpu.arch import GpuSet
from wheelyard.gpu.compatibility import Fit, container_fit, loses_code, needed_codes
from wheelyard.gpu.split.variants import label_of, with_neighbours
from wheelyard.layouts import find_layout
from wheelyard.platforms.cpus import AARCH64
from wheelyard.platforms.targets import Target
from wheelyard.project.job import Job
from wheelyard.project.model import Project
from wheelyard.project.variants import Variant, choose_variants, read_variants, require_cuda
from wheelyard.wheel.name import with_local_version


def variants_to_build(
    project: Project, names: Sequence[str], layout: str | None, asked: Sequence[Target]
) -> tuple[list[Variant], list[Variant]]:
    """All the project's variants, and those that `names` choose. Only the chosen ones follow the command line."""
    if layout is not None and not names:
        raise BadInputError("--layout says how CUDA variants are split, and none is chosen.", "Add --cuda NAME.")
    flag = None if layout is None else find_layout(layout)
    where = f"{project.source / 'pyproject.toml'}: tool.wheelyard"
    chosen = choose_variants(read_variants(project.config.cuda, where, flag, asked), names)
    for variant in chosen:
        _check_layout(variant, chosen)
    every = [
        each
        for name in project.config.cuda
        for each in [v for v in chosen if v.name == name] or [v for v in project.variants if v.name == name]
    ]
    return every, chosen


def _check_layout(variant: Variant, chosen: Sequence[Variant]) -> None:
    settings = variant.settings
    if variant.layout == "named" and settings.local_version:
        raise BadInputError(
            f"The variant {variant.name} has a local-version, and a named part must have its common wheel's version.",
            "Use the layout drop-in, or remove that key.",
        )
    if variant.layout == "variants" and settings.per_arch:
        raise BadInputError(
            f"The variant {variant.name} is built per-arch, so there is no whole wheel for pip beside wheel variants.",
            "Use the layout drop-in or named, or remove per-arch.",
        )
    for other in (each for each in chosen if each.name != variant.name and each.target == variant.target):
        if variant.layout == other.layout == "variants" and settings.local_version == other.settings.local_version:
            raise BadInputError(
                f"The whole wheels of {variant.name} and {other.name} would have the same name.",
                "Give each variant a local-version, or use the layout drop-in.",
            )


def variants_for(targets: Sequence[Target], variants: Sequence[Variant], *, any_will_do: bool) -> list[Variant]:
    fitting = [variant for variant in variants if variant.target in targets]
    for variant in variants:
        if not any(any_will_do or each.name == variant.name for each in fitting):
            require_cuda(targets[0])
            own = ", ".join(each.target.name for each in variants if each.name == variant.name)
            flag = " or pass --layout drop-in" if variant.settings.targets is UNSAID_TARGETS else ""
            raise BadInputError(
                f"The variant {variant.name} is not for {' or '.join(target.name for target in targets)}.",
                f"Its targets are: {own}. Add more to its `targets`{flag}.",
            )
    return fitting


def with_cuda_jobs(bases: Sequence[Job], variants: Sequence[Variant], offered: Sequence[Variant]) -> list[Job]:
    """A target whose variants all stand alone needs no CPU build."""
    cuda = [job for base in bases for each in variants if each.target == base.target for job in _jobs(base, each)]
    alone = {job.target for job in cuda} - {job.target for job in cuda if job.base}
    return [*(replace(base, offered=tuple(offered)) for base in bases if base.target not in alone), *cuda]


def _jobs(base: Job, variant: Variant) -> Iterator[Job]:
    settings = variant.settings
    if base.builder == "cibuildwheel" and (settings.libraries or settings.build_requires):
        raise BadInputError(
            f"The variant {variant.name} has libraries or build-requires, which cibuildwheel cannot be given.",
            "Pin those in [build-system] and remove these keys, or use --builder cross or --builder docker.",
        )
    config = replace(
        base.config,
        environment={**base.config.environment, **settings.environment},
        config_settings={**base.config.config_settings, **settings.config_settings},
        build_requires=settings.build_requires,
    )
    distribution, version, tags = base.file_name.split("-", 2)
    each_alone = {f"{variant.name}-{part.label}": variant.only(part) for part in variant.parts}
    for name, each in (each_alone if settings.per_arch else {variant.name: variant}).items():
        yield replace(
            base,
            label=f"{base.label} {name}",
            config=config,
            file_name=f"{distribution}-{with_local_version(version, settings.local_version)}-{tags}",
            variant=each,
            base=base.label if variant.layout == "named" else None,
        )


def split_names(whole: str, variant: Variant) -> list[tuple[str, str]]:
    """The folder and the file name of each wheel that is made from the unsplit one."""
    distribution, version, tags = whole.split("-", 2)
    extras = {extra: extra.replace("-", "_") for extra in map(variant.naming.extra, variant.parts)}
    if variant.layout == "named":
        return [("", f"{distribution}_{word}-{version}-{tags}") for word in extras.values()]
    if variant.layout == "drop-in":
        return [(extra, f"{distribution}-{version}-1{word}-{tags}") for extra, word in extras.items()]
    return [*(("", f"{whole.removesuffix('.whl')}-{label}.whl") for label in _labels(variant)), ("", whole)]


def _labels(variant: Variant) -> list[str]:
    codes = [replace(code, toolkit=variant.toolkit.version) for code in variant.codes]

    def loses(wanted: GpuSet, gpu: int) -> bool:
        kept = needed_codes(codes, wanted.gpus[0], with_ptx=wanted.with_ptx)
        return container_fit(codes, gpu) > Fit.NO and loses_code(codes, kept, gpu)

    gpu_sets = with_neighbours(variant.parts, loses, is_arm=variant.target.cpu == AARCH64)
    # How the build compresses its code decides the oldest driver.
    return [label_of(f"{variant.toolkit.version[0]}.*", each) for each in gpu_sets]
