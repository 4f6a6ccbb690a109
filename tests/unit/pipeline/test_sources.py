import shutil
import subprocess

import pytest

from support.machine import needs
from support.projects import write_files
from wheelyard.build.sources import copy_sources


@pytest.fixture
def copy(tmp_path_factory):
    return lambda project, *leave_out: copy_sources(project, tmp_path_factory.mktemp("copy"), leave_out=leave_out)


def test_generated_folders_stay_behind(tmp_path, copy):
    kept = ["setup.py", "src/build/tool.c"]
    generated = ["env/pyvenv.cfg", "b/CMakeCache.txt", "build/bdist.linux/x", "src/__pycache__/x", "wheels/x.whl"]
    write_files(tmp_path, dict.fromkeys(kept + generated, ""))
    folder = copy(tmp_path, tmp_path / "wheels").folder
    assert sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()) == kept


def test_digest_follows_content_and_not_place(tmp_path, copy):
    texts = {"a": "1", "b": "1", "c": "2"}
    a, b, c = (copy(write_files(tmp_path / name, {"x.c": text})).sha256 for name, text in texts.items())
    assert a == b != c


def test_writing_through_a_link_stays_in_the_copy(tmp_path, copy):
    write_files(tmp_path, {"real": "old"})
    (tmp_path / "link").symlink_to(tmp_path / "real")
    folder = copy(tmp_path).folder
    (folder / "link").write_text("new")
    assert ((tmp_path / "real").read_text(), (folder / "real").read_text()) == ("old", "new")


def test_tracked_files_around_the_project_come_too(tmp_path, copy):
    needs(shutil.which("git"), "git")
    write_files(tmp_path, {"CMakeLists.txt": "", "python/setup.py": ""})
    for arguments in (["init"], ["add", "."]):
        subprocess.run(["git", "-C", tmp_path, *arguments], check=True)
    write_files(tmp_path, {"untracked": "", "python/new.c": ""})
    folder = copy(tmp_path / "python").folder
    assert {path.name for path in folder.iterdir()} == {"setup.py", "new.c"}
    assert {path.name for path in folder.parent.iterdir()} == {".git", "CMakeLists.txt", "python"}


def test_pyproject_loses_its_byte_order_mark(tmp_path, copy):
    write_files(tmp_path, {"pyproject.toml": "\ufeff[project]\n"})
    assert (copy(tmp_path).folder / "pyproject.toml").read_bytes() == b"[project]\n"
