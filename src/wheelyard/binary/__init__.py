"""Native binaries: bytes in, facts out."""

from wheelyard.binary.facts import (
    BinaryFacts,
    CorruptBinaryError,
    ElfFacts,
    Format,
    Import,
    Kind,
    MachOSlice,
    PeFacts,
    Segment,
)
from wheelyard.binary.read import MAGIC_SIZE, may_be_binary, read_binary

__all__ = [
    "MAGIC_SIZE",
    "BinaryFacts",
    "CorruptBinaryError",
    "ElfFacts",
    "Format",
    "Import",
    "Kind",
    "MachOSlice",
    "PeFacts",
    "Segment",
    "may_be_binary",
    "read_binary",
]
