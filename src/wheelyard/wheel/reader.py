"""Reading a wheel member by member, in memory that does not grow with a member's size."""

from __future__ import annotations

import hashlib
import io
import threading
import zipfile
from collections.abc import Iterator, Mapping
from email.message import Message
from email.parser import Parser
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Self, cast

from zlib_ng import zlib_ng

from wheelyard.errors import BadInputError
from wheelyard.sizes import format_size
from wheelyard.wheel.compression import UNPACKERS, DamagedStreamError
from wheelyard.wheel.members import BadWheelError, Member, read_members
from wheelyard.wheel.name import WheelName
from wheelyard.wheel.record import RecordEntry, parse_record
from wheelyard.wheel.zipformat import DESCRIPTOR_FLAG, LOCAL_HEADER, LOCAL_MAGIC, SEE_ZIP64, UTF8_FLAG

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

    from wheelyard.wheel.blocks import BlockMap

MAX_READ_SIZE = 128 * 10**6
_CHUNK_SIZE = 2**18


class WheelReader:
    """An open wheel. Several threads may read members at once.

    A path that cannot be opened raises BadInputError, and any fault of the name or the content its
    subclass BadWheelError. `members` maps each file's name to its facts, in the archive's order.
    """

    def __init__(self, path: Path, *, file_name: str | None = None) -> None:
        """`file_name` is for a wheel that does not have its name yet."""
        self.path = path
        self._lock = threading.Lock()
        self._file = _open(path)
        try:
            self.name = _parse_name(file_name or path.name)
            self.members: Mapping[str, Member] = read_members(self._file, path.name)
            self.dist_info = self._find_dist_info()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()

    @cached_property
    def metadata(self) -> Message:
        """The METADATA file: `metadata["Name"]`, `metadata.get_all("Requires-Dist", [])`."""
        return Parser().parsestr(self._read_text(f"{self.dist_info}/METADATA"), headersonly=True)

    @cached_property
    def wheel_metadata(self) -> Message:
        """The WHEEL file."""
        return Parser().parsestr(self._read_text(f"{self.dist_info}/WHEEL"), headersonly=True)

    @cached_property
    def record(self) -> tuple[RecordEntry, ...]:
        name = f"{self.dist_info}/RECORD"
        return parse_record(self._read_text(name), name)

    def open(self, name: str) -> BinaryIO:
        """The member's content as a stream that cannot seek."""
        return io.BufferedReader(_ChunkStream(self.chunks(self.member(name).name)))

    def read(self, name: str) -> bytes:
        """The whole of a member that is no larger than MAX_READ_SIZE."""
        if self.member(name).size > MAX_READ_SIZE:
            raise self._fault(name, f"is larger than {format_size(MAX_READ_SIZE)}, the limit for such a file")
        return b"".join(self.chunks(name))

    def sha256(self, name: str) -> bytes:
        with self.open(name) as content:
            return hashlib.file_digest(cast(io.BufferedReader, content), "sha256").digest()

    def member(self, name: str) -> Member:
        if name not in self.members:
            raise self._fault(name, "is missing")
        return self.members[name]

    def chunks(self, name: str) -> Iterator[bytes]:
        """The member's content, piece by piece. Its size and CRC are checked by the end."""
        return (chunk for chunk, _ in self.chunks_with_progress(name))

    def chunks_with_progress(self, name: str, blocks: BlockMap | None = None) -> Iterator[tuple[bytes, int]]:
        """As `chunks`, each with the count of packed bytes that have been read. It fills `blocks`."""
        member = self.member(name)
        packed = 0

        def counted() -> Iterator[bytes]:
            nonlocal packed
            for chunk in self.compressed_chunks(name):
                packed += len(chunk)
                yield chunk

        if member.method not in UNPACKERS:
            raise self._fault(name, f"uses zip compression method {member.method}", "Pack it with deflate.")
        unpack = blocks.inflate if blocks and member.method == zipfile.ZIP_DEFLATED else UNPACKERS[member.method]
        size = crc = 0
        try:
            for chunk in unpack(counted()):
                size += len(chunk)
                if size > member.size:
                    raise self._fault(name, f"unpacks to more than the {member.size} bytes that it declares")
                crc = zlib_ng.crc32(chunk, crc)
                yield chunk, packed
        except DamagedStreamError as error:
            raise self._fault(name, f"is damaged ({error})") from error
        if (size, crc) != (member.size, member.crc):
            raise self._fault(name, "is damaged: its size or CRC is not the one that the archive declares")

    def compressed_chunks(self, name: str, start: int = 0, end: int | None = None) -> Iterator[bytes]:
        """The member's bytes as the archive stores them, or a part of those."""
        member = self.member(name)
        base = self._data_offset(member)
        start, end = base + start, base + (member.compressed_size if end is None else end)
        for offset in range(start, end, _CHUNK_SIZE):
            yield self._read_at(offset, min(_CHUNK_SIZE, end - offset), name)

    def _data_offset(self, member: Member) -> int:
        # Streaming installers trust the local header and others the directory, so the two must agree.
        header = self._read_at(member.header_offset, LOCAL_HEADER.size, member.name)
        magic, _, flags, method, _, _, crc, packed, size, name_size, extra_size = LOCAL_HEADER.unpack(header)
        name_offset = member.header_offset + LOCAL_HEADER.size
        raw_name = self._read_at(name_offset, name_size, member.name)
        name = raw_name.decode("utf-8" if flags & UTF8_FLAG else "cp437", "replace")
        sizes_agree = flags & DESCRIPTOR_FLAG or (
            crc == member.crc and packed in (member.compressed_size, SEE_ZIP64) and size in (member.size, SEE_ZIP64)
        )
        if (magic, method, name) != (LOCAL_MAGIC, member.method, member.name) or not sizes_agree:
            raise self._fault(member.name, "is damaged: its header disagrees with the archive's directory")
        return int(name_offset + name_size + extra_size)

    def _read_at(self, offset: int, size: int, name: str) -> bytes:
        with self._lock:
            self._file.seek(offset)
            data = self._file.read(size)
        if len(data) < size:
            raise self._fault(name, "is truncated")
        return data

    def _read_text(self, name: str) -> str:
        try:
            return self.read(name).decode()
        except UnicodeDecodeError as error:
            raise self._fault(name, "is not UTF-8", "Save it as UTF-8 and pack the wheel again.") from error

    def _find_dist_info(self) -> str:
        folders = {name.partition("/")[0] for name in self.members if "/" in name}
        found = sorted(folder for folder in folders if folder.endswith(".dist-info"))
        if len(found) != 1:
            listing = ", ".join(found) or "none"
            raise BadWheelError(f"{self.path.name} must have one .dist-info folder, and has {listing}.")
        return found[0]

    def _fault(self, name: str, fault: str, mend: str | None = None) -> BadWheelError:
        return BadWheelError(f"{self.path.name}: {name!r} {fault}.", mend, member=name)


def _open(path: Path) -> BinaryIO:
    mend = "Give the path of a .whl file."
    try:
        # Opening a pipe would wait for ever.
        if path.exists() and not path.is_file():
            raise BadInputError(f"{path} is not a file.", mend)
        return path.open("rb")
    except OSError as error:
        raise BadInputError(f"Cannot read {path}: {error.strerror}.", mend) from error


def _parse_name(file_name: str) -> WheelName:
    try:
        return WheelName.parse(file_name)
    except BadInputError as error:
        raise BadWheelError(error.cause, error.mend) from error


class _ChunkStream(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer, /) -> int:
        target = memoryview(buffer)
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        count = min(len(target), len(self._rest))
        target[:count] = self._rest[:count]
        self._rest = self._rest[count:]
        return count
