"""From the probe script, through `bundle`, to felloe at work on another machine. Its GPU is the stand-in driver's."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.machine import needs, wheelyard
from support.standin_cuda import build_standin_driver, standin_settings
from support.wheels import make_wheel
from wheelyard.platforms.interpreter import Interpreter
from wheelyard.platforms.targets import find_target
from wheelyard.toolchain.runners.provision import provision_runner
from wheelyard.workspace import open_workspace

ASK_PACKAGING = """
import json, packaging.markers, packaging.tags
print(json.dumps([list(map(str, packaging.tags.sys_tags())), packaging.markers.default_environment()]))
"""
APP = """
import felloe
def main():
    print(felloe.device("cpu").relu(felloe.tensor([-1.0, 2.0])).tolist(), *(each.name for each in felloe.devices()))
"""


class Box:
    """The other machine: a target's Python, which has pip and packaging only for the checks."""

    def __init__(self, workspace, target, folder):
        self.runner = provision_runner(workspace, find_target(target), [Interpreter(11)])
        self.environment = self.runner.install(["packaging", "pip"])
        self.variables, self.folder, self.wrapper = dict(self.environment.variables), folder, []

    def run(self, *command, status=0):
        done = subprocess.run(
            [*self.wrapper, *command], env=self.variables, cwd=self.folder, capture_output=True, check=False
        )
        assert done.returncode == status, done.stderr.decode(errors="replace")
        return (done.stderr if status else done.stdout).decode(errors="replace")

    def python(self, *arguments, status=0):
        return self.run(*self.environment.python, *arguments, status=status)

    def probe(self):
        wheelyard("probe", "--script", "-o", self.folder / "probe.py")
        self.python("-S", "probe.py", "-o", "box.json")
        profile = json.loads((self.folder / "box.json").read_bytes())
        assert [profile["tags"], profile["markers"]] == json.loads(self.python("-c", ASK_PACKAGING))
        return profile

    def bundle(self, *wheels):
        files = {"app.py": APP, "app-1.0.dist-info/entry_points.txt": "[console_scripts]\napp = app:main"}
        app = make_wheel(self.folder, files, name="app", requires=["felloe"])
        wheelyard("publish", app, *wheels, "--index", self.folder / "index")
        wheelyard("bundle", "app", "--index", "index", "--for", "box.json", "-o", "bundle", cwd=self.folder)


@pytest.fixture
def open_box(tmp_path):
    folder = tmp_path / "a box é 日本"
    folder.mkdir()
    with open_workspace("tests") as workspace:
        yield lambda target: Box(workspace, target, folder)


def felloe_wheels(folder):
    return [
        path for name in ("felloe", "felloe_cu12_sm75", "felloe_cu12_sm86") for path in folder.rglob(f"{name}-*.whl")
    ]


def test_x86_64_with_no_network(open_box, felloe_cuda_build, tmp_path):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rn", "true"], check=False).returncode:
        pytest.skip("this machine lets no user make a network namespace")
    box = open_box("linux-x86_64")
    box.wrapper = ["unshare", "-rn"]
    assert box.python("-c", "print(open('/proc/net/route').readlines()[1:])") == "[]\n"
    box.variables |= standin_settings(build_standin_driver(tmp_path), "8.6")
    box.probe()
    box.bundle(*felloe_wheels(felloe_cuda_build("linux-x86_64")))
    box.python("-S", "bundle/install.py", "--venv", "env")
    said = box.run(box.folder / "env/bin/app")
    assert said.startswith("[0.0, 2.0] cuda")
    assert not list(box.folder.glob("env/**/pip*"))


@pytest.mark.parametrize("target", ["linux-aarch64", pytest.param("linux-ppc64le", marks=pytest.mark.slow)])
def test_under_qemu(open_box, felloe_build, target):
    box = open_box(target)
    assert box.probe()["markers"]["platform_machine"] == find_target(target).machine
    box.bundle(felloe_build(target)[0])
    here = subprocess.run(
        [sys.executable, box.folder / "bundle/install.py", "--check"], capture_output=True, check=False
    )
    assert b"is for another Python, platform" in here.stderr
    box.python("bundle/install.py", "--venv", "env")
    assert box.run(box.runner.emulator(), box.folder / "env/bin/python", "env/bin/app").startswith("[0.0, 2.0] cpu")


@pytest.mark.slow
def test_windows_under_wine(open_box, felloe_cuda_build):
    needs(shutil.which("wine"), "wine wine64")
    box = open_box("windows-amd64")
    driver = build_standin_driver(box.folder, "windows-amd64")
    box.variables["STANDIN_CUDA_GPUS"] = "8.6"
    assert box.probe()["gpus"] == [], "the current folder's library was loaded"
    # The prefix's files are links to a cached one's, so Wine's own library must not be written through.
    installed = Path(box.variables["WINEPREFIX"], "drive_c/windows/system32", driver.name)
    installed.unlink(missing_ok=True)
    shutil.move(driver, installed)
    assert [gpu["capability"] for gpu in box.probe()["gpus"]] == ["8.6"]
    box.bundle(*felloe_wheels(felloe_cuda_build("windows-amd64")))

    box.variables["STANDIN_CUDA_GPUS"] = "7.5"
    assert "felloe does not run on 7.5" in box.python("bundle/install.py", "--venv", "env", status=1)
    box.variables["STANDIN_CUDA_GPUS"] = "8.6"
    for _ in range(2):
        box.python("bundle/install.py", "--venv", "env")
    wine = box.environment.python[:-1]
    assert box.run(*wine, box.folder / "env/Scripts/app.exe").startswith("[0.0, 2.0] cuda")
    box.python("-m", "pip", "--python", "env", "uninstall", "-qy", "app", "felloe", "felloe-cu12-sm86")
    assert not any(path.is_file() for path in (box.folder / "env/Lib/site-packages").rglob("*"))
    assert not (box.folder / "env/Scripts/app.exe").exists()
