"""The drop-in layout: the same name and version with a build tag, in a folder for each set of GPUs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from wheelyard.gpu.manifest import MANIFEST, Manifest
from wheelyard.gpu.split.outputs import Output, Source, fields_without, header_file


def drop_in_outputs(sources: Sequence[Source]) -> Iterator[Output]:
    namesakes = Counter(str(source.name) for source in sources)
    for source in sources:
        reader = source.wheel.reader
        for wanted in source.gpu_sets:
            label = wanted.label if namesakes[str(source.name)] == 1 else f"cu{source.cuda_major}-{wanted.label}"
            # Installers take the highest build tag, so this one extends any that the input has.
            earlier = source.name.build or "1"
            build = earlier + ("" if earlier.isdecimal() else "_") + label.replace("-", "_")
            support = source.support(wanted)
            manifest = Manifest(
                role="drop-in",
                source=str(source.name),
                source_sha256=source.sha256,
                gpu=support,
                elsewhere=source.manifest.elsewhere if source.manifest else (),
            )
            wheel_fields = [*fields_without(reader.wheel_metadata, "build"), ("Build", build)]
            yield Output(
                path=Path(label, str(replace(source.name, build=build))),
                role="drop-in",
                source=source,
                dist_info=reader.dist_info,
                wanted=wanted,
                support=support,
                copied={name: name for name in source.members()},
                added={
                    f"{reader.dist_info}/WHEEL": header_file(wheel_fields),
                    f"{reader.dist_info}/{MANIFEST}": manifest.encode(),
                },
            )
