"""Real builds on a cache that is damaged, full, or pruned meanwhile."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.machine import CHECKOUT, WHEELYARD, wheelyard
from support.projects import CHECK_ANSWER, build, extension_project, write_files
from support.wheels import make_wheel
from wheelyard.cache import Cache
from wheelyard.cache.upkeep import KINDS
from wheelyard.platforms.targets import BUILD_MACHINE
from wheelyard.toolchain.compilers.gcc.installed import install_gcc
from wheelyard.workspace import open_workspace

SHARED = Cache.from_environment().root
STARTED = time.time()
TINY = CHECKOUT / "tests/samples/tiny"


@pytest.fixture(scope="module")
def warm(tmp_path_factory):
    """A cache that has served one build. It borrows the compiler and the emulator, which are slow to fetch."""
    folder = tmp_path_factory.mktemp("warm")
    root = folder / "cache"
    # Or what is borrowed would be taken for the user's own files.
    (root / "locks").mkdir(parents=True)
    with open_workspace("tests") as workspace:
        gcc = install_gcc(workspace, BUILD_MACHINE).root
    shutil.copytree(gcc, root / gcc.relative_to(SHARED), symlinks=True)
    for name in ("tools", "debian"):
        (root / name).symlink_to(Cache.from_environment().folder(name))
    build(extension_project(folder / "project"), folder / "out", env={"WHEELYARD_CACHE_DIR": root})
    return root


@pytest.fixture
def run(warm, tmp_path):
    def run(*arguments, status=0):
        return wheelyard(*arguments, env={"WHEELYARD_CACHE_DIR": warm}, cwd=tmp_path, status=status)

    return run


def test_every_folder_that_commands_have_made_is_one_that_prune_knows(warm):
    # Another version of wheelyard may have used the shared cache before this run.
    shared = [path for path in SHARED.glob("[!.]*") if path.stat().st_mtime > STARTED]
    made = {path.name for path in [*warm.glob("[!.]*"), *shared]}
    assert made - KINDS.keys() == {"locks", "leases"}


@pytest.mark.parametrize(
    "pattern",
    ["conda/python-*/include/python3.*/object.h", "build-environments/*/lib/python*/*/setuptools/build_meta.py"],
    ids=["Python", "backend"],
)
def test_a_deleted_file_is_found_by_verify_and_mended_by_a_build(warm, run, tmp_path, pattern):
    deleted = next(warm.glob(pattern))
    deleted.unlink()
    entry = "/".join(deleted.relative_to(warm).parts[:2])
    assert f"wheelyard cache prune {entry}\n" in run("cache", "verify", status=1).stderr
    assert f"{entry} must be made again" in run("build", extension_project(tmp_path)).stderr
    assert ", 0 damaged" in run("cache", "verify").stdout


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("")], ids=["deleted", "emptied"])
def test_a_package_that_is_damaged_in_uvs_folder_is_fetched_again(tmp_path, damage):
    wheel = make_wheel(tmp_path, {"private.py": "VALUE = 1"}, name="private", tag="py3-none-any")
    env = {"WHEELYARD_CACHE_DIR": tmp_path / "cache"}
    wheelyard("publish", wheel, "--index", tmp_path / "index")

    def installed(name):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / name], check=True)
        options = ["--index", tmp_path / "index", "--gpu", "none", "--into", tmp_path / name / "bin/python"]
        wheelyard("install", "private", *options, env=env)
        return [path.read_text() for path in (tmp_path / name).glob("lib/*/site-packages/private.py")]

    installed("first")
    damage(*tmp_path.glob("cache/uv/archive-v*/*/private.py"))
    assert "uv: private's private.py" in wheelyard("cache", "verify", env=env, status=1).stdout
    assert installed("second") == ["VALUE = 1"]
    wheelyard("cache", "verify", env=env)


def test_uvs_settings_may_add_to_its_list_of_pins(warm, tmp_path):
    settings = "[pip]\ngenerate-hashes = true\nemit-index-url = true\nemit-index-annotation = true\n"
    env = {"WHEELYARD_CACHE_DIR": warm, "UV_CONFIG_FILE": write_files(tmp_path, {"uv.toml": settings}) / "uv.toml"}
    wheelyard("cache", "prune", "build-environments", env=env)
    build(extension_project(tmp_path / "project"), tmp_path / "out", "--no-test", env=env)


RECIPE = """\
from conan import ConanFile
from conan.tools.files import save

class Recipe(ConanFile):
    name, version = "notes", "1.0"

    def package(self):
        save(self, f"{self.package_folder}/licenses/LICENSE", "Do as you please.")
"""


def test_a_conan_package_that_has_lost_its_licence_is_not_used(warm, run, tmp_path):
    config = 'conan.requires = ["notes/1.0"]\nconan.recipes = ["recipe"]\n'
    run("build", extension_project(tmp_path, config=config, files={"recipe/conanfile.py": RECIPE}), "--no-test")
    (licence,) = warm.glob("conan/home/p/b/notes*/p/licenses/LICENSE")
    licence.unlink()
    said = run("build", "--no-test", "--no-cache", status=3).stderr
    assert "licenses/LICENSE is missing.\nRun `wheelyard cache prune conan`" in said


def test_pruning_everything_beside_a_build_leaves_what_it_uses(warm, run, tmp_path):
    waits = f"touch {tmp_path}/started; until [ -e {tmp_path}/pruned ]; do sleep 0.1; done"
    project = extension_project(tmp_path / "project", config=f'{CHECK_ANSWER}before-build = "{waits}"\n')
    env = os.environ | {"WHEELYARD_CACHE_DIR": str(warm)}
    with subprocess.Popen([*WHEELYARD, "build", project, "-o", tmp_path / "out"], env=env) as building:
        try:
            while building.poll() is None and not (tmp_path / "started").exists():
                time.sleep(0.1)
            pruned = json.loads(run("cache", "prune", "--max-size", "0", "--json").stdout)
        finally:
            (tmp_path / "pruned").touch()
    assert building.returncode == 0
    assert "jobs-v1" in {entry["kind"] for entry in pruned["removed"]}
    assert {"work", "conda", "toolchains", "uv"} <= {entry["kind"] for entry in pruned["left"]}
    assert json.loads(run("cache", "prune", "--max-size", "0", "--json").stdout)["left"] == []


def on_a_small_disk(folder, size, *arguments, env=None):
    """The error of a command for which `folder` is a disk of its own."""
    private = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*private, "true"], check=False).returncode:
        pytest.skip("needs user namespaces, to mount a small disk")
    folder.mkdir()
    script = f'mount -t tmpfs -o size={size} none "$0" && exec "$@"'
    command = [*private, "sh", "-c", script, folder, *WHEELYARD, *arguments, "--json"]
    done = subprocess.run(command, env=os.environ | (env or {}), capture_output=True, text=True, check=False)
    assert done.returncode == 1, done.stderr
    data = json.loads(done.stdout)
    return data.get("error") or data["results"][0]["error"]


def test_a_full_output_folder_is_named(tmp_path):
    project, output = extension_project(tmp_path / "project"), tmp_path / "out"
    error = on_a_small_disk(output, "4k", "build", project, "--no-test", "-o", output)
    assert error["cause"].startswith(f"Cannot write {output}/")
    assert "no space is left" in error["cause"]


@pytest.mark.parametrize("size", ["4k", "64k", "8m"])
def test_a_full_cache_is_named(tmp_path, size):
    cache = tmp_path / "cache"
    error = on_a_small_disk(cache, size, "build", TINY, "-o", tmp_path / "out", env={"WHEELYARD_CACHE_DIR": str(cache)})
    assert error["cause"] == f"Cannot write {cache}: no space is left on its disk."
    assert "wheelyard cache prune" in error["mend"]


def test_a_kits_full_folder_is_named(tmp_path):
    wheel, kit = make_wheel(tmp_path, tag="py3-none-any"), tmp_path / "kit"
    error = on_a_small_disk(kit, "64k", "test", wheel, "--python", "3.11", "--export", kit)
    assert error["cause"].startswith(f"Cannot write {kit}: no space is left on its disk.")


def test_a_full_temporary_folder_is_named(tmp_path):
    project = extension_project(tmp_path / "project", files={"large": "x" * 100_000})
    sdist, temporary = shutil.make_archive(tmp_path / "sdist", "gztar", project), tmp_path / "temporary"
    error = on_a_small_disk(temporary, "64k", "plan", sdist, env={"TMPDIR": str(temporary)})
    assert error["cause"].startswith(f"Cannot write {temporary}/")
    assert "TMPDIR" in error["mend"]
