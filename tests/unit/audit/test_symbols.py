"""ELF imports against the wheel's own libraries."""

import pytest

from support.wheels import compile_c, findings_of, library, library_needing_version, make_wheel
from wheelyard.audit import audit_wheel

MISSING = [("missing-symbol", "error", "m.so")]


@pytest.fixture
def audit(tmp_path):
    def run(files, own_build=True):
        return audit_wheel(make_wheel(tmp_path, files, tag="py3-none-manylinux_2_28_x86_64"), own_build=own_build)

    return run


def caller(name, *needs, attribute=""):
    source = f"{attribute} int {name}(void); int call(void) {{ return {name}(); }}"
    return library("-fno-builtin", source=source, needs=["libv.so", *needs], rpath="$ORIGIN")


def versioned(version, name):
    files = {"versions": f"{version} {{ global: {name}; }};".encode()}
    return compile_c(f"int {name};", "-shared", "-nostdlib", "-Wl,--version-script,versions", files=files)


@pytest.mark.parametrize("name", ["sgemm_", "_ZN4demo3runEv"])
def test_a_symbol_that_nothing_has(audit, name):
    files = {"m.so": caller(name, "libc.so.6", "libstdc++.so.6"), "libv.so": library()}
    result = audit(files)
    assert findings_of(result) == MISSING
    assert f"imports {name}, which neither libv.so nor" in result.findings[0].message
    assert findings_of(audit(files, own_build=False)) == [("missing-symbol", "warning", "m.so")]
    assert audit({**files, "other.so": library(source=f"int {name};")}).findings == ()


@pytest.mark.parametrize(
    "name", ["f", "PyLong_FromLong", "_Py_Dealloc", "cos", "deflate", "pthread_create", "_ZNSt6localeC1Ev"]
)
def test_what_the_library_or_the_process_has(audit, name):
    assert audit({"m.so": caller(name), "libv.so": library()}).findings == ()


def test_a_weak_symbol_may_be_absent(audit):
    assert audit({"m.so": caller("g", attribute="__attribute__((weak))"), "libv.so": library()}).findings == ()


def test_a_library_with_unknown_symbols_may_supply_it(audit):
    assert audit({"m.so": caller("XOpenDisplay", "libX11.so.6"), "libv.so": library()}).findings == ()
    assert audit({"m.so": caller("XOpenDisplay"), "libv.so": library(needs=["libX11.so.6"])}).findings == ()


@pytest.mark.parametrize(("version", "name", "lacks"), [("V2", "f", None), ("V1", "f", "version V2"), ("V2", "g", "f")])
def test_a_version_names_the_library(audit, version, name, lacks):
    module = library_needing_version("libv.so", "V2", "-Wl,-rpath,$ORIGIN")
    result = audit({"m.so": module, "libv.so": versioned(version, name)}, own_build=False)
    assert findings_of(result) == (MISSING if lacks else [])
    assert all(f"imports {lacks}, which libv.so does not have" in finding.message for finding in result.findings)
