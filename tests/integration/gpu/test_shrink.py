"""`split --shrink` on libraries from real linkers, which are then loaded."""

import functools
import hashlib
import io
import random
import shutil
import struct
import subprocess
import sys

import pefile
import pytest
from elftools.elf.elffile import ELFFile

from support import cuda
from support.fatbins import container, entry, gpu_source
from support.machine import needs, wheelyard
from support.splits import kept, members_of
from support.wheels import MANYLINUX, compile_c, findings_of, host_tool, library, make_wheel, patch_bytes
from wheelyard.audit import audit_wheel
from wheelyard.errors import BadInputError, CheckFailedError
from wheelyard.gpu.shrink import run as shrink
from wheelyard.gpu.split.run import split_wheels
from wheelyard.toolchain.fetch.pypi import PATCHELF, provision_wheel
from wheelyard.workspace import open_workspace

ARM, WINDOWS = "py3-none-manylinux_2_28_aarch64", "py3-none-win_amd64"
NAME = "demo/libgpu.so"
DROPPED = 50_000
CONTAINERS = [container(entry("sm_75", DROPPED), entry("sm_86", 1000 + 8 * i, seed=i), "sm_90") for i in range(3)]
PRUNED = [container(entry("sm_86", 1000 + 8 * i, seed=i)) for i in range(3)]
SOURCE = gpu_source(CONTAINERS)
# Data that lies after the GPU code in its segment, and so after the cut.
TAIL = '\n__attribute__((section(".tail"))) const int tail = 42; int answer(void) { return *(volatile int *)&tail; }'
# Prints, for each library, its answer and a digest of what its wrappers lead to.
LOAD = """
import ctypes, hashlib, os, sys
def show(path):
    loaded = ctypes.CDLL(path)
    loaded.fatbin.restype = ctypes.c_void_p
    starts = [loaded.fatbin(index) for index in range(3)]
    found = [ctypes.string_at(at, 16 + ctypes.c_uint64.from_address(at + 8).value) for at in starts]
    print(loaded.answer(), hashlib.sha256(b"".join(found)).hexdigest())
"""
LOAD_INSTALLED = f"""{LOAD}
import demo
for name in sorted(os.listdir(demo.__path__[0])):
    if name.endswith((".so", ".dll")):
        show(os.path.join(demo.__path__[0], name))
"""
LOADED = f"42 {hashlib.sha256(b''.join(PRUNED)).hexdigest()}"


@functools.cache
def gcc(*flags, source=SOURCE):
    return library("-Wl,--build-id", *flags, source=source + TAIL)


def lld(zig, target, *flags, source=SOURCE):
    compiler = functools.partial(zig, "cc", "-target", target)
    return compile_c(source + TAIL, "-shared", "-fPIC", "-nostdlib", "-O1", "-g", *flags, compiler=compiler)


def dll(zig, *flags, more=""):
    def compile_and_link(source, _, output):
        zig("cc", "-target", "x86_64-windows-gnu", "-O1", "-g0", "-c", source, "-o", f"{output}.obj")
        exports = ("-export:fatbin", "-export:answer")
        zig("lld-link", "-dll", "-noentry", "-nodefaultlib", *exports, *flags, f"{output}.obj", f"-out:{output}")

    source = gpu_source(CONTAINERS, section=".nv_fatb", wrappers=".nvFatBi") + TAIL + more
    return compile_c(source, compiler=compile_and_link)


def split(wheel, folder, arch="8.6", **options):
    """The output, and the notes about shrinking."""
    result = split_wheels([wheel], folder, architectures=[arch], **{"shrink": True} | options)
    (output,) = result.wheels
    assert set(findings_of(audit_wheel(output.path))) <= set(findings_of(audit_wheel(wheel)))
    return output.path, [note for note in result.notes if "shrunk" in note]


def wheel_of(folder, libraries, tag=MANYLINUX):
    return make_wheel(folder / "in", {"demo/__init__.py": "", **libraries}, tag=tag)


def shrunk(folder, data, tag=MANYLINUX):
    output, notes = split(wheel_of(folder, {NAME: data}, tag), folder / "out")
    return members_of(output)[NAME], notes


def load(folder, data):
    (folder / "loaded.so").write_bytes(data)
    command = [sys.executable, "-c", f"{LOAD}show(sys.argv[1])", folder / "loaded.so"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def elf(data):
    return ELFFile(io.BytesIO(data))


def hardening(data):
    segments = (each for each in elf(data).iter_segments() if each["p_type"] not in ("PT_LOAD", "PT_PHDR", "PT_NOTE"))
    return [(each["p_type"], each["p_vaddr"], each["p_memsz"], each["p_flags"], each.data()) for each in segments]


def assert_sound(before, after):
    assert len(after) <= len(before) - 2 * 2**16
    assert hardening(after) == hardening(before)
    for old, new in zip(elf(before).iter_sections(), elf(after).iter_sections(), strict=True):
        assert (new.name, new["sh_addr"]) == (old.name, old["sh_addr"])
        if old.name not in (".nv_fatbin", ".nvFatBinSegment", ".rela.dyn", ".symtab"):
            assert new.data() == old.data(), old.name
    section, symbols = (elf(after).get_section_by_name(name) for name in (".nv_fatbin", ".symtab"))
    for index, pruned in enumerate(PRUNED):
        (symbol,) = symbols.get_symbol_by_name(f"c{index}")
        assert section.data()[symbol["st_value"] - section["sh_addr"] :][: symbol["st_size"]] == pruned


@pytest.mark.parametrize(
    "flags",
    [
        (),
        ("-Wl,-z,pack-relative-relocs",),
        ("-Wl,-z,noseparate-code", "-Wl,-z,max-page-size=0x10000"),
        ("-Wl,-z,relro,-z,now,-z,ibt,-z,shstk", "-fcf-protection"),
    ],
    ids=["plain", "relr", "one-segment", "hardened"],
)
def test_library_from_gnu_ld_shrinks_and_loads(flags, tmp_path):
    before = gcc(*flags)
    assert (b".relr.dyn" in before) == ("relative" in str(flags))
    after, notes = shrunk(tmp_path, before)
    assert notes == []
    assert_sound(before, after)
    assert load(tmp_path, after) == LOADED


def test_library_from_lld_shrinks_and_loads(zig, tmp_path):
    before = lld(zig, "x86_64-linux-gnu")
    after, _ = shrunk(tmp_path, before)
    assert_sound(before, after)
    assert load(tmp_path, after) == LOADED


def test_arm_library_keeps_its_alignment_and_loads_under_qemu(zig, tmp_path):
    before = lld(zig, "aarch64-linux-gnu")
    output, notes = split(wheel_of(tmp_path, {NAME: before}, ARM), tmp_path / "out")
    after = members_of(output)[NAME]
    assert notes == []
    assert_sound(before, after)
    assert {(each["p_vaddr"] - each["p_offset"]) % 2**16 for each in elf(after).iter_segments("PT_LOAD")} == {0}
    assert wheelyard("run", output, "--", "-c", LOAD_INSTALLED).stdout.splitlines() == [LOADED]


@pytest.mark.parametrize("linker", ["ld", "lld"])
def test_readelf_strip_and_patchelf_take_the_result(linker, zig, tmp_path):
    after, notes = shrunk(tmp_path, gcc() if linker == "ld" else lld(zig, "x86_64-linux-gnu"))
    assert notes == []
    with open_workspace("tests") as workspace:
        patchelf = provision_wheel(workspace, PATCHELF) / "patchelf"
    for command in (["readelf", "-a"], ["strip"], [patchelf, "--set-rpath", "$ORIGIN/" + "long" * 2000]):
        (tmp_path / "edited.so").write_bytes(after)
        result = subprocess.run([*command, tmp_path / "edited.so"], capture_output=True, text=True, check=True)
        assert result.stderr == ""
        assert load(tmp_path, (tmp_path / "edited.so").read_bytes()) == LOADED


def signed_with_debug_data(data):
    """With what follows the sections in a released DLL: debug data, then a certificate."""
    image = pefile.PE(data=data, fast_load=False)
    image.DIRECTORY_ENTRY_DEBUG[0].struct.PointerToRawData = len(data)
    tail = b"debug data".ljust(64 + -len(data) % 8, b"\0")
    certificate = struct.pack("<IHH", 32, 0x200, 2) + b"certificate".ljust(24)
    security = image.OPTIONAL_HEADER.DATA_DIRECTORY[4]
    security.VirtualAddress, security.Size = len(data) + len(tail), len(certificate)
    image.OPTIONAL_HEADER.CheckSum = 1
    return bytes(image.write()) + tail + certificate


def test_dlls_shrink_lose_their_signature_and_load_under_wine(zig, tmp_path):
    symbols = dll(zig, "-debug:symtab", "-build-id")
    before = {"demo/plain.dll": dll(zig), "demo/signed.dll": signed_with_debug_data(symbols)}
    output, notes = split(wheel_of(tmp_path, before, WINDOWS), tmp_path / "out", modify_signed=True)
    after = members_of(output)
    assert notes == []
    assert all(len(after[name]) < len(data) - 3 * DROPPED for name, data in before.items())
    assert pefile.PE(data=after["demo/plain.dll"]).OPTIONAL_HEADER.CheckSum == 0

    data = after["demo/signed.dll"]
    image = pefile.PE(data=data, fast_load=False)
    security = image.OPTIONAL_HEADER.DATA_DIRECTORY[4]
    assert (security.VirtualAddress, security.Size, b"certificate" in data) == (0, 0, False)
    assert image.OPTIONAL_HEADER.CheckSum == image.generate_checksum()
    assert data[image.DIRECTORY_ENTRY_DEBUG[0].struct.PointerToRawData :].startswith(b"debug data")
    table = data[image.FILE_HEADER.PointerToSymbolTable :][: 18 * image.FILE_HEADER.NumberOfSymbols]
    places = {name.rstrip(b"\0"): place for name, *place in struct.iter_unpack("<8sIh4x", table)}
    for index, pruned in enumerate(PRUNED):
        value, section = places[b"c%d" % index]
        assert image.sections[section - 1].get_data()[value:].startswith(pruned)

    needs(shutil.which("wine"), "wine wine64")
    assert wheelyard("run", output, "--", "-c", LOAD_INSTALLED).stdout.splitlines() == [LOADED, LOADED]


@pytest.mark.parametrize("shrinking", [False, True])
@pytest.mark.parametrize("overlay", [b"", b"odd"])
def test_checksum_is_the_one_that_pefile_computes(shrinking, overlay, zig, tmp_path):
    before = {"demo/a.dll": dll(zig, "-release") + overlay}
    output, _ = split(wheel_of(tmp_path, before, WINDOWS), tmp_path / "out", shrink=shrinking)
    image = pefile.PE(data=members_of(output)["demo/a.dll"], fast_load=False)
    assert image.OPTIONAL_HEADER.CheckSum == image.generate_checksum()


def assert_only_pruned(folder, before, reason, tag=MANYLINUX):
    after, (note,) = shrunk(folder, before, tag)
    assert note.startswith(f"{NAME} is pruned but not shrunk, because ")
    assert reason in note
    assert kept(before, after) == ["sm_86"] * 3


DIRECT_USE = "\nconst void *direct(void) { return c1; }"
GUARDED = {
    "not to a container": SOURCE + "\nconst void *inner = c1 + 16;",
    "is in no wrapper": SOURCE + "\nconst void *loose = c1;",
    "two wrappers": SOURCE + "\nstruct wrapper twin = {0x466243b1, 1, c1, 0};",
    "no wrapper points": SOURCE.replace("1, c2, 0", "1, 0, 0").replace(
        "static const", "__attribute__((used)) static const"
    ),
    "without its wrapper": SOURCE + DIRECT_USE,
    "it exports shown": SOURCE + '\nextern const char shown[] __attribute__((alias("c0")));',
    "the symbol inner": SOURCE + '\n__asm__(".set inner, c1 + 16");',
}


@pytest.mark.parametrize("reason", GUARDED)
def test_any_other_way_to_a_container_stops_the_shrink(reason, tmp_path):
    assert_only_pruned(tmp_path, gcc(source=GUARDED[reason]), reason)


def test_arm_code_that_uses_a_container_stops_the_shrink(zig, tmp_path):
    before = lld(zig, "aarch64-linux-gnu", source=SOURCE + DIRECT_USE)
    assert_only_pruned(tmp_path, before, "without its wrapper", ARM)


@pytest.mark.parametrize(
    ("more", "reason"), [(DIRECT_USE, "without its wrapper"), ("\nconst void *inner = c1 + 16;", "not to a container")]
)
def test_dlls_have_the_same_guard(more, reason, zig, tmp_path):
    assert_only_pruned(tmp_path, dll(zig, more=more), reason, WINDOWS)


def test_power_is_only_pruned(zig, tmp_path):
    before = lld(zig, "powerpc64le-linux-gnu")
    assert_only_pruned(tmp_path, before, "neither x86_64 nor aarch64", "py3-none-manylinux_2_28_ppc64le")


def test_a_note_of_hardening_is_no_spare_header(tmp_path):
    before = gcc("-Wl,--build-id=none,-z,ibt,-z,shstk", "-fcf-protection")
    assert len([*elf(before).iter_segments("PT_NOTE")]) == 1
    assert_only_pruned(tmp_path, before, "no spare program header")


def test_saving_below_the_alignment_is_not_cut(tmp_path):
    assert_only_pruned(tmp_path, gcc("-Wl,-z,noseparate-code,-z,max-page-size=0x40000"), "alignment of 256 KiB")


def test_relocation_table_outside_the_file_is_only_pruned(tmp_path):
    sound = gcc()
    size = struct.pack("<2Q", 8, elf(sound).get_section_by_name(".rela.dyn")["sh_size"])
    at = sound.index(size, elf(sound).get_section_by_name(".dynamic")["sh_offset"])
    assert_only_pruned(tmp_path, patch_bytes(sound, at + 8, struct.pack("<Q", 2**40)), "not in one segment")


@pytest.mark.parametrize("system", ["linux", "windows"])
def test_corrupt_tables_give_a_note_or_a_message(system, zig, tmp_path):
    sound = gcc() if system == "linux" else dll(zig, "-debug:symtab", "-build-id")
    code = range(sound.index(CONTAINERS[0]), sound.index(CONTAINERS[2]) + len(CONTAINERS[2]))
    places = [at for at in range(4, len(sound) - 8) if at not in code and any(sound[at - 2 : at + 2])]
    dice, outcomes = random.Random(0), set()
    for _ in range(150):
        data = sound
        for _ in range(6):
            data = patch_bytes(data, dice.choice(places), dice.choice([dice.randbytes(1), b"\xff" * 4, bytes(4)]))
        try:
            result = split_wheels([wheel_of(tmp_path, {NAME: data})], tmp_path, architectures=["8.6"], shrink=True)
            outcomes.add("pruned" if any("not shrunk" in note for note in result.notes) else "shrunk")
        except (BadInputError, CheckFailedError) as error:
            assert "fault in wheelyard" not in str(vars(error))
            outcomes.add("refused")
    assert outcomes == {"pruned", "shrunk", "refused"}


def test_the_check_catches_a_pointer_that_was_not_patched(monkeypatch, tmp_path):
    monkeypatch.setattr(shrink, "number_at", lambda offset, value, size: (offset, offset, []))
    assert_only_pruned(tmp_path, gcc(), "container")


def test_every_route_gives_the_same_library(tmp_path):
    wheel = wheel_of(tmp_path, {NAME: gcc()})
    direct, _ = split(wheel, tmp_path / "direct")
    assert split(wheel, tmp_path / "again")[0].read_bytes() == direct.read_bytes()
    firsts = {
        "pruned": split(wheel, tmp_path / "pruned", shrink=False)[0],
        "shrunk": direct,
        "wider": split(wheel, tmp_path / "wider", "7.5/8.6", shrink=False)[0],
    }
    for name, first in firsts.items():
        assert members_of(split(first, tmp_path / f"from-{name}")[0])[NAME] == members_of(direct)[NAME], name


def test_shrunk_library_shrinks_further_with_no_spare_header(tmp_path):
    containers = [container(entry("sm_75", 9000), each[16:], entry("sm_90", 9000)) for each in PRUNED]
    wheel = wheel_of(tmp_path, {NAME: gcc(source=gpu_source(containers))})
    first, _ = split(wheel, tmp_path / "first", "7.5/8.6")
    second, notes = split(first, tmp_path / "second")
    whole, once, twice = (members_of(each)[NAME] for each in (wheel, first, second))
    assert notes == []
    assert len(whole) > len(once) > len(twice)
    assert load(tmp_path, twice) == LOADED


@pytest.mark.parametrize("flags", [(), ("-rdc=true",)], ids=["whole-program", "rdc"])
def test_cuobjdump_finds_the_same_code_in_a_library_from_nvcc(flags, tmp_path):
    before = cuda.nvcc("sm_75 sm_86 sm_90", "--no-compress", "-Xlinker=--build-id", *flags, table_size=20_000)
    wheel = wheel_of(tmp_path, {NAME: before})
    found = {}
    for name, shrinking in (("pruned", False), ("shrunk", True)):
        path = tmp_path / f"{name}.so"
        path.write_bytes(members_of(split(wheel, tmp_path / name, shrink=shrinking)[0])[NAME])
        found[name] = cuda.extracted_codes(path)
    assert found["shrunk"] == found["pruned"]
    assert {code for code, _ in found["shrunk"]} == {"sm_86"}
    assert path.stat().st_size < len(before) - 150_000
    # Loading registers each wrapper with the CUDA runtime.
    host_tool(sys.executable, "-c", f"import ctypes; assert ctypes.CDLL({str(path)!r}).answer() == 42", cwd=tmp_path)


TRAIN = """
import numpy, xgboost
x = numpy.arange(200.0).reshape(-1, 1)
data = xgboost.DMatrix(x, label=x[:, 0] >= 100)
model = xgboost.train({"objective": "binary:logistic", "nthread": 1}, data, 10)
print(xgboost.build_info()["USE_CUDA"], int(((model.predict(data) > 0.5) == (x[:, 0] >= 100)).sum()))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("platform", "limit"),
    [("manylinux_2_28_x86_64", 107e6), ("manylinux_2_28_aarch64", 104e6), ("win_amd64", 27e6)],
)
def test_shrunk_xgboost_trains_on_the_cpu(platform, limit, published_wheel, tmp_path):
    output, notes = split(published_wheel("xgboost==3.2.0", platform=platform), tmp_path)
    assert notes == []
    assert max(map(len, members_of(output).values())) < limit
    needs(platform != "win_amd64" or shutil.which("wine"), "wine wine64")
    assert wheelyard("run", output, "--", "-c", TRAIN).stdout.split() == ["True", "200"]
