"""The audit on PE files that zig linked."""

import struct
import tempfile
from pathlib import Path

import pytest

from support.wheels import findings_of, make_wheel, outcomes_of_corruption, patch_bytes
from wheelyard.audit import audit_wheel

EXTENSION = "demo/m.cp311-win_amd64.pyd"
F = "int f(void) { return 1; }"
CALLER = "int f(void); int PyInit_m(void) { return f(); }"


@pytest.fixture
def dll(zig):
    def build(source=F, exports="f", *, needs=None, imports="f", delayed=False):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "in.c").write_text(source + " int __delayLoadHelper2(void) { return 0; }")
            (folder / "out.def").write_text(f"EXPORTS\n{exports}\n")
            zig(
                "cc",
                "-target",
                "x86_64-windows-gnu",
                "-nostdlib",
                "-s",
                "-O2",
                "-c",
                folder / "in.c",
                "-o",
                folder / "o",
            )
            inputs = [folder / "o", f"-def:{folder}/out.def"]
            if needs:
                (folder / "need.def").write_text(f'LIBRARY "{needs}"\nEXPORTS\n{imports}\n')
                zig("dlltool", "-m", "i386:x86-64", "-d", folder / "need.def", "-l", folder / "need.lib")
                inputs += [folder / "need.lib", *[f"-delayload:{needs}"] * delayed]
            # `zig cc` has no flag for delay loading.
            zig("lld-link", "-dll", "-noentry", "-nodefaultlib", *inputs, f"-out:{folder}/out.dll")
            return (folder / "out.dll").read_bytes()

    return build


@pytest.fixture
def module(dll):
    return lambda needs, **options: dll(CALLER, "PyInit_m", needs=needs, **options)


@pytest.fixture
def audit(tmp_path):
    def run(files, tag="cp311-cp311-win_amd64", **options):
        return audit_wheel(make_wheel(tmp_path, files, tag=tag), **options)

    return run


@pytest.mark.parametrize("delayed", [False, True])
def test_a_dll_beside_the_module_is_found_in_any_case(dll, module, audit, delayed):
    result = audit({EXTENSION: module("DEMO.DLL", delayed=delayed), "demo/demo.dll": dll()}, own_build=True)
    assert result.findings == ()
    assert (result.binaries[EXTENSION].needed, result.binaries[EXTENSION].python_modules) == (("DEMO.DLL",), ("m",))


@pytest.mark.parametrize(
    "needs", ["KERNEL32.dll", "api-ms-win-crt-heap-l1-1-0.dll", "VCRUNTIME140_1.dll", "nvcuda.dll", "OpenCL.dll"]
)
def test_what_the_system_python_or_a_driver_supplies(module, audit, needs):
    assert audit({EXTENSION: module(needs)}, own_build=True).findings == ()


@pytest.mark.parametrize(
    ("needs", "delayed", "rule", "severity"),
    [
        ("libstdc++-6.dll", False, "missing-library", "error"),
        ("libwinpthread-1.dll", False, "missing-library", "error"),
        ("ucrtbased.dll", False, "missing-library", "error"),
        (f"msvcp140-{'0a' * 16}.dll", False, "missing-library", "error"),
        ("libstdc++-6.dll", True, "missing-library", "warning"),
        ("MSVCP140.dll", False, "vendor-runtime", "warning"),
        ("VCOMP140.DLL", False, "vendor-runtime", "warning"),
        ("cudart64_12.dll", False, "vendor-runtime", "warning"),
    ],
)
def test_a_dll_that_is_not_in_the_wheel(module, audit, needs, delayed, rule, severity):
    files = {EXTENSION: module(needs, delayed=delayed)}
    assert findings_of(audit(files)) == [(rule, severity, EXTENSION)]
    (finding,) = audit(files, own_build=True).findings
    assert (finding.severity, needs in finding.message) == ("error", True)


def test_a_dll_in_another_folder_needs_python_code_that_adds_it(dll, module, audit):
    files = {EXTENSION: module("demo.dll"), "demo.libs/demo.dll": dll()}
    assert findings_of(audit(files, own_build=True)) == [("unreachable-library", "error", EXTENSION)]
    assert audit({**files, "demo/__init__.py": "os.add_dll_directory(libs)"}, own_build=True).findings == ()


@pytest.mark.parametrize(
    ("tag", "needs", "passes"),
    [
        ("cp311-cp311", "python311.dll", True),
        ("cp311-cp311", "python3.dll", True),
        ("cp311-abi3", "python3.dll", True),
        ("cp313-cp313t", "python313t.dll", True),
        ("cp311-cp311", "python312.dll", False),
        ("cp311-cp311", "python311_d.dll", False),
        ("cp311-abi3", "python311.dll", False),
        ("cp313-cp313t", "python313.dll", False),
    ],
)
def test_the_python_dll_fits_the_tag(module, audit, tag, needs, passes):
    result = audit({"m.pyd": module(needs)}, f"{tag}-win_amd64")
    assert findings_of(result) == ([] if passes else [("python-dll", "error", "m.pyd")])


@pytest.mark.parametrize("delayed", [False, True])
@pytest.mark.parametrize(
    ("imports", "exports", "missing"),
    [("f", "g=f", "f"), ("f", "f @7 NONAME", "f"), ("f @7 NONAME", "f @7", None), ("f @7 NONAME", "f @8", "#7")],
)
def test_names_and_ordinals(dll, module, audit, imports, exports, missing, delayed):
    result = audit({EXTENSION: module("demo.dll", imports=imports, delayed=delayed), "demo/demo.dll": dll(F, exports)})
    expected = [f"{EXTENSION} imports {missing}, which demo/demo.dll does not have."] if missing else []
    assert [finding.message for finding in result.findings] == expected
    assert result.passed == (missing is None)


@pytest.mark.parametrize(
    ("target", "passes"), [("w.f", True), ("kernel32.Sleep", True), ("w.g", False), ("demo.f", False)]
)
def test_forwarders_are_followed(dll, module, audit, target, passes):
    result = audit({EXTENSION: module("demo.dll"), "demo/demo.dll": dll("", f"f={target}"), "demo/w.dll": dll()})
    assert findings_of(result) == ([] if passes else [("missing-symbol", "error", EXTENSION)])


@pytest.mark.parametrize(
    ("name", "shared"),
    [
        ("helper.dll", True),
        ("demon.dll", True),
        ("libEGL.dll", True),
        ("libdemo_core.dll", False),
        (f"helper-{'0a' * 16}.dll", False),
    ],
)
def test_a_dll_name_that_another_wheel_may_share(dll, module, audit, name, shared):
    result = audit({EXTENSION: module(name), f"demo/{name}": dll(), "demo/by_path.dll": dll()}, own_build=True)
    assert findings_of(result) == [("dll-name", "warning", f"demo/{name}")] * shared
    assert all(f"its own {name} by a plain name" in finding.message for finding in result.findings)


def test_windows_does_not_supply_angle(module, audit):
    assert findings_of(audit({EXTENSION: module("libGLESv2.dll")})) == [("missing-library", "error", EXTENSION)]


@pytest.mark.parametrize("name", ["nvcuda.dll", f"nvcuda-{'0a' * 16}.dll"])
def test_a_copy_of_the_driver(dll, module, audit, name):
    result = audit({EXTENSION: module(name), f"demo/{name}": dll()}, own_build=True)
    assert findings_of(result) == [("vendored-driver", "error", f"demo/{name}")]


@pytest.mark.parametrize(
    ("tag", "needs", "name", "lacking"),
    [
        ("cp311-abi3", "python3.dll", "PyType_GetName", None),
        ("cp310-abi3", "python3.dll", "PyType_GetName", "the python3.dll of Python 3.10:"),
        # python310.dll has it, and python3.dll does not pass it on.
        ("cp39-abi3", "python3.dll", "PyUnicode_AsUTF8AndSize", "the python3.dll of Python 3.9:"),
        ("cp313-cp313", "python313.dll", "PyLong_AsInt", None),
        ("cp311-cp311", "python311.dll", "PyLong_AsInt", "Python 3.11:"),
    ],
)
def test_what_is_taken_from_pythons_dll(dll, audit, tag, needs, name, lacking):
    code = dll(CALLER.replace(" f(", f" {name}("), "PyInit_m", needs=needs, imports=name)
    result = audit({"m.pyd": code}, f"{tag}-win_amd64")
    assert findings_of(result) == ([("missing-symbol", "error", "m.pyd")] if lacking else [])
    assert all(f"imports {name}, which is not in {lacking}" in finding.message for finding in result.findings)


def test_a_dll_of_2_gib_fails(dll, audit):
    code = dll()
    image_size = struct.unpack_from("<L", code, 0x3C)[0] + 24 + 56
    assert audit({"demo.dll": patch_bytes(code, image_size, struct.pack("<L", 2**31 - 4096))}).findings == ()
    (finding,) = audit({"demo.dll": patch_bytes(code, image_size, struct.pack("<L", 2**31))}).findings
    assert (finding.rule, finding.severity, "2,147,483,648 bytes" in finding.message) == ("dll-size", "error", True)


@pytest.mark.parametrize("name", ["m.cpython-311-x86_64-linux-gnu.so", "m.cp311-win32.pyd", "m.so", "m.dll"])
def test_a_wrong_suffix_fails(module, audit, name):
    assert findings_of(audit({name: module("python311.dll")}, own_build=True)) == [("extension-suffix", "error", name)]


def test_damage_is_a_finding(module, audit):
    code = module("demo.dll", delayed=True)
    for kept in (200, 500, len(code) - 1):
        assert findings_of(audit({EXTENSION: code[:kept]})) == [("corrupt-binary", "error", EXTENSION)]
    assert outcomes_of_corruption(code) >= {"BinaryFacts", "error"}
