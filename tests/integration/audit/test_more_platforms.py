"""Published wheels for musl, the rarer CPUs, phones and free-threaded Pythons: sound as they are, and then spoilt."""

import io
import struct
import zipfile

import pytest
from elftools.elf.elffile import ELFFile

from support.popular import release_wheels
from support.wheels import make_wheel, outcomes_of_corruption, patch_bytes
from wheelyard.audit import audit_wheel

MARKUPSAFE, UJSON, MSGPACK = "markupsafe==3.0.4", "ujson==6.1.0", "msgpack==1.2.4"
MUSL, GLIBC = "cp312-cp312-musllinux_1_2_x86_64", "cp312-cp312-manylinux.*x86_64"
ARM, ANDROID, IPHONE = "cp312-cp312-manylinux.*armv7l", "cp313-android_24_arm64", "cp313-ios_13_0_arm64_iphoneos"


def module_of(pattern, pin=MARKUPSAFE):
    """The one extension module of the first wheel that matches, and that wheel's tag."""
    path = release_wheels(pin, pattern)[0]
    with zipfile.ZipFile(path) as wheel:
        (member,) = (name for name in wheel.namelist() if name.endswith((".so", ".pyd")) and ".libs/" not in name)
        return member, wheel.read(member), path.stem.split("-", 2)[2]


@pytest.fixture
def spoilt(tmp_path):
    """The findings in a wheel of that module, with `edit` done to its bytes and `rename` to its name and its tag."""

    def audit(pattern, edit=None, *, rename=(), tag=None, pin=MARKUPSAFE):
        member, code, own_tag = module_of(pattern, pin)
        edited = code.replace(*edit) if isinstance(edit, tuple) else edit(code) if edit else code
        assert edited != code or not edit
        for old, new in rename:
            member, own_tag = member.replace(old, new), own_tag.replace(old, new)
        wheel = make_wheel(tmp_path, {member: edited}, tag=tag or own_tag)
        return [f"{each.rule} {each.severity}: {each.message}" for each in audit_wheel(wheel, own_build=True).findings]

    return audit


def says(findings, rule, words):
    return len(findings) == 1 and findings[0].startswith(rule) and words in findings[0]


def with_small_pages(code):
    elf = ELFFile(io.BytesIO(code))
    for index, segment in enumerate(elf.iter_segments()):
        if segment["p_type"] == "PT_LOAD":
            code = patch_bytes(code, elf["e_phoff"] + (index + 1) * elf["e_phentsize"] - 8, struct.pack("<Q", 2**12))
    return code


def problems(wheels):
    results = [audit_wheel(wheel) for wheel in wheels]
    assert results
    assert all(any(facts.python_modules for facts in result.binaries.values()) for result in results)
    harmless = {("macos-version", "warning"), ("unchecked-platform", "warning")}
    return [
        each.message for result in results for each in result.findings if (each.rule, each.severity) not in harmless
    ]


def test_published_wheels_pass():
    assert problems(release_wheels(MARKUPSAFE, "-cp315t-|cp315-win|cp313-(android|ios)")) == []
    assert problems(release_wheels(UJSON, "cp314t-musllinux_1_2_i686") + release_wheels(MSGPACK, "cp314-pyem")) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "pin",
    [
        *(MARKUPSAFE, UJSON, MSGPACK, "cffi==2.1.1", "regex==2026.12.31", "pyyaml==6.0.5", "bcrypt==5.1.0"),
        *("kiwisolver==1.5.1", "rpds-py==2026.12.2", "pybase64==1.5.4"),
    ],
)
def test_the_newer_wheels_of_a_release_pass(pin):
    assert problems(release_wheels(pin, "-cp31(4t|5t?)-|abi3|android|ios_|wasm32")) == []


def test_glibc_code_whose_dependency_was_renamed(spoilt):
    renamed = [("linux-gnu", "linux-musl")]
    findings = spoilt(
        GLIBC,
        lambda code: code.replace(b"libc.so.6", b"libc.so\0\0").replace(b"libpthread.so.0", b"libpthread.so\0\0"),
        rename=renamed,
        tag=MUSL,
    )
    assert says(findings, "wrong-libc error", "built against glibc (GLIBC_2.")


def test_musl_code_in_a_manylinux_wheel(spoilt):
    findings = spoilt(MUSL, rename=[("linux-musl", "linux-gnu")], tag="cp312-cp312-manylinux_2_28_x86_64")
    assert says(findings, "wrong-libc error", "linked to musl")


@pytest.mark.parametrize(
    ("name", "rule", "words"),
    [
        ("backtrace", "missing-symbol error", "backtrace, which neither Python, musl nor"),
        ("__printf_chk", "wrong-libc error", "glibc (__printf_chk)"),
        ("statx", "missing-symbol warning", "only from 1.2.5 on"),
        ("__time64", "missing-symbol error", "neither Python, musl nor"),
        ("open64", None, None),
        ("strlcpy", None, None),
    ],
)
def test_an_import_against_musls_exports(spoilt, name, rule, words):
    findings = spoilt(MUSL, (b"PyUnicode_New", name.encode().ljust(13, b"\0")))
    assert says(findings, rule, words) if rule else findings == []


def test_the_size_of_time_t(spoilt):
    pattern, time64 = "cp312-musllinux_1_2_armv7l", (b"PyUnicode_New", b"__time64\0\0\0\0\0")
    assert spoilt(pattern, time64) == []
    assert says(spoilt(pattern, time64, rename=[("_1_2_", "_1_1_")]), "missing-symbol error", "only from 1.2.0 on")

    def mixed(code):
        return code.replace(b"PyUnicode_New", b"time".ljust(13, b"\0")).replace(
            b"PyModuleDef_Init", b"_Py_fstat".ljust(16, b"\0")
        )

    assert says(spoilt(pattern, mixed), "time-size error", "32-bit time_t")


@pytest.mark.parametrize(
    ("pattern", "offset", "flags"), [(ARM, 36, 0x5000200), (ARM, 36, 0x400), ("cp312-musllinux_1_2_riscv64", 48, 0x1)]
)
def test_soft_float(spoilt, pattern, offset, flags):
    findings = spoilt(pattern, lambda code: patch_bytes(code, offset, struct.pack("<L", flags)))
    assert says(findings, "float-abi error", "float")


def test_armv8_code(spoilt):
    def for_armv8(code):
        start = ELFFile(io.BytesIO(code)).get_section_by_name(".ARM.attributes")["sh_offset"]
        edited = patch_bytes(code, code.index(b"\0\6\x0a", start), b"\0\6\x0e")
        (vendor,) = ELFFile(io.BytesIO(edited)).get_section_by_name(".ARM.attributes").iter_subsections()
        assert [each.value for each in next(vendor.iter_subsubsections()).iter_attributes("TAG_CPU_ARCH")] == [14]
        return edited

    assert says(spoilt(ARM, for_armv8), "cpu-level error", "Armv8")


def test_a_missing_slice(spoilt):
    assert says(
        spoilt("cp312-macosx_11_0_arm64", rename=[("arm64", "universal2")]), "wrong-architecture error", "aarch64"
    )


@pytest.mark.parametrize("platform", ["manylinux.*x86_64", "macosx.*arm64"])
def test_the_gil_and_its_absence_are_not_mixed(spoilt, platform):
    with_gil, without = f"cp314-cp314-{platform}", f"cp314-cp314t-{platform}"
    named_free = [("-314-", "-314t-"), ("-cp314-", "-cp314t-")]
    assert says(spoilt(with_gil, rename=named_free, pin=MSGPACK), "free-threading error", "as a Python with the GIL")
    assert says(spoilt(with_gil, rename=named_free[1:], pin=MSGPACK), "extension-suffix error", "cpython-314t-")
    assert says(
        spoilt(without, rename=[("314t", "314")], pin=MSGPACK)[:1], "free-threading error", "for a free-threaded"
    )


@pytest.mark.parametrize("platform", ["win32", "win_arm64"])
def test_windows_code_that_was_compiled_without_the_macro(spoilt, platform):
    """The module is named and linked for the free-threaded Python, as when only Py_GIL_DISABLED was forgotten."""
    linked = (b"python314.dll\0", b"python3t.dll\0\0")
    findings = spoilt(f"cp314-cp314-{platform}", linked, rename=[("cp314-win", "cp314t-win")], pin=MSGPACK)
    assert any(each.startswith("free-threading error") for each in findings)


@pytest.mark.parametrize(
    ("pattern", "python"),
    [
        ("cp315-musllinux_1_2_x86_64", "3.15"),
        ("cp315t-musllinux_1_2_x86_64", "3.15t"),
        ("cp314t-win32", "3.14t"),
        ("cp315-win_arm64", "3.15"),
        (IPHONE, "3.13"),
        (ANDROID, "3.13"),
    ],
)
def test_a_function_that_python_has_dropped(spoilt, pattern, python):
    findings = spoilt(pattern, (b"PyModuleDef_Init", b"PyCode_New".ljust(16, b"\0")))
    assert says(findings, "missing-symbol error", f"not in Python {python}:")


@pytest.mark.parametrize(
    ("pattern", "edit", "rename", "rule", "words"),
    [
        (ANDROID, None, [("android_24", "android_21")], "android-version error", "API level 24"),
        (ANDROID, (b"libm.so\0", b"libq.so\0"), (), "missing-library error", "libq.so"),
        (ANDROID, (b"libpython3.13.so", b"libpython3.14.so"), (), "python-dll error", "needs libpython3.14.so"),
        (ANDROID, (b"libpython3.13.so", b"libz.so".ljust(16, b"\0")), (), "python-dll error", "not linked"),
        (ANDROID, with_small_pages, (), "page-alignment error", "16 KiB pages"),
        (ANDROID, None, [("linux-android", "linux-gnu")], "extension-suffix error", "aarch64-linux-android.so"),
        (IPHONE, None, [("iphoneos", "iphonesimulator")], "wrong-platform error", "built for iOS"),
        (IPHONE, None, [("ios_13", "ios_12")], "ios-version error", "needs iOS 13.0"),
        (IPHONE, (b"Python.framework", b"Qython.framework"), (), "missing-library error", "Qython"),
        (IPHONE, None, [("-iphoneos.so", "-darwin.so")], "extension-suffix error", "313-iphoneos.so"),
    ],
)
def test_a_spoilt_wheel_for_a_phone(spoilt, pattern, edit, rename, rule, words):
    assert says(spoilt(pattern, edit, rename=rename), rule, words)


def test_desktop_code_under_another_systems_tag(spoilt):
    on_android = spoilt(GLIBC, rename=[("linux-gnu", "linux-android")], tag="cp312-cp312-android_24_x86_64")
    assert any(each.startswith("wrong-libc error") for each in on_android)
    on_ios = spoilt("cp313-macosx_11_0_arm64", rename=[("darwin", "iphoneos")], tag=f"cp313-{IPHONE}")
    assert says(on_ios, "wrong-platform error", "built for macOS")
    in_a_browser = spoilt(
        GLIBC, rename=[("x86_64-linux-gnu", "wasm32-emscripten")], tag="cp312-cp312-pyodide_2024_0_wasm32"
    )
    assert any(each.startswith("wrong-format error") for each in in_a_browser)


def test_damage_is_an_error_and_no_crash(spoilt):
    assert "corrupt-binary error" in spoilt("cp314-pyem", lambda code: code[:-9], pin=MSGPACK)[0]
    assert outcomes_of_corruption(module_of("cp312-musllinux_1_2_armv7l")[1]) >= {"BinaryFacts", "error"}


@pytest.mark.parametrize(
    ("suffix", "tag", "fits"),
    [
        ("abi3t-x86_64-linux-musl", "cp315-abi3.abi3t", True),
        ("abi3t-x86_64-linux-gnu", "cp315-abi3.abi3t", False),
        ("abi3", "cp315-abi3.abi3t", False),
        ("abi3", "cp315-cp315t", False),
        ("abi3-x86_64-linux-musl", "cp315-abi3", True),
        ("abi3-x86_64-linux-musl", "cp312-abi3", False),
    ],
)
def test_the_stable_suffixes_of_315(spoilt, suffix, tag, fits):
    findings = spoilt(MUSL, rename=[("cpython-312-x86_64-linux-musl", suffix), ("cp312-cp312", tag)])
    assert any(each.startswith("extension-suffix error") for each in findings) != fits
