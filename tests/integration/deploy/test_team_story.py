"""From publishing on S3 to an update of an offline Windows machine.

S3 is SeaweedFS, Windows is Wine, and the two GPUs are those of the stand-in driver: no kernel runs.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from uv import find_uv_bin

from support.machine import needs, wheelyard
from support.s3 import s3_server
from support.standin_cuda import build_standin_driver, standin_settings
from wheelyard.platforms.interpreter import Interpreter
from wheelyard.platforms.targets import find_target
from wheelyard.toolchain.runners.provision import provision_runner
from wheelyard.workspace import open_workspace

pytestmark = pytest.mark.slow

NO_NETWORK = ["unshare", "--map-root-user", "--net"]
PROJECT = """
[project]
name = "team"
version = "1"
requires-python = "==3.11.*"
dependencies = ["felloe", "xgboost==3.2.0", "six=={six}"]
[tool.uv]
environments = ["sys_platform == 'win32'"]
"""
CONNECT = "import socket; print(socket.socket().connect_ex(('127.0.0.1', {})) == 0)"
USE = """
import numpy, six, xgboost
x = numpy.arange(200.0).reshape(-1, 1)
data = xgboost.DMatrix(x, label=x[:, 0] >= 100)
model = xgboost.train({"objective": "binary:logistic", "nthread": 1}, data, 10)
print(six.__version__, int(((model.predict(data) > 0.5) == (x[:, 0] >= 100)).sum()))
"""


class Windows:
    def __init__(self, workspace, folder):
        self.folder = folder
        self.environment = provision_runner(workspace, find_target("windows-amd64"), [Interpreter(11)]).install([])
        driver = build_standin_driver(folder, "windows-amd64")
        self.variables = self.environment.variables | standin_settings(driver, "8.6,12.0", cuda="12.9")
        shutil.copy(driver, Path(self.variables["WINEPREFIX"], "drive_c/windows/system32"))
        self.wrapper = []

    def unplug(self):
        """Wine's server makes the sockets, so it must start again inside each command's namespace."""
        self.wrapper = NO_NETWORK
        self._stop_server()

    def python(self, *arguments, in_venv=False):
        *wine, python = self.environment.python
        command = [*self.wrapper, *wine, self.folder / "env/Scripts/python.exe" if in_venv else python, *arguments]
        # Wine's services would hold a pipe open.
        with (self.folder / "said").open("w+") as said:
            done = subprocess.run(command, env=self.variables, cwd=self.folder, stdout=said, stderr=said, check=False)
            if self.wrapper:
                self._stop_server()
        text = (self.folder / "said").read_text()
        assert done.returncode == 0, text
        return text

    def _stop_server(self):
        for option in ("--kill", "--wait"):
            subprocess.run(["wineserver", option], env=self.variables, check=False)


def projects(names):
    return sorted(str(name).partition("-")[0] for name in names)


def unpacked(said):
    return projects(line.split()[1] for line in said.splitlines() if line.startswith("Unpacking"))


def test_publish_yank_bundle_install_and_update(felloe_cuda_build, published_wheel, tmp_path):
    needs(shutil.which("wine") and shutil.which("wineserver"), "wine wine64")
    if not shutil.which("unshare") or subprocess.run([*NO_NETWORK, "true"], check=False).returncode:
        pytest.skip("This system permits no network namespace.")
    felloe, fat = felloe_cuda_build("windows-amd64"), published_wheel("xgboost==3.2.0", platform="win_amd64")
    wheelyard("split", fat, "--arch", "8.6/12.0,7.5", "-o", tmp_path / "split")
    (tmp_path / "s3").mkdir()

    with s3_server(tmp_path / "s3") as s3, open_workspace("tests") as workspace:
        index, windows = s3.new_index(), Windows(workspace, tmp_path)
        wheelyard("publish", felloe, tmp_path / "split", "--index", index)
        (bad,) = felloe.rglob("felloe_cu12_sm86-*.whl")
        wheelyard("yank", bad.name, "--index", index, "--reason", "a wrong kernel")
        wheelyard("probe", "--script", "-o", tmp_path / "probe.py")
        windows.python("probe.py", "-o", "box.json")

        def bundle(output, *options, six):
            (tmp_path / "pyproject.toml").write_text(PROJECT.format(six=six))
            # SeaweedFS has no page at a folder's own URL.
            page = f"{s3.http_url(index)}/simple/felloe/index.html"
            lock = [find_uv_bin(), "lock", "-q", "--python", sys.executable, "--find-links", page]
            subprocess.run(lock, cwd=tmp_path, check=True)
            request = ["-r", "uv.lock", "--index", index, "--for", "box.json", "--json"]
            return json.loads(wheelyard("bundle", *request, "-o", output, *options, cwd=tmp_path).stdout)

        first = [Path(wheel["path"]).name for wheel in bundle("bundle", six="1.16.0")["wheels"]]
        # The part for 8.0 stands in for the yanked one.
        expected = ["felloe", "felloe_cu12_sm120", "felloe_cu12_sm80", "numpy", "scipy", "six", "xgboost"]
        assert projects(first) == expected
        assert (tmp_path / "bundle/wheels" / first[-1]).stat().st_size < fat.stat().st_size

        connect = CONNECT.format(urlsplit(s3.http_url(index)).port)
        assert windows.python("-c", connect).split()[-1] == "True"
        windows.unplug()
        assert windows.python("-c", connect).split()[-1] == "False"
        assert unpacked(windows.python("bundle/install.py", "--venv", "env")) == expected
        assert windows.python("-c", USE, in_venv=True).split()[-2:] == ["1.16.0", "200"]
        devices = windows.python("-m", "felloe", in_venv=True).partition("Unavailable:")[0]
        codes = {line.split()[0]: line.split()[-1] for line in devices.splitlines() if "cuda:" in line}
        assert codes == {"cuda:0": "sm_80", "cuda:1": "sm_120"}

        bundle("update", "--since", "bundle/bundle.json", six="1.17.0")
        assert projects(path.name for path in (tmp_path / "update/wheels").iterdir()) == ["six"]
        assert unpacked(windows.python("update/install.py", "--onto", "bundle", "--venv", "env")) == ["six"]
        assert windows.python("-c", USE, in_venv=True).split()[-2:] == ["1.17.0", "200"]
        assert "is whole" in windows.python("bundle/install.py", "--check")
