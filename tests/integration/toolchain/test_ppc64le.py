"""ppc64le, for which conda-forge has Python but not the libraries that it needs."""

import json
import os

import pytest

from support.machine import needs, wheelyard
from support.projects import build, build_one, c_module, extension_project
from wheelyard.platforms.targets import find_target
from wheelyard.toolchain.fetch import debian
from wheelyard.toolchain.runners.qemu import provision_qemu
from wheelyard.workspace import open_workspace

PPC64LE = ("-t", "ppc64le", "--no-cache")


@pytest.fixture
def standin_ubuntu(tmp_path):
    """This machine with a stand-in for Ubuntu's os-release, and with QEMU on PATH, as Ubuntu's package puts it."""
    folder = tmp_path / "standin"
    folder.mkdir()
    (folder / "os-release").write_text('ID=ubuntu\nID_LIKE=debian\nVERSION_ID="24.04"\nVERSION_CODENAME=noble\n')
    (folder / "sitecustomize.py").write_text(
        f"import platform\nplatform._os_release_candidates = [{str(folder / 'os-release')!r}]\n"
    )
    with open_workspace("tests") as workspace:
        (folder / "qemu-ppc64le").symlink_to(provision_qemu(workspace, find_target("ppc64le").cpu).program)
    return {"PYTHONPATH": folder, "PATH": f"{folder}:{os.environ['PATH']}"}


def planned(project, *options, env=None):
    (job,) = json.loads(wheelyard("plan", project, "-t", "ppc64le", "--json", *options, env=env).stdout)["jobs"]
    return job


def untried(report):
    return [each["message"].partition(". ")[0] for each in report["findings"] if each["rule"] == "not-tried"]


def test_an_extension_builds_on_another_distribution(standin_ubuntu, tmp_path):
    source = c_module(before="void _ZSt9terminatev(void); void (*from_libstdcxx)(void) = _ZSt9terminatev;")
    project = extension_project(tmp_path / "demo", source=source, options='libraries=["stdc++"]')
    wheel, report = build_one(project, tmp_path / "out", *PPC64LE, "--python", "3.11", env=standin_ubuntu)
    assert wheel.name == "demo-1.0-cp311-cp311-manylinux_2_28_ppc64le.whl"
    job = planned(project, env=standin_ubuntu)
    assert (report["evidence"], job["evidence"]) == ("emulated", "emulated")
    assert "only loads the binaries" in job["how_tested"]
    (trial,) = report["trials"]
    assert (trial["runner"], trial["command"]) == ("QEMU (power8), with glibc 2.17", None)
    assert trial["loaded"] == ["demo/_native.cpython-311-powerpc64le-linux-gnu.so"]
    assert untried(report) == ["Not tried with 64 KiB pages", "Not tried with the test command"]
    checks = json.loads(wheelyard("doctor", "--json", env=standin_ubuntu).stdout)["checks"]
    assert "only loads the binaries" in next(each["detail"] for each in checks if "on linux-ppc64le" in each["subject"])
    build(project, tmp_path / "strict", *PPC64LE, "--require-run", env=standin_ubuntu, status=3)


@pytest.mark.slow
def test_a_wheel_that_needs_more_than_glibc_2_17_is_not_shown_as_loaded_there(standin_ubuntu, tmp_path):
    needs(debian.is_available(), "apt")
    source = c_module("char c; return PyLong_FromLong(41 + getrandom(&c, 1, 0));", "#include <sys/random.h>")
    project = extension_project(tmp_path / "demo", source=source)
    options = (*PPC64LE, "--toolchain", "zig")
    _, report = build_one(project, tmp_path / "ubuntu", *options, env=standin_ubuntu)
    assert (report["evidence"], report["trials"]) == ("inspected", [])
    assert "GLIBC_2.25" in report["not_run_because"]
    _, report = build_one(project, tmp_path / "debian", *options)
    assert report["trials"][0]["runner"] == "QEMU (power8)"
    assert untried(report) == ["Not tried with glibc 2.28", "Not tried with 64 KiB pages"]


@pytest.mark.slow
def test_a_newer_instruction_fails_the_load_on_another_distribution(standin_ubuntu, tmp_path):
    # POWER9's cnttzd.
    source = c_module(
        before='__attribute__((constructor)) static void f(void) { __asm__(".long 0x7c630474" ::: "r3"); }'
    )
    project = extension_project(tmp_path / "demo", source=source)
    (result,) = build(project, tmp_path / "out", *PPC64LE, env=standin_ubuntu, status=1)
    assert (result["failed_step"], "SIGILL" in result["error"]["cause"]) == ("load", True)


@pytest.mark.slow
def test_tests_that_need_what_that_python_lacks_leave_the_wheel_inspected(tmp_path):
    needs(debian.is_available(), "apt")
    project = extension_project(tmp_path / "demo", config="test-command = 'python -c \"import _curses\"'")
    _, report = build_one(project, tmp_path / "out", *PPC64LE, "--python", "3.10")
    assert report["evidence"] == "inspected"
    assert "lacks a module that the tests need" in report["not_run_because"]


@pytest.mark.slow
@pytest.mark.parametrize("python", ["3.10", "3.14"])
def test_a_python_that_debian_lacks_runs_the_tests_on_its_libraries(tmp_path, python):
    needs(debian.is_available(), "apt")
    project = extension_project(tmp_path / "demo")
    _, report = build_one(project, tmp_path / "out", *PPC64LE, "--python", python, "--require-run")
    (trial,) = report["trials"]
    assert trial["python"].startswith(f"{python}.")
    assert "answer" in trial["command"]
    assert trial["runner"] == "QEMU (power8); loaded again with glibc 2.17"
    assert planned(project, "--python", python)["how_tested"].startswith(f"Python {python}, on Debian's libraries")


@pytest.mark.slow
def test_what_that_python_lacks_hides_no_other_failure(tmp_path):
    needs(debian.is_available(), "apt")
    config = """test-command = 'python -c "import _curses"; python -c "assert 6 * 9 == 42"'"""
    project = extension_project(tmp_path / "demo", config=config)
    (result,) = build(project, tmp_path / "out", *PPC64LE, "--python", "3.10", status=1)
    assert result["failed_step"] == "test"
    assert "lacks a module that the tests need" in result["error"]["mend"]
