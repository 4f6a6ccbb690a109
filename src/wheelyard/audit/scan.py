"""The one pass over a wheel's bytes: each member is unpacked once, hashed and, if a binary, read."""

from __future__ import annotations

import hashlib
import os
import re
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain

from wheelyard.audit.findings import Finding
from wheelyard.binary import MAGIC_SIZE, BinaryFacts, CorruptBinaryError, may_be_binary, read_binary
from wheelyard.binary.wasm import WASM_MAGIC, read_wasm
from wheelyard.errors import MissingPrerequisiteError
from wheelyard.sizes import format_size
from wheelyard.wheel import BadWheelError, Member, WheelReader
from wheelyard.wheel.record import record_hash

# The wheel format asks for sha256 or better.
STRONG_HASHES = frozenset({"sha256", "sha384", "sha512", "sha3_256", "sha3_384", "sha3_512", "blake2b", "blake2s"})

# How Python code makes Windows find a DLL in another folder: it adds the folder, or loads the DLL first.
_DLL_SEARCH_WORDS = (b"add_dll_directory", b"AddDllDirectory", b"SetDllDirectory", b"LoadLibrary", b"WinDLL", b"CDLL")
# How it makes a library's symbols visible to those that are loaded later, on other systems.
_GLOBAL_LOADING_WORDS = (b"RTLD_GLOBAL", b"setdlopenflags")
_LONGEST_WORD = max(map(len, _DLL_SEARCH_WORDS + _GLOBAL_LOADING_WORDS))

_LFS_POINTER = re.compile(
    rb"version https://(?:git-lfs|hawser)\.github\.com/spec/v1\s+(?:ext-.*\n)*oid \w+:[0-9a-f]+\s+size (\d{1,20})\s*"
)
_LARGEST_LFS_POINTER = 1024

_MAX_THREADS = 4
_THREADED_FROM = 2**18
_SPOOLED_FROM = 2**23


@dataclass(frozen=True, slots=True)
class Scan:
    """`hash` is written as in RECORD, and is None if the member cannot be unpacked."""

    hash: str | None
    binary: BinaryFacts | None = None
    damage: Finding | None = None
    steers_loading: bool = False
    # If the member is a Git LFS pointer, the size of the file that it stands for.
    lfs_size: int | None = None


def damage_finding(error: BadWheelError) -> Finding:
    return Finding("archive", "error", error.member, error.cause, error.mend)


def scan_members(reader: WheelReader, recorded_hashes: dict[str, str]) -> dict[str, Scan]:
    def scan(member: Member) -> Scan:
        algorithm = recorded_hashes.get(member.name, "").partition("=")[0]
        return _scan(reader, member, algorithm if algorithm in STRONG_HASHES else "sha256")

    members = reader.members.values()
    large = sorted((member for member in members if member.size >= _THREADED_FROM), key=lambda m: -m.size)
    pool = ThreadPoolExecutor(min(_MAX_THREADS, os.cpu_count() or 1))
    try:
        futures = {member.name: pool.submit(scan, member) for member in large}
        small = {member.name: scan(member) for member in members if member.name not in futures}
        return {name: small[name] if name in small else futures[name].result() for name in reader.members}
    finally:
        # Not waiting makes Ctrl-C prompt: running scans end when the reader closes.
        pool.shutdown(wait=False, cancel_futures=True)


def _scan(reader: WheelReader, member: Member, algorithm: str) -> Scan:
    hasher = hashlib.new(algorithm)
    is_source = member.name.endswith((".py", ".pth"))
    words = _DLL_SEARCH_WORDS if reader.name.platform_tags[0].startswith("win") else _GLOBAL_LOADING_WORDS
    steers, small = False, bytearray()

    def hashed_chunks() -> Iterator[bytes]:
        nonlocal steers
        text = b""
        for chunk in reader.chunks(member.name):
            hasher.update(chunk)
            if member.size <= _LARGEST_LFS_POINTER:
                small.extend(chunk)
            if is_source and not steers:
                text = text[-_LONGEST_WORD:] + chunk
                steers = any(word in text for word in words)
            yield chunk

    binary = damage = None
    try:
        binary = _read_if_binary(hashed_chunks(), member, reader.name.platform_tags[0].endswith("_wasm32"))
    except BadWheelError as error:
        return Scan(None, damage=damage_finding(error))
    except CorruptBinaryError as error:
        damage = Finding("corrupt-binary", "error", member.name, f"{member.name}: {error.cause}", error.mend)
    pointer = _LFS_POINTER.fullmatch(small)
    return Scan(record_hash(algorithm, hasher.digest()), binary, damage, steers, int(pointer[1]) if pointer else None)


def _read_if_binary(chunks: Iterator[bytes], member: Member, runs_wasm: bool) -> BinaryFacts | None:
    """Uses up `chunks` either way. WebAssembly is data, unless the wheel's Python `runs_wasm`."""
    start = b""
    while len(start) < MAGIC_SIZE and (chunk := next(chunks, b"")):
        start += chunk
    is_wasm = runs_wasm and start.startswith(WASM_MAGIC)
    if not is_wasm and not may_be_binary(start):
        for _ in chunks:
            pass
        return None
    try:
        with tempfile.SpooledTemporaryFile(_SPOOLED_FROM) as spool:
            for chunk in chain([start], chunks):
                spool.write(chunk)
            return read_wasm(spool) if is_wasm else read_binary(spool)
    except OSError as error:
        raise MissingPrerequisiteError(
            f"Cannot unpack {member.name} ({format_size(member.size)}) for reading: {error.strerror}.",
            "Free some space in the temporary folder, or set TMPDIR to one that has room.",
        ) from error
