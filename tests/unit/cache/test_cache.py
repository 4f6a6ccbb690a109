import json
import os
import re
import shutil
import subprocess
import sys
import time

import pytest

from support.machine import wheelyard
from support.projects import write_files
from wheelyard.cache import Cache
from wheelyard.cache.contents import CONTENTS_FILE, NO_RECORD
from wheelyard.errors import MissingPrerequisiteError
from wheelyard.workspace import open_workspace


def test_failed_fill_leaves_nothing_and_a_whole_entry_is_kept(tmp_path):
    def fail(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    cache = Cache(root=tmp_path)
    with pytest.raises(KeyboardInterrupt):
        cache.entry("tools/a", fail)
    assert list((tmp_path / "tools").iterdir()) == []
    cache.entry("tools/a", lambda folder: (folder / "whole").touch())
    assert [path.name for path in cache.entry("tools/a", fail).glob("[!.]*")] == ["whole"]


def test_unwritable_cache_names_the_variable(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(MissingPrerequisiteError, match="WHEELYARD_CACHE_DIR"):
        Cache(root=tmp_path / "file").folder("work")


@pytest.mark.parametrize(("text", "offline"), [("1", True), ("true", True), ("0", False), ("No", False), ("", False)])
def test_offline_spellings(monkeypatch, text, offline):
    monkeypatch.setenv("WHEELYARD_OFFLINE", text)
    assert Cache.from_environment().offline is offline


def fill_tool(folder):
    write_files(folder, {"bin/tool": "program", "lib/a.h": "header", "lib/__pycache__/a.pyc": ""})
    (folder / "bin/tool").chmod(0o755)
    (folder / "bin/alias").symlink_to("tool")


def change_in_place(path, *, seconds_later):
    modified = path.stat().st_mtime + seconds_later
    path.write_text(path.read_text().upper())
    os.utime(path, (modified, modified))


DAMAGE = {
    "lib/a.h is missing": lambda entry: (entry / "lib/a.h").unlink(),
    "bin/alias is missing": lambda entry: (entry / "bin/alias").unlink(),
    "bin/tool has changed": lambda entry: (entry / "bin/tool").chmod(0o644),
    "lib/a.h has changed": lambda entry: change_in_place(entry / "lib/a.h", seconds_later=5),
    NO_RECORD: lambda entry: (entry / CONTENTS_FILE).unlink(),
    f"{CONTENTS_FILE} has changed": lambda entry: (entry / CONTENTS_FILE).write_text(""),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_made_again_on_use(tmp_path, damage):
    DAMAGE[damage](Cache(root=tmp_path).entry("tools/a", fill_tool))
    said = []
    entry = Cache(root=tmp_path).entry("tools/a", fill_tool, on_damage=said.append)
    assert said == [damage]
    assert (entry / "lib/a.h").read_text() == "header"
    assert os.access(entry / "bin/alias", os.X_OK)


def test_new_times_and_bytecode_are_no_damage(tmp_path):
    entry = Cache(root=tmp_path).entry("tools/a", fill_tool)
    os.utime(entry / "lib/a.h", (1, 1))
    (entry / "lib/__pycache__/a.pyc").write_text("again")
    assert Cache(root=tmp_path).entry("tools/a", pytest.fail) == entry


def test_offline_a_damaged_download_is_named_and_kept(tmp_path, monkeypatch):
    entry = Cache(root=tmp_path).entry("tools/a", fill_tool)
    (entry / "lib/a.h").unlink()
    monkeypatch.setenv("WHEELYARD_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("WHEELYARD_OFFLINE", "1")
    with open_workspace("tests") as workspace, pytest.raises(MissingPrerequisiteError, match="tools/a is damaged"):
        workspace.downloaded("tools/a", "the tool", pytest.fail)
    assert (entry / "bin/tool").exists()


@pytest.fixture
def cache(tmp_path):
    """Runs `wheelyard cache` on entries of 1000 bytes, last used so many days ago. None of them has a record."""
    ages = {"tools/old": 40, "uv": 20, "conda/recent": 5, "work/failed": 1, "objects-v1/a": 0, "conda/.a.0f.partial": 0}
    for name, days in ages.items():
        os.utime(write_files(tmp_path / name, {"file": "x" * 1000}), (time.time() - days * 24 * 3600,) * 2)
    write_files(tmp_path, {"locks/a": ""})

    def run(*arguments, status=0):
        return json.loads(
            wheelyard("cache", *arguments, "--json", env={"WHEELYARD_CACHE_DIR": tmp_path}, status=status).stdout
        )

    return run


def names(entries):
    return {entry["name"] for entry in entries}


def test_list(cache, tmp_path):
    os.link(tmp_path / "uv/file", tmp_path / "objects-v1/a/linked")
    listed = cache("list")
    assert listed["size"] == 6000
    assert [(each["name"], each["size"]) for each in listed["entries"][:2]] == [("tools/old", 1000), ("uv", 500)]
    shown = wheelyard("cache", "list", env={"WHEELYARD_CACHE_DIR": tmp_path}).stdout
    assert re.search(r"(?m)^conda +2 +2\.0 kB ", shown)


@pytest.mark.parametrize(
    ("arguments", "left"),
    [
        ([], {"uv", "conda/recent", "work/failed"}),
        (["--older-than", "3"], {"work/failed"}),
        (["--older-than", "0"], set()),
        (["--max-size", "2500"], {"conda/recent", "work/failed"}),
        (["--max-size", "1GB"], {"tools/old", "uv", "conda/recent", "work/failed"}),
        (["conda", "tools/old", "objects-v1"], {"uv", "work/failed"}),
    ],
)
def test_prune(cache, tmp_path, arguments, left):
    before = names(cache("list")["entries"])
    assert names(cache("prune", "--dry-run", *arguments)["removed"]) == before - left
    assert names(cache("prune", *arguments)["removed"]) == before - left
    assert {name for name in before if (tmp_path / name).exists()} == left == names(cache("list")["entries"])


@pytest.mark.parametrize("name", ["locks", "tools/absent", "..", "tools/../locks", "/"])
def test_prune_takes_only_the_names_of_entries(cache, name):
    assert "has no entry" in cache("prune", name, status=2)["error"]["cause"]


def test_a_folder_that_is_no_cache_is_left_alone(cache, tmp_path):
    shutil.rmtree(tmp_path / "locks")
    assert cache("prune", "--older-than", "0")["removed"] == []


@pytest.mark.parametrize("made_by_the_first_release", [False, True])
def test_the_users_files_in_the_same_folder_are_never_pruned(tmp_path, made_by_the_first_release):
    own = {"tools/release.sh": "", "downloads/thesis.pdf": "", "uv/file": ""}
    write_files(tmp_path, own | ({"locks/a": "", "fontconfig/a": ""} if made_by_the_first_release else {}))
    program = "from wheelyard.cache import Cache; Cache.from_environment().entry('tools/ours', lambda _: None)"
    subprocess.run([sys.executable, "-c", program], env=os.environ | {"WHEELYARD_CACHE_DIR": str(tmp_path)}, check=True)
    said = wheelyard("cache", "prune", "--older-than", "0", env={"WHEELYARD_CACHE_DIR": tmp_path}).stderr
    assert "a folder of its own" in said
    assert [name for name in [*own, "tools/ours"] if (tmp_path / name).exists()] == [*own]


@pytest.mark.parametrize("offline", [False, True])
def test_an_entry_with_no_record_serves_while_it_cannot_be_made_again(tmp_path, offline):
    def no_network(_folder):
        assert not offline
        raise MissingPrerequisiteError("Cannot download it.")

    write_files(tmp_path, {"tools/a/file": "old"})
    assert (Cache(root=tmp_path, offline=offline).entry("tools/a", no_network) / "file").read_text() == "old"


def test_use_makes_an_entry_recent_and_holds_it_until_its_process_dies(cache, tmp_path):
    program = "from wheelyard.cache import Cache; Cache.from_environment().folder('tools/old'); print(); input()"
    env = os.environ | {"WHEELYARD_CACHE_DIR": str(tmp_path)}
    with subprocess.Popen(
        [sys.executable, "-uc", program], env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as user:
        user.stdout.readline()
        assert names(cache("prune", "--older-than", "0")["left"]) == {"tools/old"}
        user.kill()
    assert names(cache("prune")["left"]) == {"tools/old"}
    assert names(cache("prune", "--older-than", "0")["removed"]) == {"tools/old"}


def test_verify_reads_every_byte_and_changes_nothing(cache, tmp_path):
    for name in ("tools/whole", "tools/rotten"):
        Cache(root=tmp_path).entry(name, fill_tool)
    assert {each["state"] for each in cache("verify")["entries"]} == {"whole", "unchecked"}
    change_in_place(tmp_path / "tools/rotten/lib/a.h", seconds_later=0)
    found = {each["name"]: (each["state"], each["damage"]) for each in cache("verify", "tools", status=1)["entries"]}
    assert found == {
        "tools/old": ("unchecked", None),
        "tools/whole": ("whole", None),
        "tools/rotten": ("damaged", "lib/a.h has changed"),
    }
    assert (tmp_path / "tools/rotten/lib/a.h").read_text() == "HEADER"
