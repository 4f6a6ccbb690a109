import ast
import json
import os
import sys
from pathlib import Path

import pytest

from support.machine import CHECKOUT
from support.projects import write_files
from wheelyard.builders.cibuildwheel.in_build import steps
from wheelyard.deps.conan.standalone import conan_calls
from wheelyard.records import decode
from wheelyard.testing.kit import format as kit_format
from wheelyard.testing.standalone import commands, hardware, loading, processes, run

# Users keep their kits: never edit this sample. A new format gets a sample of its own.
VERSION_1 = json.loads((CHECKOUT / "tests/samples/kit-v1.json").read_text())
MAC = {"system": "Darwin", "machine": "x86_64"}
THIS_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


def test_version_1_opens(tmp_path):
    assert decode(kit_format.Kit, VERSION_1, "kit").binaries[0].member == "demo/libdemo.dylib"
    assert run.read_kit(write_files(tmp_path, {"kit.json": json.dumps(VERSION_1)})) == VERSION_1
    assert run.FORMAT_VERSION == kit_format.FORMAT_VERSION


@pytest.mark.parametrize(
    ("text", "words"), [('{"format_version": 2}', "reads up to 1"), ('{"format', "Cannot read"), ("[]", "Cannot read")]
)
def test_unreadable_manifest(text, words, tmp_path):
    with pytest.raises(run.KitError, match=words):
        run.read_kit(write_files(tmp_path, {"kit.json": text}))


def test_the_python_must_fit():
    kit = VERSION_1 | {"packages": {THIS_PYTHON: ["packages/a.whl"]}}
    assert run.fitting_packages(kit, MAC) == [f"packages/{kit['wheel']}", "packages/a.whl"]
    with pytest.raises(run.KitError, match=r"Run it with CPython 3\.10"):
        run.fitting_packages(VERSION_1, MAC)


def test_a_kit_tells_the_c_library_and_the_gil(monkeypatch):
    here = {"system": "Linux", "machine": "x86_64"}
    kit = VERSION_1 | here | {"target": "linux-x86_64", "packages": {THIS_PYTHON: ["a"], f"{THIS_PYTHON}t": ["t"]}}
    assert hardware.packages_for(kit, here) == ["a"]
    with pytest.raises(LookupError, match=r"Run it with a Python for Linux \(musl\) x86_64"):
        hardware.packages_for(kit | {"target": "musllinux-x86_64"}, here)
    monkeypatch.setattr("sysconfig.get_config_var", {"Py_GIL_DISABLED": 1}.get)
    assert hardware.packages_for(kit, here) == ["t"]


@pytest.mark.parametrize(
    ("machine", "files", "program", "expected"),
    [
        ("aarch64", {"sys/kernel/arch": "aarch64\n", "cpuinfo": "CPU implementer : 0x41"}, "python3", None),
        ("x86_64", {"cpuinfo": "vendor_id : GenuineIntel\nmodel name : QEMU Virtual CPU"}, "python3", None),
        ("x86_64", {"sys/kernel/arch": "x86_64\n"}, "qemu-x86_64-static", "QEMU"),
        ("x86_64", {"cpuinfo": "model name : QEMU TCG CPU version 2.5+"}, "python3", "QEMU"),
        ("x86_64", {"cpuinfo": "vendor_id : VirtualApple"}, "python3", "Rosetta"),
        ("ppc64le", {"sys/kernel/arch": "aarch64\n"}, "renamed", "an emulator on aarch64"),
        ("i686", {"sys/kernel/arch": "x86_64\n", "cpuinfo": "vendor_id : GenuineIntel"}, "python3", None),
        ("armv7l", {"sys/kernel/arch": "aarch64\n"}, "python3", None),
        ("armv7l", {"sys/kernel/arch": "x86_64\n"}, "renamed", "an emulator on x86_64"),
        ("aarch64", {"cpuinfo": "vendor_id : AuthenticAMD"}, "renamed", "an emulator on x86_64"),
    ],
)
def test_linux_emulators(machine, files, program, expected, tmp_path):
    task = write_files(tmp_path, files) / f"self/task/{os.getpid()}"
    task.mkdir(parents=True)
    (task / "exe").symlink_to(f"/usr/bin/{program}")
    assert hardware.linux_emulator(machine, tmp_path) == expected


@pytest.mark.parametrize(
    ("command", "timeout", "words"), [("sleep 600", 0.1, "stopped after 0.1 s"), ("kill -9 $$", 600, "signal 9")]
)
def test_a_hang_or_a_crash_is_put_in_words(command, timeout, words, tmp_path):
    with pytest.raises(processes.StepError, match=words):
        processes.run_step("It", command, cwd=tmp_path, timeout=timeout)


@pytest.mark.parametrize("module", [commands, conan_calls, hardware, loading, processes, run, steps])
def test_only_the_standard_library_and_syntax_of_3_10(module):
    tree = ast.parse(Path(module.__file__).read_text(), feature_version=(3, 10))
    names = {alias.name for node in tree.body if isinstance(node, ast.Import) for alias in node.names}
    names |= {node.module for node in tree.body if isinstance(node, ast.ImportFrom)}
    assert {name.partition(".")[0] for name in names} <= sys.stdlib_module_names - {"tomllib"}
    # Its folder is on sys.path, where it would hide the module of that name.
    assert Path(module.__file__).stem not in sys.stdlib_module_names
