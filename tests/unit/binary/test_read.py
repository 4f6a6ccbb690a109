import io
import random
import struct

import pytest

from support.wheels import compile_c, extension, host_tool, library, library_needing_version, patch_bytes
from wheelyard.binary import CorruptBinaryError, read_binary

MAIN = "int main(void) { return 0; }"


def read(data):
    return read_binary(io.BytesIO(data))


def test_the_facts_of_a_library():
    facts = read(library(soname="liba.so.1", needs=["libb.so", "libc2.so"], runpath="$ORIGIN:/opt/x"))
    assert (facts.format, facts.arch, facts.kind) == ("elf", "x86_64", "library")
    assert facts.needed == ("libb.so", "libc2.so")
    assert (facts.elf.soname, facts.elf.rpath, facts.elf.runpath) == ("liba.so.1", (), ("$ORIGIN", "/opt/x"))


@pytest.mark.parametrize(
    ("flags", "kind"),
    [("-no-pie", "executable"), ("-pie", "executable"), ("-static-pie", "executable"), ("-c", "object")],
)
def test_kinds(flags, kind):
    assert read(compile_c(MAIN, "-fPIE", flags)).kind == kind


def test_a_pie_from_a_linker_that_sets_no_flag_is_an_executable():
    flagged, flag = compile_c(MAIN, "-fPIE", "-pie", "-Wl,-z,lazy"), struct.pack("<2Q", 0x6FFFFFFB, 0x8000000)
    assert read(patch_bytes(flagged, flagged.index(flag) + 8, bytes(8))).kind == "executable"


def test_a_library_that_names_a_loader_is_still_a_library():
    facts = read(library(source='const char loader[] __attribute__((section(".interp"))) = "/lib/ld.so";'))
    assert (facts.kind, facts.elf.interpreter) == ("library", "/lib/ld.so")


@pytest.mark.parametrize("hash_style", ["gnu", "sysv"])
def test_python_modules_are_the_exported_initialisers(hash_style):
    source = """
        void *PyInit_imported(void);
        __attribute__((visibility("hidden"))) void *PyInit_hidden(void) { return 0; }
        void *not_PyInit_this(void) { return 0; }
        void *PyInit_one(void) { return PyInit_imported(); }
        void *shares_its_tail_with_PyInit_one(void) { return 0; }
        void *PyModExport_two(void) { return 0; }
    """
    data = library(f"-Wl,--hash-style={hash_style}", source=source)
    assert read(data).python_modules == ("one", "two")
    without_sections = patch_bytes(patch_bytes(data, 0x28, bytes(8)), 0x3C, bytes(4))
    assert read(without_sections) == read(data)


def test_modules_are_found_among_100_000_symbols():
    names = [f"PyInit_m{n}" if n % 1000 == 0 else f"a_long_symbol_name_{n}" for n in range(100_000)]
    assembly = "".join(f".globl {name}\n{name}: nop\n" for name in names)
    facts = read(
        compile_c("", "-shared", "-nostdlib", "-Wa,--noexecstack", "many.s", files={"many.s": assembly.encode()})
    )
    assert set(facts.python_modules) == {f"m{n}" for n in range(0, 100_000, 1000)}


def test_a_table_in_the_rest_of_a_segments_page_is_found():
    data = library(soname="liba.so")
    sizes_of_first_segment = 64 + 32
    assert read(patch_bytes(data, sizes_of_first_segment, struct.pack("<2Q", 64, 64))).elf.soname == "liba.so"


def test_version_needs():
    facts = read(library_needing_version("libstdc++.so.6", "GLIBCXX_3.4.29"))
    assert facts.elf.version_needs == (("libstdc++.so.6", "GLIBCXX_3.4.29"),)


@pytest.mark.parametrize(("name", "level"), [("baseline", 1), ("v2", 2), ("v4", 4)])
def test_the_x86_64_level(name, level):
    assert read(library(f"-Wl,-z,x86-64-{name}", "-fcf-protection")).elf.x86_64_level == level


def test_static_libraries_and_debug_files_are_objects(tmp_path):
    native = compile_c(MAIN, "-c")
    (tmp_path / "a_name_too_long_for_a_header.o").write_bytes(native)
    (tmp_path / "odd.txt").write_bytes(b"odd")
    (tmp_path / "arm.o").write_bytes(patch_bytes(native, 18, struct.pack("<H", 183)))
    (tmp_path / "a.so").write_bytes(library("-g"))
    host_tool("ar", "rcS", "a.a", "a_name_too_long_for_a_header.o", "odd.txt", "arm.o", cwd=tmp_path)
    host_tool("objcopy", "--only-keep-debug", "a.so", "a.debug", cwd=tmp_path)
    facts = [read((tmp_path / name).read_bytes()) for name in ("a.a", "a.debug")]
    assert [(each.kind, each.arch) for each in facts] == [("object", "aarch64+x86_64"), ("object", "x86_64")]


@pytest.mark.parametrize("machine", [190, 224, 247], ids=["cuda", "amdgpu", "bpf"])
def test_device_code_is_not_host_code(machine):
    assert read(patch_bytes(library(), 18, struct.pack("<H", machine))) is None


def test_a_cpu_with_no_wheel_tag_is_still_named():
    assert read(patch_bytes(library(), 18, struct.pack("<H", 8))).arch == "mips (64-bit, little-endian)"


@pytest.mark.parametrize(
    "data",
    [b"", b"\x7fEL", b"MZ", b"MZ is Mozambique\n" * 20, b"\xca\xfe\xba\xbe\0\0\0\x34java", b"!<arch>\n"],
)
def test_other_files_are_not_binaries(data):
    assert read(data) is None


@pytest.mark.parametrize("kept", [4, 20, 70, 1000, 9000])
def test_a_truncated_library_is_a_clear_error(kept):
    with pytest.raises(CorruptBinaryError, match="Truncated or corrupt"):
        read(extension()[:kept])


def test_corruption_gives_facts_or_a_clear_error():
    source = "int puts(const char *); void *PyInit_m(void) { puts(0); return 0; }"
    sound = compile_c(source, "-shared", "-fPIC", "-s", "-Wl,-z,noseparate-code,-z,norelro,-z,x86-64-v2")
    dice, outcomes = random.Random(0), set()
    for _ in range(1500):
        data = sound
        for _ in range(3):
            garbage = dice.choice([dice.randbytes(1), b"\xff" * 8, bytes(8)])
            data = patch_bytes(data, dice.randrange(4, len(sound) // 2), garbage)
        try:
            outcomes.add(type(read(data)).__name__)
        except CorruptBinaryError:
            outcomes.add("error")
    assert {"BinaryFacts", "error"} <= outcomes
