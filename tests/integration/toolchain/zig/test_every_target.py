"""Each target that zig alone serves links all of the C library's mathematics, and the compiler's own helpers."""

import json

import pytest

from support.machine import wheelyard
from support.projects import CHECK_ANSWER, PROJECT, build_one, c_module, extension_project, members, write_files
from wheelyard.platforms.targets import MAIN_TARGETS, TARGETS, find_target

OF_ONE = (
    "acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 fabs floor lgamma log log10 log1p "
    "log2 logb lrint lround llrint llround nearbyint rint round sin sinh sqrt tan tanh tgamma trunc"
)
OF_TWO = "atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder"
CALLS = [*(f"{name}{end}(x)" for name in OF_ONE.split() for end in ("", "f", "l"))]
CALLS += [f"{name}{end}(x, x)" for name in OF_TWO.split() for end in ("", "f", "l")]
BODY = f"""
volatile double x = 1, sink;
volatile long long large = 1LL << 40, divisor = 3;
volatile char frame[200000];
{"".join(f"sink = {call};" for call in CALLS)}
sink = fma(x, x, x) + fmaf(x, x, x) + fmal(x, x, x) + large / divisor + large % divisor;
frame[0] = frame[sizeof frame - 1] = 40;
__builtin___clear_cache((char *)frame, (char *)frame + 1);
long long counter = 0;
return PyLong_FromLong(frame[0] + __atomic_add_fetch(&counter, 1, __ATOMIC_SEQ_CST) + (exp(x) == 2.718281828459045));
"""
IN_CI = ("linux-armv7l", "musllinux-i686")
# The oldest that runs there.
PYTHON = {"linux-riscv64": "3.14", "windows-arm64": "3.14"}
RUN = ("linux-", "musllinux-x86_64", "musllinux-aarch64", "windows-arm64")


@pytest.mark.parametrize(
    "target",
    [
        pytest.param(each.name, marks=() if each.name in IN_CI else pytest.mark.slow)
        for each in TARGETS
        if each not in MAIN_TARGETS
    ],
)
def test_it_links_and_runs_where_it_can(tmp_path, target):
    project = extension_project(
        tmp_path / "demo", source=c_module(BODY, "#include <math.h>"), options='libraries=["m"]'
    )
    _, report = build_one(project, tmp_path / "out", "-t", target, "--python", PYTHON.get(target, "3.11"))
    assert [trial["command"] is not None for trial in report["trials"]] == [True] * target.startswith(RUN)
    notes = {each["rule"]: each["message"] for each in report["findings"]}
    assert ("derived-python" in notes) == (target not in ("macos-universal2", "windows-arm64"))
    if target.startswith("musllinux") and not target.startswith(RUN):
        assert "for 1 of the wheel's 1 binaries. No code ran." in notes["loader"]


CMAKE = """\
cmake_minimum_required(VERSION 3.20)
project(demo C)
if(NOT CMAKE_SIZEOF_VOID_P EQUAL %d)
  message(FATAL_ERROR "A plain program does not link")
endif()
find_package(Python COMPONENTS Interpreter Development.Module REQUIRED)
python_add_library(_native MODULE native.c WITH_SOABI)
install(TARGETS _native DESTINATION demo)
"""
MESON = """\
project('demo', 'c')
import('python').find_installation(pure: false).extension_module('_native', 'native.c', install: true, subdir: 'demo')
"""
BACKENDS = {"scikit-build-core": "scikit_build_core.build", "meson-python": "mesonpy"}


@pytest.mark.slow
@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("target", "python", "suffix"),
    [
        ("linux-armv7l", "3.11", "cpython-311-arm-linux-gnueabihf.so"),
        ("musllinux-x86_64", "3.11", "cpython-311-x86_64-linux-musl.so"),
        ("linux-x86_64", "3.15t", "cpython-315t-x86_64-linux-gnu.so"),
        ("windows-arm64", "3.14t", "cp314t-win_arm64.pyd"),
        ("windows-x86", "3.15t", "cp315t-win32.pyd"),
        ("macos-universal2", "3.15t", "cpython-315t-darwin.so"),
    ],
)
def test_other_backends(tmp_path, backend, target, python, suffix):
    system = f'[build-system]\nrequires = ["{backend}"]\nbuild-backend = "{BACKENDS[backend]}"\n'
    files = {
        "pyproject.toml": f"{system}{PROJECT}[tool.wheelyard]\n{CHECK_ANSWER}",
        "CMakeLists.txt": CMAKE % (find_target(target).cpu.bits // 8),
        "meson.build": MESON,
        "native.c": c_module(),
    }
    wheel, report = build_one(write_files(tmp_path / "demo", files), tmp_path / "out", "-t", target, "--python", python)
    assert f"demo/_native.{suffix}" in members(wheel)
    assert wheel.name.split("-")[3] == f"cp{python.replace('.', '')}"
    assert bool(report["trials"]) == (python != "3.15t")


@pytest.mark.parametrize(
    ("target", "ending"), [("linux-armv7l", ".debug"), pytest.param("windows-x86", ".pdb", marks=pytest.mark.slow)]
)
def test_a_32_bit_module_has_debug_symbols(tmp_path, target, ending):
    options = ["-t", target, "--python", "3.11", "--no-test", "--debug-symbols", tmp_path / "symbols"]
    _, report = build_one(extension_project(tmp_path / "demo"), tmp_path / "out", *options)
    assert "no-symbols" not in [each["rule"] for each in report["findings"]]
    assert [*tmp_path.glob(f"symbols/**/*{ending}")]


def test_a_pattern_leaves_out_the_targets_that_lack_the_toolchain(tmp_path):
    said = wheelyard("plan", extension_project(tmp_path), "-t", "linux-*", "--toolchain", "gcc", "--json")
    assert [job["target"] for job in json.loads(said.stdout)["jobs"]] == [each.name for each in MAIN_TARGETS[:3]]
    assert "no GCC for linux-armv7l" in said.stderr
