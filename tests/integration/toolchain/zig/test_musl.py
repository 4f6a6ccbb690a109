"""musl: programs under its real loader, what that loader refuses, and the Pythons that users name."""

import shutil
import subprocess

import pytest

from support.machine import CHECKOUT, wheelyard
from support.projects import build_one, c_module, extension_project, write_files
from wheelyard.errors import CheckFailedError
from wheelyard.platforms.interpreter import find_python
from wheelyard.platforms.systems import MUSL
from wheelyard.platforms.targets import TARGETS, find_target
from wheelyard.testing.musl_loader import resolve_with_loader
from wheelyard.toolchain.compilers.provision import provision_toolchain
from wheelyard.toolchain.pythons.built.cpython import provision_from_source
from wheelyard.toolchain.pythons.musl import provision_musl
from wheelyard.toolchain.runners.qemu import provision_qemu
from wheelyard.workspace import open_workspace

QUESTIONS = CHECKOUT / "tests/samples/differential/questions"
MAIN = """\
#include <stdio.h>
#define ASK(name) extern const char *ask_##name(void); puts(ask_##name());
int main(void) {
    ASK(printf) ASK(int64_division) ASK(complex_division) ASK(complex_float_division) ASK(complex_infinity)
}
"""


def as_native_gcc_says(folder):
    subprocess.run(["gcc", "-O2", "main.c", QUESTIONS / "runtime.c", "-o", "native"], cwd=folder, check=True)
    return subprocess.check_output([folder / "native"])


@pytest.mark.parametrize(
    "target",
    [
        pytest.param(each, id=each.name, marks=() if each.name == "musllinux-i686" else pytest.mark.slow)
        for each in TARGETS
        if each.libc == MUSL
    ],
)
def test_a_program_that_is_linked_in_a_second_step_runs(tmp_path, target):
    write_files(tmp_path, {"main.c": MAIN})
    with open_workspace("tests") as workspace:
        toolchain = provision_toolchain(workspace, target)
        for arguments in (
            ["-c", "main.c"],
            ["-c", "-O2", QUESTIONS / "runtime.c"],
            ["main.o", "runtime.o", "-o", "main"],
        ):
            workspace.run([toolchain.program("cc"), *arguments], env=toolchain.environment(workspace), cwd=tmp_path)
        qemu = [provision_qemu(workspace, target.cpu).program, "-cpu", target.cpu.baseline]
        answers = subprocess.check_output([*qemu, "-L", provision_musl(workspace, target.cpu).root, tmp_path / "main"])
    assert answers == as_native_gcc_says(tmp_path)


def test_the_loader_refuses_a_module_with_a_function_of_glibcs(tmp_path):
    source = c_module("return PyLong_FromLong(backtrace(0, 0));", "int backtrace(void **, int);")
    project, target = extension_project(tmp_path / "demo", source=source), find_target("musllinux-i686")
    # The audit would stop a build.
    script = "python -c \"import setuptools.build_meta as backend; backend.build_wheel('$0')\""
    wheelyard("shell", project, "-t", target.name, "--", "sh", "-c", script, tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    with open_workspace("tests") as workspace, pytest.raises(CheckFailedError, match="backtrace: symbol not found"):
        resolve_with_loader(workspace, target, wheel, ())


def test_a_named_python_that_is_not_for_musl_is_refused(tmp_path):
    env = {"WHEELYARD_MUSL_PYTHONS": shutil.which("python3")}
    said = wheelyard("plan", extension_project(tmp_path), "-t", "musllinux-x86_64", env=env, status=2)
    assert "not the program of a CPython that is linked to musl" in said.stderr


@pytest.mark.slow
@pytest.mark.parametrize("name", ["musllinux-x86_64", "musllinux-aarch64"])
def test_the_users_python_runs_the_tests_and_their_scripts(tmp_path, name):
    with open_workspace("tests") as workspace:
        built = provision_from_source(workspace, find_target(name), find_python("3.11"))
    own = shutil.copytree(built.prefix, tmp_path / "my python")
    check = "import ctypes, zlib, sys, demo._native\ndef test(): assert sys.base_prefix.endswith('my python')"
    config = 'test-requires = ["pytest"]\ntest-command = "pytest {project}/tests/check.py"\n'
    project = extension_project(tmp_path / "demo", config=config, files={"tests/check.py": check})
    env = {"WHEELYARD_MUSL_PYTHONS": own / "bin/python3.11"}
    _, report = build_one(project, tmp_path / "out", "-t", name, "--python", "3.11", "--require-run", env=env)
    assert report["tools"][f"python ({name})"] == "3.11, the user's own"
