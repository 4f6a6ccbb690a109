"""`-r`. The lock files are uv's and pip's own work, against a loopback index."""

import hashlib
import json
import subprocess
import sys
import tomllib
import venv

import pytest
from uv import find_uv_bin

from support.splits import gpu_wheel
from support.wheels import make_wheel
from wheelyard import BadInputError, CheckFailedError, install_packages, publish_wheels, split_wheels

PROJECT = """
[project]
name = "mine"
version = "1"
requires-python = ">=3.11"
dependencies = {}
optional-dependencies.more = ["unused"]
[dependency-groups]
dev = ["unused"]
"""
EXPORTS = {
    "uv.lock": ["lock"],
    "pylock.toml": ["export", "--no-dev", "-o", "pylock.toml"],
    "requirements.txt": ["export", "--no-dev", "-o", "requirements.txt"],
}


def pins(made):
    return ["-".join(wheel.path.name.split("-")[:2]) for wheel in made.wheels]


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.fixture
def saved(tmp_path):
    def save(text, name="requirements.txt", **options):
        (path := tmp_path / "project" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, **options)
        return path

    return save


@pytest.fixture
def lock(public, saved):
    def run(name, *dependencies, options=()):
        folder = saved(PROJECT.format(json.dumps(dependencies)), "pyproject.toml").parent
        command = [find_uv_bin(), *EXPORTS[name], "-q", "--no-cache", "--python", sys.executable, *options]
        subprocess.run(command, cwd=folder, check=True)
        (folder / "pyproject.toml").unlink()
        return folder / name

    return run


@pytest.fixture
def app(publish):
    publish("app", "1.0", "lib", "win; os_name == 'nt'", "fast; extra == 'x'", fields=["Provides-Extra: x"])
    return {name: publish(name) for name in ("lib", "win", "fast", "unused")}


@pytest.fixture
def environment(tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    return tmp_path / "env"


def installed(environment):
    return sorted(path.stem for path in environment.glob("lib/*/site-packages/*.dist-info"))


@pytest.mark.parametrize("name", EXPORTS)
def test_locked_versions_are_kept_for_each_machine(app, publish, lock, bundle, environment, name):
    file = lock(name, "app[x]")
    publish("lib", "2.0")
    publish("lib", "1.0", tag="cp311-none-any")
    made = bundle(files=[file], target="windows")
    assert (pins(made), made.notes) == (["app-1.0", "fast-1.0", "lib-1.0", "win-1.0"], ())
    assert sha256(made.wheels[2].path) == sha256(app["lib"])
    assert pins(bundle(files=[file])) == ["app-1.0", "fast-1.0", "lib-1.0"]
    install_packages([], files=[file], into=environment)
    assert installed(environment) == ["app-1.0", "fast-1.0", "lib-1.0"]
    assert "py3-none-any" in next(environment.glob("lib/*/*/lib-1.0.dist-info/WHEEL")).read_text()


@pytest.mark.parametrize("name", EXPORTS)
@pytest.mark.parametrize("where", ["public", "folder", "published"])
def test_other_bytes_under_a_locked_name_are_refused(app, lock, bundle, public, environment, tmp_path, name, where):
    file, other = lock(name, "lib"), make_wheel(tmp_path / "folder", {"lib.py": "other"}, name="lib")
    if where == "public":
        del public.files["/simple/lib/"]
        public.publish(other)
    elif where == "published":
        publish_wheels([other], tmp_path / where)
    index = None if where == "public" else tmp_path / where
    with pytest.raises(CheckFailedError, match=f"(no hash in|as) .*{name}"):
        bundle(files=[file], index=index)
    with pytest.raises(CheckFailedError, match=f"(no hash in|as) .*{name}"):
        install_packages([], index, files=[file], into=environment)
    assert installed(environment) == []


def test_a_locks_dead_url_is_made_good_by_a_configured_index(app, lock, bundle):
    file = lock("uv.lock", "lib")
    file.write_text(file.read_text().replace("/files/", "/gone/"))
    assert sha256(bundle(files=file).wheels[0].path) == sha256(app["lib"])


def test_a_lock_that_forks_and_has_local_files(app, publish, lock, bundle, tmp_path):
    publish("lib", "2.0"), publish("near", to=tmp_path / "project/wheels")
    forks = ["lib<2; os_name == 'nt'", "lib>=2; os_name != 'nt'"]
    file = lock("uv.lock", *forks, "near", options=["--find-links", "wheels"])
    assert pins(bundle(files=[file], target="windows")) == ["lib-1.0", "near-1.0"]
    assert pins(bundle(files=[file])) == ["lib-2.0", "near-1.0"]


def test_pips_lock_of_this_machine_lacks_what_windows_needs(app, public, bundle, tmp_path):
    file = tmp_path / "pylock.toml"
    pip = [sys.executable, "-m", "pip", "lock", "-q", "--no-cache-dir", "-i", f"{public.url}/simple", "-o", file, "app"]
    subprocess.run(pip, check=True)
    with pytest.raises(CheckFailedError, match=r"win, which app 1\.0 needs"):
        bundle(files=[file], target="windows")
    made = bundle("win", files=[file], target="windows")
    assert pins(made) == ["app-1.0", "lib-1.0", "win-1.0"]
    assert made.notes == ("No hash is locked for win-1.0-py3-none-any.whl, so the index is trusted for that.",)
    assert pins(bundle(files=[file], target="windows", exclude=["win", "lib"])) == ["app-1.0"]


def test_a_bundles_own_lock_is_for_its_machine_alone(app, bundle, public):
    file = bundle("app").folder / "pylock.toml"
    public.files.clear()
    assert pins(bundle(files=[file], to="again")) == ["app-1.0", "lib-1.0"]
    with pytest.raises(CheckFailedError, match="is not for the machine"):
        bundle(files=[file], to="again", target="windows")


def test_a_source_tree_comes_from_the_private_index(app, publish, saved, bundle, tmp_path):
    tree = '[[packages]]\nname = "{}"\ndirectory = {{ path = "{}" }}\n'
    head = 'lock-version = "1.0"\ncreated-by = "test"\n'
    file = saved(head + tree.format("mine", ".") + tree.format("lib", "../lib"), "pylock.toml")
    with pytest.raises(CheckFailedError, match=r"takes lib from \.\./lib"):
        bundle(files=[file])
    publish("lib", "3", to=tmp_path / "index")
    made = bundle(files=[file], index=tmp_path / "index")
    assert pins(made) == ["lib-3"]
    assert "mine, the project of" in made.notes[0]
    publish("mine", to=tmp_path / "index")
    assert pins(bundle(files=[file], index=tmp_path / "index")) == ["lib-3", "mine-1.0"]


def test_a_split_records_the_locked_hash_that_it_came_from(public, saved, bundle, tmp_path):
    public.publish(fat := gpu_wheel(tmp_path / "fat"))
    made = bundle(files=[saved(f"demo==1.0 --hash=sha256:{sha256(fat)}")], gpu="8.6", split=True)
    (entry,) = json.loads((made.folder / "bundle.json").read_text())["wheels"]
    (package,) = tomllib.loads((made.folder / "pylock.toml").read_text())["packages"]
    assert entry["source"] == package["tool"]["wheelyard"]["source"] == {"filename": fat.name, "sha256": sha256(fat)}
    assert entry["sha256"] == package["wheels"][0]["hashes"]["sha256"] == sha256(made.wheels[0].path) != sha256(fat)


def test_a_published_split_is_taken_only_if_it_came_from_the_locked_wheel(public, saved, bundle, tmp_path):
    fat, options = gpu_wheel(tmp_path / "fat"), {"index": tmp_path / "index", "gpu": "8.6"}
    publish_wheels([each.path for each in split_wheels([fat], tmp_path / "out").wheels], tmp_path / "index")
    with pytest.raises(CheckFailedError, match="is not split from one"):
        bundle(files=[saved(f"demo==1.0 --hash=sha256:{'0' * 64}")], **options)
    file = saved(f"demo==1.0 --hash=sha256:{sha256(fat)}")
    made = bundle(files=[file], **options)
    (entry,) = json.loads((made.folder / "bundle.json").read_text())["wheels"]
    assert ("1sm86" in entry["filename"], entry["split_from"]["sha256"]) == (True, sha256(fat))
    assert "the private index is trusted" in made.notes[0]
    publish_wheels([fat], tmp_path / "index")
    assert sha256(bundle(files=[file], **options).wheels[0].path) == sha256(fat)


def test_a_locked_project_gets_the_machines_gpu_part(public, saved, bundle, tmp_path):
    split = split_wheels(
        [gpu_wheel(tmp_path)], tmp_path / "out", architectures=["8.6,12.0"], layout="named", part_dir="demo"
    )
    publish_wheels([each.path for each in split.wheels], tmp_path / "index")
    (common,) = (tmp_path / "out").rglob("demo-1.0-*.whl")
    file = saved(f"demo==1.0 --hash=sha256:{sha256(common)}")
    made = bundle(files=[file], index=tmp_path / "index", gpu="12.0")
    assert pins(made) == ["demo-1.0", "demo_sm120-1.0"]
    assert "No hash is locked for demo_sm120" in made.notes[0]


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_requirements_file_as_people_save_it(app, publish, saved, bundle, monkeypatch, tmp_path, encoding, newline):
    publish("lib", "2.0"), publish("near", to=tmp_path / "project/sub/wheels")
    loose = publish("loose", to=tmp_path / "project/my files")
    monkeypatch.setenv("FLOOR", "1.0")
    how = {"encoding": encoding, "newline": newline}
    saved("lib < 2  # café\n", "limits.txt", **how)
    saved("-c../limits.txt\n-f ./wheels\nnear\n-r ../requirements.txt\n", "sub/base é.txt", **how)
    text = "# top\n\n  App [x] \\ \n >= ${FLOOR}\n--requirement='sub\\base é.txt'\nunused ; python_version < '3'\n"
    file = saved(f"{text}./my files/{loose.name} ; os_name == 'posix'", **how)
    assert pins(bundle(files=[file])) == ["app-1.0", "fast-1.0", "lib-1.0", "loose-1.0", "near-1.0"]


def test_a_hash_of_another_algorithm_is_computed(app, saved, bundle):
    digest = hashlib.sha512(app["lib"].read_bytes()).hexdigest()
    assert pins(bundle(files=[saved(f"lib==1.0 --hash sha512:{digest.upper()}")])) == ["lib-1.0"]
    with pytest.raises(CheckFailedError, match="no hash in"):
        bundle(files=[saved(f"lib==1.0 --hash sha512:{digest[::-1]}")])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lib\nnumpy=1.2", "line 2: 'numpy=1.2' is not a requirement"),
        ("-e .", "line 1: -e . is a source tree"),
        ("-r missing.txt", "line 1: Cannot read"),
        ("--frobnicate", "unrecognized arguments"),
        ("lib==1.0 --hash=sha256:abc", "is not a hash"),
        (f"lib --hash=sha256:{'0' * 64}", "Pin it with =="),
        (f"lib==1.0\n --hash=sha256:{'0' * 64}", "line 2: --hash has no requirement"),
        (f"lib==1.0 --hash=sha256:{'0' * 64}\nwin", "line 2: win has no hash"),
        ("# nothing", "hold no requirement"),
        ('[[package]]\nname = "lib"\n[metadata]\nlock-version = "2.1"', "no format that -r reads"),
        ('{"_meta": {}}', "no format that -r reads"),
        ('lock-version = "2.0"\ncreated-by = "x"\npackages = []', "not supported"),
        ('version = 2\nrequires-python = ">=3"', "has version 2"),
        ('version = 1\nrequires-python = ">=3"\n[[package]]\nname = "a"', "it lacks 'source'"),
    ],
)
def test_a_bad_file_is_explained(saved, bundle, text, message):
    with pytest.raises(BadInputError, match=message):
        bundle(files=[saved(text)])


@pytest.mark.parametrize("name", ["requirements.txt", "sub/uv.lock", "pylock.toml"])
def test_a_files_name_as_a_requirement_gets_a_hint(bundle, name):
    with pytest.raises(BadInputError, match=f"Pass -r {name}"):
        bundle(name)


def test_install_keeps_to_configured_constraints_and_to_a_files(app, publish, saved, set_pip, environment, tmp_path):
    publish("lib", "2.0")
    for version in ("1.0", "2.0"):
        publish("own", version, "lib", to=tmp_path / "index")
    set_pip(constraint=saved("own<2", "pip.txt"))
    (choice,) = install_packages(["own"], tmp_path / "index", target="windows", dry_run=True).choices
    assert choice.version == "1.0"
    saved("lib<2\nunused==1.0", "limits.txt")
    install_packages([], tmp_path / "index", files=[saved("own\n-c limits.txt")], into=environment)
    assert installed(environment) == ["lib-1.0", "own-1.0"]
