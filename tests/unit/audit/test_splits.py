import json
import re
import shlex
import struct

import pytest

from support.fatbins import container, entry, gpu_library, gpu_source
from support.wheels import DIST_INFO, MANYLINUX, extension, findings_of, library, make_wheel
from wheelyard import audit_wheel, split_wheels
from wheelyard.audit import split_advice
from wheelyard.audit.rules import windows

LIBS = "$ORIGIN/../demo.libs"
FATBIN = container("sm_80", "sm_90")
LARGE = container(entry("sm_80", 60_000), entry("sm_90", 120_000))
WINDOWS = "py3-none-win_amd64"
MANIFEST = f"{DIST_INFO}/wheelyard.json"


def gpu(**options):
    return gpu_library(FATBIN, **options)


SHAPES = {
    "a module needs a GPU library": lambda: {
        "demo/m.so": extension(needs=["libg.so"], rpath=LIBS),
        "demo.libs/libg.so": gpu(),
    },
    "a GPU library needs a host library": lambda: {
        "demo/libg.so": gpu(needs=["libh.so"], rpath=LIBS),
        "demo.libs/libh.so": library(),
    },
    "the search path is inherited from the other wheel": lambda: {
        "demo/m.so": extension(needs=["libg.so"], rpath=LIBS),
        "demo.libs/libg.so": gpu(needs=["libg2.so", "libh.so"]),
        "demo.libs/libg2.so": gpu(),
        "demo.libs/libh.so": library(needs=["libh2.so"]),
        "demo.libs/libh2.so": library(),
    },
    "a symbol comes from the other wheel": lambda: {
        "demo/libh.so": library(source="int host(void) { return 1; }"),
        "demo/libg.so": library(
            source=gpu_source([FATBIN]) + "int host(void); int g(void) { return host(); }",
            needs=["libg2.so"],
            rpath="$ORIGIN",
        ),
        "demo/libg2.so": gpu(),
    },
    "all native code is in the parts": lambda: {"demo/__init__.py": "", "demo/libg.so": gpu()},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_named_split_of_a_sound_wheel_is_sound(tmp_path, shape):
    path = make_wheel(tmp_path, SHAPES[shape](), tag=MANYLINUX)
    outputs = split_wheels([path], tmp_path / "out", layout="named", architectures=["8.0"]).wheels
    assert [audit_wheel(each, own_build=True).findings for each in (path, *(o.path for o in outputs))] == [()] * 3


def test_a_part_may_use_what_the_common_wheel_requires(tmp_path):
    path = make_wheel(tmp_path, {"demo/libg.so": gpu(needs=["libtorch.so"])}, tag=MANYLINUX, requires=["torch"])
    _, part = split_wheels([path], tmp_path / "out", layout="named", architectures=["8.0"]).wheels
    expected = [("dependency-library", "warning", "demo/libg.so")]
    assert findings_of(audit_wheel(path)) == findings_of(audit_wheel(part.path)) == expected


def manifest(**fields):
    return json.dumps({"format_version": 1, "role": "common", "source": "x", "source_sha256": "0"} | fields)


@pytest.mark.parametrize(
    ("fields", "supplied"),
    [
        ({"elsewhere": ["demo/libg.so.1"]}, True),
        ({"elsewhere": ["demo/libg.so.1.2"]}, True),
        ({"elsewhere": ["demo/libg.so.12"]}, False),
        ({"elsewhere": ["demo/libother.so.1"]}, False),
        ({"elsewhere": ["demo/libg.so.1"], "role": "drop-in"}, False),
    ],
)
def test_only_what_is_listed_is_supplied(tmp_path, fields, supplied):
    files = {"demo/m.so": extension(needs=["libg.so.1"]), MANIFEST: manifest(**fields)}
    expected = [] if supplied else [("missing-library", "error", "demo/m.so")]
    assert findings_of(audit_wheel(make_wheel(tmp_path, files, tag=MANYLINUX))) == expected


def dll(code=b"", *, needs=None, overlay=0):
    """A DLL of two sections: one that imports `f` from `needs`, and one of GPU code."""
    imports = struct.pack("<I8x2I20x2Q2x2s", 0x1028, 0x103C, 0x1028, 0x1038, 0, b"f") + (needs or "").encode()
    size = 0x2000 + len(code)
    header = b"MZ".ljust(0x3C, b"\0") + struct.pack("<I4s2H12x2H", 0x40, b"PE", 0x8664, 2, 240, 0x2022)
    header += struct.pack("<H22xQ2I16x2I44xI8x2I112x", 0x20B, 2**32, 4096, 512, size, 4096, 16, 4096 * bool(needs), 40)
    for name, at, length in ((b".idata", 0x1000, 0x1000), (b".nv_fatb", 0x2000, len(code))):
        header += struct.pack("<8s4I12xI", name, length, at, length, at, 0x40000040)
    return header.ljust(0x1000, b"\0") + imports.ljust(0x1000, b"\0") + code + bytes(overlay)


def test_a_named_split_of_a_windows_wheel_gains_no_finding(tmp_path):
    files = {
        "demo/__init__.py": "import os; os.add_dll_directory",
        "demo/host.dll": dll(needs="GPU.DLL"),
        "demo/gpu.dll": dll(FATBIN, needs="far.dll"),
        "demo.libs/far.dll": dll(FATBIN, needs="host.dll"),
    }
    path = make_wheel(tmp_path, files, tag=WINDOWS)
    common, part = split_wheels([path], tmp_path / "out", layout="named", architectures=["8.0"]).wheels
    # These DLLs export nothing, which shows wherever both ends of an import are in one wheel.
    faults = [("missing-symbol", "error", name) for name in list(files)[1:]]
    plain = [("dll-name", "warning", "demo.libs/far.dll")]
    expected = [faults + plain, [], faults[1:2] + plain]
    assert [findings_of(audit_wheel(each)) for each in (path, common.path, part.path)] == expected


@pytest.mark.parametrize(
    ("overlay", "limit", "words"),
    [
        (100_000, 200_000, "--arch 8.0 --shrink`. These would not: 9.0"),
        (200_000, 200_000, "No split would fit: the smallest is about"),
        (0, 100_000, "not in memory. A build for one of these should fit: 8.0."),
    ],
)
def test_a_dll_that_is_too_large_gets_advice_by_installed_size(tmp_path, monkeypatch, overlay, limit, words):
    monkeypatch.setattr(windows, "_SIZE_LIMIT", limit)
    (finding,) = audit_wheel(make_wheel(tmp_path, {"demo/g.dll": dll(LARGE, overlay=overlay)}, tag=WINDOWS)).findings
    assert finding.rule == "dll-size"
    assert "as installed: sm_80 60.1 kB, sm_90 120.1 kB" in finding.message
    assert words in finding.mend


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("{", "not valid JSON"),
        (b"\xff\xfe", "not valid JSON"),
        ("[]", "no format_version"),
        (manifest(format_version=2), "format version 2"),
        (manifest(role="other"), "role"),
        (manifest(elsewhere=[1]), "elsewhere"),
    ],
)
def test_a_damaged_or_newer_manifest_is_a_finding(tmp_path, text, words):
    result = audit_wheel(make_wheel(tmp_path, {MANIFEST: text}))
    assert findings_of(result) == [("split-manifest", "error", MANIFEST)]
    assert words in result.findings[0].message
    assert result.findings[0].mend


def large_wheel(folder, name="libg.so"):
    return make_wheel(folder / "my wheels", {f"demo/{name}": gpu_library(LARGE)}, tag=MANYLINUX)


def test_the_split_that_is_advised_fits(tmp_path):
    path = large_wheel(tmp_path)
    (finding,) = audit_wheel(path, max_size=100_000).findings
    assert re.search(r"as packed: sm_80 [\d.]+ kB, sm_90 [\d.]+ kB", finding.message)
    assert shlex.split(finding.mend.split("`")[1]) == ["wheelyard", "split", str(path), "--arch", "8.0"]
    assert "would not: 9.0" in finding.mend
    assert [each.size <= 100_000 for each in split_wheels([path], tmp_path / "out").wheels] == [True, False]


@pytest.mark.parametrize(("name", "limit", "words"), [("libg.so", 9000, "about"), ("libcublas.so", 150_000, "licence")])
def test_it_says_when_no_split_would_fit(tmp_path, name, limit, words):
    (finding,) = audit_wheel(large_wheel(tmp_path, name), max_size=limit).findings
    assert finding.mend.startswith("No split would fit")
    assert words in finding.mend


def test_a_wheel_that_fits_is_not_searched_for_gpu_code(tmp_path, monkeypatch):
    monkeypatch.delattr(split_advice, "scan_wheel")
    assert audit_wheel(large_wheel(tmp_path), max_size=10**6).findings == ()
