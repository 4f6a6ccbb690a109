"""The symbols that dyld must bind in a Mach-O file, from either encoding."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from wheelyard.binary.cursor import Cursor
from wheelyard.binary.facts import CorruptBinaryError, Import
from wheelyard.binary.region import Region

# A library's ordinal, a name, and whether the symbol may be absent.
Bind = tuple[int, str, bool]

_FLAT_LOOKUP = -2

_DONE, _SET_ORDINAL, _SET_LARGE_ORDINAL, _SET_SPECIAL_ORDINAL, _SET_SYMBOL, _THREADED = 0, 1, 2, 3, 4, 13
_BINDING_OPCODES = range(9, 13)
# How many numbers follow each opcode that says where to bind.
_OPERANDS = {5: 0, 6: 1, 7: 1, 8: 1, 9: 0, 10: 1, 11: 0, 12: 2}
# For each format: the entry without its addend, the bits of the ordinal, and the bit where the name starts.
_CHAINED_FORMATS = {1: ("<L", 8, 9), 2: ("<L4x", 8, 9), 3: ("<Q8x", 16, 32)}


def required_imports(binds: Iterable[Bind], libraries: Sequence[str]) -> tuple[Import, ...]:
    imports: dict[Import, None] = {}
    for ordinal, name, weak in binds:
        if ordinal > len(libraries):
            raise CorruptBinaryError(f"Corrupt: {name} is imported from a library that the file does not load.")
        if not weak and (ordinal > 0 or ordinal == _FLAT_LOOKUP):
            imports[Import(name, libraries[ordinal - 1] if ordinal > 0 else None)] = None
    return tuple(imports)


def opcode_binds(table: Region, *, lazy: bool) -> Iterator[Bind]:
    cursor = Cursor(table.load(), table.name)
    ordinal, name, weak = 0, "", False
    while cursor.offset < table.size:
        opcode, immediate = divmod(cursor.byte(), 16)
        if opcode in _OPERANDS:
            for _ in range(_OPERANDS[opcode]):
                cursor.number()
            if opcode in _BINDING_OPCODES:
                yield ordinal, name, weak
        elif opcode == _DONE:
            # In the lazy table, it ends only one entry.
            if not lazy:
                return
        elif opcode == _SET_ORDINAL:
            ordinal = immediate
        elif opcode == _SET_LARGE_ORDINAL:
            ordinal = cursor.number()
        elif opcode == _SET_SPECIAL_ORDINAL:
            ordinal = immediate and immediate - 16
        elif opcode == _SET_SYMBOL:
            name, weak = cursor.string(), bool(immediate & 1)
        elif opcode == _THREADED:
            if not immediate:
                cursor.number()
        else:
            raise CorruptBinaryError(f"Corrupt: {table.name} has the unknown opcode {opcode}.")


def chained_binds(table: Region) -> Iterator[Bind]:
    start, names_start, count, kind, compressed = table.unpack("<8x5L", 0, "its header")
    if kind not in _CHAINED_FORMATS or compressed:
        raise CorruptBinaryError(f"Corrupt: {table.name} has an unknown format.")
    layout, bits, name_shift = _CHAINED_FORMATS[kind]
    names = Cursor(table.part(names_start, table.size - names_start, "the names").load(), table.name)
    for (entry,) in table.array(layout, start, count, "an import"):
        ordinal = entry % 2**bits
        # The top 15 values stand for small negative ones.
        if ordinal > 2**bits - 16:
            ordinal -= 2**bits
        yield ordinal, names.string_at(entry >> name_shift), bool(entry >> bits & 1)
