"""A vendor's plug-in, built outside the tree against the wheel's headers, and how felloe finds it."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from support.machine import CHECKOUT, needs, wheelyard
from support.projects import write_files

ODD = "a folder é 日本"
TOY = CHECKOUT / "engine/tests/c/toy_plugin.c"
LIST = "import felloe; print([(d.name, d.description) for d in felloe.devices() if d.name.startswith('toy')])"


@pytest.fixture
def site(felloe_build, tmp_path):
    """The wheel, unpacked. OpenCL is left out, as starting it is slow."""
    with zipfile.ZipFile(felloe_build("linux-x86_64")[0]) as wheel:
        wheel.extractall(tmp_path / f"site {ODD}", [name for name in wheel.namelist() if "felloe_opencl" not in name])
    return tmp_path / f"site {ODD}"


@pytest.fixture
def toy(site, tmp_path):
    needs(shutil.which("gcc"), "gcc")
    source = shutil.copy(TOY, tmp_path)

    def build(folder=ODD, name="libfelloe_toy.so", **macros):
        output = tmp_path / folder / name
        output.parent.mkdir(parents=True, exist_ok=True)
        flags = ["-std=c11", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", f"-I{site / 'felloe/include'}"]
        subprocess.run(["gcc", *flags, *(f"-D{k}={v}" for k, v in macros.items()), source, "-o", output], check=True)
        return output

    return build


@pytest.fixture
def python(site, tmp_path):
    def run(*arguments, folders=(), cwd=tmp_path, status=0, **env):
        env |= {"PYTHONPATH": str(site), "FELLOE_LIBRARY_PATH": os.pathsep.join(map(str, folders))}
        command = [sys.executable, "-S", *arguments]
        result = subprocess.run(command, env=os.environ | env, cwd=cwd, capture_output=True, text=True, check=False)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout + result.stderr

    return run


def offer(site, name, module):
    entry_points = f"[felloe.devices]\n{name} = vendor_{name}:plugin\n"
    write_files(site, {f"vendor_{name}-1.dist-info/entry_points.txt": entry_points, f"vendor_{name}.py": module})


COPIES = """\
import sys, threading
from concurrent.futures import ThreadPoolExecutor
import felloe

first, second = felloe.load_plugin(sys.argv[1])
assert felloe.device("toy") == first and felloe.load_plugin(sys.argv[1]) == [first, second]
x = felloe.tensor([-1, 2, 3])
y = first.relu(first.relu(x))
first.relu_backward(y, x)
print(felloe.copied_bytes())
barrier = threading.Barrier(9)

def work(device):
    barrier.wait()
    return device.relu(y)

with ThreadPoolExecutor(9) as pool:
    results = list(pool.map(work, [first, second, felloe.device("cpu")] * 3))
print(felloe.copied_bytes())
assert [result.tolist() for result in results] == [[0, 2, 3]] * 9
for call in (lambda: first.tanh(x), lambda: first.relu(felloe.tensor([0] * 2000))):
    try:
        call()
    except felloe.FelloeError as error:
        print(type(error).__name__, error)
"""
COPIED = ["12", "36", "DeviceError the toy knows only relu", "OutOfMemoryError the toy is full"]


def test_a_tensor_works_on_any_device_and_is_copied_only_when_it_must(toy, python):
    assert python("-c", COPIES, toy()).splitlines() == COPIED


@pytest.mark.slow
def test_windows_loads_a_plugin_and_finds_one(felloe_build, site, zig, tmp_path):
    needs(shutil.which("wine"), "wine")
    plugin = tmp_path / ODD / "felloe_toy.dll"
    plugin.parent.mkdir()
    zig("cc", "-target", "x86_64-windows-gnu", "-shared", f"-I{site / 'felloe/include'}", TOY, "-o", plugin)
    plugin.with_name("felloe_text.dll").write_text("no library")
    search = """
import runpy
print(ascii(felloe.device("toy:1").name), flush=True)
sys.argv[1:] = []
runpy.run_module("felloe", run_name="__main__")
"""
    point = "import os, sys; os.environ['FELLOE_LIBRARY_PATH'] = ';' + os.path.dirname(os.path.abspath(sys.argv[1]))\n"
    script = write_files(tmp_path, {"script.py": point + COPIES + search}) / "script.py"
    output = wheelyard("run", felloe_build("windows-amd64")[0], "--", script, plugin).stdout
    assert output.splitlines()[:5] == [*COPIED, "'toy:1'"]
    assert "felloe_text.dll: it is not a DLL that this machine can load" in output


def test_the_library_path_wins_over_what_is_installed(toy, python, site):
    toy(site / "felloe/lib", DESCRIPTION='"installed"', SCORE=50)
    first, second = toy(DESCRIPTION='"first"'), toy("second", DESCRIPTION='"second"', SCORE=20)
    assert "('toy:0', 'installed')" in python("-c", LIST)
    assert "('toy:0', 'first')" in python("-c", LIST, folders=[first.parent, second.parent])
    first.write_text("no library")
    assert python("-c", LIST, folders=[first.parent]) == "[]\n"


def test_the_current_folder_is_never_searched(toy, python):
    plugin = toy()
    offer(plugin.parent, "toy", f"plugin = {str(plugin)!r}")
    output = python("-m", "felloe", folders=["", ".", f"../{ODD}", ""], cwd=plugin.parent)
    assert "toy" not in output
    assert "'.' is not searched, because it is relative" in output
    assert python("-c", LIST, folders=["", ""], cwd=plugin.parent) == "[]\n"


def test_import_and_the_cpu_load_no_plugin(toy, python):
    code = """\
import felloe
loaded = lambda: b"libfelloe_toy" in open("/proc/self/maps", "rb").read()
felloe.device("cpu").relu(felloe.tensor([1])).tolist()
print(loaded(), felloe.device().name, loaded())
"""
    assert python("-c", code, folders=[toy(SCORE=2000).parent]) == "False toy:0 True\n"


@pytest.mark.parametrize("form", ["plugin = PATH", "def plugin(): felloe.devices(); return pathlib.Path(PATH)"])
def test_threads_that_come_together_all_find_an_entry_point(toy, python, site, form):
    offer(site, "toy", f"import felloe, pathlib, time\ntime.sleep(0.1)\nPATH = {str(toy())!r}\n{form}")
    code = """\
import felloe
from concurrent.futures import ThreadPoolExecutor
print(*ThreadPoolExecutor(6).map(lambda _: len(felloe.devices()), range(6)))
"""
    assert python("-c", code) == "3 3 3 3 3 3\n"


def test_broken_plugins_are_explained_and_break_no_other(toy, python, site):
    good = toy()
    folder = good.parent
    (folder / "libfelloe_text.so").write_text("no library")
    (folder / "libfelloe_cut.so").write_bytes(good.read_bytes()[:5000])
    toy(name="libfelloe_old.so", KIND='"old"', SPOIL="plugin->struct_size-=8")
    toy(name="libfelloe_later.so", KIND='"later"', SPOIL="plugin->struct_size+=64,first->struct_size+=64")
    toy(name="libfelloe_off.so", KIND='"off"', SCORE=0, DESCRIPTION='"plug it in"')
    offer(site, "raises", "raise OSError('no licence')")
    offer(site, "exits", "import sys; sys.exit(3)")
    offer(site, "relative", "plugin = 'libfelloe_toy.so'")
    offer(site, "number", "plugin = 5")
    write_files(site, {"garbled-1.dist-info/entry_points.txt": "[felloe.devices]\nnonsense"})
    folders = [folder / "absent", folder]
    usable, _, unavailable = python("-m", "felloe", folders=folders, PYTHONIOENCODING="ascii").partition("Unavailable:")
    assert [name in usable for name in ("cpu", "toy:1", "later:0", "old", "off")] == [True, True, True, False, False]
    assert "cannot search" in unavailable
    assert "has broken entry points" in unavailable
    for name, reason in {
        "text": "cannot load",
        "cut": "the file is cut short",
        "old": "struct_size is too small",
        "off:1": "plug it in",
        "raises": "vendor_raises:plugin failed with OSError: no licence",
        "exits": "SystemExit",
        "relative": "not a full path",
        "number": "TypeError",
    }.items():
        (line,) = [line for line in unavailable.splitlines() if line.split()[:1] == [name]]
        assert reason in line
        error = python("-c", f"import felloe; felloe.device({name!r})", folders=folders, status=1).splitlines()[-1]
        assert f"DeviceError: device {name!r} is unavailable: " in error
        assert reason in error


def test_check_fails_for_a_faulty_device_or_a_missing_one(toy, python):
    folders = [toy().parent]
    output = python("-m", "felloe", "check", "toy", "cpu", folders=folders, status=1)
    assert output.count("(a toy): FAILED") == 2
    assert "tanh of (3,): the toy knows only relu" in output
    assert "relu of (3,)" not in output
    assert ": passed " in output.splitlines()[-1]
    assert "device 'cuda' is unavailable" in python("-m", "felloe", "check", "cuda", status=1)
    assert "cuda was not checked: no CUDA part is installed" in python("-m", "felloe", "check")
