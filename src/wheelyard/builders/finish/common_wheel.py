"""What makes a CPU build the common wheel of its CUDA variants. It all comes from the config, not from any build."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from packaging.utils import canonicalize_name

from wheelyard.gpu.arch import GpuSet, dotted
from wheelyard.gpu.compatibility import KNOWN_GPUS, Fit, container_fit, driver_for, lowest_cuda, needed_codes
from wheelyard.gpu.manifest import MANIFEST, GpuSupport, Manifest, Part
from wheelyard.gpu.split.named import metadata as named_metadata
from wheelyard.platforms.systems import WINDOWS
from wheelyard.platforms.targets import Target
from wheelyard.project.variants import Variant
from wheelyard.wheel import WheelName, WheelReader


def common_members(
    reader: WheelReader, name: WheelName, target: Target, variants: Sequence[Variant]
) -> dict[str, bytes]:
    """METADATA has the parts of every target, since lock files need all of a release's wheels to agree."""
    if not variants:
        return {}
    project = canonicalize_name(name.distribution)
    offered, parts = [], []
    for variant in variants:
        marker = named_metadata.platform_marker(replace(name, platform_tags=(variant.target.platform_tag,)))
        for gpus in variant.parts:
            extra = variant.naming.extra(gpus)
            offered.append((f"{project}-{extra}", extra, marker))
            if variant.target == target:
                together = bool(variant.settings.part_dir)
                parts.append(
                    Part(name=f"{project}-{extra}", extra=extra, gpu=_support(variant, gpus), side_by_side=together)
                )
    required = {"": named_metadata.requirements_of(reader)}
    return {
        f"{reader.dist_info}/METADATA": named_metadata.common_metadata(
            reader.metadata, name.version, required, offered
        ),
        f"{reader.dist_info}/{MANIFEST}": Manifest(role="common", parts=tuple(parts)).encode(),
    }


def _support(variant: Variant, gpus: GpuSet) -> GpuSupport:
    (gpu,) = gpus.gpus
    codes = [replace(code, toolkit=variant.toolkit.version) for code in variant.only(gpus).codes]
    cuda = max(map(lowest_cuda, needed_codes(codes, gpu)))
    return GpuSupport(
        architectures=(dotted(gpu),),
        runs_on=tuple(dotted(each) for each in KNOWN_GPUS if container_fit(codes, each) > Fit.DOUBTFUL),
        lowest_cuda="{}.{}".format(*cuda),
        lowest_driver=driver_for(cuda, windows=variant.target.system == WINDOWS),
        codes=tuple(sorted(codes)),
    )
