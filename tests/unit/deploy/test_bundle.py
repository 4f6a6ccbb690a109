import json
import subprocess
import sys
import tomllib

import pytest
from click.testing import CliRunner
from packaging.pylock import Pylock
from uv import find_uv_bin

from support.file_server import file_server
from support.splits import LIBRARY, containers_in, contents, gpu_wheel, members_of
from wheelyard import BadInputError, CheckFailedError, bundle_packages, split_wheels
from wheelyard.cli import wheelyard as cli


def pins(made):
    return ["-".join(wheel.path.name.split("-")[:2]) for wheel in made.wheels]


@pytest.mark.parametrize(
    ("target", "expected"),
    [("windows-amd64", "win"), ("linux-x86_64", "lin"), ("macos-arm64", "mac"), ("linux-ppc64le", "lin power")],
)
def test_markers_are_the_machines(publish, bundle, target, expected):
    markers = {"win": "os_name == 'nt'", "lin": "sys_platform == 'linux'", "mac": "platform_system == 'Darwin'"}
    markers |= {"power": "platform_machine == 'ppc64le'", "old": "python_version < '3.11'"}
    publish("app", "1.0", *(f"{name}; {marker}" for name, marker in markers.items()))
    for name in markers:
        publish(name)
    assert pins(bundle("app", target=target)) == [f"{name}-1.0" for name in ["app", *expected.split()]]


def test_the_best_tag_that_the_machine_takes_wins(publish, bundle):
    publish("dep")
    fitting = publish("dep", tag="cp311-cp311-manylinux_2_17_ppc64le")
    publish("dep", "2.0", tag="cp311-cp311-manylinux_2_39_ppc64le")
    made = bundle("dep", target="linux-ppc64le")
    assert [wheel.path.name for wheel in made.wheels] == [fitting.name]
    assert made.notes == ("dep 1.0 is taken, not 2.0: its wheels for this OS are for manylinux_2_39_ppc64le.",)


def test_it_backtracks(publish, bundle):
    for arguments in [
        ("a", "2", "c>=2"),
        ("a", "1", "c<2"),
        ("b", "1", "d"),
        ("d", "1", "c==1"),
        ("c", "1"),
        ("c", "2"),
    ]:
        publish(*arguments)
    made = bundle("a", "b")
    assert pins(made) == ["a-1", "b-1", "c-1", "d-1"]
    assert "a 1 is taken, not 2" in made.notes[0]


@pytest.mark.parametrize(
    ("requirement", "version"),
    [
        ("a", "1.0+cpu"),
        ("a>=2rc1", "2rc1"),
        ("a>1.5", "2rc1"),
        ("a==1.5", "1.5"),
        ("a==1.0", "1.0+cpu"),
        ("a<1", "0.9"),
    ],
)
def test_pre_releases_yanked_files_local_versions_and_requires_python(publish, bundle, requirement, version):
    for each in ("0.9", "1.0", "1.0+cpu", "2rc1"):
        publish("a", each)
    publish("a", "1.5", attributes="data-yanked")
    publish("a", "1.3", attributes='data-requires-python="&gt;=3.12"')
    publish("a", "1.2", fields=["Requires-Python: >=3.12"])
    made = bundle(requirement)
    assert pins(made) == [f"a-{version}"]
    assert any("is yanked" in note for note in made.notes) == (version == "1.5")


def test_extras(publish, bundle):
    extras = ["Provides-Extra: Fast_IO", "Provides-Extra: all"]
    publish("a", "1.0", "b[gone]; extra == 'fast-io'", "a[fast.io]; extra == 'all'", fields=extras)
    publish("b")
    assert pins(bundle("a")) == ["a-1.0"]
    made = bundle("A[all]")
    assert (pins(made), made.notes) == (["a-1.0", "b-1.0"], ("b 1.0 has no extra 'gone'. A dependency asks for it.",))
    with pytest.raises(BadInputError, match="Did you mean 'fast-io'"):
        bundle("a[fastio]")


def test_a_dependency_with_no_wheel_is_named_with_who_needs_it(publish, bundle, tmp_path):
    publish("app", "1.0", "middle")
    publish("middle", "2.0", "native>=1")
    publish("native", tag="cp311-cp311-win_amd64")
    with pytest.raises(CheckFailedError, match="No wheel of native fits") as caught:
        bundle("app")
    assert "middle 2.0 needs native>=1, for app 1.0\n  1.0: its wheels are for win_amd64" in caught.value.cause
    assert sorted(path.name for path in tmp_path.iterdir() if path.name != "cache") == ["made"]


def test_a_conflict_is_explained(publish, bundle):
    for arguments in [("a", "1", "c>=2"), ("c", "1"), ("c", "2")]:
        publish(*arguments)
    with pytest.raises(CheckFailedError, match="meets all of these:\n  you asked for c<2\n  a 1 needs c>=2"):
        bundle("a", "c<2")


def test_the_private_index_wins_for_gpu_parts_too(publish, bundle, set_pip, tmp_path):
    private = tmp_path / "private"
    split_wheels([gpu_wheel(tmp_path / "fat")], private, layout="named", architectures=["8.6", "9.0"])
    next(private.rglob("demo_sm90-*.whl")).unlink()
    with file_server() as extra:
        set_pip(extra_index_url=f"{extra.url}/simple")
        for name, version in [("demo", "99"), ("demo_sm86", "99"), ("demo_sm86", "1.0"), ("demo_sm90", "1.0")]:
            publish(name, version, to=extra)
        publish("app", "1.0", "demo", to=extra)
        made = bundle("app", index=private, gpu="8.6")
        with pytest.raises(CheckFailedError, match="No wheel of demo-sm90"):
            bundle("demo-sm90", index=private, gpu="9.0")
    assert pins(made) == ["app-1.0", "demo-1.0", "demo_sm86-1.0"]
    assert not [path for path, _ in extra.requests if "demo" in path]
    assert pins(bundle("demo", index=private, gpu="none")) == ["demo-1.0"]
    with pytest.raises(CheckFailedError, match=r"does not run on 7\.5"):
        bundle("demo", index=private, gpu="7.5")


def test_a_common_wheel_from_another_index_is_not_quietly_left_without_parts(bundle, public, tmp_path):
    made = split_wheels([gpu_wheel(tmp_path / "fat")], tmp_path / "split", layout="named", architectures=["8.6"])
    for wheel in made.wheels:
        public.publish(wheel.path)
    assert bundle("demo", gpu="8.6").notes == ("demo has GPU parts, and they are chosen only from what --index names.",)
    made = bundle("demo", gpu="8.6", index=public.url)
    assert (pins(made), made.notes) == (["demo-1.0", "demo_sm86-1.0"], ())


def test_pips_find_links_no_index_and_constraints(publish, bundle, set_pip, public, tmp_path):
    publish("a", "3")
    for version in "12":
        publish("a", version, "b", to=tmp_path / "links")
    (tmp_path / "outer.txt").write_bytes("# pins\r\n-c inner.txt\r\nunused==1\r\n".encode("utf-16"))
    (tmp_path / "inner.txt").write_text("a<2 \\\n  --hash=sha256:00  # why\nb>5; os_name == 'nt'\n")
    with file_server() as page:
        publish("b", to=page)
        set_pip(no_index=1, find_links=f"{tmp_path / 'links'} {page.url}/simple/b/", constraint=tmp_path / "outer.txt")
        made = bundle("a")
    assert (pins(made), public.requests) == (["a-1", "b-1.0"], [])
    assert made.notes == ("a 1 is taken, not 2: your constraints say a<2.",)


def test_uvs_first_index_hides_the_default_and_its_password_stays_out_of_the_bundle(publish, bundle, monkeypatch):
    with file_server() as first:
        first.login = b"me:hunter2"
        for name, value in {"": f"my-own={first.url}/simple", "_MY_OWN_USERNAME": "me"}.items():
            monkeypatch.setenv(f"UV_INDEX{name}", value)
        monkeypatch.setenv("UV_INDEX_MY_OWN_PASSWORD", "hunter2")
        publish("a", "1", to=first)
        publish("a", "2")
        made = bundle("a")
    assert pins(made) == ["a-1"]
    for name in ("pylock.toml", "bundle.json"):
        assert not [word for word in ("hunter2", "://") if word in (made.folder / name).read_text()]


def test_uv_installs_from_the_lock_of_a_moved_bundle(publish, tmp_path):
    publish("app", "1.0+local", "dep")
    publish("dep")
    done = CliRunner().invoke(cli, ["bundle", "app", "--gpu", "none", "-o", str(tmp_path / "bundle"), "--json"])
    assert len(json.loads(done.stdout)["wheels"]) == 2
    lock = (tmp_path / "bundle").rename(tmp_path / "moved é") / "pylock.toml"
    assert [each.name for each in Pylock.from_dict(tomllib.loads(lock.read_text())).packages] == ["app", "dep"]
    options = ["--offline", "--no-cache", "--python", sys.executable, "--target", tmp_path / "site"]
    subprocess.run([find_uv_bin(), "pip", "install", *options, "-r", lock], check=True)
    assert {"app/__init__.py", "dep/__init__.py"} <= set(contents(tmp_path / "site"))


def test_a_rerun_replaces_the_bundle_and_nothing_else(publish, bundle, public, tmp_path):
    for name in "abc":
        publish(name)
    folder = bundle("a").folder
    (folder / "notes.txt").write_text("mine")
    bundle("b")
    expected = ["bundle.json", "install.py", "notes.txt", "pylock.toml", "wheels", "wheels/b-1.0-py3-none-any.whl"]
    assert contents(folder) == expected
    public.files["/files/c-1.0-py3-none-any.whl"] += b"\0"
    with pytest.raises(CheckFailedError, match="SHA-256"):
        bundle("c")
    assert contents(folder) == expected
    publish("mine", to=folder / "wheels")
    with pytest.raises(BadInputError, match=r"would be lost: mine-1\.0"):
        bundle("a")
    with pytest.raises(BadInputError, match="neither empty nor a bundle"):
        bundle_packages(["a"], tmp_path / "made", gpu="none")


def test_split_keeps_the_code_of_all_the_machines_gpus(bundle, public, tmp_path):
    public.publish(fat := gpu_wheel(tmp_path / "fat"))
    (wheel,) = bundle("demo", gpu="12.0,7.5", split=True).wheels
    (entries,) = containers_in(members_of(wheel.path)[LIBRARY]).values()
    assert [name for name, _ in entries] == ["sm_75", "sm_120"]
    assert wheel.saved == fat.stat().st_size - wheel.path.stat().st_size > 0
    with pytest.raises(BadInputError, match="It has none"):
        bundle("demo", split=True)


@pytest.mark.parametrize("split", [False, True])
def test_a_fat_wheel_that_does_not_run_is_said_so(bundle, public, tmp_path, split):
    public.publish(gpu_wheel(tmp_path / "fat"))
    (note,) = bundle("demo", gpu="6.1", split=split).notes
    assert "will not run on the machine: it does not run on 6.1" in note
    (note,) = bundle("demo", gpu="8.6", driver="470", split=split).notes
    assert "the driver supports 11.4" in note


def test_pips_indexes_are_merged(publish, bundle, set_pip, public, monkeypatch):
    with file_server() as extra:
        set_pip(index_url=f"{public.url}/simple/", extra_index_url=f"{extra.url}/simple")
        monkeypatch.delenv("UV_DEFAULT_INDEX")
        for name, version, place in [("a", "1", extra), ("a", "2", public), ("b", "2", extra), ("b", "1", public)]:
            publish(name, version, to=place)
        assert pins(bundle("a", "b")) == ["a-2", "b-2"]


def test_two_gpus_get_a_part_each_and_no_warning(bundle, tmp_path):
    naming = {"layout": "named", "variant": "cu12", "part_dir": "demo/parts"}
    split_wheels([gpu_wheel(tmp_path / "fat")], tmp_path / "private", architectures=["8.6", "12.0"], **naming)
    made = bundle("demo", index=tmp_path / "private", gpu="8.6,12.0")
    assert (pins(made), made.notes) == (["demo-1.0", "demo_cu12_sm120-1.0", "demo_cu12_sm86-1.0"], ())
