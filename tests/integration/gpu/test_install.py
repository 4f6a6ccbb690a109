"""Both layouts, through the installers that people use."""

import subprocess
import sys

import pytest

from support.fatbins import container
from support.machine import wheelyard
from support.splits import contents, gpu_wheel

# Prints the architectures in the container that the loaded library points at.
LOADER = """
import ctypes, pathlib, struct
def architectures():
    library = ctypes.CDLL(str(pathlib.Path(__file__).with_name("libgpu.so")))
    library.fatbin.restype = ctypes.c_void_p
    start = library.fatbin(0)
    entries = ctypes.string_at(start + 16, *struct.unpack("<8xQ", ctypes.string_at(start, 16)))
    while entries:
        header, payload, sm = struct.unpack_from("<4xIQ12xI", entries)
        print(sm)
        entries = entries[header + payload :]
"""


def run(*command):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def variant(folder, major, version):
    files = {"demo/__init__.py": LOADER, f"demo-{version}.data/scripts/demo-tool": "#!/bin/sh\necho tool\n"}
    code = container("sm_80", "sm_86", "sm_90", "compute_90", toolkit=(major, 0))
    return gpu_wheel(folder, code, files=files, version=version, executable=list(files)[1:])


@pytest.mark.parametrize("installer", ["pip", "uv"])
@pytest.mark.parametrize(
    ("layout", "versions", "folder", "requirement", "installed"),
    [
        ("drop-in", {12: "1.0"}, "out/sm86", "demo==1.0", ["demo"]),
        ("named", {12: "1.0"}, "out", "demo[sm86]", ["demo", "demo_sm86"]),
        ("named", {12: "1.0+cu12", 13: "1.0+cu13"}, "out", "demo[cu13-sm86]", ["demo", "demo_cu13_sm86"]),
    ],
    ids=["drop-in", "named", "variants"],
)
def test_a_split_installs_loads_and_uninstalls(tmp_path, installer, layout, versions, folder, requirement, installed):
    wheels = [variant(tmp_path, major, version) for major, version in versions.items()]
    wheelyard("split", *wheels, "--layout", layout, "-o", tmp_path / "out")
    venv = tmp_path / "venv"
    python = venv / "bin/python"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    before = set(contents(venv))

    def pip(action, *arguments):
        if installer == "uv":
            return run(sys.executable, "-m", "uv", "--no-cache", "pip", action, "--python", python, *arguments)
        consent = ["--yes"] if action == "uninstall" else []
        return run(sys.executable, "-m", "pip", "--python", python, action, *consent, *arguments)

    pip("install", "--no-index", "--find-links", tmp_path / folder, requirement)
    assert sorted(path.name for path in venv.glob("lib/*/*/*.dist-info")) == [f"{n}-1.0.dist-info" for n in installed]
    assert run(python, "-B", "-c", "import demo; demo.architectures()") == "86\n"
    assert run(venv / "bin/demo-tool") == "tool\n"
    pip("uninstall", *installed)
    # uv leaves its lock.
    assert set(contents(venv)) - {".lock"} == before
