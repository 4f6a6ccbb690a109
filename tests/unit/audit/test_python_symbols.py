"""What a module takes from Python, against each Python that its tags promise."""

import ctypes
import sys

import pytest

from support.wheels import DIST_INFO, findings_of, importing, make_wheel
from wheelyard.audit import audit_wheel
from wheelyard.audit.policy import python
from wheelyard.audit.policy.exports import exports_of
from wheelyard.platforms.interpreter import PYTHONS

STABLE, FOR_311 = "m.abi3.so", "m.cpython-311-x86_64-linux-gnu.so"


@pytest.fixture
def audit(tmp_path):
    def run(files, tag, requires_python="", **options):
        metadata = f"Metadata-Version: 2.1\nName: demo\nVersion: 1.0\nRequires-Python: {requires_python}\n"
        files = {f"{DIST_INFO}/METADATA": metadata, **files}
        return audit_wheel(make_wheel(tmp_path, files, tag=f"{tag}-manylinux_2_28_x86_64"), **options)

    return run


@pytest.mark.parametrize(
    ("member", "tag", "requires_python", "name", "lacking"),
    [
        (STABLE, "cp310-abi3", "", "PyType_GetName", "3.10"),
        (STABLE, "cp311-abi3", "", "PyType_GetName", None),
        (STABLE, "cp38-abi3", ">=3.11", "PyType_GetName", None),
        (STABLE, "cp39-abi3", "no specifier", "PyType_GetName", "3.9, 3.10"),
        (STABLE, "py3-none", ">=3.10", "PyType_GetName", "3.10"),
        (STABLE, "py3-none", "", "PyType_GetName", None),
        (STABLE, "cp311-abi3", "", "PyUnicode_AsUnicode", "3.12, 3.13, 3.14, 3.15"),
        (FOR_311, "cp311-cp311", "", "PyLong_AsInt", "3.11"),
        (FOR_311, "cp311-cp311", "", "_PyLong_AsInt", None),
        ("m.so", "cp312-cp312", "", "PyUnicode_AsUnicode", "3.12"),
        ("m.so", "cp313-cp313t", "", "_Py_MergeZeroLocalRefcount", None),
        ("m.so", "cp399-cp399", "", "PyOfTheFuture", None),
        ("m.so", "pp311-pypy311_pp73", "", "PyPyLong_FromLong", None),
    ],
)
def test_a_python_that_lacks_the_symbol(audit, member, tag, requires_python, name, lacking):
    result = audit({member: importing(name, "PyLong_FromLong")}, tag, requires_python)
    assert findings_of(result) == ([("missing-symbol", "error", member)] if lacking else [])
    assert all(f"imports {name}, which is not in Python {lacking}:" in each.message for each in result.findings)


@pytest.mark.parametrize(
    ("name", "note"), [("PyUnicode_AsUTF8AndSize", " (stable from 3.10)"), ("PyRun_SimpleStringFlags", "")]
)
def test_what_loads_but_is_not_stable_only_warns(audit, name, note):
    result = audit({STABLE: importing(name)}, "cp39-abi3", own_build=True)
    assert findings_of(result) == [("stable-abi", "warning", STABLE)]
    assert f"imports {name}{note}, which the stable ABI of Python 3.9" in result.findings[0].message


def test_a_name_that_only_looks_like_pythons(audit):
    result = audit({FOR_311: importing("PyLong_FromLnog")}, "cp311-cp311", own_build=True)
    assert findings_of(result) == [("missing-symbol", "error", FOR_311)]


def test_the_wheel_may_bring_its_own_copy(audit):
    files = {STABLE: importing("PyType_GetName"), "shim.so": importing("getpid", flags=["-DPyInit_m=PyType_GetName"])}
    assert audit(files, "cp310-abi3", own_build=True).findings == ()


def test_the_table_has_every_python_that_is_built_for():
    for each in PYTHONS:
        for exporter in ("unix-t", "windows-t") if each.free_threaded else ("unix", "windows", "python3.dll"):
            assert each.minor in python.known_minors(exporter)


def test_the_table_agrees_with_the_running_python():
    if sys.version_info.minor not in python.known_minors() or sys.abiflags:
        pytest.skip("The table does not describe this Python.")
    public = [name for name in exports_of("python") if name.startswith("Py")]
    listed = {name for name in public if not python.minors_without(name, "unix", [sys.version_info.minor])}
    assert listed == {name for name in public if hasattr(ctypes.pythonapi, name)}
