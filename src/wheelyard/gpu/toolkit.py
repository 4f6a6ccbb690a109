"""Which CUDA toolkit made an entry. PTX says so in its header; a cubin must be unpacked."""

from __future__ import annotations

import re

from wheelyard.binary import fatbin
from wheelyard.gpu.compatibility import Version

UNKNOWN = (0, 0)
_RELEASE = re.compile(rb"release (\d+)\.(\d+)")
# Otherwise instruction set X.Y came with CUDA (X + 4).Y.
_TOOLKIT_OF_PTX = {
    (6, 0): (9, 0), (6, 1): (9, 1), (6, 2): (9, 2), (6, 3): (10, 0), (6, 4): (10, 1), (6, 5): (10, 2),
    (8, 6): (12, 7), (8, 7): (12, 8), (8, 8): (12, 9),
}  # fmt: skip


def toolkit_of_ptx(entry: fatbin.Entry) -> Version:
    major, minor = entry.version
    return _TOOLKIT_OF_PTX.get(entry.version, (major + 4, minor) if major >= 7 else UNKNOWN)


def toolkit_of_cubin(entry: fatbin.Entry, read_at: fatbin.ReadAt) -> Version:
    cubin = fatbin.unpack_entry(entry, read_at)
    if not cubin.startswith(b"\x7fELF") or len(cubin) < 24:
        return UNKNOWN
    # ELF ABI 7 keeps it in e_version, as 118; ABI 8 in a note's text.
    if cubin[8] < 8:
        number = int.from_bytes(cubin[20:24], "little")
        return divmod(number, 10) if 60 <= number < 200 else UNKNOWN
    match = _RELEASE.search(cubin)
    return (int(match[1]), int(match[2])) if match else UNKNOWN
