"""Each target that zig alone serves links all of the C library's mathematics, and the compiler's own helpers."""

import pytest

from support.projects import build_one, c_module, extension_project
from wheelyard.platforms.targets import MAIN_TARGETS, TARGETS

OF_ONE = (
    "acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 fabs floor lgamma log log10 log1p log2 "
    "logb lrint lround llrint llround nearbyint rint round sin sinh sqrt tan tanh tgamma trunc"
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
