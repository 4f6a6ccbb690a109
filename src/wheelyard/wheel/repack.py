"""The normal form of a wheel, in which the same content always has the same bytes."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import MappingProxyType

from wheelyard.errors import BadInputError
from wheelyard.wheel.compression import BLOCK_SIZE
from wheelyard.wheel.reader import WheelReader
from wheelyard.wheel.record import UNRECORDED_FILES
from wheelyard.wheel.writer import WheelWriter, normal_order


def repack(
    source: Path,
    destination: Path,
    *,
    epoch: int,
    add: Mapping[str, bytes] = MappingProxyType({}),
    earlier: WheelReader | None = None,
) -> None:
    """Write `source` sorted, with dist-info last, every time `epoch`, plain modes and a fresh RECORD.

    `add` adds or replaces members. Signatures of the old RECORD are dropped. `destination` may be `source`.
    `earlier` is a wheel that this code wrote: large members that it has too are not compressed again.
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
            elif earlier and (sha256 := _same_large_member(reader, earlier, name)):
                writer.copy(earlier, name, sha256=sha256)
            else:
                size = reader.members[name].size
                writer.write_chunks(name, reader.chunks(name), size=size, executable=executable)
        # Windows cannot replace a file that is open.
        reader.close()


def _same_large_member(reader: WheelReader, earlier: WheelReader, name: str) -> bytes | None:
    """The SHA-256 of a member that both have."""
    new, old = reader.members[name], earlier.members.get(name)
    if new.size < BLOCK_SIZE or not old or (old.crc, old.executable) != (new.crc, new.executable):
        return None
    with ThreadPoolExecutor(1) as pool:
        of_earlier, sha256 = pool.submit(_sha256, earlier, name), _sha256(reader, name)
    try:
        return sha256 if sha256 == of_earlier.result() else None
    except BadInputError:
        return None


def _sha256(reader: WheelReader, name: str) -> bytes:
    digest = hashlib.sha256()
    for chunk in reader.chunks(name):
        digest.update(chunk)
    return digest.digest()
