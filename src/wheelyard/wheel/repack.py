"""The normal form of a wheel, in which the same content always has the same bytes."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType

from wheelyard.wheel.reader import WheelReader
from wheelyard.wheel.record import UNRECORDED_FILES
from wheelyard.wheel.writer import WheelWriter, normal_order


def repack(source: Path, destination: Path, *, epoch: int, add: Mapping[str, bytes] = MappingProxyType({})) -> None:
    """Write `source` sorted, with dist-info last, every time `epoch`, plain modes and a fresh RECORD.

    `add` adds or replaces members. Signatures of the old RECORD are dropped. `destination` may be `source`.
    """
    with (
        WheelReader(source) as reader,
        WheelWriter(destination, dist_info=reader.dist_info, epoch=epoch) as writer,
    ):
        dist_info = f"{reader.dist_info}/"
        names = {*reader.members, *add} - {dist_info + name for name in UNRECORDED_FILES}
        for name in normal_order(names, reader.dist_info):
            executable = name in reader.members and reader.members[name].executable
            if name in add:
                writer.write(name, add[name], executable=executable)
            else:
                size = reader.members[name].size
                writer.write_chunks(name, reader.chunks(name), size=size, executable=executable)
        # Windows cannot replace a file that is open.
        reader.close()
