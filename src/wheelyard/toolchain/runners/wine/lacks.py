"""A stand-in for the one DLL of Windows that Rust's standard library needs and Wine 8 lacks."""

from __future__ import annotations

import struct
from pathlib import Path

_DLL, _FUNCTION, _SAME_AS = "bcryptprimitives.dll", "ProcessPrng", "advapi32.SystemFunction036"
_START, _BLOCK = 0x1000, 0x200


def add_missing_dll(prefix: Path) -> None:
    path = prefix / "drive_c/windows/system32" / _DLL
    if not path.exists():
        path.write_bytes(_forwarding_dll())


def _forwarding_dll() -> bytes:
    """It has no code, only a table of exports, so that testing a wheel needs no compiler."""
    tables = _START + 40
    name = tables + 10
    function = name + len(_DLL) + 1
    same_as = function + len(_FUNCTION) + 1
    exports = struct.pack("<12x7I2IH", name, 1, 1, 1, tables, tables + 4, tables + 8, same_as, function, 0)
    exports += f"{_DLL}\0{_FUNCTION}\0{_SAME_AS}\0".encode()
    headers = [
        b"MZ".ljust(60, b"\0") + struct.pack("<I", 64),
        # For x86_64, with one section, and a DLL.
        struct.pack("<4s2H12x2H", b"PE", 0x8664, 1, 240, 0x2022),
        # Where it loads, its alignments, Windows 6, its sizes, and that it may be moved.
        struct.pack(
            "<H22xQ2I6H4x2I4x2H", 0x20B, 1 << 32, _START, _BLOCK, 6, 0, 0, 0, 6, 0, 2 * _START, _BLOCK, 3, 0x160
        ),
        struct.pack("<36x3I120x", 16, _START, len(exports)),
        struct.pack("<8s4I12xI", b".edata", len(exports), _START, _BLOCK, _BLOCK, 0x40000040),
    ]
    return b"".join(headers).ljust(_BLOCK, b"\0") + exports.ljust(_BLOCK, b"\0")
