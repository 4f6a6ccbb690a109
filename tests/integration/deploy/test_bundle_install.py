"""A bundle's install.py on this machine. GPUs are those of the stand-in driver."""

import json
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import venv
from dataclasses import replace
from pathlib import Path

import pytest

from support.kills import killed_at_each_step
from support.machine import CHECKOUT
from support.splits import contents, gpu_wheel
from support.standin_cuda import build_standin_driver, standin_settings
from support.wheels import make_wheel
from wheelyard import CheckFailedError, describe_machine, split_wheels
from wheelyard.deploy.bundle.record import describe_wheel, write_installer
from wheelyard.deploy.bundle.standalone.moves import changing
from wheelyard.deploy.bundle.standalone.new_environment import new_venv, sweep
from wheelyard.deploy.bundle.standalone.record import read_record
from wheelyard.gpu.manifest import read_manifest
from wheelyard.index.entries import GpuFacts
from wheelyard.wheel import WheelReader

SITE = f"lib/python{sysconfig.get_python_version()}/site-packages"
# Runs install.py, and makes its nth move of a file fail in the given way.
FAULTY_RUN = """
import os, runpy, sys
fault, left = sys.argv.pop(1), int(sys.argv.pop(1))
def hook(event, arguments):
    global left
    if event == "os.rename" and ".wheelyard-install" in str(arguments):
        left -= 1
        if left == 0:
            exec(fault)
sys.addaudithook(hook)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def make_bundle(folder, *wheels, machine=None, gpu="none", requirements=("demo",)):
    (folder / "wheels").mkdir(parents=True)
    facts = {}
    for wheel in wheels:
        with WheelReader(wheel) as reader:
            manifest = read_manifest(reader)
        facts[Path(shutil.copy(wheel, folder / "wheels"))] = GpuFacts(gpu=manifest and manifest.gpu)
    write_installer(
        folder, machine or describe_machine(gpu=gpu), requirements, map(describe_wheel, facts, facts.values())
    )
    return folder


def demo(folder, version="1.0", files=None):
    members = {
        "demo/__init__.py": f"def main(): print('demo {version}')",
        f"demo/only_{version[0]}/module.py": "",
        f"demo-{version}.dist-info/entry_points.txt": f"[console_scripts]\ndemo{version[0]} = demo:main",
        f"demo-{version}.data/scripts/plain": "#!python\nimport demo; demo.main()",
        f"demo-{version}.data/data/share/demo/{version}.txt": "",
        f"demo-{version}.data/headers/demo.h": "",
    }
    return make_wheel(folder, members | (files or {}), version=version)


def install(bundle, place, *options, status=0, env=None, python=(sys.executable,)):
    command = [*python, bundle / "install.py", *(["--venv", place] if place else []), *options]
    done = subprocess.run(command, env=os.environ | (env or {}), capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr


def snapshot(folder):
    return {name: (folder / name).is_file() and (folder / name).read_bytes() for name in contents(folder)}


@pytest.fixture
def place(tmp_path):
    return tmp_path / "my env é 日本"


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    """Two versions, where a file of the first is a folder in the second, and the other way round."""
    folder = tmp_path_factory.mktemp("bundles é 日本")
    first = demo(folder, "1.0", {"demo/a": "", "demo/b/c": ""})
    second = demo(folder, "2.0", {"demo/a/c": "", "demo/b": ""})
    return make_bundle(folder / "1", first), make_bundle(folder / "2", second)


@pytest.fixture(scope="module")
def gpus(tmp_path_factory):
    driver = build_standin_driver(tmp_path_factory.mktemp("driver"))
    return lambda *arguments, **options: standin_settings(driver, *arguments, **options)


@pytest.fixture(scope="module")
def gpu_bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    split_wheels([gpu_wheel(folder)], folder / "out", architectures=["8.6,12.0"], layout="named", part_dir="demo")

    def make(bundle, *labels):
        wheels = [next(folder.glob(f"out/**/{name}-1.0-*.whl")) for name in ("demo", *(f"demo_{n}" for n in labels))]
        return make_bundle(bundle, *wheels, gpu=",".join(labels))

    return make


def test_a_record_of_version_1_opens(tmp_path):
    shutil.copy(CHECKOUT / "tests/samples/bundle-v1.json", tmp_path / "bundle.json")
    bundle = read_record(tmp_path)
    common, part = bundle.wheels
    assert (bundle.gpus, common.gpu, part.part_of) == (("8.6",), None, "felloe")
    assert [part.gpu.runs(86, (13, 0)), part.gpu.runs(75, None), part.gpu.runs(86, (11, 8))] == [True, False, False]


def test_scripts_work_and_pip_can_uninstall(bundles, place):
    install(bundles[0], place, python=(sys.executable, "-I", "-S"))
    for script in ("demo1", "plain"):
        assert subprocess.check_output([place / "bin" / script], text=True) == "demo 1.0\n"
    subprocess.run([sys.executable, "-m", "pip", "--python", place, "uninstall", "-qy", "demo"], check=True)
    assert [name for name, data in snapshot(place).items() if "demo" in name and data is not False] == []
    assert contents(place / SITE) == []


def test_installing_again_or_over_an_older_bundle_leaves_nothing_stale(bundles, place):
    install(bundles[1], place)
    fresh = snapshot(place)
    install(bundles[1], place)
    assert snapshot(place) == fresh
    install(bundles[0], place)
    subprocess.run([place / "bin/python", "-m", "compileall", "-q", place / SITE], check=True)
    install(bundles[1], None, python=(place / "bin/python",))
    assert snapshot(place) == fresh


def test_what_pip_installed_is_replaced(bundles, place):
    venv.create(place, symlinks=True)
    subprocess.run(
        [sys.executable, "-m", "pip", "--python", place, "install", "-q", *bundles[0].glob("*/*")], check=True
    )
    install(bundles[1], place)
    assert [name for name in contents(place) if any(old in name for old in ("only_1", "1.0", "demo1"))] == []


def test_a_file_that_another_project_has_too_stays(bundles, place, tmp_path):
    other = make_wheel(tmp_path, {"demo/only_1/module.py": ""}, name="other")
    for bundle in (make_bundle(tmp_path / "bundle", other), *bundles):
        install(bundle, place)
    assert (place / SITE / "demo/only_1/module.py").exists()


@pytest.mark.parametrize("move", [5, 24])
def test_a_failure_midway_loses_nothing(bundles, place, move):
    install(bundles[0], place)
    before = snapshot(place)
    faulty = (place / "bin/python", "-c", FAULTY_RUN, "raise OSError(28, 'No space left')", str(move))
    assert "No space left" in install(bundles[1], None, python=faulty, status=1)
    assert snapshot(place) == before


def test_a_move_to_another_file_system_is_a_copy(bundles, place):
    install(bundles[1], place)
    fresh = snapshot(place)
    install(bundles[0], place)
    install(bundles[1], None, python=(place / "bin/python", "-c", FAULTY_RUN, "raise OSError(18, 'Cross-device')", "2"))
    assert snapshot(place) == fresh


def test_the_next_run_undoes_a_killed_one(bundles, place, tmp_path):
    install(bundles[0], place)
    before = snapshot(place)
    killed = (place / "bin/python", "-c", FAULTY_RUN, "os.kill(os.getpid(), 9)", "20")
    install(bundles[1], None, python=killed, status=-signal.SIGKILL, env={"TMPDIR": str(tmp_path)})
    unsound = make_bundle(tmp_path / "bundle", demo(tmp_path, files={"demo-1.0.data/nowhere/file": ""}))
    said = install(unsound, place, status=1)
    assert "Undid an install" in said
    assert "cannot be installed" in said
    assert snapshot(place) == before
    install(unsound, tmp_path / "new", status=1)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("exists", [False, True])
def test_a_new_environment_is_whole_or_absent_after_a_kill(bundles, tmp_path, exists):
    place = tmp_path / "place/an é"

    def prepare():
        shutil.rmtree(place.parent, ignore_errors=True)
        (place if exists else place.parent).mkdir(parents=True)

    def make():
        with new_venv(place) as staged:
            (staged / SITE / "last.py").touch()

    for step in killed_at_each_step(prepare, make, place.parent):
        assert (place / SITE / "last.py").exists() or not (place / "pyvenv.cfg" if exists else place).exists()
        if step % 3 == 1:
            install(bundles[0], place)
            assert subprocess.check_output([place / "bin/plain"], text=True) == "demo 1.0\n"
        else:
            sweep(place)
            assert (place / "pyvenv.cfg").exists() or contents(place) == []
        assert [name for name in contents(place.parent) if ".partial" in name] == []
    activated = subprocess.check_output(["sh", "-c", '. "$0" && command -v python', place / "bin/activate"], text=True)
    assert activated == f"{place}/bin/python\n"


def test_a_second_install_leaves_the_environment_that_the_first_is_making(bundles, place):
    with new_venv(place):
        assert "Another install.py" in install(bundles[0], place, status=1)
    assert (place / "bin/python").exists()


def test_two_installs_at_once_do_not_mix(bundles, place):
    venv.create(place, symlinks=True)
    with changing(place / SITE, [place / SITE]):
        assert "Another install.py" in install(bundles[0], place, status=1)


@pytest.mark.parametrize(
    ("pattern", "change", "status", "message"),
    [
        ("wheels/*", lambda data: data[:-1], 1, "should have"),
        ("wheels/*", lambda data: data[::-1], 1, "SHA-256"),
        ("wheels/*", None, 1, "No such file"),
        ("bundle.json", lambda data: data[:50], 2, "damaged"),
        ("bundle.json", lambda data: json.dumps({"format_version": 2}).encode(), 2, "format version 2"),
    ],
)
def test_a_damaged_bundle_changes_nothing(bundles, place, tmp_path, pattern, change, status, message):
    (path,) = shutil.copytree(bundles[0], tmp_path / "bundle").glob(pattern)
    path.write_bytes(change(path.read_bytes())) if change else path.unlink()
    assert message in install(tmp_path / "bundle", place, status=status)
    assert not place.exists()


def test_a_bundle_that_went_through_windows_tools_works(bundles, place, tmp_path):
    bundle = shutil.copytree(bundles[0], tmp_path / "bundle")
    for name, encoding in (("install.py", "utf-8-sig"), ("bundle.json", "utf-16")):
        (bundle / name).write_text((bundle / name).read_text(), encoding=encoding, newline="\r\n")
    assert "fits this machine" in install(bundle, place, "--check")
    assert not place.exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tag": "py3-none-win_amd64"}, "another Python, platform or C library"),
        ({"tag": "py3-none-manylinux_2_99_x86_64"}, "with glibc 2."),
        ({"files": {"demo-1.0.dist-info/METADATA": "Name: demo\nVersion: 1.0\nRequires-Python: <3.9"}}, "Python <3.9"),
        ({"requires": ["uvloop; os_name == 'posix' and extra == 'fast'"]}, "lacks uvloop"),
    ],
)
def test_a_bundle_for_another_machine_changes_nothing(place, tmp_path, options, message):
    wheel, windows = make_wheel(tmp_path, **options), describe_machine(target="windows")
    bundle = make_bundle(tmp_path / "bundle", wheel, machine=windows, requirements=["demo[fast]"])
    assert message in install(bundle, place, status=1)
    assert not place.exists()


def test_no_bundle_is_made_for_a_python_that_cannot_run_its_installer(tmp_path):
    machine = describe_machine(target="windows")
    with pytest.raises(CheckFailedError, match=r"the machine has 3\.9"):
        make_bundle(tmp_path, machine=replace(machine, markers={**machine.markers, "python_version": "3.9"}))


def test_a_folder_with_other_content_is_left_alone(bundles, tmp_path):
    (tmp_path / "thesis.txt").touch()
    assert "not a virtual environment" in install(bundles[0], tmp_path, status=2)
    assert contents(tmp_path) == ["thesis.txt"]


def test_a_python_that_the_system_manages_is_refused(bundles, place):
    stdlib = place / Path(sysconfig.get_path("stdlib")).relative_to(sys.base_prefix)
    (stdlib / "site-packages").mkdir(parents=True)
    for path in Path(sysconfig.get_path("stdlib")).iterdir():
        if path.name not in ("site-packages", "EXTERNALLY-MANAGED"):
            (stdlib / path.name).symlink_to(path)
    (stdlib / "EXTERNALLY-MANAGED").touch()
    python, env = (Path(sys.executable).resolve(), "-B"), {"PYTHONHOME": str(place)}
    assert "Pass --venv" in install(bundles[0], None, python=python, env=env, status=1)
    install(bundles[0], None, "--break-system-packages", python=python, env=env)
    assert list(place.glob("**/demo-1.0.dist-info"))


def test_the_installer_carries_the_licences_of_its_libraries(bundles, tmp_path):
    install(bundles[0], None, "--unpack", tmp_path)
    assert {"installer/LICENSE", "packaging/LICENSE.BSD"} <= set(contents(tmp_path / "licences"))


@pytest.mark.parametrize(
    ("found", "options", "message"),
    [
        ("7.5", {}, "demo does not run on 7.5"),
        ("8.6,12.0", {}, "demo does not run on 12.0"),
        ("8.6", {"cuda": "11.8"}, "needs CUDA 12.0 (driver 525.60.13 or later), and the driver supports 11.8"),
        ("8.6", {"fail": "cuInit=803"}, "driver is broken"),
        ("", {}, "no NVIDIA GPU"),
    ],
)
def test_a_bundle_for_other_gpus_needs_a_flag(gpu_bundle, gpus, place, tmp_path, found, options, message):
    bundle, env = gpu_bundle(tmp_path / "bundle", "sm86"), gpus(found, **options) | {"PATH": ""}
    assert message in install(bundle, place, env=env, status=1)
    assert not place.exists()
    install(bundle, place, "--skip-gpu-check", env=env)


def test_each_part_may_serve_one_gpu_and_an_old_part_goes(gpu_bundle, gpus, place, tmp_path):
    install(gpu_bundle(tmp_path / "both", "sm86", "sm120"), place, env=gpus("12.0,8.6"))
    masked = gpus("12.0,8.6") | {"CUDA_VISIBLE_DEVICES": "0"}
    assert "Removed: demo-sm86" in install(gpu_bundle(tmp_path / "one", "sm120"), place, env=masked)
    assert [name for name in contents(place) if "sm86" in name] == []
    assert (place / SITE / "demo/sm120/libgpu.so").exists()
