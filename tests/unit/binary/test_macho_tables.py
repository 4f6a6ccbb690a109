"""Encodings that Apple's linker writes and zig's does not."""

import io
import struct

import pytest

from wheelyard.binary import CorruptBinaryError
from wheelyard.binary.macho.exports import ExportTrie
from wheelyard.binary.macho.imports import chained_binds, required_imports
from wheelyard.binary.region import Region


@pytest.mark.parametrize(("kind", "layout", "bits", "shift"), [(1, "<L", 8, 9), (2, "<L4x", 8, 9), (3, "<Q8x", 16, 32)])
def test_chained_imports(kind, layout, bits, shift):
    # Two-level, weak, flat, and the file's own.
    rows = [(2, 0, 0), (1, 1, 3), (2**bits - 2, 0, 6), (0, 0, 9)]
    entries = b"".join(struct.pack(layout, ordinal | weak << bits | name << shift) for ordinal, weak, name in rows)
    data = struct.pack("<7L", 0, 0, 28, 28 + len(entries), len(rows), kind, 0) + entries + b"_a\0_b\0_c\0_d\0"
    binds = list(chained_binds(Region(io.BytesIO(data), 0, len(data), "the table")))
    assert required_imports(binds, ["one", "two"]) == (("_a", "two"), ("_c", None))
    with pytest.raises(CorruptBinaryError, match="_a is imported from a library that the file does not load"):
        required_imports(binds, ["one"])


def test_a_symbol_reexported_under_another_name():
    trie = ExportTrie(b"\0\1_f\0\6" + b"\5\x08\2_g\0\0", ("one", "two"))
    assert [trie.find(name) for name in ("_f", "_", "_ff")] == [("_g", "two"), None, None]


def test_a_name_behind_an_edge_with_no_label():
    assert ExportTrie(b"\0\1_f\0\6" + b"\0\1\0\x0a" + b"\2\0\0\0", ()).find("_f") == ("_f", None)


def test_a_loop_in_the_trie_is_a_clear_error():
    with pytest.raises(CorruptBinaryError, match="has a loop"):
        list(ExportTrie(b"\0\1_\0\0", ()).with_prefix("_"))
