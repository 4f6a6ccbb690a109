"""Writing a wheel as a stream. The same calls always give the same bytes."""

from __future__ import annotations

import hashlib
import os
import zipfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from types import TracebackType
from typing import Self

from zlib_ng import zlib_ng

from wheelyard.errors import BadInputError
from wheelyard.files import StagedFile, explaining_write_errors
from wheelyard.wheel import zipformat
from wheelyard.wheel.compression import deflate
from wheelyard.wheel.members import name_fault
from wheelyard.wheel.reader import WheelReader
from wheelyard.wheel.record import RecordEntry, format_record, record_hash
from wheelyard.wheel.zipformat import FIRST_EPOCH, LAST_EPOCH

_MAX_THREADS = 8


def source_date_epoch() -> int:
    """The time of every member. With no setting it is a fixed one, so that outputs are reproducible."""
    text = os.environ.get("SOURCE_DATE_EPOCH", "").strip() or str(FIRST_EPOCH)
    if not (text.isascii() and text.isdigit()) or int(text) > LAST_EPOCH:
        raise BadInputError(
            f"SOURCE_DATE_EPOCH is {text!r}.",
            "Set it to whole seconds since 1970, as `date +%s` prints them.",
        )
    return max(int(text), FIRST_EPOCH)


def normal_order(names: Iterable[str], dist_info: str) -> list[str]:
    """Sorted, with dist-info last."""
    return sorted(names, key=lambda name: (name.startswith(f"{dist_info}/"), name))


class WheelWriter:
    """A context manager. Members go in the order given, and RECORD after them.

    At a path, the file appears only when the block ends without an error. A StagedFile is the caller's to publish.
    """

    def __init__(self, destination: Path | StagedFile, *, dist_info: str, epoch: int) -> None:
        self._destination = destination
        self.path = destination if isinstance(destination, Path) else destination.folder
        self._epoch = epoch
        self._record_name = f"{dist_info}/RECORD"
        self._entries: list[zipformat.Entry] = []
        self._record: dict[str, RecordEntry] = {}
        self._session: AbstractContextManager[None] = self._writing()

    def __enter__(self) -> Self:
        self._session.__enter__()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._session.__exit__(kind, error, traceback)

    def write(self, name: str, data: bytes, *, executable: bool = False) -> None:
        self.write_chunks(name, [data], size=len(data), executable=executable)

    def write_chunks(self, name: str, chunks: Iterable[bytes], *, size: int, executable: bool = False) -> None:
        """Deflate a member of `size` bytes, which arrive in pieces of any length."""
        self._check_name(name)
        self._add_to_record(name, self._deflate(name, chunks, size, executable), size)

    def write_deflated(
        self, name: str, packed: Iterable[bytes], *, size: int, crc: int, sha256: bytes, executable: bool
    ) -> None:
        """Add a member that the caller has deflated and hashed."""
        self._check_name(name)
        self._write_entry(name, packed, size, executable, lambda: crc)
        self._add_to_record(name, sha256, size)

    def copy(self, source: WheelReader, name: str, *, to: str | None = None, sha256: bytes | None = None) -> None:
        """Copy a member without compressing it again.

        It is unpacked once, to check and hash it, unless the caller has done so and gives its `sha256`.
        """
        member, new_name = source.member(name), to or name
        self._check_name(new_name)
        if sha256 is None:
            sha256 = source.sha256(name)
        entry = self._entry(new_name, member.method, member.size, member.compressed_size, member.executable)
        entry = replace(entry, crc=member.crc, compressed_size=member.compressed_size)
        self._file.write(entry.local_header())
        self._file.writelines(source.compressed_chunks(name))
        self._entries.append(entry)
        self._add_to_record(new_name, sha256, member.size)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        given = self._destination
        with (
            explaining_write_errors(self.path),
            StagedFile(given.parent) if isinstance(given, Path) else nullcontext(given) as staged,
            ThreadPoolExecutor(min(_MAX_THREADS, os.cpu_count() or 1)) as self._pool,
        ):
            self._file = staged.file
            yield
            self._finish()
            self._file.flush()
            if isinstance(given, Path):
                staged.publish(given)

    def _finish(self) -> None:
        record = format_record([*self._record.values(), RecordEntry(self._record_name, "", "")])
        self._deflate(self._record_name, [record], len(record), executable=False)
        start = self._file.tell()
        self._file.writelines(entry.central_header() for entry in self._entries)
        self._file.write(zipformat.end_records(len(self._entries), start, self._file.tell() - start))

    def _deflate(self, name: str, chunks: Iterable[bytes], size: int, executable: bool) -> bytes:
        tally = _Tally()
        self._write_entry(name, deflate(map(tally.count, chunks), self._pool), size, executable, lambda: tally.crc)
        if tally.size != size:
            raise BadInputError(f"{name!r} was announced as {size} bytes, and has {tally.size}.")
        return tally.sha256.digest()

    def _write_entry(
        self, name: str, packed: Iterable[bytes], size: int, executable: bool, crc: Callable[[], int]
    ) -> None:
        # Deflate makes random bytes slightly larger.
        entry = self._entry(name, zipfile.ZIP_DEFLATED, size, size + size // 100, executable)
        self._file.write(entry.local_header())
        start = self._file.tell()
        self._file.writelines(packed)
        end = self._file.tell()
        entry = replace(entry, crc=crc(), compressed_size=end - start)
        # Going back to fill in the header spares the data descriptor, which PyPI refuses.
        self._file.seek(entry.offset)
        self._file.write(entry.local_header())
        self._file.seek(end)
        self._entries.append(entry)

    def _entry(self, name: str, method: int, size: int, most_packed: int, executable: bool) -> zipformat.Entry:
        return zipformat.Entry(
            name=name,
            method=method,
            epoch=self._epoch,
            executable=executable,
            offset=self._file.tell(),
            size=size,
            zip64_sizes=max(size, most_packed) >= zipformat.ZIP64_FROM,
        )

    def _check_name(self, name: str) -> None:
        fault = name_fault(name)
        if name in self._record or name == self._record_name:
            fault = "is taken"
        elif len(name.encode()) > zipformat.MAX_NAME_BYTES:
            fault = "is too long for a zip archive"
        if fault:
            raise BadInputError(f"Cannot add {name!r} to {self.path.name}: the name {fault}.", "Rename it.")

    def _add_to_record(self, name: str, sha256: bytes, size: int) -> None:
        self._record[name] = RecordEntry(name, record_hash("sha256", sha256), str(size))


class _Tally:
    def __init__(self) -> None:
        self.size = 0
        self.crc = 0
        self.sha256 = hashlib.sha256()

    def count(self, chunk: bytes) -> bytes:
        self.size += len(chunk)
        self.crc = zlib_ng.crc32(chunk, self.crc)
        self.sha256.update(chunk)
        return chunk
