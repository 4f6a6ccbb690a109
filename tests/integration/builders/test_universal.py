"""One macOS wheel for both CPUs."""

import zipfile

import pytest
from macholib.MachO import MachO

from support.machine import wheelyard
from support.projects import build, build_one, extension_project, failed_build

TARGET = ("-t", "macos-universal2", "--python", "3.11")
WRITING = """\
import pathlib, platform
from setuptools import Extension, setup
pathlib.Path("demo/%s").write_text(repr(platform.machine()))
names = ["_native"] + ["_avx"] * (%s and platform.machine() == "x86_64")
setup(packages=["demo"], package_data={"demo": ["*.txt"]}, ext_modules=[Extension(f"demo.{name}", ["native.c"]) for name in names])
"""  # noqa: E501


def test_each_cpu_has_its_code_and_its_floor_and_a_differing_file_is_named(tmp_path):
    project = extension_project(
        tmp_path / "demo", config='macos = "10.13"', files={"setup.py": WRITING % ("cpu.txt", 0)}
    )
    wheel, report = build_one(project, tmp_path / "out", *TARGET)
    assert wheel.name == "demo-1.0-cp311-cp311-macosx_10_13_universal2.whl"
    with zipfile.ZipFile(wheel) as archive:
        module = MachO(archive.extract("demo/_native.cpython-311-darwin.so", tmp_path))
    floors = {
        header.header.cputype & 0xFF: getattr(body, "minos", None) or body.version
        for header in module.headers
        for command, body, _ in header.commands
        if command.get_cmd_name() in ("LC_BUILD_VERSION", "LC_VERSION_MIN_MACOSX")
    }
    assert floors == {7: 0x0A0D00, 12: 0x0B0000}
    assert [each["member"] for each in report["findings"] if each["rule"] == "universal"] == ["demo/cpu.txt"]


@pytest.mark.parametrize(
    ("written", "cause"), [(("cpu.py", 0), "demo/cpu.py differs"), (("cpu.txt", 1), "only one of the two CPUs")]
)
def test_code_that_is_for_one_cpu_is_refused(tmp_path, written, cause):
    project = extension_project(tmp_path / "demo", files={"setup.py": WRITING % written})
    step, said = failed_build(project, tmp_path / "out", *TARGET)
    assert step == "merge"
    assert cause in said


def test_what_needs_one_cpu_or_a_run_is_refused(tmp_path):
    project = extension_project(tmp_path / "demo")
    assert "Name macos-x86_64 or macos-arm64" in wheelyard("shell", project, *TARGET, status=2).stderr
    assert "Name macos-x86_64 or macos-arm64" in wheelyard("conan", *TARGET[:2], "--", "list", status=2).stderr
    (result,) = build(project, tmp_path / "out", *TARGET, "--require-run", status=3)
    assert "cannot run on Linux" in result["error"]["cause"]
