"""Builds that must not give a wheel, and what the user is told."""

import re
import shutil
from pathlib import Path

import pytest

from support.machine import needs, wheelyard
from support.projects import UNLOADABLE, build, c_module, extension_project, failed_build

HOST_LINK = """\
import subprocess
from setuptools import setup

subprocess.run(["gcc", "-shared", "-fPIC", "host.c", "-o", "demo/libhost.so"], check=True)
setup(packages=["demo"], package_data={"demo": ["*.so"]})
"""
FALLBACK = "try:\n    from ._native import answer\nexcept ImportError:\n    def answer(): return 42\n"


def test_optional_extension_with_a_failing_compiler(tmp_path):
    project = extension_project(tmp_path / "demo", options="optional=True", config='environment.CC = "false"')
    _, error = failed_build(project, tmp_path / "out", "--no-test")
    assert "has no native code" in error


def test_fallback_does_not_hide_a_module_that_cannot_load(tmp_path):
    project = extension_project(
        tmp_path / "demo",
        source=UNLOADABLE,
        config="""test-command = 'python -c "import demo; assert demo.answer() == 42"'""",
        files={"demo/__init__.py": FALLBACK},
    )
    (result,) = build(project, tmp_path / "out", status=1)
    assert result["failed_step"] == "load"
    assert "ImportError: cannot start" in result["error"]["cause"]
    assert list((tmp_path / "out").iterdir()) == []


def test_host_code_from_the_projects_own_command(tmp_path):
    needs(shutil.which("gcc"), "gcc")
    project = extension_project(tmp_path / "demo", files={"setup.py": HOST_LINK, "host.c": "int host;\n"})
    _, error = failed_build(project, tmp_path / "out", "-t", "aarch64", "--no-test")
    assert "demo/libhost.so" in error
    assert "x86_64" in error


@pytest.mark.parametrize("optional", [False, True])
def test_march_native_is_refused_by_name(tmp_path, optional):
    options = f'extra_compile_args=["-march=native"], optional={optional}'
    _, error = failed_build(extension_project(tmp_path / "demo", options=options), tmp_path / "out", "--no-test")
    assert "-march=native is refused" in error


def test_illegal_instruction_on_the_baseline_cpu(tmp_path):
    # sdot v0.4s, v0.16b, v0.16b: in ARMv8.2 and QEMU's default CPU, but not in the baseline.
    source = c_module('__asm__ volatile(".inst 0x4e809400" ::: "v0"); return PyLong_FromLong(42);')
    project = extension_project(tmp_path / "demo", source=source)
    step, error = failed_build(project, tmp_path / "out", "-t", "aarch64", "--require-run")
    assert step == "test"
    assert "died of an illegal instruction" in error


def test_failed_test_shows_its_end_and_keeps_tree_and_log(tmp_path):
    project = extension_project(tmp_path / "demo", config='test-command = "seq -f line-%g 500; exit 7"')
    shown = wheelyard("build", project, "-o", tmp_path / "out", status=1).stderr
    assert list((tmp_path / "out").iterdir()) == []
    assert all(text in shown for text in ("failed in test", "exit status 7", "seq -f line-%g 500", "line-500\n"))
    assert "line-1\n" not in shown
    tree, log = map(Path, re.search(r"Files of the job: (.*)\nFull log: (.*)", shown).groups())
    assert "line-1\n" in log.read_text()
    assert (tree / "source/native.c").is_file()


def test_wheel_over_the_size_limit(tmp_path):
    project = extension_project(tmp_path / "demo")
    step, error = failed_build(project, tmp_path / "out", "--no-test", "--max-size", "1kB")
    assert step == "audit"
    assert "fails its audit" in error


def test_one_failed_target_does_not_stop_the_others(tmp_path):
    source = c_module(before="#ifdef __aarch64__\n#error not ported yet\n#endif")
    project, output = extension_project(tmp_path / "demo", source=source), tmp_path / "out"
    failed, passed = build(project, output, "-t", "aarch64,x86_64", "--jobs", 1, "--no-test", status=1)
    assert (failed["failed_step"], failed["wheel"]) == ("build", None)
    assert "not ported yet" in failed["error"]["cause"]
    assert list(output.glob("*.whl")) == [Path(passed["wheel"])]
