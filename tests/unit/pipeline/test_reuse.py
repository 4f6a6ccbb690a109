"""Each kind of input is in a job's key, so that a change of it builds again."""

import os
import shutil
from dataclasses import replace

import pytest

import wheelyard
from support.machine import needs
from support.projects import extension_project, git, write_files
from support.wheels import make_wheel
from wheelyard.builders.interface import BuildOptions
from wheelyard.errors import BadInputError
from wheelyard.pipeline.plan import plan_jobs
from wheelyard.pipeline.reuse import key as job_key
from wheelyard.pipeline.reuse.store import evict
from wheelyard.project.model import open_project
from wheelyard.toolchain.compilers.compile_cache import REMOTE_VARIABLE, remote_store
from wheelyard.wheel import WheelReader, repack
from wheelyard.workspace import open_workspace


def key_of(folder, *, target="linux-x86_64", python="3.11", common=None, **changes):
    options = BuildOptions(output=folder / "wheels", test=True, require_run=False, max_size=None, epoch=1)
    with open_project(folder) as project, open_workspace("tests") as workspace:
        (job,) = plan_jobs(project, [target], [python])
        return job_key.job_key(workspace, project, job, replace(options, **changes), common, [])


def append(path, text="\n"):
    path.write_text(path.read_text() + text)


@pytest.fixture
def project(tmp_path):
    write_files(
        tmp_path,
        {
            "repository/around.h": "",
            "repository/.gitignore": "ignored.txt",
            "linked/a.h": "",
            "recipe/conanfile.py": "",
        },
    )
    folder = extension_project(tmp_path / "repository/project", config='conan.recipes = ["../../recipe"]\n')
    (folder / "link").symlink_to(tmp_path / "linked")
    git(folder.parent, "init", "add .", "commit -m First")
    return folder


CHANGES = {
    "source": lambda project: append(project / "native.c"),
    "new file": lambda project: (project / "new.h").touch(),
    "new folder": lambda project: (project / "plugins").mkdir(),
    "new around": lambda project: (project / "../new.c").touch(),
    "in node_modules": lambda project: write_files(project, {"demo/node_modules/chart.js": ""}),
    "mode": lambda project: (project / "setup.py").chmod(0o755),
    "linked folder": lambda project: append(project / "link/a.h"),
    "tracked around": lambda project: append(project / "../around.h"),
    "remote": lambda project: git(project, "remote add origin elsewhere"),
    "tag": lambda project: git(project, "tag v2"),
    "commit": lambda project: git(project, "commit -m Second --allow-empty"),
    "config": lambda project: append(project / "pyproject.toml", 'environment.A = "1"'),
    "recipe": lambda project: append(project / "../../recipe/conanfile.py"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_file_changes_the_key(project, change):
    # git's status then stays the same through an edit.
    for name in ("native.c", "../around.h", "pyproject.toml", "setup.py"):
        append(project / name)
    before = key_of(project)
    CHANGES[change](project)
    assert key_of(project) != before


def test_each_setting_has_its_own_key(project, monkeypatch):
    settings = [{}, {"test": False}, {"epoch": 2}, {"python": "3.12"}, {"target": "aarch64"}]
    keys = [key_of(project, **each) for each in [*settings, {"common": project / "setup.py"}]]
    monkeypatch.setenv("DEMO_FEATURE", "1")
    assert len({*keys, key_of(project)}) == len(keys) + 1


def test_times_outputs_and_the_terminal_leave_the_key(project, monkeypatch):
    before = key_of(project)
    os.utime(project / "native.c", (1, 1))
    write_files(project, {"wheels/demo.whl": "", "demo/__pycache__/a.pyc": "", "../ignored.txt": ""})
    monkeypatch.setenv("TERM", "another")
    assert key_of(project, max_size=1, require_run=True) == before


def test_wheelyards_pins_are_in_the_key(project, tmp_path, monkeypatch):
    copy = shutil.copytree(wheelyard.__path__[0], tmp_path / "wheelyard", ignore=shutil.ignore_patterns("*.pyc"))
    monkeypatch.setattr(job_key, "PACKAGE", copy)
    monkeypatch.setattr(job_key, "tools_key", job_key.tools_key.__wrapped__)
    before = key_of(project)
    append(copy / "toolchain/fetch/conda_pins.toml")
    assert key_of(project) != before


def test_the_users_compiler_is_in_the_key(project, tmp_path):
    needs(shutil.which("gcc"), "gcc")
    compiler = write_files(tmp_path, {"cc": '#!/bin/sh\nexec gcc "$@"'}) / "cc"
    compiler.chmod(0o755)
    append(project / "pyproject.toml", f'compilers.linux-x86_64.cc = "{compiler}"')
    before = key_of(project)
    append(compiler, " -O1")
    assert key_of(project) != before


@pytest.mark.parametrize(("max_bytes", "max_entries"), [(25, 9), (99, 2)])
def test_the_store_keeps_the_newest_that_fit(tmp_path, max_bytes, max_entries):
    for age, name in enumerate("cab"):
        os.utime(write_files(tmp_path / name, {"wheel": "0123456789"}), (9 - age, 9 - age))
    evict(tmp_path, max_bytes, max_entries)
    assert {path.name for path in tmp_path.iterdir()} == {"c", "a"}


def test_an_unknown_store_is_refused_and_not_shown(monkeypatch):
    monkeypatch.setenv(REMOTE_VARIABLE, "s3://user:secret@bucket")
    with pytest.raises(BadInputError, match=REMOTE_VARIABLE) as caught:
        remote_store()
    assert "secret" not in str(caught.value)


def test_an_earlier_wheel_never_changes_the_packed_bytes(tmp_path):
    large = b"".join(b"%d" % (number * number) for number in range(200_000))
    old = make_wheel(tmp_path / "old", {"same": large, "edited": large})
    new = make_wheel(tmp_path / "new", {"same": large, "edited": large[:-1] + b"x", "added": large})
    repack(old, old, epoch=10**9)
    repack(new, plain := tmp_path / new.name, epoch=2 * 10**9)
    with WheelReader(old) as earlier:
        repack(new, new, epoch=2 * 10**9, earlier=earlier)
    assert new.read_bytes() == plain.read_bytes()
