"""Entries with no kernel: telling one, and making one to stand in for code that a split's GPUs cannot use."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable
from contextlib import suppress

from wheelyard.binary import fatbin
from wheelyard.binary.fatbin import Container, Entry, ReadAt

# An entry's kind, architecture and suffix.
StubKey = tuple[int, int, str]

# nvcc's empty cubins take up to 2.5 kB.
_LARGEST_EMPTY = 4096
_ELF_HEADER = struct.Struct("<16s2HI3QI6H")
# Name, type, flags, address, offset, size, link, info, alignment, size of an item.
_SECTION = struct.Struct("<2I4Q2I2Q")
_SYMBOL_SIZE = 24
_SYMTAB, _STRTAB = 2, 3
# They tell the toolkit, and which GPUs take the code.
_ABOUT_THE_MODULE = (b".note.nv.", b".nv.compat")
# From sm_100 on. Without it, nvJitLink crashes.
_SECOND_SYMBOLS = b".nv.merc.symtab"
_PTX_START = re.compile(rb"\.version \d+\.\d+\s+\.target [^\n]+\s+\.address_size \d+\s")


def key_of(entry: Entry) -> StubKey:
    return entry.kind, entry.sm, entry.suffix


def has_no_kernel(container: Container, read_at: ReadAt) -> bool:
    """As with the one that nvcc's link step adds, for its default architecture, and with a stub."""
    match container.entries:
        case (entry,) if entry.size <= _LARGEST_EMPTY and entry.kind in (fatbin.CUBIN, fatbin.PTX):
            content = fatbin.unpack_entry(entry, read_at)
            if entry.kind == fatbin.PTX:
                return bool(_PTX_START.search(content)) and b".entry" not in content and b".func" not in content
            return b".shstrtab" in content and b".text." not in content
    return False


def make_stubs(containers: Iterable[Container], read_at: ReadAt) -> dict[StubKey, bytes]:
    """Whole entries, each modelled on the library's smallest of its kind. What cannot be read gets none."""
    entries = (entry for container in containers for entry in container.entries or ())
    models = {key_of(entry): entry for entry in sorted(entries, key=lambda entry: -entry.size)}
    stubs = {}
    for key, model in models.items():
        with suppress(struct.error, LookupError, ValueError):
            empty = {fatbin.CUBIN: _empty_cubin, fatbin.PTX: _empty_ptx}[model.kind]
            content = empty(fatbin.unpack_entry(model, read_at))
            stubs[key] = fatbin.with_payload(read_at(model.offset, model.header_size), content)
    return stubs


def _empty_ptx(ptx: bytes) -> bytes:
    if not (start := _PTX_START.search(ptx)):
        raise ValueError
    return start[0] + b"\0"


def _empty_cubin(cubin: bytes) -> bytes:
    identity, kind, machine, version, _, _, table, flags, size, _, _, _, count, names_at = _ELF_HEADER.unpack_from(
        cubin
    )
    if not identity.startswith(b"\x7fELF\2\1") or size != _ELF_HEADER.size:
        raise ValueError
    old = [_SECTION.unpack_from(cubin, table + index * _SECTION.size) for index in range(count)]
    old_names = [cubin[(at := old[names_at][4] + each[0]) : cubin.index(b"\0", at)] for each in old]
    kept = [index for index, name in enumerate(old_names) if name.startswith((*_ABOUT_THE_MODULE, _SECOND_SYMBOLS))]
    names = [b"", b".shstrtab", b".strtab", b".symtab", *(old_names[index] for index in kept)]
    moved = {index: place for place, index in enumerate(kept, start=4)}
    if identity[8] >= 8:
        # From ELF ABI 8 on, the highest byte is the index of the note that names the architecture.
        flags = flags & 0xFFFFFF | moved[flags >> 24] << 24
    # Type, flags, link, info, alignment and size of an item; and the content.
    sections: list[tuple[tuple[int, ...], bytes]] = [
        ((_STRTAB, 0, 0, 0, 1, 0), b"\0".join([*names, b""])),
        ((_STRTAB, 0, 0, 0, 1, 0), b"\0"),
        ((_SYMTAB, 0, 2, 1, 8, _SYMBOL_SIZE), bytes(_SYMBOL_SIZE)),
    ]
    for index in kept:
        _, its_type, its_flags, _, offset, length, link, info, *rest = old[index]
        if old_names[index] == _SECOND_SYMBOLS:
            sections.append(((its_type, its_flags, 2, 1, *rest), bytes(_SYMBOL_SIZE)))
        else:
            fields = (its_type, its_flags, moved.get(link, 0), moved.get(info, 0), *rest)
            sections.append((fields, cubin[offset : offset + length]))
    body, headers, name_at = b"", bytes(_SECTION.size), 1
    for name, (fields, content) in zip(names[1:], sections, strict=True):
        headers += _SECTION.pack(name_at, *fields[:2], 0, size + len(body), len(content), *fields[2:])
        body += content + bytes(-len(content) % fatbin.ALIGNMENT)
        name_at += len(name) + 1
    start = (identity, kind, machine, version, 0, 0, size + len(body), flags, size, 0, 0, _SECTION.size, len(names), 1)
    return _ELF_HEADER.pack(*start) + body + headers
