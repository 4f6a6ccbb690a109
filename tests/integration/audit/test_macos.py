"""The audit on Mach-O files that zig linked."""

import hashlib
import io
import struct
import tracemalloc
from functools import partial

import pytest

from support.wheels import compile_c, findings_of, make_wheel, outcomes_of_corruption, patch_bytes
from wheelyard.audit import audit_wheel
from wheelyard.binary import read_binary

ARM, INTEL = "aarch64-macos.11.0", "x86_64-macos.11.0"
EXTENSION, VENDORED = "demo/m.cpython-311-darwin.so", "demo/.dylibs/libv.dylib"
RELATIVE = "@loader_path/.dylibs/libv.dylib"
F = "int f(void) { return 1; }"
CALLER = "int f(void); int PyInit_m(void) { return f(); }"
LOAD_DYLIB, SIGNATURE, BUILD_VERSION, REEXPORT_DYLIB = 0xC, 0x1D, 0x32, 0x8000001F


@pytest.fixture
def dylib(zig):
    def build(source=F, *flags, target=ARM, name="/DLC/libv.dylib", needs=None, weak=False, rpath=None):
        files = {"libneed.dylib": build(target=target, name=needs)} if needs else {}
        flags += ("-L{}", "-Wl,-weak-lneed" if weak else "-lneed") if needs else ()
        flags += (f"-Wl,-rpath,{rpath}",) if rpath else ()
        compiler = partial(zig, "cc", "-target", target, "-nostdlib", "-s", "-O2", "-shared")
        return compile_c(source, f"-Wl,-install_name,{name}", *flags, files=files, compiler=compiler)

    return build


@pytest.fixture
def audit(tmp_path):
    def run(files, platform="macosx_11_0_arm64", *, own_build=False, **options):
        return audit_wheel(make_wheel(tmp_path, files, tag=f"cp311-cp311-{platform}", **options), own_build=own_build)

    return run


def commands(code, kind):
    offset, found = 32, []
    for _ in range(struct.unpack_from("<L", code, 16)[0]):
        each, size = struct.unpack_from("<2L", code, offset)
        found += [offset] * (each == kind)
        offset += size
    return found


def universal(*slices):
    table, body = struct.pack(">2L", 0xCAFEBABE, len(slices)), b""
    for code in slices:
        table += struct.pack(">5L", *struct.unpack_from("<2L", code, 4), 2**14 + len(body), len(code), 14)
        body += code + bytes(-len(code) % 2**14)
    return table.ljust(2**14, b"\0") + body


def signed_again(code, *directories):
    """With one code directory for each hash type, algorithm, digest size and page size."""
    (command,) = commands(code, SIGNATURE)
    (end,) = struct.unpack_from("<L", code, command + 8)
    code, index, blobs = patch_bytes(code[:end], command + 12, struct.pack("<L", 4096)), b"", b""
    for slot, (hash_type, algorithm, size, bits) in zip((0, 0x1000), directories, strict=False):
        pages = [code[start : start + 2**bits] for start in range(0, end, 2**bits)]
        hashes = b"".join(hashlib.new(algorithm, page).digest()[:size] for page in pages)
        fields = (0xFADE0C02, 44 + len(hashes), 0x20001, 2, 44, 0, 0, len(pages), end, size, hash_type, 0, bits, 0)
        index += struct.pack(">2L", slot, 12 + 8 * len(directories) + len(blobs))
        blobs += struct.pack(">9L4BL", *fields) + hashes
    return code + (struct.pack(">3L", 0xFADE0CC0, 4096, len(directories)) + index + blobs).ljust(4096, b"\0")


def flipped(code, offset):
    return patch_bytes(code, offset, bytes([code[offset] ^ 1]))


def test_a_repaired_wheel_has_no_finding(dylib, audit):
    result = audit({EXTENSION: dylib(CALLER, needs=RELATIVE), VENDORED: dylib()}, own_build=True)
    assert result.findings == ()
    assert result.binaries[EXTENSION].python_modules == ("m",)
    assert set(result.binaries[EXTENSION].needed) == {"/usr/lib/libSystem.B.dylib", RELATIVE}


@pytest.mark.parametrize(
    "directory", [(1, "sha1", 20, 12), (2, "sha256", 32, 12), (3, "sha256", 20, 13), (4, "sha384", 48, 14)]
)
def test_the_code_directory_gives_the_hash_and_the_page_size(dylib, audit, directory):
    code = signed_again(dylib(), directory)
    assert audit({VENDORED: code}).findings == ()
    (finding,) = audit({VENDORED: flipped(code, 9000)}).findings
    assert (finding.rule, finding.severity) == ("code-signature", "error")
    assert f"page {9000 >> directory[3]}," in finding.message


def test_every_code_directory_counts(dylib, audit):
    code = signed_again(dylib(), (1, "sha1", 20, 12), (2, "sha1", 32, 12))
    assert findings_of(audit({VENDORED: code})) == [("code-signature", "error", VENDORED)]


def test_a_changed_byte_fails_in_any_page_and_in_the_signature(dylib, audit):
    code = dylib()
    (end,) = struct.unpack_from("<L", code, commands(code, SIGNATURE)[0] + 8)
    for offset in (28, 9000, end - 1, end):
        assert findings_of(audit({VENDORED: flipped(code, offset)})) == [("code-signature", "error", VENDORED)]


def test_only_x86_64_may_be_unsigned(dylib, audit):
    arm, intel = dylib(), dylib(target=INTEL)
    assert not commands(intel, SIGNATURE)
    assert audit({VENDORED: universal(arm, intel)}, "macosx_11_0_universal2", own_build=True).findings == ()
    unsigned = patch_bytes(arm, commands(arm, SIGNATURE)[0], struct.pack("<L", 0x26))
    (finding,) = audit({VENDORED: universal(intel, unsigned)}, "macosx_11_0_universal2").findings
    assert (finding.severity, "(arm64) is not signed" in finding.message) == ("error", True)


@pytest.mark.parametrize(
    ("target", "platform", "severity"),
    [
        ("aarch64-macos.12.0", "macosx_11_0_arm64", "error"),
        ("aarch64-macos.12.0", "macosx_12_0_arm64", None),
        ("aarch64-macos.12.0", "macosx_12_0_arm64.macosx_11_0_arm64", "error"),
        ("aarch64-macos.11.3", "macosx_11_0_arm64", "warning"),
        ("x86_64-macos.10.15", "macosx_10_9_x86_64", "error"),
        ("x86_64-macos.10.13", "macosx_10_9_x86_64", "warning"),
        ("x86_64-macos.11.0", "macosx_10_16_x86_64", None),
    ],
)
def test_the_deployment_target_against_the_tag(dylib, audit, target, platform, severity):
    files = {VENDORED: dylib(target=target)}
    assert findings_of(audit(files, platform)) == ([("macos-version", severity, VENDORED)] if severity else [])
    assert audit(files, platform, own_build=True).passed == (severity is None)


def test_each_slice_has_its_own_deployment_target(dylib, audit):
    platform = "macosx_10_15_universal2"
    assert audit({VENDORED: universal(dylib(), dylib(target="x86_64-macos.10.15"))}, platform).findings == ()
    (finding,) = audit({VENDORED: universal(dylib(), dylib(target=INTEL))}, platform).findings
    assert "(x86_64) needs macOS 11.0" in finding.message
    assert "macosx_11_0" in finding.mend


def test_code_for_ios_or_another_cpu_fails(dylib, audit):
    code = dylib(target=INTEL)
    ios = patch_bytes(code, commands(code, BUILD_VERSION)[0] + 8, b"\7")
    assert findings_of(audit({VENDORED: ios}, "macosx_11_0_x86_64")) == [("wrong-platform", "error", VENDORED)]
    arm64e = patch_bytes(dylib(), 8, b"\2")
    for other, platform in [(code, "arm64"), (code, "universal2"), (arm64e, "arm64")]:
        result = audit({VENDORED: other}, f"macosx_11_0_{platform}")
        assert findings_of(result) == [("wrong-architecture", "error", VENDORED)]


@pytest.mark.parametrize(
    ("needs", "options", "expected"),
    [
        ("@rpath/libv.dylib", {"rpath": "@loader_path/.dylibs"}, None),
        ("@loader_path/../demo/.dylibs/libv.dylib", {}, None),
        ("/usr/lib/libc++.1.dylib", {}, None),
        ("/System/Library/Frameworks/Accelerate.framework/Versions/A/Accelerate", {}, None),
        ("@rpath/libgone.dylib", {"weak": True}, None),
        ("@rpath/libgone.dylib", {}, ("missing-library", "error")),
        ("@rpath/libv.dylib", {}, ("unreachable-library", "error")),
        ("@rpath/libv.dylib", {"rpath": "/build/demo/.dylibs"}, ("unreachable-library", "error")),
        ("@executable_path/.dylibs/libv.dylib", {}, ("unreachable-library", "error")),
        ("/build/lib/libv.dylib", {}, ("install-name", "error")),
        ("/usr/lib/../local/lib/libv.dylib", {}, ("install-name", "error")),
        ("libv.dylib", {}, ("install-name", "error")),
        ("/opt/homebrew/lib/libgone.dylib", {"weak": True}, ("install-name", "warning")),
        ("@rpath/libomp.dylib", {}, ("vendor-runtime", "warning")),
        ("@rpath/libtorch_cpu.dylib", {}, ("dependency-library", "warning")),
    ],
)
def test_dependencies(dylib, audit, needs, options, expected):
    files = {EXTENSION: dylib(CALLER, needs=needs, **options), VENDORED: dylib()}
    assert findings_of(audit(files, requires=["torch"])) == ([(*expected, EXTENSION)] if expected else [])


def test_a_library_inherits_the_run_paths_of_its_loader(dylib, audit):
    files = {VENDORED: dylib(needs="@rpath/libw.dylib"), "demo/other/libw.dylib": dylib()}
    assert audit({EXTENSION: dylib(CALLER, needs=RELATIVE, rpath="@loader_path/other"), **files}).findings == ()
    result = audit({EXTENSION: dylib(CALLER, needs=RELATIVE), **files})
    assert findings_of(result) == [("unreachable-library", "error", VENDORED)]
    assert "@loader_path/../other/libw.dylib" in result.findings[0].mend


@pytest.mark.parametrize("source", [CALLER, "int f(void); int (*pointer)(void) = f;"], ids=["lazy", "at load"])
def test_a_symbol_must_be_in_the_library_that_it_is_bound_to(dylib, audit, source):
    files = {EXTENSION: dylib(source, needs=RELATIVE), VENDORED: dylib("int ff;"), "demo/libother.dylib": dylib()}
    (finding,) = audit(files).findings
    assert (finding.rule, finding.severity) == ("missing-symbol", "error")
    assert f"imports _f, which {VENDORED} does not have" in finding.message


def test_a_weak_symbol_may_be_absent(dylib, audit):
    caller = dylib("__attribute__((weak_import)) " + CALLER, needs=RELATIVE)
    assert audit({EXTENSION: caller, VENDORED: dylib("int g;")}).findings == ()


def test_only_a_reexported_library_lends_its_symbols(dylib, audit):
    umbrella = dylib("int g;", target=INTEL, needs="@loader_path/libw.dylib")
    reexporting = patch_bytes(umbrella, commands(umbrella, LOAD_DYLIB)[-1], struct.pack("<L", REEXPORT_DYLIB))
    caller = dylib(CALLER, target=INTEL, needs=RELATIVE)
    for outer, inner, passes in [(reexporting, F, True), (umbrella, F, False), (reexporting, "int h;", False)]:
        files = {EXTENSION: caller, VENDORED: outer, "demo/.dylibs/libw.dylib": dylib(inner, target=INTEL)}
        expected = [] if passes else [("missing-symbol", "error", EXTENSION)]
        assert findings_of(audit(files, "macosx_11_0_x86_64")) == expected


def test_dynamic_lookup_does_not_hide_a_missing_symbol(dylib, audit):
    source = "int g(void), PyErr_Occurred(void); int PyInit_m(void) { return g() + PyErr_Occurred(); }"
    caller = dylib(source, "-undefined", "dynamic_lookup", needs=RELATIVE)
    assert audit({EXTENSION: caller, VENDORED: dylib("int g;")}).findings == ()
    (finding,) = audit({EXTENSION: caller, VENDORED: dylib()}, own_build=True).findings
    assert (finding.severity, "imports _g, which" in finding.message) == ("error", True)


def looking_up(dylib, *names, **options):
    calls = " + ".join(f"{name}()" for name in names)
    source = "".join(f"int {name}(void);" for name in names) + f"int PyInit_m(void) {{ return {calls}; }}"
    return dylib(source, "-w", "-fno-builtin", "-undefined", "dynamic_lookup", **options)


def test_a_module_alone_takes_only_what_python_and_macos_have(dylib, audit):
    present = ["PyErr_Occurred", "_Py_Dealloc", "mach_absolute_time", "arc4random", "_Znwm"]
    absent = ["PyLong_AsInt", "__kmpc_fork_call", "forgotten", "memalign"]
    files = {EXTENSION: looking_up(dylib, *present, *absent)}
    nowhere, too_new = audit(files, own_build=True).findings
    assert "imports ___kmpc_fork_call, _forgotten, _memalign, which neither Python, libSystem nor" in nowhere.message
    assert "imports PyLong_AsInt, which is not in Python 3.11:" in too_new.message
    assert (nowhere.severity, too_new.severity) == ("error", "error")
    assert [finding.severity for finding in audit(files, own_build=True, requires=["x"]).findings] == [
        "error",
        "warning",
    ]


def test_a_framework_may_bring_others_along(dylib, audit):
    cocoa = "/System/Library/Frameworks/Cocoa.framework/Versions/A/Cocoa"
    (finding,) = audit({EXTENSION: looking_up(dylib, "NSBeep", "forgotten", needs=cocoa)}, own_build=True).findings
    assert (finding.severity, "imports _forgotten, which" in finding.message) == ("warning", True)


@pytest.mark.parametrize("name", ["m.cpython-311-x86_64-linux-gnu.so", "m.cpython-312-darwin.so", "m.dylib"])
def test_a_wrong_suffix_fails(dylib, audit, name):
    result = audit({name: dylib("int PyInit_m;")}, own_build=True)
    assert findings_of(result) == [("extension-suffix", "error", name)]


def test_damage_is_a_finding(dylib, audit):
    code = dylib(CALLER, needs=RELATIVE)
    for damaged in (code[:20], code[:200], code[:9000], patch_bytes(universal(code), 2**14, b"junk")):
        assert findings_of(audit({VENDORED: damaged})) == [("corrupt-binary", "error", VENDORED)]
    assert outcomes_of_corruption(code) >= {"BinaryFacts", "error"}


def test_memory_does_not_grow_with_the_library(dylib):
    file = io.BytesIO(dylib("const char table[32 << 20] = {1};"))
    tracemalloc.start()
    try:
        (facts,) = read_binary(file).slices
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (facts.signed, facts.signature_fault) == (True, None)
    assert peak < 4 << 20
