"""ppc64le, for which conda-forge has Python but not the libraries that it needs."""

import json
import os

import pytest

from support.machine import needs, wheelyard
from support.projects import build, build_one, extension_project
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


def test_an_extension_builds_on_another_distribution(standin_ubuntu, tmp_path):
    project = extension_project(tmp_path / "demo")
    wheel, report = build_one(project, tmp_path / "out", *PPC64LE, "--python", "3.11", env=standin_ubuntu)
    assert wheel.name == "demo-1.0-cp311-cp311-manylinux_2_28_ppc64le.whl"
    assert report["evidence"] == planned(project, env=standin_ubuntu)["evidence"] == "inspected"
    build(project, tmp_path / "strict", *PPC64LE, "--require-run", env=standin_ubuntu, status=3)


@pytest.mark.slow
@pytest.mark.parametrize("python", ["3.10", "3.14"])
def test_a_python_that_debian_lacks_runs_the_tests_on_its_libraries(tmp_path, python):
    needs(debian.is_available(), "apt")
    project = extension_project(tmp_path / "demo")
    _, report = build_one(project, tmp_path / "out", *PPC64LE, "--python", python, "--require-run")
    (trial,) = report["trials"]
    assert trial["python"].startswith(f"{python}.")
    assert "answer" in trial["command"]
    assert planned(project, "--python", python)["how_tested"].startswith(f"Python {python}, on Debian's libraries")
