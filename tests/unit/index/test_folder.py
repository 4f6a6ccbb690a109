import errno
import itertools
import json
import multiprocessing
import os
import shutil
import signal
from pathlib import Path

import pytest
from pypi_simple import ProjectPage

from support.fatbins import container
from support.folder_index import item_of, items_in, listed, public_files
from support.splits import gpu_wheel
from support.wheels import MANYLINUX, make_wheel
from wheelyard import BadInputError, CheckFailedError, publish_wheels, split_wheels
from wheelyard.index.client import Index
from wheelyard.index.static.add import add_to_folder

SAMPLE = Path(__file__).parents[2] / "samples/index-v1"


@pytest.fixture(autouse=True)
def one_moment(monkeypatch):
    """Tests compare indexes that were written one after another."""
    monkeypatch.setattr("wheelyard.index.static.add._now", lambda: "2026-01-31T09:30:00Z")


@pytest.fixture
def index(tmp_path):
    return tmp_path / "the index é"


@pytest.fixture
def plain(tmp_path):
    return lambda name="plain", **options: item_of(make_wheel(tmp_path / "wheels", name=name, **options))


def split(folder, architectures, *, layout="drop-in", code=("sm_80", "sm_86", "sm_90"), toolkit=(12, 0), **options):
    wheel = gpu_wheel(folder, container(*code, toolkit=toolkit), **options)
    split_wheels([wheel], folder / "out", architectures=architectures, layout=layout)
    return items_in(folder / "out")


def test_both_kinds_of_page_list_wheels_and_sdists_after_a_move(tmp_path, index, plain):
    metadata = "Metadata-Version: 2.1\nName: My.Lib\nVersion: 1.0+cu12\nRequires-Python: >=3.9,<4\n"
    wheel = plain("My_Lib", version="1.0+cu12", files={"My_Lib-1.0+cu12.dist-info/METADATA": metadata})
    (sdist := tmp_path / "my_lib-1.0.tar.gz").write_bytes(b"source")
    assert add_to_folder(index, [wheel, item_of(sdist)]) == {wheel.path.name: True, sdist.name: True}
    moved = index.rename(tmp_path / "moved")
    assert listed(moved) == listed(moved, "index.json") == {"simple/my-lib": [wheel.path.name, sdist.name]}
    html, data = (moved / "simple/my-lib/index.html").read_text(), (moved / "simple/my-lib/index.json").read_text()
    assert 'data-requires-python="&gt;=3.9,&lt;4"' in html
    page = ProjectPage.from_json_data(json.loads(data))
    assert (page.versions, page.packages[0].requires_python) == (["1.0+cu12", "1.0"], ">=3.9,<4")
    assert [file.filename for file in Index(moved).files("My.Lib")] == [wheel.path.name, sdist.name]


def test_a_sub_index_lists_the_best_split_of_each_version_and_platform(tmp_path, index, plain):
    add_to_folder(index, [plain("earlier"), plain("demo", tag="py3-none-macosx_11_0_arm64")])
    add_to_folder(index, split(tmp_path / "a", ["8.0", "8.6", "8.6/9.0"]))
    add_to_folder(index, [*split(tmp_path / "b", ["8.0"], version="0.9"), plain("later")])
    add_to_folder(index, split(tmp_path / "c", ["8.0"], tag="py3-none-linux_x86_64"))
    pages = listed(index)
    assert pages == listed(index, "index.json")
    old, other = f"demo-0.9-1sm80-{MANYLINUX}.whl", "demo-1.0-1sm80-py3-none-linux_x86_64.whl"
    assert pages["simple/demo"] == [mac := "demo-1.0-py3-none-macosx_11_0_arm64.whl"]
    assert pages["sm80/simple/demo"] == [old, other, f"demo-1.0-1sm80-{MANYLINUX}.whl", mac]
    assert pages["sm86/simple/demo"] == [old, other, f"demo-1.0-1sm86-{MANYLINUX}.whl", mac]
    assert pages["sm89/simple/demo"] == pages["sm86/simple/demo"]
    assert pages["sm90/simple/demo"] == [f"demo-1.0-1sm86_sm90-{MANYLINUX}.whl", mac]
    assert not (index / "sm75").exists()
    for name in ("earlier", "later"):
        assert pages[f"sm90/simple/{name}"] == pages[f"simple/{name}"] == [f"{name}-1.0-py3-none-any.whl"]


def test_a_sub_index_has_the_whole_wheel_wherever_no_split_applies_and_it_runs(tmp_path, index):
    whole = gpu_wheel(tmp_path / "in", ("sm_86", "sm_90"))
    split_wheels([whole], tmp_path / "in", architectures=["8.6"])
    other = split(tmp_path / "other", ["7.5"], code=("sm_75", "sm_80"), name="other")
    publish_wheels([tmp_path / "in", *(item.path for item in other)], index)
    pages = listed(index)
    assert [pages[f"sm{gpu}/simple/demo"] for gpu in (75, 86, 90)] == [
        [],
        [f"demo-1.0-1sm86-{MANYLINUX}.whl"],
        [whole.name],
    ]


def test_only_what_changed_is_written(tmp_path, index, plain):
    def written_by(items):
        before = {name: (index / name).stat().st_mtime_ns for name in public_files(index)}
        for name in before:
            os.utime(index / name, ns=(0, 0))
        add_to_folder(index, items)
        return {name for name in public_files(index) if (index / name).stat().st_mtime_ns}

    first = [plain("first"), plain("second"), *split(tmp_path, ["9.0"])]
    add_to_folder(index, first)
    assert written_by(first) == set()
    assert {name for name in written_by([plain("second", version="2.0")]) if "second" not in name} == {
        "index.html",
        "catalog.json",
    }


@pytest.mark.parametrize("name", ["plain", "PLAIN"])
@pytest.mark.parametrize("dry_run", [False, True])
def test_a_published_file_never_changes(index, plain, name, dry_run):
    add_to_folder(index, [plain()])
    before = public_files(index)
    with pytest.raises(CheckFailedError, match="other bytes"):
        add_to_folder(index, [plain("another"), plain(name, files={"plain.py": ""})], dry_run=dry_run)
    assert public_files(index) == before


def test_a_dry_run_makes_no_folder(index, plain):
    assert add_to_folder(index, [plain()], dry_run=True) == {"plain-1.0-py3-none-any.whl": True}
    assert not index.exists()


def test_a_file_that_changed_since_its_check_is_not_published(index, plain):
    item = plain()
    item.path.write_bytes(b"half a wheel")
    with pytest.raises(CheckFailedError, match="SHA-256"):
        add_to_folder(index, [item])
    add_to_folder(index, [plain("another")])
    assert list(listed(index)) == ["simple/another"]
    assert not list(index.rglob("plain*.whl"))


def test_a_rerun_mends_a_damaged_file_and_lost_pages(index, plain):
    first, second = plain("first"), plain("second")
    add_to_folder(index, [first, second])
    before = public_files(index)
    (index / "files/first" / first.path.name).write_bytes(b"rot")
    (index / "catalog.json").unlink()
    shutil.rmtree(index / "simple")
    assert add_to_folder(index, [first]) == {first.path.name: False}
    assert public_files(index) == before


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("notes.txt", "mine", "not a wheelyard index.*notes.txt"),
        ("wheelyard-index.json", '{"format_version": 3}', "format version 3"),
    ],
)
def test_a_foreign_or_newer_folder_is_left_alone(index, plain, name, content, message):
    index.mkdir()
    (index / name).write_text(content)
    with pytest.raises(BadInputError, match=message):
        add_to_folder(index, [plain()])
    assert [path.name for path in index.iterdir()] == [name]


@pytest.mark.parametrize("umask", [0o022, 0o002])
def test_the_umask_decides_who_may_read(index, plain, umask):
    item = plain()
    item.path.chmod(0o600)
    usual = os.umask(umask)
    try:
        add_to_folder(index, [item])
    finally:
        os.umask(usual)
    assert {path.stat().st_mode & 0o777 for path in index.rglob("*")} == {0o777 & ~umask, 0o666 & ~umask}


def test_a_disk_without_hard_links_gets_copies(tmp_path, index, plain, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "no links")

    items = [plain(), *split(tmp_path, ["8.0"])]
    add_to_folder(tmp_path / "linked", items)
    monkeypatch.setattr(os, "link", refuse)
    add_to_folder(index, items)
    assert public_files(index) == public_files(tmp_path / "linked")


def start(action, *arguments):
    process = multiprocessing.get_context("fork").Process(target=action, args=arguments)
    process.start()
    return process


def publish_until_killed(index, items, renames):
    count, rename = itertools.count(), Path.replace

    def replace(source, target):
        if next(count) == renames:
            os.kill(os.getpid(), signal.SIGKILL)
        return rename(source, target)

    Path.replace = replace
    add_to_folder(index, items)


@pytest.mark.parametrize("start_empty", [False, True])
def test_a_kill_at_any_write_loses_nothing_and_a_rerun_finishes(tmp_path, plain, monkeypatch, start_empty):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    base, whole, unrelated = tmp_path / "base", tmp_path / "whole", plain("unrelated")
    base.mkdir()
    items = [plain(version="2.0")]
    if not start_empty:
        add_to_folder(base, [plain()])
        items += [*split(tmp_path / "a", ["9.0"]), *split(tmp_path / "b", ["8.6"], layout="named", name="app")]
    before = listed(base)
    add_to_folder(shutil.copytree(base, whole), [*items, unrelated])
    for renames in itertools.count():
        index = shutil.copytree(base, tmp_path / f"killed-{renames}")
        process = start(publish_until_killed, index, items, renames)
        process.join()
        if process.exitcode == 0:
            break
        assert process.exitcode == -signal.SIGKILL
        for pages in (listed(index), listed(index, "index.json")):
            assert all(set(files) <= set(pages[place]) for place, files in before.items())
            assert all(f"{place}-sm86" in pages for place in pages if place.endswith("/app"))
        assert Index(index).files("app-sm86") or not Index(index).files("app")
        # Any publisher finishes the pages of what was recorded.
        add_to_folder(index, [unrelated])
        assert sorted(file.filename for file in Index(index).files("plain")) == listed(index).get("simple/plain", [])
        add_to_folder(index, items)
        assert unordered(index) == unordered(whole)
        assert [path.name for path in (index / ".wheelyard").iterdir()] in ([], ["lock"])
    assert renames > len(items) * 5


def unordered(index):
    files = public_files(index)
    return files | {"catalog.json": json.loads(files["catalog.json"])}


def test_publishers_at_once_lose_nothing(tmp_path, index, plain):
    def publish(items):
        for item in items:
            add_to_folder(index, [item])

    shares = [[plain(version=f"{who}.{number}") for number in range(8)] for who in range(3)]
    processes = [start(publish, items) for items in [*shares, split(tmp_path, ["8.6", "9.0"])]]
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * 4
    pages, expected = listed(index), sorted(item.path.name for items in shares for item in items)
    assert pages["simple/plain"] == pages["sm86/simple/plain"] == pages["sm90/simple/plain"] == expected


def test_an_index_of_version_1_opens_and_takes_a_wheel(index, plain):
    shutil.copytree(SAMPLE, index)
    (file,) = Index(index).files("demo")
    assert (file.facts.role, file.facts.gpu.runs_on) == ("drop-in", ("9.0",))
    added = plain(version="2.0")
    add_to_folder(index, [added])
    both = ["plain-1.0-py3-none-any.whl", added.path.name]
    expected = {"simple/demo": [], "sm90/simple/demo": [file.filename], "simple/plain": both, "sm90/simple/plain": both}
    assert listed(index) == listed(index, "index.json") == expected
