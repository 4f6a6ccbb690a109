"""Executable stacks, copies of drivers, and Git LFS pointers."""

import struct

import pytest

from support.wheels import MANYLINUX, compile_c, extension, findings_of, library, make_wheel
from wheelyard.audit import audit_wheel

# The example in Git LFS's specification.
POINTER = """\
version https://git-lfs.github.com/spec/v1
oid sha256:4d7a214614ab2935c943f9e0ff69d22eadbb8f32b1258daaa5e2ca24d17e2393
size 12345
"""
GNU_STACK = struct.pack("<L", 0x6474E551)


@pytest.fixture
def audit(tmp_path):
    return lambda files, tag=MANYLINUX, **options: audit_wheel(make_wheel(tmp_path, files, tag=tag), **options)


def test_an_executable_stack(audit):
    asking, unmarked = extension("m", "-Wl,-z,execstack"), extension().replace(GNU_STACK, bytes(4), 1)
    for module, words in [(asking, "m.so asks for"), (unmarked, "m.so has no PT_GNU_STACK")]:
        assert findings_of(audit({"m.so": module})) == [("executable-stack", "warning", "m.so")]
        (finding,) = audit({"m.so": module}, own_build=True).findings
        assert (finding.severity, words in finding.message, "glibc 2.41" in finding.message) == ("error", True, True)
    assert audit({"m.so": asking}, "py3-none-musllinux_1_2_x86_64").findings == ()


def test_a_program_and_its_libraries_may_have_an_executable_stack(audit):
    files = {"libv.so": library("-Wl,-z,execstack", soname="libv.so")}
    flags = ["-nostdlib", "libv.so", "-Wl,-z,execstack,-rpath,$ORIGIN"]
    files["program"] = compile_c("int f(void); void _start(void) { f(); }", *flags, files=files)
    assert audit(files).findings == ()
    files["m.so"] = extension(needs=["libv.so"], rpath="$ORIGIN")
    assert findings_of(audit(files)) == [("executable-stack", "warning", "libv.so")]


@pytest.mark.parametrize(
    ("name", "harmful"),
    [
        ("libcuda.so.1", True),
        ("libcuda-1a2b3c4d.so.550.54.15", True),
        ("libnvidia-ml-1a2b3c4d.so.1", True),
        ("libcudart-1a2b3c4d.so.12", False),
        ("libOpenCL-1a2b3c4d.so.1", False),
        ("cuda.so", False),
    ],
)
def test_a_copy_of_a_driver(audit, name, harmful):
    files = {"m.so": extension(needs=[name], rpath="$ORIGIN/libs"), f"libs/{name}": library(soname=name)}
    assert findings_of(audit(files)) == [("vendored-driver", "warning", f"libs/{name}")] * harmful
    assert audit(files, own_build=True).passed != harmful


def test_a_driver_that_nothing_links_to(audit):
    driver = library(soname="libcuda.so.1")
    assert findings_of(audit({"lib/x.so": driver}, own_build=True)) == [("vendored-driver", "warning", "lib/x.so")]
    assert audit({"lib/stubs/libcuda.so": driver}, own_build=True).findings == ()


@pytest.mark.parametrize(
    ("member", "theirs", "ours"),
    [
        ("demo/libvendor.so.1", "error", "error"),
        ("demo/m.abi3.so", "error", "error"),
        ("demo/weights.bin", "warning", "error"),
        ("demo/tests/weights.bin", "warning", "warning"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_lfs_pointer(audit, member, theirs, ours, newline):
    files = {member: POINTER.replace("\n", newline)}
    assert findings_of(audit(files, "py3-none-any")) == [("lfs-pointer", theirs, member)]
    (finding,) = audit(files, "py3-none-any", own_build=True).findings
    assert (finding.severity, "12,345 bytes" in finding.message) == (ours, True)


def test_text_about_lfs_is_no_pointer(audit):
    assert audit({"a.md": f"It looks so:\n{POINTER}", "b.md": f"{POINTER}is a pointer."}).findings == ()
