import struct
import tracemalloc

import pytest

from support.wheels import (
    MANYLINUX,
    compile_c,
    extension,
    findings_of,
    library,
    library_needing_version,
    make_wheel,
    patch_bytes,
)
from wheelyard.audit import audit_wheel


@pytest.fixture(scope="module")
def module():
    return extension()


@pytest.fixture
def audit(tmp_path):
    return lambda files, tag=MANYLINUX, **options: audit_wheel(make_wheel(tmp_path, files, tag=tag), **options)


@pytest.mark.parametrize("member", ["demo/m.so", "demo/data/no_extension", "demo-1.0.data/scripts/tool"])
@pytest.mark.parametrize(
    ("platform", "rule"),
    [
        ("manylinux_2_28_aarch64", "wrong-architecture"),
        ("manylinux2014_i686", "wrong-architecture"),
        ("manylinux_2_28_x86_64.manylinux_2_28_ppc64le", "wrong-architecture"),
        ("any", "binary-in-pure-wheel"),
    ],
)
def test_a_foreign_binary_anywhere_fails(audit, module, member, platform, rule):
    result = audit({member: module}, f"py3-none-{platform}")
    assert findings_of(result) == [(rule, "error", member)]
    assert f"{member} is x86_64 code" in result.findings[0].message


@pytest.mark.parametrize("platform", ["win_amd64", "macosx_11_0_x86_64"])
def test_an_elf_file_fails_on_other_systems(audit, module, platform):
    assert ("wrong-format", "error", "demo/m.so") in findings_of(audit({"demo/m.so": module}, f"py3-none-{platform}"))


def test_gpu_code_is_not_a_foreign_binary(audit, module):
    result = audit({"demo/m.so": module, "demo/k.cubin": patch_bytes(module, 18, struct.pack("<H", 190))})
    assert result.findings == ()
    assert {name: facts.python_modules for name, facts in result.binaries.items()} == {"demo/m.so": ("m",)}


def test_a_damaged_binary_fails(audit, module):
    files = {"demo/cut.so": module[:2000], "demo/link.abi3.so": b"../cut.so"}
    assert findings_of(audit(files)) == [("corrupt-binary", "error", member) for member in files]


def test_a_large_binary_is_not_held_in_memory(tmp_path, module):
    path = make_wheel(tmp_path, {"demo/m.so": module + bytes(60_000_000)}, tag=MANYLINUX)
    tracemalloc.start()
    try:
        result = audit_wheel(path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert list(result.binaries) == ["demo/m.so"]
    assert peak < 20_000_000


def test_our_own_platform_wheel_must_have_native_code(audit):
    files = {"demo/__init__.py": b"", "demo/left_over.o": compile_c("int a;", "-c")}
    assert audit(files).passed
    assert findings_of(audit(files, own_build=True)) == [("no-native-code", "error", None)]


@pytest.mark.parametrize(
    ("tag", "suffix", "expected"),
    [
        ("cp311-cp311-manylinux_2_28_x86_64", "cpython-311-x86_64-linux-gnu", None),
        ("cp311-none-manylinux_2_28_x86_64", "cpython-311-x86_64-linux-gnu", None),
        ("cp313-cp313t-manylinux_2_28_x86_64", "cpython-313t-x86_64-linux-gnu", None),
        ("cp311-cp311-musllinux_1_2_x86_64", "cpython-311-x86_64-linux-musl", None),
        ("cp310-cp310-musllinux_1_2_x86_64", "cpython-310-x86_64-linux-gnu", None),
        ("cp311-cp311-manylinux_2_28_x86_64", "abi3", None),
        ("pp311-pypy311_pp73-manylinux_2_28_x86_64", "pypy311-pp73-x86_64-linux-gnu", None),
        ("cp311-cp311-manylinux_2_28_x86_64", "cpython-311-aarch64-linux-gnu", "311-x86_64-linux-gnu.so"),
        ("cp311-cp311-manylinux_2_28_x86_64", "cpython-311-darwin", "311-x86_64-linux-gnu.so"),
        ("cp312-cp312-manylinux_2_28_x86_64", "cpython-311-x86_64-linux-gnu", "312-x86_64-linux-gnu.so"),
        ("cp313-cp313t-manylinux_2_28_x86_64", "cpython-313-x86_64-linux-gnu", "313t-x86_64-linux-gnu.so"),
        ("cp311-cp311-musllinux_1_2_x86_64", "cpython-311-x86_64-linux-gnu", "311-x86_64-linux-musl.so"),
        ("cp311-abi3-manylinux_2_28_x86_64", "cpython-311-x86_64-linux-gnu", ".abi3.so"),
        ("py3-none-manylinux_2_28_x86_64", "cpython-311-x86_64-linux-gnu", ".abi3.so"),
        ("pp311-pypy311_pp73-manylinux_2_28_x86_64", "cpython-311-x86_64-linux-gnu", "for CPython"),
    ],
)
def test_extension_suffixes(audit, module, tag, suffix, expected):
    member = f"demo/m.{suffix}.so"
    result = audit({member: module}, tag)
    assert findings_of(result) == ([("extension-suffix", "error", member)] if expected else [])
    assert all(expected in finding.message for finding in result.findings)


def test_a_module_may_come_for_several_pythons(audit, module):
    files = {f"demo/m.cpython-{version}-x86_64-linux-gnu.so": module for version in (311, 312)}
    assert audit(files, "cp312-cp312-manylinux_2_28_x86_64").findings == ()
    assert not audit(files, "cp313-cp313-manylinux_2_28_x86_64").passed
    assert [finding.severity for finding in audit(files).findings] == ["warning"]


@pytest.mark.parametrize(
    ("soname", "version", "false_tag", "true_tag"),
    [
        ("libc.so.6", "GLIBC_2.38", "manylinux_2_28", "manylinux_2_38"),
        ("libm.so.6", "GLIBC_2.29", "manylinux_2_28", "manylinux_2_29"),
        ("libc.so.6", "GLIBC_2.14", "manylinux2010", "manylinux_2_14"),
        ("libc.so.6", "GLIBC_ABI_DT_RELR", "manylinux_2_35", "manylinux_2_36"),
        ("ld-linux-x86-64.so.2", "GLIBC_2.35", "manylinux2014", "manylinux_2_35"),
        ("libstdc++.so.6", "GLIBCXX_3.4.29", "manylinux_2_28", "manylinux_2_34"),
        ("libstdc++.so.6", "CXXABI_1.3.9", "manylinux2014", "manylinux_2_24"),
        ("libgcc_s.so.1", "GCC_4.8.0", "manylinux1", "manylinux_2_17"),
    ],
)
def test_a_vendored_library_that_is_too_new(audit, module, soname, version, false_tag, true_tag):
    files = {"demo/m.so": module, "demo.libs/libv.so": library_needing_version(soname, version)}
    assert audit(files, f"py3-none-{true_tag}_x86_64").findings == ()
    result = audit(files, f"py3-none-{true_tag}_x86_64.{false_tag}_x86_64")
    assert findings_of(result) == [("symbol-version", "error", "demo.libs/libv.so")]
    assert result.findings[0].message == (
        f"demo.libs/libv.so needs {version} of {soname}, which {false_tag}_x86_64 does not promise. "
        f"The lowest true tag is {true_tag}_x86_64."
    )


def test_a_private_version_fits_no_tag(audit):
    (finding,) = audit({"demo/a.so": library_needing_version("libc.so.6", "GLIBC_PRIVATE")}).findings
    assert "No known manylinux tag" in finding.message


def test_a_tag_newer_than_the_policy_only_warns_of_an_unknown_version(audit):
    files = {"demo/a.so": library_needing_version("libstdc++.so.6", "GLIBCXX_3.4.99")}
    assert findings_of(audit(files, "py3-none-manylinux_2_90_x86_64")) == [("symbol-version", "warning", "demo/a.so")]


def test_a_vendored_library_supplies_its_own_versions(audit):
    user = library_needing_version("libstdc++.so.6", "GLIBCXX_3.4.29", "-Wl,-rpath,$ORIGIN")
    assert audit({"demo/a.so": user, "demo/libstdc++.so.6": library(soname="libstdc++.so.6")}).findings == ()


@pytest.mark.parametrize(
    ("needs", "platform", "rules"),
    [
        ("libc.so.6", "musllinux_1_2", ["wrong-libc"]),
        ("libc.musl-x86_64.so.1", "musllinux_1_2", []),
        ("libc.musl-x86_64.so.1", "manylinux_2_28", ["wrong-libc"]),
        ("libstdc++.so.6", "musllinux_1_2", ["missing-library"]),
        ("libmvec.so.1", "manylinux2014", ["missing-library"]),
        ("libmvec.so.1", "manylinux_2_28", []),
        ("libc.so.6", "linux", ["plain-linux-tag"]),
    ],
)
def test_what_each_system_provides(audit, needs, platform, rules):
    result = audit({"demo/a.so": library(needs=[needs])}, f"py3-none-{platform}_x86_64")
    assert [finding.rule for finding in result.findings] == rules


def test_a_plain_linux_tag_promises_nothing(audit):
    files = {
        "demo/a.so": library_needing_version("libc.so.6", "GLIBC_2.38"),
        "demo/b.so": library(needs=["libq.so"]),
    }
    result = audit(files, "py3-none-linux_x86_64")
    assert findings_of(result) == [
        ("plain-linux-tag", "warning", None),
        ("missing-library", "warning", "demo/b.so"),
    ]


def test_an_unknown_platform_is_not_passed_in_silence(audit, module):
    assert findings_of(audit({"demo/m.so": module}, "py3-none-haiku_1")) == [("unknown-platform", "warning", None)]


@pytest.mark.parametrize(
    ("loader", "rules"),
    [
        ("/lib64/ld-linux-x86-64.so.2", []),
        ("/opt/toolchain/lib/ld-linux-x86-64.so.2", ["program-loader"]),
        ("/lib/ld-musl-x86_64.so.1", ["wrong-libc"]),
    ],
)
def test_a_program_must_name_the_systems_loader(audit, loader, rules):
    program = compile_c("void _start(void) {}", "-nostdlib", "-fPIE", "-pie", f"-Wl,--dynamic-linker={loader}")
    assert [finding.rule for finding in audit({"demo/tool": program}).findings] == rules


@pytest.mark.parametrize(
    ("level", "glibc", "severities"),
    [("baseline", 28, []), ("v2", 28, ["error"]), ("v2", 34, ["warning"]), ("v3", 34, ["error"])],
)
def test_the_x86_64_level(audit, level, glibc, severities):
    result = audit({"demo/a.so": library(f"-Wl,-z,x86-64-{level}")}, f"py3-none-manylinux_2_{glibc}_x86_64")
    assert findings_of(result) == [("cpu-level", severity, "demo/a.so") for severity in severities]


def test_old_glibc_holds_a_segment_to_its_declared_alignment(audit):
    data = library("-Wl,-z,noseparate-code")
    alignment_of_second_segment = 64 + 56 + 48
    files = {"demo/a.so": patch_bytes(data, alignment_of_second_segment, struct.pack("<Q", 0x200000))}
    assert findings_of(audit(files)) == [("page-alignment", "error", "demo/a.so")]
    assert audit(files, "py3-none-manylinux_2_35_x86_64").passed
