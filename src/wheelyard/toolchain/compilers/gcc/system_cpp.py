"""Linking C++ as manylinux's gcc-toolset does: the system's libstdc++ for what the tag promises, static for the rest.

With all of it static, or with a private copy, a process has two `cout`s, two sets of locales and two counts of
exceptions, and crashes beside another wheel.
"""

from __future__ import annotations

import re
import struct
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from wheelyard.audit.policy.manylinux import first_glibc_with
from wheelyard.cache import fingerprint
from wheelyard.platforms.floors import Floor, dotted
from wheelyard.toolchain.compilers.gcc.installed import InstalledGcc
from wheelyard.workspace import Workspace

# A row of `readelf --dyn-syms` that defines a symbol in its default version. POWER adds a column in brackets.
_EXPORT = re.compile(r"(?m)^ *\d+: \w+ +(\w+) (\w+) +(\w+) +\w+ +(?:\[.*?\] +)?\d+ (\S+)@@(\S+)$")
_STUB_PLACES = {"FUNC": (".text", "function"), "TLS": ('.section .tbss,"awT",%nobits', "tls_object")}
_SCRIPTS = {
    "libstdc++.so": "INPUT(libstdc++.stub libstdc++_nonshared.a AS_NEEDED(-ldl))\n",
    "libgcc_s.so": "GROUP(libgcc_s.stub -lgcc)\n",
}
# Error codes are compared by the address that these give. manylinux2014 lacks them, so the first one loaded must serve.
_CATEGORIES = ("_ZNSt3_V216generic_categoryEv", "_ZNSt3_V215system_categoryEv")

_SECTION, _SYMBOL = struct.Struct("<IIQQQQIIQQ"), struct.Struct("<IBBHQQ")
_SYMBOL_TABLE, _GLOBAL, _THREAD_LOCAL, _HIDDEN = 2, 0x10, 6, 2


@dataclass(frozen=True, kw_only=True)
class _Export:
    name: str
    version: str
    kind: str
    binding: str
    size: int


def provision_system_cpp(workspace: Workspace, gcc: InstalledGcc, floor: Floor) -> Path:
    """The folder to search before the compiler's own."""

    def fill(folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=folder) as name:
            scratch = Path(name)
            _stub(workspace, gcc, floor, "libgcc_s.so.1", folder / "libgcc_s.stub", scratch)
            old, new = _stub(workspace, gcc, floor, "libstdc++.so.6", folder / "libstdc++.stub", scratch)
            members = _newer_parts(workspace, gcc, old, new, scratch)
            gcc.run(workspace, "ar", "rcsD", folder / "libstdc++_nonshared.a", *members, cwd=scratch)
        for script, text in _SCRIPTS.items():
            (folder / script).write_text(text)

    key = fingerprint(gcc.root.name, Path(__file__).read_text(encoding="utf-8"))
    return workspace.cached(f"tools/libstdc++-{gcc.cpu.name}-{dotted(floor)}-{key}", fill)


def _stub(
    workspace: Workspace, gcc: InstalledGcc, floor: Floor, soname: str, stub: Path, scratch: Path
) -> tuple[set[str], set[str]]:
    """Write a library to link against, with only what the tag promises. Returns those names, and the newer ones."""
    real = gcc.library_folder / soname
    exports = [
        _Export(name=name, version=version, kind=kind, binding=binding, size=int(size, 0))
        for size, kind, binding, name, version in _EXPORT.findall(
            gcc.run(workspace, "readelf", "-W", "--dyn-syms", real)
        )
    ]
    old = [each for each in exports if (first_glibc_with(each.version, gcc.cpu.name) or (99, 0)) <= floor]
    (scratch / "stub.s").write_text("".join(map(_definition, old)))
    versions = {each.version: "" for each in old}
    for each in old:
        versions[each.version] += f"{each.name};"
    (scratch / "stub.map").write_text("".join(f"{version}{{{names}}};\n" for version, names in versions.items()))
    gcc.run(workspace, "as", "--noexecstack", "stub.s", "-o", "stub.o", cwd=scratch)
    gcc.run(
        workspace, "ld", "-shared", "stub.o", "--version-script=stub.map", "-soname", soname, "-o", stub, cwd=scratch
    )
    names = {each.name for each in old}
    return names, {each.name for each in exports} - names


def _definition(export: _Export) -> str:
    section, kind = _STUB_PLACES.get(export.kind, (".data", "object"))
    name, size = export.name, 4 if export.kind == "FUNC" else max(export.size, 1)
    binding = "weak" if export.binding == "WEAK" else "globl"
    return (
        f"{section}\n.balign 16\n.{binding} {name}\n.type {name},%{kind}\n.size {name},{size}\n{name}: .zero {size}\n"
    )


def _newer_parts(workspace: Workspace, gcc: InstalledGcc, old: set[str], new: set[str], scratch: Path) -> list[str]:
    """The members of libstdc++.a that have something new, cut down to that."""
    gcc.run(workspace, "objcopy", "--strip-debug", gcc.library_folder / "libstdc++.a", "whole.a", cwd=scratch)
    gcc.run(workspace, "ar", "x", "whole.a", cwd=scratch)
    defined, wanted = {}, set(new)
    for member in gcc.run(workspace, "ar", "t", "whole.a", cwd=scratch).split():
        defined[member], imported = _leave_to_system(scratch / member, old)
        wanted |= imported
    members = []
    for member, names in defined.items():
        # Cut here, as --gc-sections in the project's link would drop sections of its own too.
        if roots := sorted(names & wanted):
            (scratch / "roots").write_text("".join(f"--undefined={name}\n" for name in roots))
            gcc.run(
                workspace, "ld", "-r", "--unique", "--gc-sections", "@roots", member, "-o", f"new-{member}", cwd=scratch
            )
            members.append(f"new-{member}")
    return members


def _leave_to_system(member: Path, old: set[str]) -> tuple[set[str], set[str]]:
    """Make the `old` symbols undefined, and hide the others. Returns those, and the names that it imports."""
    data, defined, imported = bytearray(member.read_bytes()), set(), set()
    for offset, name in _global_symbols(data):
        name_offset, info, other, section, _value, _size = _SYMBOL.unpack_from(data, offset)
        if not section:
            imported.add(name)
        elif name in old:
            kind = _THREAD_LOCAL if info & 0xF == _THREAD_LOCAL else 0
            _SYMBOL.pack_into(data, offset, name_offset, _GLOBAL | kind, 0, 0, 0, 0)
        else:
            defined.add(name)
            data[offset + 5] = other if name in _CATEGORIES else other & ~3 | _HIDDEN
    member.write_bytes(data)
    return defined, imported


def _global_symbols(data: bytearray) -> Iterator[tuple[int, str]]:
    """Where each one's entry is in a 64-bit little-endian object, and its name. No tool can edit these."""
    (table,), (count,) = struct.unpack_from("<Q", data, 40), struct.unpack_from("<H", data, 60)
    sections = [_SECTION.unpack_from(data, table + index * _SECTION.size) for index in range(count)]
    for _name, kind, _flags, _address, start, size, link, first_global, *_ in sections:
        if kind == _SYMBOL_TABLE:
            for offset in range(start + first_global * _SYMBOL.size, start + size, _SYMBOL.size):
                name = sections[link][4] + _SYMBOL.unpack_from(data, offset)[0]
                yield offset, data[name : data.index(0, name)].decode()
