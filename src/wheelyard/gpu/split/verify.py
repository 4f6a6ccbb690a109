"""Reading an output back: what each GPU would have used must still be there, byte for byte."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from zlib_ng import zlib_ng

from wheelyard.binary import fatbin
from wheelyard.binary.fatbin import Container, Entry
from wheelyard.errors import BadInputError, CheckFailedError
from wheelyard.gpu.arch import GpuSet, dotted
from wheelyard.gpu.compatibility import needed_codes
from wheelyard.gpu.digests import Digests
from wheelyard.gpu.library import GpuLibrary
from wheelyard.gpu.pieces import CHUNK_SIZE, Copy, chunks_of
from wheelyard.gpu.prune import Edit
from wheelyard.gpu.scan import ScannedWheel
from wheelyard.gpu.split.outputs import Output
from wheelyard.gpu.spool import Spool
from wheelyard.gpu.workers import Workers
from wheelyard.wheel import WheelReader
from wheelyard.wheel.compression import WINDOW_SIZE, DamagedStreamError, inflate

# An entry's header is parsed, and then compared with the rest of it.
_LOOK_BACK = 64


class LostCodeError(Exception):
    pass


# A size and a CRC.
Unpacked = tuple[int, int]


@dataclass(frozen=True, kw_only=True)
class CheckedLibrary:
    # Gives its new deflate stream.
    packed: Callable[[], Iterator[bytes]]
    # Of `verify_library`.
    unpacked: Future[Unpacked]


class _Stream:
    """A member's bytes, read forwards. The last few bytes before the position can be read again."""

    def __init__(self, chunks: Iterator[bytes], start: int = 0, crc_before: int = 0) -> None:
        self._chunks = map(self._counted, filter(None, chunks))
        self._held = b""
        self._start, self._size, self._crc = start, start, crc_before

    def _counted(self, chunk: bytes) -> bytes:
        self._size, self._crc = self._size + len(chunk), zlib_ng.crc32(chunk, self._crc)
        return chunk

    def read_at(self, offset: int, size: int) -> bytes:
        while self._start + len(self._held) < offset + size and (chunk := next(self._chunks, b"")):
            passed = min(max(offset - _LOOK_BACK - self._start, 0), len(self._held))
            rest = self._held[passed:]
            self._held, self._start = rest + chunk if rest else chunk, self._start + passed
        if offset < self._start:
            raise LostCodeError("its containers are out of order")
        return self._held[offset - self._start : offset - self._start + size]

    def finish(self) -> Unpacked:
        for _ in self._chunks:
            pass
        return self._size, self._crc


@contextmanager
def _checking(output: Output) -> Iterator[None]:
    try:
        yield
    except (LostCodeError, BadInputError, DamagedStreamError) as error:
        raise CheckFailedError(
            f"{output.path.name} failed its check after writing: {getattr(error, 'cause', error)}",
            "Nothing was kept. Check the disk; if it is sound, this is a fault in wheelyard.",
        ) from error


def verify_library(output: Output, member: str, edit: Edit, packed: Iterator[bytes]) -> Unpacked:
    """From its new deflate stream, so that this need not wait for the wheel. Raises CheckFailedError."""
    source = output.source.wheel
    library = source.members[member].library
    assert library and output.wanted
    with _checking(output):
        stream = _unpack(source, member, min(edit.unchanged_start, *edit.moved.values()), packed)
        for container in library.containers:
            at = edit.moved[container.offset]
            _check_container(stream, at, container, library, source.spool(member), output.wanted)
        return stream.finish()


def _unpack(source: ScannedWheel, member: str, unchanged: int, packed: Iterator[bytes]) -> _Stream:
    """Where the stream starts as the input's does, which has just been unpacked, the two are only compared."""
    scanned, original = source.members[member], source.spool(member)
    start, packed_start = scanned.blocks.last_on_a_byte(unchanged) if scanned.blocks else (0, 0)
    held = b""
    for expected in source.reader.compressed_chunks(member, 0, packed_start):
        while len(held) < len(expected) and (chunk := next(packed, None)) is not None:
            held += chunk
        if not held.startswith(expected):
            raise LostCodeError(f"{member} does not start as it did")
        held = held[len(expected) :]
    digest = (scanned.digests or Digests()).up_to(start)
    for chunk in chunks_of([Copy(digest.size, start)], original):
        digest.add(chunk)
    window = original.read_at(max(start - WINDOW_SIZE, 0), min(start, WINDOW_SIZE))
    return _Stream(inflate(itertools.chain([held], packed), window), start, digest.crc)


def verify_output(output: Output, libraries: Mapping[str, CheckedLibrary], written: Path, workers: Workers) -> None:
    """Raises CheckFailedError. `written` is the output's file, under any name."""
    source = output.source.wheel
    with _checking(output), WheelReader(written, file_name=output.path.name) as reader:
        for name, member in workers.until_stopped(output.copied.items()):
            if name in output.added:
                continue
            checked, entry = libraries.get(member), reader.member(name)
            expected = checked.packed() if checked else source.reader.compressed_chunks(member)
            if not _same_bytes(reader.compressed_chunks(name), expected):
                raise LostCodeError(f"{name} is not what was written")
            if checked and checked.unpacked.result() != (entry.size, entry.crc):
                raise LostCodeError(f"{name} does not unpack to the size and CRC that the archive declares")
        for name, content in output.added.items():
            if reader.read(name) != content:
                raise LostCodeError(f"{name} is not what was written")


def _same_bytes(first: Iterator[bytes], second: Iterator[bytes]) -> bool:
    stream, size = _Stream(second), 0
    for chunk in first:
        if stream.read_at(size, len(chunk)) != chunk:
            return False
        size += len(chunk)
    return not stream.read_at(size, 1)


def _check_container(
    stream: _Stream, offset: int, container: Container, library: GpuLibrary, original: Spool, wanted: GpuSet
) -> None:
    where = f"in {library.member}, the container at {container.offset:#x}"
    if container.entries is None:
        if not _matches(stream, offset, original, container.offset, container.size):
            raise LostCodeError(f"{where} has changed")
        return None
    size, _ = fatbin.read_container_header(stream.read_at, offset, offset + container.size)
    if stub := library.kept(container, wanted)[1]:
        if stream.read_at(offset, size) != fatbin.container_header(len(stub)) + stub:
            raise LostCodeError(f"{where} does not have the stub that was written")
        return _check_lost(library, container, set(container.entries), wanted, where)
    # Pruning keeps the order, so each entry read back is the next of the original's with its header.
    candidates = iter(container.entries)
    intact: list[Entry] = []
    for entry in fatbin.iter_entries(stream.read_at, offset + fatbin.CONTAINER_HEADER.size, offset + size):
        twin = next((each for each in candidates if _shape(each) == _shape(entry)), None)
        if twin is None or not _matches(stream, entry.offset, original, twin.offset, twin.size):
            raise LostCodeError(f"{where} has an entry that is not the input's")
        intact.append(twin)
    return _check_lost(library, container, set(container.entries) - set(intact), wanted, where)


def _check_lost(library: GpuLibrary, container: Container, lost: set[Entry], wanted: GpuSet, where: str) -> None:
    if any(library.code(entry) is None for entry in lost):
        raise LostCodeError(f"{where} lost an entry of an unknown kind")
    for gpu in wanted.gpus:
        if missing := needed_codes(library.codes(container.entries), gpu) & set(library.codes(lost)):
            raise LostCodeError(f"{where} lost {min(missing)}, which GPU {dotted(gpu)} uses")


def _shape(entry: Entry) -> tuple[object, ...]:
    return entry.kind, entry.sm, entry.flags, entry.size, entry.version


def _matches(stream: _Stream, offset: int, original: Spool, original_offset: int, size: int) -> bool:
    steps = ((done, min(CHUNK_SIZE, size - done)) for done in range(0, size, CHUNK_SIZE))
    return all(
        stream.read_at(offset + done, step) == original.read_at(original_offset + done, step) for done, step in steps
    )
