"""macOS and Windows wheels from Linux, and what holds for the wheels of every target."""

import json
import os
import shutil
import signal
import subprocess
import time
import zipfile
from pathlib import Path

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from support.machine import CHECKOUT, WHEELYARD, needs, wheelyard
from support.projects import build, build_one, c_module, extension_project, failed_build, members
from wheelyard.builders.repair.apple_tools import provision_apple_tools
from wheelyard.platforms.targets import MAIN_TARGETS
from wheelyard.workspace import open_workspace

ENGINE = CHECKOUT / "engine"
MACS = ("macos-arm64", "macos-x86_64")
# Reproducibility of the rest is checked outside CI.
QUICK = ("macos-arm64", "windows-amd64")


@pytest.fixture
def wine():
    needs(shutil.which("wine"), "wine wine64")


@pytest.fixture(scope="module")
def otool():
    with open_workspace("tests") as workspace:
        program = provision_apple_tools(workspace)[0] / "otool"
    return lambda *arguments: subprocess.run([program, *arguments], capture_output=True, text=True, check=True).stdout


def processes_under(folder):
    """Those whose Wine prefix or working folder is inside `folder`."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if os.fsencode(folder) in (process / "environ").read_bytes() and int(process.name) != os.getpid():
                found.append((process / "cmdline").read_bytes())
        except OSError:
            continue
    return found


@pytest.mark.parametrize("target", MACS)
def test_macos_wheel_is_self_contained_and_only_inspected(felloe_build, target, otool, tmp_path):
    wheel, report = felloe_build(target)
    assert wheel.name == f"felloe-0.1.0-py3-none-macosx_11_0_{target.removeprefix('macos-')}.whl"
    assert (report["evidence"], report["trials"], report["findings"]) == ("inspected", [], [])
    assert "--export" in report["not_run_because"]
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    libraries = sorted(tmp_path.rglob("*.dylib"))
    assert [library.stem for library in libraries] == ["libscipy_openblas", "libfelloe", "libfelloe_opencl"]
    for library in libraries:
        names = [line.split()[0] for line in otool("-L", library).splitlines()[1:]]
        assert [name for name in names if not name.startswith("@")] == ["/usr/lib/libSystem.B.dylib"]
        assert target != "macos-arm64" or "LC_CODE_SIGNATURE" in otool("-l", library)
    assert "@loader_path/../.dylibs/libscipy_openblas.dylib" in otool("-L", libraries[1])
    assert "minos 11.0" in otool("-l", libraries[1])


def test_macos_cannot_be_required_to_run(tmp_path):
    (result,) = build(ENGINE, tmp_path, "-t", "macos-arm64", "--require-run", status=3)
    assert "cannot run on Linux" in result["error"]["cause"]


def test_windows_wheel_runs_on_its_own_openblas(wine, felloe_build):
    wheel, report = felloe_build("windows-amd64")
    assert (wheel.name, report["evidence"]) == ("felloe-0.1.0-py3-none-win_amd64.whl", "emulated")
    (trial,) = report["trials"]
    assert trial["runner"].startswith("Wine ")
    assert set(trial["loaded"]) == {name for name in members(wheel) if name.endswith(".dll")}
    program = "import felloe, os, sys; print(sys.platform, felloe.device('cpu').description); print(os.environ['PATH'])"
    described, path = wheelyard("run", wheel, "--", "-c", program).stdout.splitlines()
    assert described.startswith("win32")
    assert "OpenBLAS" in described
    assert all(folder.lower().startswith("c:") or "environment" in folder for folder in path.split(";") if folder)


def test_without_wine_the_wheel_is_inspected(tmp_path):
    (tmp_path / "bin").mkdir()
    _, report = build_one(
        extension_project(tmp_path / "p"), tmp_path / "out", "-t", "windows", env={"PATH": tmp_path / "bin"}
    )
    assert report["evidence"] == "inspected"
    assert "apt-get install wine wine64" in report["not_run_because"]


def test_windows_extension_with_awkward_paths_and_a_console_script(wine, tmp_path):
    config = 'test-requires = "pytest"\ntest-command = "pytest {project}/checks && python -m zipfile -t {wheel}"\n'
    check = "import demo._native as n, sys\ndef test_it(): assert (n.answer(), sys.platform) == (42, 'win32')\n"
    project = extension_project(tmp_path / "café 日本", config=config, files={"checks/test_é日本.py": check})
    wheel, report = build_one(project, tmp_path / "the wheels é日本", "-t", "windows", "--python", "3.11")
    assert report["trials"][0]["loaded"] == ["demo/_native.cp311-win_amd64.pyd"]
    wheelyard("test", wheel, "--project", project)


def test_illegal_instruction_under_wine_is_said_in_words(wine, tmp_path):
    project = extension_project(tmp_path / "p", source=c_module('__asm__("ud2"); return NULL;'))
    step, error = failed_build(project, tmp_path / "out", "-t", "windows")
    assert step == "test"
    assert "died of an illegal instruction" in error


def test_ctrl_c_ends_wine(wine, tmp_path):
    started = tmp_path / "started"
    waiting = (
        f"import os, time; print(os.environ['WINEPREFIX'], file=open(r'Z:{started}', 'w'), flush=True); time.sleep(600)"
    )
    project = extension_project(
        tmp_path / "p", config='test-command = "python {project}/wait.py"\n', files={"wait.py": waiting}
    )
    with subprocess.Popen([*WHEELYARD, "build", project, "-t", "windows", "-o", tmp_path / "out"]) as child:
        while not (started.exists() and started.read_text()) and child.poll() is None:
            time.sleep(0.1)
        prefix = started.read_text().strip()
        assert processes_under(prefix)
        child.send_signal(signal.SIGINT)
    assert child.returncode == 130
    assert processes_under(prefix) == []
    assert list((tmp_path / "out").iterdir()) == []


@pytest.mark.parametrize("target", MACS)
def test_macos_extension(target, tmp_path):
    wheel, _ = build_one(extension_project(tmp_path / "p"), tmp_path / "out", "-t", target, "--python", "3.11")
    assert "demo/_native.cpython-311-darwin.so" in members(wheel)


@pytest.mark.parametrize("target", [target.name for target in MAIN_TARGETS])
def test_sbom_is_valid_and_names_packages_and_toolchain(felloe_build, target):
    wheel, report = felloe_build(target)
    with zipfile.ZipFile(wheel) as archive:
        text = archive.read("felloe-0.1.0.dist-info/sboms/wheelyard.cdx.json").decode()
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None
    bill = json.loads(text)
    assert [(each["name"], each["version"]) for each in bill["components"]] == [("openblas", "0.3.34")]
    tools = {each["name"]: each["version"] for each in bill["metadata"]["tools"]["components"]}
    assert {"gcc" if target.startswith("linux") else "ziglang", "cmake", "ninja"} <= set(tools)
    assert tools.items() <= report["tools"].items()


@pytest.mark.parametrize("target", QUICK)
def test_same_bytes_from_another_folder(felloe_build, target, tmp_path):
    copy = shutil.copytree(ENGINE, tmp_path / "café 日本", copy_function=shutil.copy)
    _, report = build_one(copy, tmp_path / "out", "-t", target, "--no-test", "--no-cache")
    assert report["sha256"] == felloe_build(target)[1]["sha256"]


@pytest.mark.slow
def test_all_targets_give_the_same_bytes_from_another_folder_and_cache(felloe_build, tmp_path):
    copy = shutil.copytree(ENGINE, tmp_path / "café 日本", copy_function=shutil.copy)
    results = build(copy, tmp_path / "out", "-t", "all", env={"WHEELYARD_CACHE_DIR": tmp_path / "a cache é日本"})
    assert {each["target"]: each["report"]["sha256"] for each in results} == {
        target.name: felloe_build(target.name)[1]["sha256"] for target in MAIN_TARGETS
    }
