"""The dynamic section of an ELF file: names, symbol versions, imports and exports."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from functools import cached_property
from itertools import islice, takewhile

from elftools.elf.enums import ENUM_D_TAG_COMMON

from wheelyard.binary.cursor import Cursor
from wheelyard.binary.elf.image import ElfImage
from wheelyard.binary.facts import CorruptBinaryError, Import
from wheelyard.binary.region import Region

# Far above any real table. A corrupt one must not be followed through a file of gigabytes.
_MAX_ENTRIES = 10_000
_WEAK_VERSION_FLAG = 0x2
_LOCAL_BINDING, _GLOBAL_BINDING = 0, 1
_VERSION_INDEX_MASK = 0x7FFF
_UNDEFINED_SECTION = 0


class DynamicSection:
    def __init__(self, image: ElfImage) -> None:
        self._image = image
        self._order = image.byte_order
        name, headers = "the dynamic section", image.headers_of("PT_DYNAMIC")
        region = image.mapped_from(headers[-1].p_vaddr, name) if headers else image.file.part(0, 0, name)
        entries = region.records(self._order + ("2Q" if image.bits == 64 else "2L"))
        self._entries = list(islice(takewhile(lambda entry: entry[0], entries), _MAX_ENTRIES))
        if len(self._entries) == _MAX_ENTRIES:
            raise CorruptBinaryError("Corrupt: the dynamic section has no end.")

    def values(self, tag: str) -> list[int]:
        return [value for number, value in self._entries if number == ENUM_D_TAG_COMMON[tag]]

    def names(self, tag: str) -> list[str]:
        return [self._strings.string(offset) for offset in self.values(tag)]

    def version_needs(self) -> Iterator[tuple[str, str]]:
        """Each library and version without which loading fails."""
        return ((library, version) for library, version, _ in self._needed_versions())

    def _needed_versions(self) -> Iterator[tuple[str, str, int]]:
        if not self.values("DT_VERNEED"):
            return
        table, structs = self._table("DT_VERNEED", "the table of symbol versions"), self._image.structs
        next_need = next_version = 0
        library = None
        for _ in range(_MAX_ENTRIES):
            if library is None:
                need = self._image.parse(structs.Elf_Verneed, table, next_need, "a needed library")
                library, next_version = self._strings.string(need.vn_file), next_need + need.vn_aux
                next_need += need.vn_next
            version = self._image.parse(structs.Elf_Vernaux, table, next_version, "a needed version")
            if not version.vna_flags & _WEAK_VERSION_FLAG:
                yield library, self._strings.string(version.vna_name), version.vna_other
            next_version += version.vna_next
            if not version.vna_next:
                if not need.vn_next:
                    return
                library = None
        raise CorruptBinaryError("Corrupt: the table of symbol versions has no end.")

    def defined_versions(self) -> Iterator[str]:
        if not self.values("DT_VERDEF"):
            return
        table, offset = self._table("DT_VERDEF", "the table of defined versions"), 0
        for _ in range(_MAX_ENTRIES):
            names, following = table.unpack(self._order + "12x2L", offset, "a version")
            yield self._strings.string(table.unpack(self._order + "L", offset + names, "a version's name")[0])
            if not following:
                return
            offset += following
        raise CorruptBinaryError("Corrupt: the table of defined versions has no end.")

    def symbols(self) -> tuple[tuple[Import, ...], frozenset[str]]:
        """The imports that are neither weak nor unused, and the exports."""
        if not self.values("DT_SYMTAB") or not (self.values("DT_GNU_HASH") or self.values("DT_HASH")):
            return (), frozenset()
        layout = self._order + ("LBxH16x" if self._image.bits == 64 else "L8xBxH")
        table = self._table("DT_SYMTAB", "the file").array(layout, 0, self._symbol_count(), "the symbol table")
        names = Cursor(self._strings.load(), self._strings.name)
        libraries = {index: library for library, _, index in self._needed_versions()}
        versions = self._table("DT_VERSYM", "the file") if libraries and self.values("DT_VERSYM") else None
        imports, exports, used = [], set(), self._relocated_symbols()
        for index, (name, info, section) in enumerate(table):
            if section != _UNDEFINED_SECTION:
                if info >> 4 != _LOCAL_BINDING:
                    exports.add(names.string_at(name))
            elif info >> 4 == _GLOBAL_BINDING and name and index in used:
                version = versions.unpack(self._order + "H", 2 * index, "a symbol's version")[0] if versions else 0
                imports.append(Import(names.string_at(name), libraries.get(version & _VERSION_INDEX_MASK)))
        return tuple(imports), frozenset(exports)

    def _relocated_symbols(self) -> set[int]:
        """The loader looks a symbol up only for a relocation, and linkers list some that have none."""
        wide = self._image.bits == 64
        plt_addend = ENUM_D_TAG_COMMON["DT_RELA"] in self.values("DT_PLTREL")
        symbols = set()
        for tag, size_tag, has_addend in [
            ("DT_RELA", "DT_RELASZ", True),
            ("DT_REL", "DT_RELSZ", False),
            ("DT_JMPREL", "DT_PLTRELSZ", plt_addend),
        ]:
            if not self.values(tag) or not any(sizes := self.values(size_tag)):
                continue
            layout = self._order + ("8xQ" + "8x" * has_addend if wide else "4xL" + "4x" * has_addend)
            step = struct.calcsize(layout)
            # Most come first and need no symbol.
            relative = 0 if tag == "DT_JMPREL" else max(self.values(f"{tag}COUNT"), default=0)
            start = min(relative * step, sizes[-1])
            table = self._table(tag, "the relocations").part(start, sizes[-1] - start, "a relocation")
            symbols |= {info >> (32 if wide else 8) for (info,) in table.records(layout)}
        return symbols

    def _symbol_count(self) -> int:
        """Only the hash tables say where the symbols end."""
        if self.values("DT_GNU_HASH"):
            return self._gnu_symbol_count(self._table("DT_GNU_HASH", "the hash table"))
        wide = self._image.bits == 64 and self._image.header.e_machine == "EM_S390"
        table = self._table("DT_HASH", "the hash table")
        return int(table.unpack(self._order + ("2Q" if wide else "2L"), 0, "its header")[1])

    def _gnu_symbol_count(self, table: Region) -> int:
        word = self._order + "L"
        bucket_count, first_hashed, bloom_count = table.unpack(self._order + "3L4x", 0, "its header")
        buckets_start = 16 + bloom_count * self._image.bits // 8
        buckets = table.part(buckets_start, 4 * bucket_count, "a bucket")
        (last_chain,) = max(buckets.records(word), default=(0,))
        if last_chain < first_hashed:
            return int(first_hashed)
        start = buckets_start + buckets.size + 4 * (last_chain - first_hashed)
        chain = table.part(start, table.size - start, "a chain").records(word)
        # The low bit marks a chain's last symbol.
        return int(last_chain + 1 + sum(1 for _ in takewhile(lambda link: not link[0] & 1, chain)))

    @cached_property
    def _strings(self) -> Region:
        table = self._table("DT_STRTAB", "the string table")
        return table.part(0, min([table.size, *self.values("DT_STRSZ")]), table.name)

    def _table(self, tag: str, name: str) -> Region:
        addresses = self.values(tag)
        if not addresses:
            raise CorruptBinaryError(f"Corrupt: the dynamic section has no {tag}.")
        return self._image.mapped_from(addresses[-1], name)
