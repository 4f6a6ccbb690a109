"""The facts of published binaries agree with what macholib and pefile read."""

import io
import zipfile

import pefile
import pytest
from macholib.MachO import MachO
from macholib.SymbolTable import SymbolTable

from wheelyard.binary import read_binary

NUMPY, PILLOW = "numpy==2.3.4", "pillow==11.3.0"
CHAINED_FIXUPS, WEAK_REFERENCE = 0x80000034, 0x40


def member(wheel, part):
    with zipfile.ZipFile(wheel) as archive:
        return archive.read(next(name for name in archive.namelist() if part in name))


@pytest.mark.parametrize(
    ("requirement", "part", "chained"), [("xgboost==3.2.0", "/libxgboost.dylib", True), (NUMPY, "/libgfortran", False)]
)
def test_macho_binds_and_exports_are_those_of_the_symbol_table(published_wheel, tmp_path, requirement, part, chained):
    path = tmp_path / "binary"
    path.write_bytes(member(published_wheel(requirement, platform="macosx_12_0_arm64"), part))
    (facts,) = read_binary(io.BytesIO(path.read_bytes())).slices
    other = MachO(path)
    assert any(command.cmd == CHAINED_FIXUPS for command, _, _ in other.headers[0].commands) == chained
    table, libraries = SymbolTable(other), dict(enumerate((dylib.name for dylib in facts.dylibs), 1))
    assert [name for _, _, name in other.headers[0].walkRelocatables()] == list(libraries.values())
    undefined = {
        (name.decode(), libraries.get(symbol.n_desc >> 8))
        for symbol, name in table.undefsyms
        if not symbol.n_desc & WEAK_REFERENCE
    }
    assert len(undefined) > 100
    assert set(facts.imports) <= undefined
    # dyld looks for the weak definitions of C++ (operators and type information) in every library.
    assert all(name.startswith(("__Zn", "__Zd", "__ZTI")) for name, _ in undefined - set(facts.imports))
    assert {bool(facts.exports.find(name.decode())) for _, name in table.extdefsyms} == {True}


@pytest.mark.parametrize("platform", ["win_amd64", "win32"])
def test_pe_imports_and_exports(published_wheel, platform):
    data = member(published_wheel(PILLOW, platform=platform), "/_imaging.cp")
    facts, other = read_binary(io.BytesIO(data)).pe, pefile.PE(data=data, fast_load=False)
    assert list(facts.imports) == [
        (f"#{each.ordinal}" if each.import_by_ordinal else each.name.decode(), entry.dll.decode())
        for entry in other.DIRECTORY_ENTRY_IMPORT
        for each in entry.imports
    ]
    exports = other.DIRECTORY_ENTRY_EXPORT.symbols
    assert set(facts.exports) == {name for each in exports for name in (each.name.decode(), f"#{each.ordinal}")}
