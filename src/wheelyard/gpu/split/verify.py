"""Reading an output back: what each GPU would have used must still be there, byte for byte."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path

from wheelyard.binary import fatbin
from wheelyard.binary.fatbin import Container, Entry
from wheelyard.errors import BadInputError, CheckFailedError
from wheelyard.gpu.arch import GpuSet, dotted
from wheelyard.gpu.compatibility import needed_codes
from wheelyard.gpu.library import GpuLibrary
from wheelyard.gpu.pieces import CHUNK_SIZE
from wheelyard.gpu.prune import Edit
from wheelyard.gpu.split.outputs import Output
from wheelyard.gpu.spool import Spool
from wheelyard.gpu.workers import Workers
from wheelyard.wheel import WheelReader

# An entry's header is parsed, and then compared with the rest of it.
_LOOK_BACK = 64


class LostCodeError(Exception):
    pass


class _Stream:
    """A member's bytes, read forwards. The last few bytes before the position can be read again."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._held = b""
        self._start = 0

    def read_at(self, offset: int, size: int) -> bytes:
        while self._start + len(self._held) < offset + size and (chunk := next(self._chunks, b"")):
            passed = min(max(offset - _LOOK_BACK - self._start, 0), len(self._held))
            self._held, self._start = self._held[passed:] + chunk, self._start + passed
        if offset < self._start:
            raise LostCodeError("its containers are out of order")
        return self._held[offset - self._start : offset - self._start + size]

    def finish(self) -> None:
        """The reader checks the size and the CRC at the end."""
        for _ in self._chunks:
            pass


def verify_output(output: Output, edits: Mapping[str, Edit], written: Path, workers: Workers) -> None:
    """Raises CheckFailedError. `written` is the output's file, under any name."""
    source = output.source.wheel
    try:
        with WheelReader(written, file_name=output.path.name) as reader:
            for name, member in workers.until_stopped(output.copied.items()):
                if name in output.added:
                    continue
                library = source.members[member].library
                if member in edits and library and output.wanted:
                    stream = _Stream(workers.until_stopped(reader.chunks(name)))
                    for container in library.containers:
                        at = edits[member].moved[container.offset]
                        _check_container(stream, at, container, library, source.spool(member), output.wanted)
                    stream.finish()
                elif not _same_bytes(reader.compressed_chunks(name), source.reader.compressed_chunks(member)):
                    raise LostCodeError(f"{name} differs from the input's")
            for name, content in output.added.items():
                if reader.read(name) != content:
                    raise LostCodeError(f"{name} is not what was written")
    except (LostCodeError, BadInputError) as error:
        raise CheckFailedError(
            f"{output.path.name} failed its check after writing: {getattr(error, 'cause', error)}",
            "Nothing was kept. Check the disk; if it is sound, this is a fault in wheelyard.",
        ) from error


def _same_bytes(first: Iterator[bytes], second: Iterator[bytes]) -> bool:
    return all(chunk == next(second, None) for chunk in first) and next(second, None) is None


def _check_container(
    stream: _Stream, offset: int, container: Container, library: GpuLibrary, original: Spool, wanted: GpuSet
) -> None:
    where = f"in {library.member}, the container at {container.offset:#x}"
    if container.entries is None:
        if not _matches(stream, offset, original, container.offset, container.size):
            raise LostCodeError(f"{where} has changed")
        return
    size, _ = fatbin.read_container_header(stream.read_at, offset, offset + container.size)
    # Pruning keeps the order, so each entry read back is the next of the original's with its header.
    candidates = iter(container.entries)
    intact: list[Entry] = []
    for entry in fatbin.iter_entries(stream.read_at, offset + fatbin.CONTAINER_HEADER.size, offset + size):
        twin = next((each for each in candidates if _shape(each) == _shape(entry)), None)
        if twin is None or not _matches(stream, entry.offset, original, twin.offset, twin.size):
            raise LostCodeError(f"{where} has an entry that is not the input's")
        intact.append(twin)
    lost = set(container.entries) - set(intact)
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
