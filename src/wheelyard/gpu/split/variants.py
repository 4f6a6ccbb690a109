"""The variants layout: drop-in splits that an installer tells apart by a label, and the whole wheel for the rest.

The metadata is PEP 850's 0.2.0, which adds providers to PEP 825's, and the properties are those of NVIDIA's provider.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from wheelyard.errors import BadInputError
from wheelyard.gpu.arch import GpuSet
from wheelyard.gpu.compatibility import KNOWN_GPUS, TEGRA_GPUS
from wheelyard.gpu.manifest import MANIFEST
from wheelyard.gpu.split.drop_in import drop_in_manifest, with_build_tag
from wheelyard.gpu.split.outputs import Output, Source
from wheelyard.wheel import WheelName, WheelReader, WheelWriter
from wheelyard.wheel.variant import VARIANT_FILE
from wheelyard.wheel.writer import normal_order, source_date_epoch

_SCHEMA = "https://variants-schema.wheelnext.dev/peps/850/v0.2.0.json"
_PROVIDER = {
    "requires": ["nvidia-variant-provider"],
    "plugin-api": "nvidia_variant_provider.plugin:NvidiaVariantPlugin",
}
# The provider knows no older driver, and takes none that is.
_OLDEST_CUDA = (11, 0)
# It follows from the properties, as a label must mean the same in all of a release's wheels.
_LABEL = re.compile(r"cu\d+\.\d+_(sm\d+(?:_sm\d+)*)")


def is_own_label(label: str) -> bool:
    return bool(_LABEL.fullmatch(label))


def label_of(cuda: str, wanted: GpuSet) -> str:
    return f"cu{cuda}_{wanted.label.replace('-', '_')}"


def with_neighbours(asked: Sequence[GpuSet], loses: Callable[[GpuSet, int], bool], *, is_arm: bool) -> list[GpuSet]:
    """The provider gives a GPU the nearest lower split of its major version. One that `loses` by that gets its own."""
    sets = list(asked)
    for gpu in (each for each in KNOWN_GPUS if is_arm or each not in TEGRA_GPUS):
        nearest = {each: max((sm for sm in each.gpus if gpu // 10 * 10 <= sm <= gpu), default=0) for each in sets}
        best = max(nearest.values(), default=0)
        if best not in (0, gpu) and any(loses(each, gpu) for each in sets if nearest[each] == best):
            sets.append(GpuSet((gpu,)))
    return sets


def variant_outputs(sources: Sequence[Source], notes: list[str]) -> Iterator[Output]:
    wholes: dict[str, Source] = {}
    for source in sorted(sources, key=lambda each: each.cuda_major):
        if source.manifest:
            raise BadInputError(f"{source.name} is a split already.", "Give the whole wheel, which pip is to get.")
        whole = wholes.setdefault(str(source.name), source)
        _require_same_requirements(source, whole)
        yield from _splits(source, notes)
    for source in wholes.values():
        dist_info = source.wheel.reader.dist_info
        yield Output(path=Path(str(source.name)), role="whole", source=source, dist_info=dist_info, verbatim=True)


def _require_same_requirements(*sources: Source) -> None:
    first, second = ({*each.wheel.reader.metadata.get_all("Requires-Dist", [])} for each in sources)
    if first != second:
        raise BadInputError(
            f"{sources[0].path} and {sources[1].path} differ in what they require: "
            f"{', '.join(sorted(first ^ second))}. A lock file holds one list for all the variants of a version.",
            "Give each a version of its own, like 1.0+cu12, or use the drop-in layout.",
        )


def _splits(source: Source, notes: list[str]) -> Iterator[Output]:
    is_arm = any(tag.endswith("aarch64") for tag in source.name.platform_tags)
    gpu_sets = with_neighbours(source.gpu_sets, source.loses, is_arm=is_arm)
    for added in gpu_sets[len(source.gpu_sets) :]:
        notes.append(f"{source.name} gets a variant for {added} too, or that GPU would take one that lacks its code.")
    supports = {wanted: source.support(wanted) for wanted in gpu_sets}
    # Installers rank by this before the GPU, so it is the same for all.
    floors = (tuple(map(int, each.lowest_cuda.split("."))) for each in supports.values() if each.lowest_cuda)
    cuda = "{}.{}".format(*max([_OLDEST_CUDA, *floors]))
    dist_info = source.wheel.reader.dist_info
    for wanted, support in supports.items():
        label = label_of(cuda, wanted)
        properties = {"cuda_version_lower_bound": [cuda], "sm_arch": sorted(f"{gpu}_real" for gpu in wanted.gpus)}
        variant = {
            "$schema": _SCHEMA,
            "default-priorities": {"namespace": ["nvidia"]},
            "providers": {"nvidia": _PROVIDER},
            "variants": {label: {"nvidia": properties}},
        }
        yield Output(
            path=Path(str(replace(source.name, variant=label))),
            role="drop-in",
            source=source,
            dist_info=dist_info,
            wanted=wanted,
            support=support,
            copied={name: name for name in source.members()},
            added={
                f"{dist_info}/{VARIANT_FILE}": (json.dumps(variant, indent=2) + "\n").encode(),
                f"{dist_info}/{MANIFEST}": drop_in_manifest(source, support),
            },
        )


def without_label(wheel: Path, folder: Path) -> Path:
    """The wheel, if it has no label. Else the same in `folder` for any installer: of ours, as a drop-in split."""
    if not (label := WheelName.parse(wheel.name).variant):
        return wheel
    with WheelReader(wheel) as reader:
        own, dist_info = _LABEL.fullmatch(label), reader.dist_info
        name, wheel_file = with_build_tag(reader, own[1] if own else label.replace(".", "_"))
        copy = folder / str(replace(name, variant=None))
        left_out = {f"{dist_info}/{each}" for each in (VARIANT_FILE, "RECORD")}
        with WheelWriter(copy, dist_info=dist_info, epoch=source_date_epoch()) as writer:
            for member in normal_order(reader.members.keys() - left_out, dist_info):
                if member == f"{dist_info}/WHEEL":
                    writer.write(member, wheel_file)
                else:
                    writer.copy(reader, member)
    return copy
