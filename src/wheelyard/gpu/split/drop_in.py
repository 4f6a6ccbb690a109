"""The drop-in layout: the same name and version with a build tag, in a folder for each set of GPUs."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from wheelyard.gpu.manifest import MANIFEST, GpuSupport, Manifest
from wheelyard.gpu.split.named.naming import PartNaming
from wheelyard.gpu.split.outputs import Output, Source, fields_without, header_file
from wheelyard.wheel import WheelName, WheelReader


def drop_in_outputs(sources: Sequence[Source], given: PartNaming) -> Iterator[Output]:
    namesakes = Counter(str(source.name) for source in sources)
    for source in sources:
        reader = source.wheel.reader
        naming = (
            given if given.variant or namesakes[str(source.name)] == 1 else PartNaming(variant=f"cu{source.cuda_major}")
        )
        for wanted in source.gpu_sets:
            name, wheel_file = with_build_tag(reader, naming.extra(wanted))
            support = source.support(wanted)
            yield Output(
                path=Path(naming.extra(wanted), str(name)),
                role="drop-in",
                source=source,
                dist_info=reader.dist_info,
                wanted=wanted,
                support=support,
                copied={name: name for name in source.members()},
                added={
                    f"{reader.dist_info}/WHEEL": wheel_file,
                    f"{reader.dist_info}/{MANIFEST}": drop_in_manifest(source, support),
                },
            )


def with_build_tag(reader: WheelReader, label: str) -> tuple[WheelName, bytes]:
    """The wheel's name and its WHEEL file. Installers take the highest build tag, so this extends any that it has."""
    earlier = reader.name.build or "1"
    build = earlier + ("" if earlier.isdecimal() else "_") + label.replace("-", "_")
    fields = [*fields_without(reader.wheel_metadata, "build"), ("Build", build)]
    return replace(reader.name, build=build), header_file(fields)


def folder_of(wheel: Path) -> str:
    """Where a build delivers it: a drop-in split in the folder that its build tag names, and any other in none."""
    name = WheelName.parse(wheel.name)
    label = re.search(r"(?:[a-z][a-z0-9]*_)?sm\d+$", name.build or "")
    return label[0].replace("_", "-") if label and not name.variant else ""


def drop_in_manifest(source: Source, support: GpuSupport) -> bytes:
    elsewhere = source.manifest.elsewhere if source.manifest else ()
    origin = str(source.name)
    return Manifest(
        role="drop-in", source=origin, source_sha256=source.sha256, gpu=support, elsewhere=elsewhere
    ).encode()
