"""ELF imports against the wheel's own libraries, and the system's."""

import ctypes

import pytest

from support.wheels import compile_c, findings_of, importing, library, library_needing_version, make_wheel
from wheelyard.audit import audit_wheel

MISSING = [("missing-symbol", "error", "m.so")]


@pytest.fixture
def audit(tmp_path):
    def run(files, own_build=True, platform="manylinux_2_28_x86_64", **options):
        return audit_wheel(make_wheel(tmp_path, files, tag=f"py3-none-{platform}", **options), own_build=own_build)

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
    assert audit({"m.so": caller(name, "libz.so.1", "libstdc++.so.6"), "libv.so": library()}).findings == ()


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


@pytest.mark.parametrize("name", ["forgotten", "__kmpc_fork_call", "_gfortran_stop_string", "_ZTVN4demo4BaseE"])
def test_a_module_that_links_to_nothing_fails_as_it_does_in_the_loader(audit, tmp_path, name):
    (tmp_path / "m.so").write_bytes(module := importing(name, "getpid"))
    with pytest.raises(OSError, match=f"undefined symbol: {name}"):
        ctypes.CDLL(tmp_path / "m.so")
    result = audit({"m.so": module})
    assert findings_of(result) == MISSING
    assert f"imports {name}, which neither Python, glibc nor" in result.findings[0].message


def test_a_symbol_with_no_relocation_is_never_looked_up(audit, tmp_path):
    module = library("-s", source='int PyInit_m(void) { __asm__(".reloc ., R_X86_64_NONE, forgotten"); return 0; }')
    (tmp_path / "m.so").write_bytes(module)
    assert b"forgotten" in module
    assert ctypes.CDLL(tmp_path / "m.so").PyInit_m
    assert audit({"m.so": module}).findings == ()


@pytest.mark.parametrize(
    ("name", "needs"), [("_ZNSt6localeC1Ev", "libstdc++.so.6"), ("deflate", "libz.so.1"), ("__divti3", "libgcc_s.so.1")]
)
def test_a_system_library_must_be_linked_to(audit, name, needs):
    assert findings_of(audit({"m.so": importing(name)})) == MISSING
    assert audit({"m.so": importing(name, needs=[needs])}).findings == ()


def test_what_the_linker_did_not_find_in_libstdcxx(audit):
    module = importing("_ZNSt6localeC1Ev", "_ZNSt3__16localeC1Ev", flags=["-l:libstdc++.so.6"])
    (finding,) = audit({"m.so": module}).findings
    assert "imports _ZNSt3__16localeC1Ev, which" in finding.message


def test_a_library_may_rely_on_what_its_loader_links_to(audit):
    files = {
        "m.so": caller("f", "libX11.so.6"),
        "libv.so": library(source="int XFlush(); int f() { return XFlush(); }"),
    }
    assert audit(files).findings == ()


def test_a_supplier_that_the_audit_cannot_see_makes_it_a_warning(audit):
    files, warning = {"m.so": importing("forgotten")}, [("missing-symbol", "warning", "m.so")]
    assert findings_of(audit(files, requires=["supplier"])) == warning
    assert findings_of(audit({**files, "demo.py": "CDLL(path, ctypes.RTLD_GLOBAL)"})) == warning
    assert findings_of(audit(files, requires=["pytest; extra == 'test'"])) == MISSING


@pytest.mark.parametrize(
    ("name", "platform", "since"),
    [
        ("gettid", "manylinux_2_28_x86_64", 30),
        ("gettid", "manylinux_2_31_x86_64", None),
        ("stat64", "manylinux_2_28_x86_64", 33),
        ("getrandom", "manylinux_2_28_x86_64", None),
        ("getrandom", "manylinux2014_x86_64.manylinux_2_28_x86_64", 25),
        # It moved into libc in 2.34, and is as old as libpthread.
        ("pthread_create", "manylinux_2_17_x86_64", None),
    ],
)
def test_an_unversioned_import_is_held_to_the_oldest_tag(audit, name, platform, since):
    result = audit({"m.so": importing(name)}, own_build=False, platform=platform, requires=["numpy"])
    assert findings_of(result) == (MISSING if since else [])
    for finding in result.findings:
        assert f"imports {name}, which glibc has only from 2.{since} on" in finding.message
        assert f"manylinux_2_{since}_x86_64" in finding.mend


def test_another_library_may_have_what_an_old_glibc_lacks(audit):
    assert audit({"m.so": caller("strlcpy"), "libv.so": library(source="int strlcpy;")}).findings == ()
    result = audit({"m.so": importing("strlcpy", needs=["libbsd.so.0"])}, own_build=False, requires=["bsd"])
    assert findings_of(result) == [("dependency-library", "warning", "m.so"), ("missing-symbol", "warning", "m.so")]
