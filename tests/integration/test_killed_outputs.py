"""A bundle or a split that is killed, or made twice at once, is the old or the new one. A rerun leaves no litter."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.kills import killed_at_each_step
from support.machine import WHEELYARD
from support.splits import contents, gpu_wheel
from support.wheels import make_wheel
from wheelyard import Progress, bundle_packages, split_wheels
from wheelyard.staged_folder import staged_folder


def shown(folder):
    """Of a report, the hash that it gives: its times vary."""
    files = {name: folder / name for name in contents(folder) if not name.startswith(".")}
    return {
        name: json.loads(path.read_bytes())["sha256"] if name.endswith(".report.json") else path.read_bytes()
        for name, path in files.items()
        if path.is_file()
    }


@pytest.fixture
def out(tmp_path):
    (tmp_path / "place").mkdir()
    return tmp_path / "place/out"


@pytest.fixture(params=["bundle", "split"])
def make(request, tmp_path):
    """Version 0 or 1 of an output. Both have a file of one name and other bytes."""
    for version in (0, 1):
        folder = tmp_path / str(version)
        gpu_wheel(folder, files={"demo/version": str(version)}, requires=[f"dep{version}"])
        make_wheel(folder, name=f"dep{version}")

    def bundle(version, output):
        bundle_packages(["demo"], output, index=tmp_path / str(version), target="linux-x86_64")

    def split(version, output):
        split_wheels(tmp_path.glob(f"{version}/demo*"), output, architectures=["7.5,8.6"])

    return {"bundle": bundle, "split": split}[request.param]


@pytest.mark.parametrize("case", ["new", "replaced", "working folder"])
def test_a_kill_at_any_step(make, out, tmp_path, monkeypatch, case):
    for version, name in enumerate(["old", "new"]):
        make(version, tmp_path / name)
        if case != "new":
            (tmp_path / name / "mine").mkdir()
            (tmp_path / name / "mine/notes.txt").write_text("mine")
    old, new = {} if case == "new" else shown(tmp_path / "old"), shown(tmp_path / "new")

    def prepare():
        shutil.rmtree(out, ignore_errors=True)
        if old:
            shutil.copytree(tmp_path / "old", out)
        if case == "working folder":
            monkeypatch.chdir(out)

    for _ in killed_at_each_step(prepare, lambda: make(1, out), out.parent):
        left = shown(out)
        if case == "working folder":
            assert left.items() <= old.items() or left.items() <= new.items()
            with pytest.raises(ZeroDivisionError), staged_folder(out, Progress(), "test"):
                raise ZeroDivisionError
            left = shown(out)
        assert left in (old, new)
        make(1, out)
        assert (shown(out), contents(out), [*out.parent.iterdir()]) == (new, contents(tmp_path / "new"), [out])


@pytest.mark.parametrize("exists", [False, True])
def test_a_second_bundle_waits_for_the_first(out, tmp_path, exists):
    make_wheel(tmp_path / "index")
    options = ["--index", tmp_path / "index", "--target", "linux-x86_64", "-o", out]
    bundle_packages(["demo"], tmp_path / "first", index=make_wheel(tmp_path / "other", version="2").parent, gpu="none")
    if exists:
        out.mkdir()
    with staged_folder(out, Progress(), "test") as new:
        shutil.copytree(tmp_path / "first", new, dirs_exist_ok=True)
        second = subprocess.Popen([*WHEELYARD, "bundle", "demo", *options], stderr=subprocess.PIPE, text=True)
        said = second.stderr.readline()
    second.communicate()
    assert (second.returncode, "waiting for another run" in said) == (0, True)
    made = ["bundle.json", "install.py", "pylock.toml", "wheels", "wheels/demo-1.0-py3-none-any.whl"]
    assert contents(out.parent) == ["out", *(f"out/{name}" for name in made)]


def test_the_folder_stays_itself_and_keeps_what_others_write_meanwhile(out, monkeypatch):
    out.mkdir()
    before, rename = out.stat(), Path.rename

    def write_then_rename(path, target):
        (out / "theirs").write_text("theirs")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", write_then_rename)
    with staged_folder(out, Progress(), "test") as new:
        (new / "ours").write_text("ours")
    assert (shown(out), os.path.samestat(before, out.stat())) == ({"ours": b"ours", "theirs": b"theirs"}, True)
