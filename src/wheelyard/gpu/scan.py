"""One pass over a wheel: each member is unpacked once, checked against RECORD, and searched for GPU code."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from wheelyard.binary import CorruptBinaryError, fatbin, read_binary
from wheelyard.binary.elf.image import ELF_MAGIC
from wheelyard.binary.gpu_sections import read_gpu_layout
from wheelyard.binary.pe.headers import PE_MAGIC
from wheelyard.gpu.digests import Digests
from wheelyard.gpu.library import GpuLibrary, sample_toolkits
from wheelyard.gpu.spool import ScratchFile, Spool
from wheelyard.gpu.stubs import has_no_kernel, make_stubs
from wheelyard.gpu.workers import Workers
from wheelyard.wheel import BadWheelError, WheelReader
from wheelyard.wheel.blocks import BlockMap
from wheelyard.wheel.record import record_hash

# From here on, a member is unpacked on a thread of its own, and its deflate blocks are noted for reuse.
_LARGE = 2**20
_OVERLAP = fatbin.CONTAINER_HEADER.size - 1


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
    digests: Digests | None = None
    # It has containers, and no kernel in a standard section of a linked library.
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

        def new_spool(leader: int) -> Spool:
            if leader not in files:
                files[leader] = resources.enter_context(ScratchFile(scratch))
            return Spool(files[leader])

        def scan(name: str) -> ScannedMember:
            member = _scan_member(reader, name, workers, partial(new_spool, threading.get_ident()), with_links)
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


class _Content:
    """What is learnt of a member as its chunks go by. A binary's bytes are kept."""

    def __init__(self, new_spool: Callable[[], Spool]) -> None:
        self._new_spool, self._tail = new_spool, b""
        self._size = self._searched = 0
        self.digests = Digests()
        self.spool: Spool | None = None
        self.packing = [(0, 0)]
        # The offsets that look like the start of a container.
        self.signatures: list[int] = []

    def add(self, item: tuple[bytes, int]) -> None:
        chunk, packed_offset = item
        if not self._size and chunk.startswith((ELF_MAGIC, PE_MAGIC)):
            self.spool = self._new_spool()
        self.digests.add(chunk)
        self._search(self._tail + chunk[:_OVERLAP], self._size - len(self._tail))
        self._search(chunk, self._size)
        self._size, self._tail = self._size + len(chunk), chunk[-_OVERLAP:]
        if self.spool:
            self.spool.append(chunk)
            self.packing.append((self._size, packed_offset))

    def _search(self, data: bytes, start: int) -> None:
        """Not inside containers: a search holds up the thread that unpacks."""
        while len(self.signatures) < fatbin.MAX_ENTRIES:
            if not (found := fatbin.find_container(data, max(self._searched - start, 0))):
                break
            self.signatures.append(start + found.start)
            self._searched = start + found.stop


def _scan_member(
    reader: WheelReader,
    name: str,
    workers: Workers,
    new_spool: Callable[[], Spool],
    with_links: bool,
) -> ScannedMember:
    content = _Content(new_spool)
    blocks = BlockMap() if reader.members[name].size >= _LARGE else None
    chunks = reader.chunks_with_progress(name, blocks)
    if blocks:
        workers.behind(content.add, chunks)
    else:
        for item in workers.until_stopped(chunks):
            content.add(item)
    spool = content.spool
    try:
        library = _read_library(name, spool, content) if spool else None
    except CorruptBinaryError as error:
        # A damaged file with no GPU code is the audit's business, and is copied as it is.
        if content.signatures or isinstance(error, fatbin.CorruptGpuCodeError):
            raise BadWheelError(f"{reader.path.name}: {name!r}: {error.cause}", member=name) from error
        library = None
    facts = None
    if spool and with_links:
        with suppress(CorruptBinaryError):
            facts = read_binary(spool.region().file)
    other_gpu_code = bool(content.signatures) and not library and not (spool and _is_all_empty(spool, content))
    if spool and not library:
        spool.discard()
    return ScannedMember(
        sha256=content.digests.whole.sha256.digest(),
        is_binary=spool is not None,
        needed=facts.needed if facts else (),
        is_module=bool(facts and facts.python_modules),
        library=library,
        spool=spool if library else None,
        blocks=blocks if library else None,
        digests=content.digests if library else None,
        other_gpu_code=other_gpu_code,
    )


def _containers_at(spool: Spool, offsets: Iterable[int]) -> Iterator[fatbin.Container]:
    """Among other bytes, where a signature may be chance, or a constant of the host's code."""
    end = 0
    for offset in offsets:
        with suppress(fatbin.CorruptGpuCodeError):
            if offset >= end:
                size, _ = fatbin.read_container_header(spool.read_at, offset, spool.size)
                yield from fatbin.read_containers(spool.read_at, offset, offset + size)
                end = offset + size


def _is_all_empty(spool: Spool, content: _Content) -> bool:
    return all(has_no_kernel(each, spool.read_at) for each in _containers_at(spool, content.signatures))


def _read_library(name: str, spool: Spool, content: _Content) -> GpuLibrary | None:
    layout = read_gpu_layout(spool.region())
    if layout is None:
        return None
    spans = [range(section.offset, section.offset + section.size) for section in layout.sections]
    containers = tuple(each for span in spans for each in fatbin.read_containers(spool.read_at, span.start, span.stop))
    empty = frozenset(each.offset for each in containers if has_no_kernel(each, spool.read_at))
    if len(empty) == len(containers):
        return None
    elsewhere = (offset for offset in content.signatures if not any(offset in span for span in spans))
    return GpuLibrary(
        member=name,
        size=spool.size,
        layout=layout,
        containers=containers,
        toolkits=sample_toolkits(containers, spool.read_at),
        packing=content.packing,
        empty=empty,
        stubs=make_stubs(containers, spool.read_at),
        hidden_size=sum(each.size for each in _containers_at(spool, elsewhere)),
    )
