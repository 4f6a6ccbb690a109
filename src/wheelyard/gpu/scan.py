"""One pass over a wheel: each member is unpacked once, checked against RECORD, and searched for GPU code."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from wheelyard.binary import CorruptBinaryError, fatbin, read_binary
from wheelyard.binary.elf.image import ELF_MAGIC
from wheelyard.binary.gpu_sections import read_gpu_layout
from wheelyard.binary.pe.headers import PE_MAGIC
from wheelyard.gpu.library import GpuLibrary, sample_toolkits
from wheelyard.gpu.spool import ScratchFile, Spool
from wheelyard.gpu.workers import Workers
from wheelyard.wheel import BadWheelError, WheelReader
from wheelyard.wheel.blocks import BlockMap
from wheelyard.wheel.record import record_hash

# From here on, a member is unpacked on a thread of its own, and its deflate blocks are noted for reuse.
_LARGE = 2**20


@dataclass(frozen=True, kw_only=True)
class ScannedMember:
    sha256: bytes
    is_binary: bool = False
    # These two are read only `with_links`: the file names of the libraries that it needs, and whether it is a module.
    needed: tuple[str, ...] = ()
    is_module: bool = False
    library: GpuLibrary | None = None
    # The library's bytes.
    spool: Spool | None = None
    blocks: BlockMap | None = None
    # It has containers, and none in a standard section of a linked library.
    other_gpu_code: bool = False


@dataclass(frozen=True, kw_only=True, eq=False)
class ScannedWheel:
    reader: WheelReader
    # In the archive's order.
    members: Mapping[str, ScannedMember]

    @property
    def libraries(self) -> list[GpuLibrary]:
        return [member.library for member in self.members.values() if member.library]

    def spool(self, library: str) -> Spool:
        spool = self.members[library].spool
        assert spool is not None
        return spool


@contextmanager
def scan_wheel(
    path: Path,
    workers: Workers,
    *,
    scratch: Path | None = None,
    with_links: bool = False,
) -> Iterator[ScannedWheel]:
    """GPU libraries are kept unpacked in the folder `scratch`. A fault is a BadWheelError that names the member."""
    with ExitStack() as resources:
        reader = resources.enter_context(WheelReader(path))
        recorded = {entry.path: entry.hash for entry in reader.record}
        files: dict[int, ScratchFile] = {}

        def new_spool() -> Spool:
            if threading.get_ident() not in files:
                files[threading.get_ident()] = resources.enter_context(ScratchFile(scratch))
            return Spool(files[threading.get_ident()])

        def scan(name: str) -> ScannedMember:
            member = _scan_member(reader, name, workers, new_spool, with_links)
            _check_hash(reader, name, recorded.get(name, ""), member.sha256)
            return member

        largest_first = sorted(reader.members, key=lambda name: -reader.members[name].size)
        scanned = dict(zip(largest_first, workers.map(scan, largest_first), strict=True))
        yield ScannedWheel(reader=reader, members={name: scanned[name] for name in reader.members})


def _check_hash(reader: WheelReader, name: str, recorded: str, sha256: bytes) -> None:
    """A split gets a new RECORD, which must not vouch for bytes that the old one contradicts."""
    algorithm, digest = recorded.partition("=")[0], sha256
    if algorithm not in ("sha256", "sha384", "sha512"):
        return
    if algorithm != "sha256":
        hasher = hashlib.new(algorithm)
        for chunk in reader.chunks(name):
            hasher.update(chunk)
        digest = hasher.digest()
    if recorded.rstrip("=") != record_hash(algorithm, digest):
        raise BadWheelError(f"{reader.path.name}: {name!r} does not have the hash that RECORD gives.", member=name)


def _scan_member(
    reader: WheelReader,
    name: str,
    workers: Workers,
    new_spool: Callable[[], Spool],
    with_links: bool,
) -> ScannedMember:
    hasher = hashlib.sha256()
    spool: Spool | None = None
    packing = [(0, 0)]
    found, tail = False, b""
    blocks = BlockMap() if reader.members[name].size >= _LARGE else None
    chunks = reader.chunks_with_progress(name, blocks)
    for chunk, packed_offset in workers.until_stopped(workers.ahead(chunks) if blocks else chunks):
        if not tail and chunk.startswith((ELF_MAGIC, PE_MAGIC)):
            spool = new_spool()
        hasher.update(chunk)
        found = found or fatbin.SIGNATURE in chunk or fatbin.SIGNATURE in tail + chunk[:7]
        tail = chunk[-7:]
        if spool:
            spool.append(chunk)
            packing.append((spool.size, packed_offset))
    try:
        library = _read_library(name, spool, packing) if spool else None
    except CorruptBinaryError as error:
        # A damaged file with no GPU code is the audit's business, and is copied as it is.
        if found or isinstance(error, fatbin.CorruptGpuCodeError):
            raise BadWheelError(f"{reader.path.name}: {name!r}: {error.cause}", member=name) from error
        library = None
    facts = None
    if spool and with_links:
        with suppress(CorruptBinaryError):
            facts = read_binary(spool.region().file)
    if spool and not library:
        spool.discard()
    return ScannedMember(
        sha256=hasher.digest(),
        is_binary=spool is not None,
        needed=facts.needed if facts else (),
        is_module=bool(facts and facts.python_modules),
        library=library,
        spool=spool if library else None,
        blocks=blocks if library else None,
        other_gpu_code=found and not library,
    )


def _read_library(name: str, spool: Spool, packing: list[tuple[int, int]]) -> GpuLibrary | None:
    layout = read_gpu_layout(spool.region())
    if layout is None:
        return None
    containers = tuple(
        container
        for section in layout.sections
        for container in fatbin.read_containers(spool.read_at, section.offset, section.offset + section.size)
    )
    if not containers:
        return None
    return GpuLibrary(
        member=name,
        size=spool.size,
        layout=layout,
        containers=containers,
        toolkits=sample_toolkits(containers, spool.read_at),
        packing=packing,
    )
