"""Each toolchain answers the questions of tests/samples/differential as the platform's own compiler does."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib

import pytest

from support.machine import CHECKOUT, needs, wheelyard
from support.projects import build_one

SAMPLE = CHECKOUT / "tests/samples/differential"
QUESTIONS = {
    f"{topic}.{name}": answers
    for topic, table in tomllib.loads((SAMPLE / "answers.toml").read_text()).items()
    for name, answers in table.items()
}
LINUX = ("x86_64", "aarch64", "ppc64le")
IN_CI = [("gcc", "x86_64"), ("gcc", "aarch64")]
MORE_LINUX = ("armv7l", "i686", "s390x", "riscv64")
MUSL = ("musllinux-x86_64", "musllinux-aarch64")
ANY_LINUX, WINDOWS = (*LINUX, *MORE_LINUX, *MUSL), ("windows", "windows-arm64")
OTHERS = [("gcc", "ppc64le"), *(("zig", target) for target in (*ANY_LINUX, *WINDOWS))]
# Where no older one runs.
PYTHON = {"riscv64": "3.14", "windows-arm64": "3.14"}
# Where a toolchain is known to differ: the toolchain, its targets, the questions and the reason.
DIFFERENCES = [
    (
        "gcc",
        ["ppc64le"],
        ["clones.call"],
        "conda-forge configures this GCC for glibc 2.17, so it refuses target_clones",
    ),
    (
        "zig",
        ["ppc64le"],
        ["cpu_supports.the_baseline", "cpu_supports.as_the_cpu_says", "clones.call"],
        "zig's Clang refuses these for POWER, so the build fails",
    ),
    (
        "zig",
        ["windows"],
        [
            f"long_double.{name}"
            for name in ("layout", "mantissa", "printf", "printf_digits", "array_through_ctypes", "call_through_ctypes")
        ],
        "MinGW's long double has 16 bytes; the build reports a finding",
    ),
    ("zig", WINDOWS, ["types.enum_sign"], "MinGW's enums are unsigned unless a value is negative"),
    ("zig", WINDOWS, ["cpp.standard"], "Clang's default is C++17"),
    ("zig", [*ANY_LINUX, *WINDOWS], ["cpp.string_size", "cpp.string_name"], "its C++ library is libc++"),
    (
        "zig",
        [*ANY_LINUX, *WINDOWS],
        ["exceptions.in_flight_across_libraries"],
        "each library has a C++ runtime of its own",
    ),
    (
        "zig",
        [*LINUX, *MORE_LINUX],
        ["thread_exit.caught_and_rethrown"],
        "libc++abi cannot rethrow glibc's forced unwinding",
    ),
    ("zig", ANY_LINUX, ["binding.in_the_same_file"], "Clang inlines a function that another library could replace"),
    (
        "zig",
        ["aarch64", "ppc64le", "s390x", "riscv64", "musllinux-aarch64"],
        ["libm.contraction_across_statements"],
        "Clang fuses only within an expression",
    ),
]


def known_answers(target):
    if target in WINDOWS:
        keys = [target, "windows", "all"]
    else:
        keys = ["musl"] * (target in MUSL) + [target.removeprefix("musllinux-")]
        keys += ["linux32"] * (target in ("armv7l", "i686")) + ["linux", "all"]
    found = {name: [answers[key] for key in keys if key in answers] for name, answers in QUESTIONS.items()}
    return {name: answers[0] for name, answers in found.items() if answers and answers[0]}


def cases():
    for toolchain, target in IN_CI + OTHERS:
        for question in known_answers(target):
            marks = [pytest.mark.slow] if (toolchain, target) in OTHERS else []
            marks += [
                pytest.mark.xfail(reason=reason, strict=True, raises=AssertionError)
                for which, targets, questions, reason in DIFFERENCES
                if which == toolchain and target in targets and question in questions
            ]
            yield pytest.param(toolchain, target, question, marks=marks)


def ask_natively(site, questions):
    command = [sys.executable, "-m", "differential", *questions]
    return json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(site)}, cwd=site))


@pytest.fixture(scope="module")
def native_site(tmp_path_factory):
    """The sample as pip builds it, with this machine's GCC."""
    needs(shutil.which("g++"), "g++")
    folder = tmp_path_factory.mktemp("native")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", folder / "site"]
    env = {name: value for name, value in os.environ.items() if not name.endswith("FLAGS")} | {
        "CC": "gcc",
        "CXX": "g++",
    }
    subprocess.run([*pip, shutil.copytree(SAMPLE, folder / "sample")], env=env, check=True)
    return folder / "site"


@pytest.fixture(scope="module")
def native_answers(native_site):
    return ask_natively(native_site, known_answers("x86_64"))


@pytest.fixture(scope="module")
def answers_of(tmp_path_factory):
    """Builds and asks once for each toolchain and target, even if that fails."""
    found, failures = {}, {}

    def answers(toolchain, target):
        needs(target != "windows" or shutil.which("wine"), "wine wine64")
        if (key := (toolchain, target)) not in found | failures:
            options = [
                "--toolchain",
                toolchain,
                "--target",
                target,
                "--python",
                PYTHON.get(target, "3.11"),
                "--no-test",
            ]
            try:
                wheel, _ = build_one(SAMPLE, tmp_path_factory.mktemp(f"{toolchain}-{target}"), *options)
                asked = wheelyard("run", wheel, "--", "-m", "differential", *known_answers(target))
                found[key] = json.loads(asked.stdout)
            except AssertionError as error:
                failures[key] = str(error)
        if key in failures:
            pytest.fail(failures[key], pytrace=False)
        return found[key]

    return answers


@pytest.mark.parametrize(("toolchain", "target", "question"), list(cases()))
def test_answer_is_the_platforms(answers_of, toolchain, target, question):
    assert answers_of(toolchain, target)[question] == known_answers(target)[question]


@pytest.mark.parametrize(("question", "known"), known_answers("x86_64").items(), ids=list(known_answers("x86_64")))
def test_known_answer_is_a_native_builds(native_answers, question, known):
    if QUESTIONS[question].get("of_manylinux") and native_answers[question] != known:
        pytest.skip(f"this machine's default is {native_answers[question]!r}, and manylinux's {known!r}")
    assert native_answers[question] == known


def test_every_question_has_an_answer():
    written = {
        f"{source.stem}.{name}"
        for source in (SAMPLE / "questions").glob("*.c*")
        for name in re.findall(r"\bQUESTION\((\w+)\)", source.read_text())
    }
    in_python = re.findall(r"(?m)^def ([a-z]+_\w+)", (SAMPLE / "differential/in_python.py").read_text())
    asked = {question for target in (*LINUX, "windows") for question in known_answers(target)}
    assert {name.replace(".", "_") for name in asked} == {name.replace(".", "_") for name in (*written, *in_python)}


def test_a_question_that_crashes_costs_only_its_own_answer(native_site):
    answers = ask_natively(native_site, ["types.long", "runtime.to_crash", "no_such.library", "types.pointer"])
    assert [answer[:24] for answer in answers.values()] == [
        "8",
        "crashed with status -6: ",
        "failed: the library of n",
        "8",
    ]
