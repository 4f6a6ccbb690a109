"""`bundle --since`, and its install.py."""

import json
import shutil
import signal
import subprocess
import sys

import pytest

from support.splits import gpu_wheel
from support.wheels import make_wheel
from wheelyard import BadInputError, Progress

KILLED_RUN = """
import os, runpy, sys
left = [int(sys.argv.pop(1))]
def hook(event, arguments):
    if event == "os.rename" and ".wheelyard-install" in str(arguments):
        left[0] -= 1
        if left == [0]:
            os.kill(os.getpid(), 9)
sys.addaudithook(hook)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def install(folder, *options, status=0):
    done = subprocess.run(
        [sys.executable, folder / "install.py", *options], capture_output=True, text=True, check=False
    )
    assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
    return done.stdout + done.stderr


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def unpacked(said):
    return [line.split()[1].partition("-")[0] for line in said.splitlines() if line.startswith("Unpacking")]


@pytest.fixture
def shipped(publish, bundle):
    """A bundle, and an update that changes one wheel and drops another."""
    publish("app", "1.0", "lib", "gone"), publish("lib"), publish("gone")
    old = bundle("app", to="old").folder
    publish("app", "2.0", "lib")
    return old, bundle("app", to="update", since=old / "bundle.json")


def test_an_update_makes_the_old_bundle_the_new_one(shipped, bundle, publish, tmp_path):
    (old, update), env = shipped, tmp_path / "env"
    assert [path.name for path in (update.folder / "wheels").iterdir()] == ["app-2.0-py3-none-any.whl"]
    assert update.unchanged == ("lib-1.0-py3-none-any.whl",)
    install(old, "--venv", env)
    (lib,) = env.glob("lib/*/site-packages/lib/__init__.py")
    before, kept = files_in(old), lib.stat().st_ino
    assert "is whole" in install(update.folder, "--onto", old, "--check")
    assert files_in(old) == before
    assert unpacked(install(update.folder, "--onto", old, "--venv", env)) == ["app"]
    assert lib.stat().st_ino == kept
    assert [path.name for path in env.glob("lib/*/*/app-*")] == ["app-2.0.dist-info"]
    assert files_in(old) == files_in(bundle("app", to="whole").folder)
    lib.unlink()
    assert unpacked(install(update.folder, "--onto", old, "--venv", env)) == ["app", "lib"]
    publish("lib", "2.0")
    second = bundle("app", to="second", since=update.folder)
    assert unpacked(install(second.folder, "--onto", old, "--venv", env)) == ["lib"]


def test_another_base_or_a_damaged_one_changes_nothing(shipped, bundle, tmp_path):
    (old, update), env = shipped, tmp_path / "env"
    other = bundle("lib", to="other").folder
    (old / "wheels/lib-1.0-py3-none-any.whl").write_bytes(b"cut")
    for base, message in ((other, "not the bundle that this update was made against"), (old, "damaged")):
        before = files_in(base)
        assert message in install(update.folder, "--onto", base, "--venv", env, status=1)
        assert files_in(base) == before
    assert "Pass --onto" in install(update.folder, "--venv", env, status=2)
    assert "is not a bundle" in install(update.folder, "--onto", tmp_path / "typo", "--venv", env, status=2)
    assert not env.exists()


def test_an_update_that_was_killed_is_run_again(shipped, bundle, tmp_path):
    (old, update), env = shipped, tmp_path / "env"
    command = [sys.executable, "-c", KILLED_RUN, "8", update.folder / "install.py", "--onto", old, "--venv", env]
    assert subprocess.run(command, env={"TMPDIR": str(tmp_path)}, check=False).returncode == -signal.SIGKILL
    assert not (old / "bundle.json").exists()
    assert unpacked(install(update.folder, "--onto", old, "--venv", env)) == ["app", "lib"]
    assert files_in(old) == files_in(bundle("app", to="whole").folder)


def test_a_wheel_that_carries_bytecode_is_not_reinstalled(public, bundle, tmp_path):
    public.publish(make_wheel(tmp_path / "in", {"demo/a.py": "", "demo/__pycache__/a.cpython-311.pyc": "x"}))
    install(old := bundle("demo", to="old").folder, "--venv", tmp_path / "env")
    assert unpacked(install(bundle("demo", since=old).folder, "--onto", old, "--venv", tmp_path / "env")) == []


def test_an_update_that_is_copied_over_the_old_bundle_installs(shipped, tmp_path):
    old, update = shipped
    shutil.copytree(update.folder, old, dirs_exist_ok=True)
    assert unpacked(install(old, "--venv", tmp_path / "env")) == ["app", "lib"]


def test_a_wheel_is_split_again_only_if_its_source_or_the_gpus_changed(public, bundle, tmp_path):
    class Steps(Progress):
        def step_started(self, job, step):
            steps.append(step)

    steps, record = [], tmp_path / "old/bundle.json"
    public.publish(gpu_wheel(tmp_path / "fat"))
    (split,) = bundle("demo", to="old", gpu="8.6", split=True).wheels
    same = bundle("demo", gpu="8.6", split=True, since=record, progress=Steps())
    assert (same.wheels, same.unchanged, "split" in steps) == ((), (split.path.name,), False)
    assert "1sm75" in bundle("demo", gpu="7.5", split=True, since=record).wheels[0].path.name
    other = gpu_wheel(tmp_path / "private", files={"demo/new.py": ""})
    (changed,) = bundle("demo", index=other.parent, gpu="8.6", split=True, since=record).wheels
    assert changed.path.name == split.path.name
    # The first release recorded no sources.
    first = json.loads(record.read_text())
    del first["made_with"], first["wheels"][0]["source"]
    record.write_text(json.dumps(first))
    assert bundle("demo", gpu="8.6", split=True, since=record).wheels == ()


def test_since_must_be_another_bundles_record(public, bundle, tmp_path):
    public.publish(make_wheel(tmp_path / "in"))
    old = bundle("demo").folder
    (tmp_path / "kit.json").write_text('{"format_version": 1}')
    for since, message in {
        old: "its own base",
        tmp_path / "kit.json": "not a bundle's",
        old / "no": "Cannot read",
    }.items():
        with pytest.raises(BadInputError, match=message):
            bundle("demo", since=since)
