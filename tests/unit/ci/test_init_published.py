"""What `init` takes from a published release. The index is a folder of empty files with published wheels' names."""

import tomllib

import pytest
import yaml

from support.projects import write_files
from support.servers import free_port
from wheelyard import init_project

PYPROJECT = '[project]\nname = "Demo"\nversion = "3.0"\nrequires-python = ">=3.11"\n'
RELEASE = [
    "demo-1.0-cp312-cp312-manylinux_2_28_aarch64.whl",
    "demo-2.0-cp310-cp310-win_amd64.whl",
    "demo-2.0-cp312-cp312-win_amd64.whl",
    "demo-2.0-cp312-cp312-macosx_10_12_x86_64.macosx_11_0_arm64.macosx_10_12_universal2.whl",
    "demo-2.0-cp314-cp314t-musllinux_1_2_x86_64.whl",
    "demo-2.0-cp313-cp313-android_21_arm64_v8a.whl",
    "demo-2.0-pp311-pypy311_pp73-manylinux_2_28_i686.whl",
    "demo-2.0-py3-none-any.whl",
    "demo-2.1rc1-cp315-cp315-win32.whl",
]


@pytest.fixture
def initialised(tmp_path, monkeypatch):
    def run(names, files=None, index=None):
        page = "".join(f'<a href="{name}">{name}</a>' for name in names)
        write_files(tmp_path / "simple", {"demo/index.html": f"<html>{page}</html>"} if names else {"a/index.html": ""})
        monkeypatch.setenv("UV_DEFAULT_INDEX", index or (tmp_path / "simple").as_uri())
        config, workflow = init_project(write_files(tmp_path / "project", files or {"pyproject.toml": PYPROJECT}))
        env = yaml.safe_load(workflow.path.read_text())["env"]
        table = tomllib.loads(config.path.read_text())["tool"]["wheelyard"]
        return table, [env[f"WHEELYARD_{name}"] for name in ("TARGETS", "PYTHONS", "SDIST")], " ".join(config.notes)

    return run


def test_the_last_release_gives_the_targets_and_pythons(initialised):
    table, env, notes = initialised([*RELEASE, "demo-2.0.tar.gz"])
    assert table == {"targets": ["windows-amd64", "musllinux-x86_64", "macos-universal2"], "python": ["3.12", "3.14t"]}
    assert env == [",".join(table["targets"]), "", "yes"]
    assert all(word in notes for word in ("demo 2.0", "android", "linux-i686", "3.10", "pypy3.11"))


@pytest.mark.parametrize(
    ("tag", "pythons"), [("cp39-abi3", ["3.11", "3.12", "3.13", "3.14", "3.15"]), ("py3-none", None)]
)
def test_a_wheel_for_many_pythons(initialised, tag, pythons):
    table, env, _ = initialised([f"demo-2.0-{tag}-win_amd64.whl", "demo-1.0.tar.gz"])
    assert (table.get("python"), env[2]) == (pythons, "")


def test_what_cibuildwheel_now_skips_is_not_written(initialised):
    files = {"pyproject.toml": f'{PYPROJECT}[tool.cibuildwheel]\nskip = ["*musllinux*", "cp314t-*"]\n'}
    assert initialised(RELEASE, files)[0] == {"targets": ["windows-amd64", "macos-universal2"], "python": ["3.12"]}


def test_an_existing_table_is_kept_and_only_the_workflow_follows_the_release(initialised):
    table, env, _ = initialised(RELEASE[:3], {"pyproject.toml": f"{PYPROJECT}[tool.wheelyard]\n"})
    assert (table, env) == ({}, ["windows-amd64", "3.12", ""])


@pytest.mark.parametrize(
    "files",
    [{"setup.py": "setup(\n  name='demo',\n)"}, {"setup.py": "setup()", "setup.cfg": "[metadata]\nname = demo"}],
)
def test_the_name_may_be_in_setuptools_files(initialised, files):
    assert initialised(RELEASE[:1], files)[0]["targets"] == ["linux-aarch64"]


@pytest.mark.parametrize("why", ["is not on", "no native wheel", "WHEELYARD_OFFLINE", "Cannot read"])
def test_with_no_release_the_workflow_builds_the_main_targets(initialised, monkeypatch, why):
    monkeypatch.setenv("WHEELYARD_OFFLINE", "1") if "OFFLINE" in why else None
    names = {"is not on": [], "no native wheel": ["demo-1.0-py3-none-any.whl", "demo-1.0.tar.gz"]}.get(why, RELEASE)
    down = {"index": f"http://127.0.0.1:{free_port()}/simple"} if "Cannot" in why else {}
    table, env, notes = initialised(names, **down)
    assert (table, env) == ({}, ["all", "all", "yes"])
    assert why in notes
