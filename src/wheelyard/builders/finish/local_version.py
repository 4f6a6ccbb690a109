"""Giving a built wheel a local version, which no backend has a common way to ask for."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from wheelyard.gpu.split.outputs import header_file
from wheelyard.wheel import WheelReader, WheelWriter
from wheelyard.wheel.name import with_local_version
from wheelyard.wheel.record import UNRECORDED_FILES


def add_local_version(wheel: Path, local: str, epoch: int) -> Path:
    """The new wheel lies beside the old."""
    with WheelReader(wheel) as reader:
        name = replace(reader.name, version=with_local_version(reader.name.version, local))
        stem, renamed = f"{name.distribution}-{name.version}", wheel.with_name(str(name))
        fields = [(key, name.version if key == "Version" else value) for key, value in reader.metadata.raw_items()]
        with WheelWriter(renamed, dist_info=f"{stem}.dist-info", epoch=epoch) as writer:
            for member in reader.members:
                top, slash, rest = member.partition("/")
                if top == reader.dist_info and rest == "METADATA":
                    writer.write(f"{stem}.dist-info/{rest}", header_file(fields, str(reader.metadata.get_payload())))
                elif top != reader.dist_info or rest not in UNRECORDED_FILES:
                    is_own = slash and (top == reader.dist_info or top.endswith(".data"))
                    writer.copy(reader, member, to=f"{stem}.{top.rpartition('.')[2]}/{rest}" if is_own else member)
    return renamed
