"""The audit on code that a real cross compiler made."""

import struct
from functools import partial

import pytest

from support.wheels import compile_c, findings_of, library_needing_version, make_wheel
from wheelyard.audit import audit_wheel

MODULE = "int calls = 1; void *PyInit_m(void) { calls++; return 0; }"
AARCH64, PPC64LE = "aarch64-linux-gnu.2.28", "powerpc64le-linux-gnu.2.28"


@pytest.fixture
def build(zig):
    def run(target, *flags, source=MODULE):
        compiler = partial(zig, "cc", "-target", target, "-nostdlib", "-s", "-O2")
        return compile_c(source, *(flags or ["-shared"]), compiler=compiler)

    return run


@pytest.fixture
def audit(tmp_path):
    return lambda files, tag, **options: audit_wheel(make_wheel(tmp_path, files, tag=tag), **options)


@pytest.mark.parametrize(
    ("target", "arch", "triplet"),
    [
        (AARCH64, "aarch64", "aarch64-linux-gnu"),
        (PPC64LE, "ppc64le", "powerpc64le-linux-gnu"),
        ("x86-linux-gnu.2.28", "i686", "i386-linux-gnu"),
        ("arm-linux-gnueabihf.2.28", "armv7l", "arm-linux-gnueabihf"),
        ("s390x-linux-gnu.2.28", "s390x", "s390x-linux-gnu"),
    ],
)
def test_code_fits_its_own_tag_and_suffix_only(build, audit, target, arch, triplet):
    code, tag = build(target), f"cp311-cp311-manylinux_2_28_{arch}"
    right, wrong = f"demo/m.cpython-311-{triplet}.so", "demo/m.cpython-311-x86_64-linux-gnu.so"
    result = audit({right: code}, tag, own_build=True)
    assert result.findings == ()
    assert (result.binaries[right].arch, result.binaries[right].python_modules) == (arch, ("m",))

    result = audit({wrong: code}, tag)
    assert findings_of(result) == [("extension-suffix", "error", wrong)]
    assert f"expected suffix is .cpython-311-{triplet}.so" in result.findings[0].message

    result = audit({wrong: code}, "cp311-cp311-manylinux_2_28_x86_64")
    assert findings_of(result) == [("wrong-architecture", "error", wrong)]


@pytest.mark.parametrize("system", ["manylinux_2_28", "manylinux_2_39", "musllinux_1_2"])
@pytest.mark.parametrize("page", [4096, 16384])
@pytest.mark.parametrize(("target", "arch"), [(AARCH64, "aarch64"), (PPC64LE, "ppc64le")])
def test_small_pages_fail(build, audit, target, arch, page, system):
    code = build(target, "-shared", f"-Wl,-z,max-page-size={page}")
    result = audit({"demo.libs/libv.so": code}, f"py3-none-{system}_{arch}")
    assert findings_of(result) == [("page-alignment", "error", "demo.libs/libv.so")]
    assert f"aligned to {page // 1024} KiB: a kernel with 64 KiB pages" in result.findings[0].message


def with_declared_alignment(code, alignment):
    edited = bytearray(code)
    (start,), (count,) = struct.unpack_from("<Q", code, 0x20), struct.unpack_from("<H", code, 0x38)
    for header in range(start, start + 56 * count, 56):
        if struct.unpack_from("<L", code, header) == (1,):
            struct.pack_into("<Q", edited, header + 48, alignment)
    return bytes(edited)


def test_the_layout_counts_and_not_only_the_declared_alignment(build, audit):
    code = with_declared_alignment(build(AARCH64, "-shared", "-Wl,-z,max-page-size=4096"), 65536)
    result = audit({"demo/m.so": code}, "py3-none-manylinux_2_39_aarch64")
    assert findings_of(result) == [("page-alignment", "error", "demo/m.so")]


def test_only_old_glibc_minds_the_declared_alignment(build, audit):
    files = {"demo/m.so": with_declared_alignment(build(AARCH64), 4096)}
    assert not audit(files, "py3-none-manylinux_2_28_aarch64").passed
    assert audit(files, "py3-none-manylinux_2_35_aarch64").passed


def test_symbol_versions_of_foreign_code(zig, audit):
    compiler = partial(zig, "cc", "-target", AARCH64, "-s", "-O2")
    code = library_needing_version("libstdc++.so.6", "GLIBCXX_3.4.29", compiler=compiler)
    files = {"demo.libs/libv.so": code}
    (finding,) = audit(files, "py3-none-manylinux_2_28_aarch64").findings
    assert "GLIBCXX_3.4.29" in finding.message
    assert "lowest true tag is manylinux_2_34_aarch64" in finding.message


def test_macho_code_is_recognised(build, audit):
    arm, intel = build("aarch64-macos.11.0", "-c"), build("x86_64-macos.11.0", "-c")
    table = struct.pack(">10L", 0x100000C, 0, 48, len(arm), 0, 0x1000007, 3, 48 + len(arm), len(intel), 0)
    universal = b"\xca\xfe\xba\xbe\0\0\0\2" + table + arm + intel
    assert findings_of(audit({"a": arm}, "py3-none-macosx_11_0_arm64")) == []
    assert findings_of(audit({"a": arm}, "py3-none-manylinux_2_28_aarch64")) == [("wrong-format", "error", "a")]
    assert not audit({"a": intel}, "py3-none-macosx_11_0_arm64").passed
    assert not audit({"a": arm}, "py3-none-macosx_11_0_universal2").passed
    assert audit({"a": universal}, "py3-none-macosx_11_0_universal2").passed
    assert audit({"a": universal}, "py3-none-macosx_11_0_arm64").passed


def test_pe_code_is_recognised(build, audit):
    dll = build("x86_64-windows-gnu", "-shared", source="int DllMainCRTStartup(void) { return 1; }")
    assert findings_of(audit({"a": dll}, "py3-none-win_amd64")) == []
    assert findings_of(audit({"a": dll}, "py3-none-manylinux_2_28_x86_64")) == [("wrong-format", "error", "a")]
    assert not audit({"a": dll}, "py3-none-win_arm64").passed


@pytest.mark.parametrize(
    ("target", "arch", "name", "since"),
    [
        (PPC64LE, "ppc64le", "__snprintfieee128", 32),
        (AARCH64, "aarch64", "gettid", 30),
        ("arm-linux-gnueabihf.2.28", "armv7l", "__time64", 34),
    ],
)
def test_each_cpu_has_its_own_glibc_symbols(build, audit, target, arch, name, since):
    files = {"m.so": build(target, source=f"int {name}(void); int PyInit_m(void) {{ return {name}(); }}")}
    result = audit(files, f"py3-none-manylinux_2_{since - 1}_{arch}")
    assert findings_of(result) == [("missing-symbol", "error", "m.so")]
    assert f"imports {name}, which glibc has only from 2.{since} on" in result.findings[0].message
    assert audit(files, f"py3-none-manylinux_2_{since}_{arch}", own_build=True).findings == ()
