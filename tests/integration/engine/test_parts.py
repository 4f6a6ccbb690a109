"""CUDA parts as pip installs them, and felloe's advice about them. The driver is a stand-in: no kernel runs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.machine import needs
from support.standin_cuda import build_standin_driver, standin_settings
from wheelyard.platforms.interpreter import Interpreter
from wheelyard.platforms.targets import find_target
from wheelyard.toolchain.runners.provision import provision_runner
from wheelyard.workspace import open_workspace


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return build_standin_driver(tmp_path_factory.mktemp("driver"))


@pytest.fixture(scope="module")
def installed(felloe_cuda_build, tmp_path_factory):
    """A folder in which pip has installed a requirement, less OpenCL, which is slow to start."""
    sites = {}

    def install(requirement):
        if requirement not in sites:
            site = tmp_path_factory.mktemp("site") / "é 日本"
            source = ["--no-index", "--find-links", felloe_cuda_build("linux-x86_64")]
            subprocess.run([sys.executable, "-m", "pip", "install", *source, "--target", site, requirement], check=True)
            (site / "felloe/lib/libfelloe_opencl.so").unlink()
            sites[requirement] = site
        return sites[requirement]

    return install


@pytest.fixture
def python(driver, tmp_path):
    def run(site, *arguments, gpus, status=0, **settings):
        env = os.environ | standin_settings(driver, gpus, **settings) | {"PYTHONPATH": str(site)}
        env.pop("CUDA_VISIBLE_DEVICES", None)
        command = [sys.executable, "-S", *arguments]
        result = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout + result.stderr

    return run


def rows(listing):
    """The text beside each name, for the usable devices and for the others."""
    sections = listing.partition("Unavailable:")[::2]
    return [dict(line.split(None, 1) for line in part.splitlines() if line.startswith(" ")) for part in sections]


def test_the_wrong_part_names_the_right_one(installed, python):
    site = installed("felloe[cu12-sm75]")
    message = "this GPU is sm_89 and the installed part is for sm_75: pip install 'felloe[cu12-sm89]'"
    usable, unavailable = rows(python(site, "-m", "felloe", gpus="8.9", cuda="12.9"))
    assert (list(usable), unavailable["cuda:0"]) == (["cpu"], message)
    for name in ("cuda", "cuda:0"):
        advice = python(site, "-c", f"import felloe; felloe.device({name!r})", gpus="8.9", cuda="12.4", status=1)
        assert advice.endswith(f"DeviceError: device {name!r} is unavailable: {message}\n")


@pytest.mark.parametrize(
    ("settings", "name", "ending"),
    [
        ({"gpus": "8.6"}, "cuda:0", "sm_86 and no CUDA part is installed: pip install 'felloe[cu13-sm86]'"),
        ({"gpus": "8.6,6.1"}, "cuda:1", "'felloe[cu12-sm61]'"),
        ({"gpus": "8.6", "cuda": "11.4"}, "cuda:0", "'felloe[cu11-sm80]'"),
        ({"gpus": "9.0", "cuda": "11.8"}, "cuda:0", "CUDA 11.8 to 12 or later, then pip install 'felloe[cu12-sm90]'"),
        ({"gpus": "8.7"}, "cuda:0", "no part for sm_87 on this platform; use another device"),
        ({"gpus": ""}, "cuda", "sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES"),
        ({"gpus": "8.6", "fail": "cuInit=803"}, "cuda", "error 803); restart the machine, or reinstall the driver"),
    ],
    ids=["fits", "second-gpu", "old-driver", "too-old-driver", "tegra", "no-gpu", "broken-driver"],
)
def test_with_no_part_installed(installed, python, settings, name, ending):
    _, unavailable = rows(python(installed("felloe"), "-m", "felloe", **settings))
    assert unavailable[name].endswith(ending)


def test_a_part_too_new_for_the_driver_names_one_that_is_not(installed, python):
    _, unavailable = rows(python(installed("felloe[cu12-sm75]"), "-m", "felloe", gpus="7.5", cuda="11.4"))
    assert unavailable["cuda:0"].endswith("CUDA 12.0: update the driver, or pip install 'felloe[cu11-sm75]'")


@pytest.mark.slow
def test_windows_asks_only_the_systems_driver_and_quotes_for_its_shell(felloe_cuda_build, tmp_path):
    needs(shutil.which("wine"), "wine")
    (common,) = felloe_cuda_build("windows-amd64").rglob("felloe-*win_amd64.whl")
    driver = build_standin_driver(tmp_path, "windows-amd64")
    with open_workspace("tests") as workspace:
        environment = provision_runner(workspace, find_target("windows-amd64"), [Interpreter(11)]).install(
            [str(common)]
        )
        env = environment.variables | standin_settings(driver, "8.9", cuda="12.9")

        def listing():
            command = [*environment.python, "-m", "felloe"]
            return subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True, check=True).stdout

        assert "there is no NVIDIA driver (nvcuda.dll is not found)" in listing()
        shutil.copy(driver, Path(env["WINEPREFIX"], "drive_c/windows/system32"))
        assert 'sm_89 and no CUDA part is installed: pip install "felloe[cu12-sm89]"' in listing()


SEVERAL = "felloe[cu12-sm75,cu12-sm80,cu12-sm86]"


def test_side_by_side_each_gpu_gets_the_best_part(installed, python):
    usable, unavailable = rows(python(installed(SEVERAL), "-m", "felloe", gpus="8.9,7.5,8.0,9.0", cuda="12.9"))
    codes = {name: text.split()[-1] for name, text in usable.items() if name != "cpu"}
    assert codes == {"cuda:0": "sm_86", "cuda:1": "sm_75", "cuda:2": "sm_80"}
    assert unavailable["cuda:3"] == (
        "this GPU is sm_90 and the installed parts are for sm_75 and sm_80 and sm_86: pip install 'felloe[cu12-sm90]'"
    )


def test_a_part_of_another_version_is_refused(installed, python, tmp_path):
    site = shutil.copytree(installed(SEVERAL), tmp_path / "site")
    version = python(site, "-c", "import felloe; print(felloe.__version__)", gpus="").strip()
    other = "9" + version[1:]
    part = site / "felloe/parts/cu12-sm86/libfelloe_cuda.so"
    code = part.read_bytes()
    assert code.count(f"{version}\0".encode()) == 1
    part.write_bytes(code.replace(f"{version}\0".encode(), f"{other}\0".encode()))
    usable, unavailable = rows(python(site, "-m", "felloe", gpus="8.6"))
    assert usable["cuda:0"].endswith("sm_80")
    assert f"is for felloe {other}, and this is felloe {version}" in unavailable["cuda"]
    assert unavailable["cuda"].endswith(f"pip install 'felloe[cu12-sm86]=={version}'")
