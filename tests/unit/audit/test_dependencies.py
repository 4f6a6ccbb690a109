import subprocess
import sys
import zipfile

import pytest

from support.wheels import MANYLINUX, extension, findings_of, library, make_wheel
from wheelyard.audit import audit_wheel, is_driver_library

LIBS = "$ORIGIN/../demo.libs"


def chain(module, first):
    """m.so needs libwy1.so, which needs libwy2.so."""
    return {
        "demo/m.so": extension(**{"needs": ["libwy1.so"], **module}),
        "demo.libs/libwy1.so": library(soname="libwy1.so", needs=["libwy2.so"], **first),
        "demo.libs/libwy2.so": library(soname="libwy2.so"),
    }


@pytest.mark.parametrize(
    ("module", "first", "loads"),
    [
        pytest.param({"rpath": LIBS}, {}, True, id="RPATH is inherited"),
        pytest.param({"runpath": LIBS}, {}, False, id="RUNPATH is not"),
        pytest.param({"rpath": LIBS}, {"runpath": "/nowhere"}, False, id="RUNPATH hides RPATH"),
        pytest.param({"runpath": LIBS}, {"runpath": "${ORIGIN}/"}, True, id="each has its own"),
        pytest.param({"runpath": LIBS, "needs": ["libwy1.so", "libwy2.so"]}, {}, True, id="loaded already"),
        pytest.param({"needs": [f"{LIBS}/libwy1.so"]}, {"rpath": "$ORIGIN"}, True, id="needed by path"),
        pytest.param({}, {"rpath": "$ORIGIN"}, False, id="no search path"),
        pytest.param({"rpath": "$ORIGIN/demo.libs"}, {}, False, id="wrong folder"),
        pytest.param({"rpath": "../demo.libs:/demo.libs"}, {}, False, id="no $ORIGIN"),
    ],
)
def test_the_audit_agrees_with_the_real_loader(tmp_path, module, first, loads):
    path = make_wheel(tmp_path, chain(module, first), tag=MANYLINUX)
    with zipfile.ZipFile(path) as archive:
        archive.extractall(tmp_path)
    command = [sys.executable, "-IS", "-c", "import ctypes; ctypes.CDLL('demo/m.so')"]
    assert (subprocess.run(command, cwd=tmp_path, capture_output=True, check=False).returncode == 0) == loads
    result = audit_wheel(path)
    assert result.passed == loads
    assert {finding.rule for finding in result.findings} <= {"unreachable-library"}


def test_musl_inherits_runpath(tmp_path):
    path = make_wheel(tmp_path, chain({"runpath": LIBS}, {}), tag="py3-none-musllinux_1_2_x86_64")
    assert audit_wheel(path).findings == ()


@pytest.mark.parametrize(
    ("user", "rpath", "provider"),
    [
        ("demo-1.0.data/platlib/demo/m.so", LIBS, "demo.libs/libq.so"),
        ("demo/m.so", "$ORIGIN/../../..", "demo-1.0.data/data/lib/libq.so"),
        ("demo-1.0.data/scripts/tool", "$ORIGIN/../lib/python3.12/site-packages/demo", "demo/libq.so"),
    ],
)
def test_paths_are_those_of_the_installed_layout(tmp_path, user, rpath, provider):
    files = {user: library(needs=["libq.so"], runpath=rpath), provider: library()}
    assert audit_wheel(make_wheel(tmp_path, files, tag=MANYLINUX)).findings == ()


def test_a_library_that_another_module_loads_may_be_there_already(tmp_path):
    files = chain({"rpath": LIBS}, {}) | {"demo/sub/n.so": extension("n", needs=["libwy2.so"])}
    path = make_wheel(tmp_path, files, tag=MANYLINUX)
    result = audit_wheel(path)
    assert findings_of(result) == [("unreachable-library", "warning", "demo/sub/n.so")]
    assert "$ORIGIN/../../demo.libs" in result.findings[0].mend
    assert not audit_wheel(path, own_build=True).passed


def test_a_plug_in_may_need_the_module_that_loads_it(tmp_path):
    files = {"demo/m.so": extension(soname="m.so"), "demo/plugins/p.so": library(needs=["m.so"])}
    result = audit_wheel(make_wheel(tmp_path, files, tag=MANYLINUX))
    assert findings_of(result) == [("unreachable-library", "warning", "demo/plugins/p.so")]


def test_libraries_that_only_need_each_other_are_walked(tmp_path):
    files = {
        "demo/liba.so": library(needs=["libb.so"], rpath="$ORIGIN"),
        "demo/libb.so": library(needs=["liba.so", "libq.so"], rpath="$ORIGIN"),
    }
    result = audit_wheel(make_wheel(tmp_path, files, tag=MANYLINUX))
    assert findings_of(result) == [("missing-library", "error", "demo/libb.so")]


@pytest.mark.parametrize(
    ("needs", "rpath", "requires", "rule", "severity"),
    [
        ("libssl.so.3", None, [], "missing-library", "error"),
        ("libssl.so.3", "$ORIGIN", ["numpy>=2"], "missing-library", "error"),
        ("libssl.so.3", "$ORIGIN/../other/lib", [], "missing-library", "error"),
        ("libssl.so.3", f"{LIBS}:$ORIGIN/lib:$ORIGIN/..", ["numpy"], "missing-library", "error"),
        ("libssl.so.3", "$ORIGIN/lib", ["demo-runtime"], "dependency-library", "warning"),
        ("libpython3.11.so.1.0", None, ["python-dateutil"], "missing-library", "error"),
        ("/build/lib/libcuda.so.1", None, [], "missing-library", "error"),
        ("libgomp-a34b3233.so.1", None, [], "missing-library", "error"),
        ("libgomp.so.1", None, [], "vendor-runtime", "warning"),
        ("libcudart.so.12", None, [], "vendor-runtime", "warning"),
        ("libamdhip64.so.6", None, [], "vendor-runtime", "warning"),
        ("libc10.so", None, ["torch==2.9"], "dependency-library", "warning"),
        ("libarrow_python.so.1", None, ["PyArrow; extra == 'a'"], "dependency-library", "warning"),
        ("libssl.so.3", "$ORIGIN/../other/lib", ["other"], "dependency-library", "warning"),
    ],
)
def test_a_plug_in_with_a_dependency_outside_the_wheel(tmp_path, needs, rpath, requires, rule, severity):
    files = {"demo/m.so": extension(), "demo/plugin.so": library(needs=[needs], rpath=rpath)}
    path = make_wheel(tmp_path, files, tag=MANYLINUX, requires=requires)
    result = audit_wheel(path)
    assert findings_of(result) == [(rule, severity, "demo/plugin.so")]
    assert f"demo/plugin.so needs {needs}" in result.findings[0].message
    assert findings_of(audit_wheel(path, own_build=True)) == [(rule, "error", "demo/plugin.so")]


def test_driver_libraries_are_allowed_in_our_own_builds_too(tmp_path):
    files = {"demo/plugin.so": library(needs=["libcuda.so.1", "libOpenCL.so.1", "libnvidia-ml.so.1"])}
    assert audit_wheel(make_wheel(tmp_path, files, tag=MANYLINUX), own_build=True).findings == ()


def test_driver_names():
    assert all(map(is_driver_library, ["libcuda.so", "NVCUDA.DLL", "OpenCL.dll", "libvulkan.so.1"]))
    assert not any(map(is_driver_library, ["libcudart.so.12", "libOpenCL-0123abcd.so.1", "libc.so.6"]))
    assert is_driver_library("libEGL.so.1")
    assert not any(map(is_driver_library, ["libEGL.dll", "libGLESv2.dll", "libEGL.dylib"]))
