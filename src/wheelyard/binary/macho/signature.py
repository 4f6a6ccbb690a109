"""Whether a Mach-O slice still has the bytes that were signed. Who signed it is not checked."""

from __future__ import annotations

import hashlib

from wheelyard.binary.facts import CorruptBinaryError
from wheelyard.binary.region import Region

_SIGNATURE_MAGIC, _DIRECTORY_MAGIC = 0xFADE0CC0, 0xFADE0C02
_DIRECTORY_SLOTS = (0, *range(0x1000, 0x1005))
# By hash type: the algorithm, and how many bytes of its digest are kept.
_HASHES = {1: ("sha1", 20), 2: ("sha256", 32), 3: ("sha256", 20), 4: ("sha384", 48)}
_FIRST_VERSION_WITH_LONG_LIMIT = 0x20300
_MAX_BLOBS = 64
_CHUNK_SIZE = 2**20


def signature_fault(code: Region, start: int, size: int) -> str | None:
    """Why the signature at `start` is not valid, if it is not."""
    try:
        blobs = _blobs(code.part(start, size, "the signature"))
        if 0 not in blobs:
            return "it has no code directory"
        faults = (_directory_fault(blobs[slot], blobs, code, start) for slot in _DIRECTORY_SLOTS if slot in blobs)
        return next(filter(None, faults), None)
    except CorruptBinaryError as error:
        return error.cause.partition(": ")[2].rstrip(".")


def _blobs(signature: Region) -> dict[int, Region]:
    magic, count = signature.unpack(">L4xL", 0, "its header")
    if magic != _SIGNATURE_MAGIC or count > _MAX_BLOBS:
        raise CorruptBinaryError("Corrupt: its header is damaged.")
    return {
        slot: signature.part(offset, signature.unpack(">4xL", offset, "a part")[0], "a part of the signature")
        for slot, offset in signature.array(">2L", 12, count, "its index")
    }


def _directory_fault(directory: Region, blobs: dict[int, Region], code: Region, end: int) -> str | None:
    header = directory.unpack(">L4xL4xL4x3L2BxB", 0, "the code directory")
    magic, version, hashes_start, special_count, count, limit, hash_size, hash_type, page_bits = header
    if magic != _DIRECTORY_MAGIC or hash_type not in _HASHES or _HASHES[hash_type][1] != hash_size:
        return "its code directory is damaged, or has an unknown hash type"
    if version >= _FIRST_VERSION_WITH_LONG_LIMIT:
        limit = directory.unpack(">Q", 56, "the code directory")[0] or limit
    page_size = 2**page_bits if page_bits else max(limit, 1)
    if limit != end or count != -(-limit // page_size):
        return f"its {count} page hashes for {limit} bytes do not cover the {end} bytes before it"

    def digest(region: Region, start: int, stop: int) -> bytes:
        hasher = hashlib.new(_HASHES[hash_type][0])
        for offset in range(start, stop, _CHUNK_SIZE):
            hasher.update(region.peek(offset, min(_CHUNK_SIZE, stop - offset)))
        return hasher.digest()[:hash_size]

    for page, (expected,) in enumerate(directory.array(f"{hash_size}s", hashes_start, count, "a page hash")):
        start = page * page_size
        if digest(code, start, min(start + page_size, limit)) != expected:
            return f"page {page}, at byte {start}, does not have the hash that was signed"
    # The hashes of requirements and entitlements lie before the pages', counted backwards.
    for slot, blob in blobs.items():
        if 0 < slot <= special_count and slot not in _DIRECTORY_SLOTS:
            expected = directory.read(hashes_start - slot * hash_size, hash_size, "a hash")
            if any(expected) and digest(blob, 0, blob.size) != expected:
                return "its requirements or entitlements do not have the hash that was signed"
    return None
