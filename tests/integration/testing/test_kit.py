"""A kit's round trip: export, run.py on the target's Python, import."""

import itertools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.file_server import file_server
from support.machine import needs, wheelyard
from support.projects import PROJECT, build_one, extension_project, snapshot, write_files
from support.wheels import MANYLINUX, library, make_wheel
from wheelyard.testing.standalone import hardware

ODD_NAME = "café 日本 kit"
THIS_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
# No machine has it, whatever its GPU.
DRIVER = "libcuda.so.999"
CONFIG = """\
test-command = "pytest tests && python {project}/check.py {wheel}"
test-requires = ["pytest"]
test-sources = ["tests"]
"""
SOURCES = {
    "tests/test_answer.py": "import demo._native\ndef test_answer():\n    assert demo._native.answer() == 42\n",
    "check.py": "import sys, zipfile\nassert zipfile.is_zipfile(sys.argv[1])\nprint('checked the wheel')\n",
    ".gitignore": "secret.txt\n",
    "secret.txt": "",
}


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def report_of(wheel):
    return read(wheel.with_name(f"{wheel.name}.report.json"))


def export(wheel, kit, *options, status=0, env=None):
    return json.loads(wheelyard("test", wheel, "--export", kit, "--json", *options, status=status, env=env).stdout)


def projects_in(kit, python):
    return {Path(name).name.partition("-")[0] for name in read(kit / "kit.json")["packages"][python]}


def run_kit(kit, *, status=0, prefix=(), env=None):
    """The results, and all that was printed."""
    command = [*prefix, sys.executable, "-S", kit / "run.py"]
    result = subprocess.run(command, env=os.environ | (env or {}), capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stdout + result.stderr
    return read(kit / "results.json"), result.stdout + result.stderr


def without_network():
    """A command prefix, empty where the system permits no network namespace."""
    for prefix in (["unshare", "--net"], ["unshare", "--net", "--map-root-user"]):
        if shutil.which("unshare") and subprocess.run([*prefix, "true"], check=False).returncode == 0:
            return prefix
    return []


def untested_demo(folder, target):
    project = extension_project(folder / "demo", config=CONFIG, files=SOURCES)
    subprocess.run(["git", "init", "--quiet", project], check=True)
    return build_one(project, folder / "wheels", "--target", target, "--no-test")[0]


@pytest.fixture(scope="module")
def native(tmp_path_factory):
    """A folder with `wheels` and `kit`."""
    folder = tmp_path_factory.mktemp("native")
    export(untested_demo(folder, "linux-x86_64"), folder / "kit")
    return folder


@pytest.fixture
def kit(native, tmp_path):
    return shutil.copytree(native / "kit", tmp_path / ODD_NAME)


@pytest.fixture
def wheel(native, tmp_path):
    return next(shutil.copytree(native / "wheels", tmp_path / "wheels").glob("*.whl"))


def test_native_round_trip(kit, wheel, tmp_path):
    before = snapshot(kit)
    scratch = tmp_path / "é 日本 temp"
    write_files(scratch, {"pip.conf": "[install]\nrequire-hashes = true\n"})
    settings = {"PIP_CONFIG_FILE": str(scratch / "pip.conf"), "PIP_USER": "1", "PYTEST_ADDOPTS": "--collect-only"}
    results, shown = run_kit(kit, prefix=without_network(), env=settings | {"TMPDIR": str(scratch)})
    assert "1 passed" in shown
    assert "checked the wheel" in shown
    assert (results["passed"], results["machine"]["emulator"], len(results["loaded"])) == (True, None, 1)
    assert snapshot(kit).keys() - before.keys() == {kit / "results.json"}
    assert [path.name for path in scratch.iterdir()] == ["pip.conf"]

    assert report_of(wheel)["evidence"] == "inspected"
    shown = wheelyard("test", "--import", kit / "results.json", "--json", cwd=tmp_path).stdout
    report = report_of(wheel)
    assert (report["evidence"], report["not_run_because"]) == ("native", None)
    assert json.loads(shown)["results"][0]["report"] == report


def test_a_kit_names_every_file_and_no_place(kit, native):
    manifest = read(kit / "kit.json")
    files = {path.relative_to(kit).as_posix() for path in kit.rglob("*") if path.is_file()}
    assert files == {"kit.json", *manifest["files"]}
    assert {"project/check.py", "test/tests/test_answer.py"} <= files
    assert "project/secret.txt" not in files
    assert "colorama" not in projects_in(kit, THIS_PYTHON)
    for path in [kit / "kit.json", *kit.glob("*.py")]:
        assert "://" not in path.read_text()
        assert str(native) not in path.read_text()


def test_a_kit_in_the_project_is_left_out_of_the_next(tmp_path):
    project = write_files(tmp_path / "demo", {"pyproject.toml": PROJECT, "data/kit.json": "{}"})
    make_wheel(tmp_path / "links", name="pip", version="999")
    wheel = make_wheel(tmp_path, tag=MANYLINUX)
    options = ("--project", project, "--command", "ls {project}", "--python", THIS_PYTHON)
    for kit in (project / "earlier", tmp_path / "kit"):
        export(wheel, kit, *options, env=only_from(tmp_path / "links"))
    copied = {name for name in read(tmp_path / "kit/kit.json")["files"] if name.startswith("project/")}
    assert copied == {"project/pyproject.toml", "project/data/kit.json"}


def test_qemu_gives_emulated(tmp_path):
    wheel = untested_demo(tmp_path, "linux-aarch64")
    project = write_files(tmp_path / "settings", {"pyproject.toml": PROJECT})
    kit = tmp_path / ODD_NAME
    export(wheel, kit, "--project", project, "--command", "python -c 'import demo._native as n; print(n.answer())'")
    assert "The kit is for linux-aarch64" in run_kit(kit, status=1)[0]["failure"]
    assert "\n42\n" in wheelyard("run", wheel, "--", kit / "run.py").stdout
    wheelyard("test", "--import", kit / "results.json", wheel)
    assert report_of(wheel)["evidence"] == "emulated"


@pytest.mark.slow
def test_wine_gives_emulated(felloe_build, tmp_path):
    needs(shutil.which("wine"), "wine wine64")
    built, report = felloe_build("windows-amd64")
    wheel = Path(shutil.copy(built, tmp_path))
    kit = tmp_path / ODD_NAME
    python = report["trials"][0]["python"].rpartition(".")[0]
    command = "pytest tests/test_devices.py && python -m zipfile -t {wheel}"
    export(wheel, kit, "--project", report["inputs"]["source"], "--python", python, "--command", command)
    assert "colorama" in projects_in(kit, python)
    shown = wheelyard("run", wheel, "--python", python, "--", f"{ODD_NAME}/run.py", cwd=tmp_path).stdout
    assert " passed" in shown
    wheelyard("test", "--import", kit / "results.json", wheel)
    (trial,) = report_of(wheel)["trials"]
    assert (trial["evidence"], trial["runner"].split()[0]) == ("emulated", "Wine")
    (note,) = (each["message"] for each in report_of(wheel)["findings"] if each["rule"] == "not-tried")
    assert note.startswith("Not tried with Windows 10 or a baseline x86_64 CPU. A kit")
    assert set(trial["loaded"]) == set(report["trials"][0]["loaded"])


@pytest.mark.parametrize(
    ("platform", "expected"),
    [
        ("macosx_11_0_arm64", "mac-1.0-py3-none-macosx_11_0_arm64.whl"),
        ("macosx_15_0_x86_64", "mac-1.0-py3-none-macosx_10_9_x86_64.whl"),
        ("win_amd64", "win-1.0-py3-none-win_amd64.whl"),
        ("manylinux_2_28_ppc64le", "power-1.0-py3-none-manylinux2014_ppc64le.whl"),
    ],
)
def test_dependencies_follow_the_targets_markers(platform, expected, tmp_path):
    links = tmp_path / "links"
    make_wheel(links, name="mac", tag="py3-none-macosx_11_0_arm64")
    make_wheel(links, name="mac", tag="py3-none-macosx_10_9_x86_64")
    make_wheel(links, name="win", tag="py3-none-win_amd64")
    make_wheel(links, name="power", tag="py3-none-manylinux2014_ppc64le")
    # Through a second project, as markers are read at every depth.
    markers = ["mac; sys_platform == 'darwin'", "win; os_name == 'nt'", "power; platform_machine == 'ppc64le'"]
    make_wheel(links, name="between", requires=markers)
    make_wheel(links, name="pip", version="999")
    wheel = make_wheel(tmp_path, tag=f"py3-none-{platform}", requires=["between"])
    export(wheel, tmp_path / "kit", "--python", "3.12", env=only_from(links))
    packages = read(tmp_path / "kit/kit.json")["packages"]
    assert packages == {"3.12": ["packages/between-1.0-py3-none-any.whl", f"packages/{expected}"]}


def only_from(links):
    (links / "simple").mkdir(exist_ok=True)
    empty_index = (links / "simple").as_uri()
    return {"PIP_CONFIG_FILE": os.devnull, "PIP_FIND_LINKS": links, "UV_FIND_LINKS": links} | dict.fromkeys(
        ("PIP_INDEX_URL", "UV_DEFAULT_INDEX"), empty_index
    )


def test_a_universal_kit_has_the_packages_of_each_mac(tmp_path):
    wheel = make_wheel(tmp_path, tag="py3-none-macosx_11_0_universal2", requires=["markupsafe==3.0.4"])
    export(wheel, tmp_path / "kit", "--python", THIS_PYTHON)
    kit = read(tmp_path / "kit/kit.json")
    for cpu in ("arm64", "x86_64"):
        (name,) = hardware.packages_for(kit, {"system": "Darwin", "machine": cpu})
        assert name.endswith(f"_{cpu}.whl")
        assert name in kit["files"]


def test_a_python_with_no_wheels_is_left_out(tmp_path):
    links = tmp_path / "links"
    make_wheel(links, name="narrow", tag="cp312-cp312-win_amd64")
    make_wheel(links, name="pip", version="999")
    wheel = make_wheel(tmp_path, tag="py3-none-win_amd64", requires=["narrow"])
    exported = export(wheel, tmp_path / "kit", env=only_from(links))["kit"]
    assert exported["pythons"] == ["3.12"]
    assert "narrow" in exported["left_out"]["3.11"]

    error = export(wheel, tmp_path / "out/kit", "--python", "3.11", env=only_from(links), status=1)["error"]
    assert "No wheels meet the requirements on windows-amd64 with Python 3.11" in error["cause"]
    assert list((tmp_path / "out").iterdir()) == []


@pytest.fixture
def server(tmp_path):
    """An index that has pip."""
    with file_server() as server:
        server.publish(make_wheel(tmp_path / "served", name="pip", version="999"))
        yield server


@pytest.fixture
def packed(server, tmp_path):
    """Export a wheel with `server` as the only index. Gives each Python's wheels, or the error's cause."""
    numbers = itertools.count()
    (tmp_path / "links").mkdir()

    def run(wheel, *options, status=0, **settings):
        kit = tmp_path / f"kit{next(numbers)}"
        env = only_from(tmp_path / "links") | {"UV_DEFAULT_INDEX": f"{server.url}/simple"}
        env |= {"WHEELYARD_CACHE_DIR": tmp_path / "cache", "XDG_CONFIG_HOME": tmp_path / "config"}
        said = export(wheel, kit, *options, status=status, env=env | settings)
        if status:
            return said["error"]["cause"]
        packages = read(kit / "kit.json")["packages"]
        return {python: [Path(name).name for name in names] for python, names in packages.items()}

    return run


def test_requirements_by_url_and_path_hide_the_index(server, packed, tmp_path):
    server.publish(make_wheel(tmp_path, name="far", version="2.0"))
    server.publish(make_wheel(tmp_path, name="user", requires=["far"]))
    server.files["/far-1.0-py3-none-any.whl"] = make_wheel(tmp_path, name="far").read_bytes()
    url = f"{server.url}/far-1.0-py3-none-any.whl"
    near = make_wheel(tmp_path / "near", name="near", requires=[f"far @ {url}"])
    config = f'[tool.wheelyard]\ntest-extras = ["lacking"]\ntest-requires = ["near @ {near}"]\n'
    project = write_files(tmp_path / "settings", {"pyproject.toml": PROJECT + config})
    found = packed(make_wheel(tmp_path, requires=["user"]), "--python", "3.12", "--project", project)
    assert found == {"3.12": [f"{name}-1.0-py3-none-any.whl" for name in ("far", "near", "user")]}

    wheel = make_wheel(tmp_path, requires=[f"far @ {url}#sha256={'0' * 64}"])
    assert "has the SHA-256" in packed(wheel, "--python", "3.12", status=1)


def test_a_dependency_may_need_a_newer_macos(server, packed, tmp_path):
    for major in (13, 14):
        server.publish(make_wheel(tmp_path, name="mac", tag=f"py3-none-macosx_{major}_0_arm64"))
    wheel = make_wheel(tmp_path, tag="py3-none-macosx_11_0_arm64", requires=["mac"])
    assert packed(wheel, "--python", "3.12") == {"3.12": ["mac-1.0-py3-none-macosx_13_0_arm64.whl"]}


def test_a_new_build_is_exported_offline_from_a_warm_cache(server, packed, tmp_path):
    server.publish(make_wheel(tmp_path, name="narrow", tag="cp312-cp312-win_amd64"))
    first, second = (make_wheel(tmp_path, tag="py3-none-win_amd64", requires=["narrow"], version=v) for v in "12")
    assert "the cache lacks" in packed(first, status=3, WHEELYARD_OFFLINE="1")
    online = packed(first)
    server.requests.clear()
    assert packed(second, WHEELYARD_OFFLINE="1") == online == {"3.12": ["narrow-1.0-cp312-cp312-win_amd64.whl"]}
    assert server.requests == []


def test_settings_that_only_uv_reads_hold(server, packed, tmp_path):
    for version in ("1.0", "2.0"):
        server.publish(make_wheel(tmp_path, name="dep", version=version, requires=["demo"]))
    wheel = make_wheel(tmp_path, tag="py3-none-manylinux_2_34_x86_64", requires=["dep"])
    write_files(tmp_path, {"config/uv/uv.toml": 'constraint-dependencies = ["dep<2"]'})
    assert packed(wheel, "--python", "3.12") == {"3.12": ["dep-1.0-py3-none-any.whl"]}

    with file_server() as private:
        private.publish(make_wheel(tmp_path, {"private.py": ""}, name="dep"))
        write_files(tmp_path, {"config/uv/uv.toml": f'[[index]]\nurl = "{private.url}/simple"'})
        assert "not a file that uv would install" in packed(wheel, "--python", "3.12", status=1)


def test_pips_proxy_is_used(server, packed, tmp_path):
    with file_server() as behind:
        server.files = {behind.url + path: data for path, data in server.files.items()}
        settings = {"PIP_PROXY": server.url, "UV_DEFAULT_INDEX": f"{behind.url}/simple", "NO_PROXY": "", "no_proxy": ""}
        assert packed(make_wheel(tmp_path), "--python", "3.12", **settings) == {"3.12": []}
    assert behind.requests == []


def test_a_kit_inside_its_project_takes_no_work_file(server, tmp_path):
    project = write_files(tmp_path / "project", {"pyproject.toml": PROJECT})
    options = ["--python", "3.12", "--project", project, "--command", "ls {project}"]
    export(make_wheel(tmp_path), project / "kit", *options, env=only_from(tmp_path / "served"))
    assert [path.name for path in (project / "kit/project").iterdir()] == ["pyproject.toml"]


def test_a_binary_that_needs_a_driver_loads_only_with_it(tmp_path):
    wheel = make_wheel(tmp_path, {"demo/__init__.py": "", "demo/libgpu.so": library(needs=[DRIVER])}, tag=MANYLINUX)
    kit = tmp_path / "empty folder"
    kit.mkdir()
    export(wheel, kit, "--python", THIS_PYTHON)
    results, _ = run_kit(kit)
    assert (results["loaded"], results["not_loaded"]) == ([], {"demo/libgpu.so": f"it needs a driver ({DRIVER})"})
    (tmp_path / DRIVER).write_bytes(library(soname=DRIVER))
    results, _ = run_kit(kit, env={"LD_LIBRARY_PATH": str(tmp_path)})
    assert (results["loaded"], results["not_loaded"]) == (["demo/libgpu.so"], {})


@pytest.mark.parametrize("pattern", ["packages/demo-*", "packages/pytest-*", "test/tests/*.py"])
def test_a_changed_or_missing_file_fails_the_run(kit, pattern):
    (path,) = kit.glob(pattern)
    path.write_bytes(path.read_bytes() + b"\n")
    results, _ = run_kit(kit, status=1)
    assert f"{path.name} has changed" in results["failure"]
    assert (results["passed"], results["loaded"], results["command"]) == (False, [], None)
    path.unlink()
    assert "The kit lacks" in run_kit(kit, status=1)[0]["failure"]


def test_failing_results_raise_nothing(wheel, tmp_path):
    project = write_files(tmp_path / "settings", {"pyproject.toml": PROJECT})
    export(wheel, tmp_path / "kit", "--project", project, "--command", "echo wrong answer; exit 5")
    run_kit(tmp_path / "kit", status=1)
    before = report_of(wheel)
    shown = wheelyard("test", "--import", tmp_path / "kit/results.json", wheel, status=1).stderr
    assert "exit status 5" in shown
    assert "wrong answer" in shown
    assert report_of(wheel) == before


def test_export_keeps_what_is_in_the_folder(wheel, kit):
    before = snapshot(kit)
    assert "not an empty folder" in export(wheel, kit, status=2)["error"]["cause"]
    assert snapshot(kit) == before
