"""`wheelyard test` and `wheelyard run`, on a wheel that is built already."""

import json
import shutil
import zipfile

import pytest

from support.machine import wheelyard
from support.projects import build_one, extension_project


@pytest.fixture(scope="module")
def untested(tmp_path_factory):
    folder = tmp_path_factory.mktemp("untested")
    return build_one(extension_project(folder / "demo"), folder / "out", "-t", "aarch64", "--no-test")[0]


@pytest.fixture
def wheel(untested, tmp_path):
    return shutil.copytree(untested.parent, tmp_path / "café 日本") / untested.name


def report_of(wheel):
    return json.loads(wheel.with_name(f"{wheel.name}.report.json").read_text())


def test_a_pass_raises_the_evidence(wheel):
    assert report_of(wheel)["evidence"] == "inspected"
    wheelyard("test", wheel)
    report = report_of(wheel)
    assert (report["evidence"], report["not_run_because"]) == ("emulated", None)
    assert "n.answer() == 42" in report["trials"][0]["command"]


def test_a_failed_command_leaves_the_report(wheel):
    before = report_of(wheel)
    shown = wheelyard("test", wheel, "--command", "test -f {wheel} && exit 5", status=1).stderr
    assert "exit status 5" in shown
    assert report_of(wheel) == before


def test_report_for_other_bytes_is_refused(wheel):
    with zipfile.ZipFile(wheel, "a") as archive:
        archive.comment = b"changed"
    assert "describes another file" in wheelyard("test", wheel, status=2).stderr


def test_run_gives_pythons_output_and_status(wheel):
    code = "import demo._native as n, platform; print(platform.machine()); raise SystemExit(n.answer())"
    assert wheelyard("run", wheel, "--", "-c", code, status=42).stdout == "aarch64\n"


def test_run_on_a_python_that_does_not_fit(wheel):
    assert "does not install on Python 3.10" in wheelyard("run", wheel, "--python", "3.10", status=2).stderr
