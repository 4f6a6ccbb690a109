import itertools
import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from pypi_simple import ProjectPage

from support.folder_index import item_of, items_in, listed, public_files
from support.splits import gpu_wheel
from support.wheels import MANYLINUX, make_wheel
from wheelyard import BadInputError, CheckFailedError, publish_wheels, remove_files, split_wheels, yank_files
from wheelyard.cli import wheelyard
from wheelyard.index.client import Index
from wheelyard.index.static.add import add_to_folder

SAMPLE = Path(__file__).parents[2] / "samples/index-v1"


@pytest.fixture
def index(tmp_path):
    return tmp_path / "the index é"


@pytest.fixture
def plain(tmp_path):
    return lambda version, **options: item_of(make_wheel(tmp_path / "wheels", name="plain", version=version, **options))


@pytest.fixture
def split(tmp_path):
    def make(version, layout, architectures=("8.6",), name="demo"):
        folder = tmp_path / f"{name}-{version}-{layout}"
        wheel = gpu_wheel(folder, ("sm_80", "sm_86"), version=version, name=name)
        split_wheels([wheel], folder / "out", architectures=architectures, layout=layout)
        return items_in(folder / "out")

    return make


def yanked(index):
    """By page, each yanked file's reason, on which the HTML and the JSON agree."""
    found = {}
    for page in index.glob("**/simple/*/index.html"):
        html = ProjectPage.from_html("", page.read_text(encoding="utf-8")).packages
        data = ProjectPage.from_json_data(json.loads(page.with_suffix(".json").read_text())).packages
        one, two = (
            {each.filename: each.yanked_reason or "" for each in files if each.is_yanked} for files in (html, data)
        )
        assert one == two
        found |= {page.parent.relative_to(index).as_posix(): one} if one else {}
    return found


def versions(index, page="simple/plain"):
    return [name.split("-")[1] for name in listed(index)[page]]


def test_pip_and_uv_pass_over_a_yanked_release_unless_it_is_pinned(tmp_path, index, plain):
    add_to_folder(index, [plain("1.0"), plain("2.0")])
    url, reason = (index / "simple").as_uri(), 'eats <b>"data"</b> & más'
    yank_files("Plain == 2", index, reason=reason)
    assert yanked(index) == {"simple/plain": {"plain-2.0-py3-none-any.whl": reason}}

    def run(*words, **options):
        done = subprocess.run([sys.executable, "-m", *words], capture_output=True, text=True, check=True, **options)
        return done.stdout + done.stderr

    pip = ["pip", "--isolated", "--disable-pip-version-check", "download", "-d", tmp_path / "got", "-i", url]
    assert "plain-1.0" in run(*pip, "plain")
    assert 'Reason for being yanked: eats <b>"data"</b> &' in run(*pip, "plain==2.0")
    uv = ["uv", "pip", "compile", "--no-config", "--no-cache", "--offline", "--default-index", url, "-"]
    assert "plain==1.0" in run(*uv, input="plain")
    yank_files("plain==2.0", index, undo=True)
    assert "plain==2.0" in run(*uv, input="plain")


def test_a_yank_covers_parts_splits_and_local_versions_and_its_undoing_leaves_no_trace(index, split):
    add_to_folder(index, [*split("1.0", "named"), *split("2.0", "named"), *split("2.0+cu12", "drop-in")])
    before = public_files(index)
    names = {file.filename for file in yank_files("demo==2.0", index)}
    assert names == {path.name for path in index.glob("files/*/*-2.0*.whl")}
    assert len(names) == 3
    expected = {page: {name: "" for name in files if name in names} for page, files in listed(index).items()}
    assert yanked(index) == {page: files for page, files in expected.items() if files}
    assert {"simple/demo", "simple/demo-sm86", "sm86/simple/demo", "sm89/simple/demo-sm86"} <= yanked(index).keys()
    assert [file.yanked for file in Index(index).files("demo-sm86")] == [False, True]
    assert not any(file.changed for file in yank_files("demo==2.0", index))
    yank_files("demo==2.0", index, undo=True)
    assert public_files(index) == before


def test_the_next_best_split_is_listed_beside_a_yanked_one(tmp_path, index, split):
    whole = gpu_wheel(tmp_path / "whole", ("sm_80", "sm_86"))
    sm80, sm86 = (f"demo-1.0-1sm{gpu}-{MANYLINUX}.whl" for gpu in (80, 86))
    publish_wheels([whole, *(item.path for item in split("1.0", "drop-in", ["8.0", "8.6"]))], index)
    yank_files(f"some/folder/{sm86}", index)
    assert (listed(index)["sm86/simple/demo"], listed(index)["sm80/simple/demo"]) == ([sm80, sm86], [sm80])
    yank_files(sm80, index)
    assert listed(index)["sm86/simple/demo"] == [sm86, whole.name]
    assert yanked(index)["sm86/simple/demo"] == {sm86: ""}


def test_publishing_does_not_bring_a_yanked_release_back(index, plain):
    first, other = plain("1.0"), plain("2.0")
    add_to_folder(index, [first, other])
    yank_files("plain==1.0", index, reason="bad")
    yank_files(other.path, index)
    late, mended = plain("1.0", tag="py3-none-win_amd64"), plain("2.0", tag="py3-none-win_amd64")
    add_to_folder(index, [first, late, mended])
    assert yanked(index) == {"simple/plain": {first.path.name: "bad", late.path.name: "bad", other.path.name: ""}}


def test_a_removal_takes_parts_and_splits_from_every_page_and_from_the_disk(index, split):
    add_to_folder(index, [*split("1.0", "named"), *split("2.0", "named"), *split("2.0+cu12", "drop-in")])
    add_to_folder(index, split("2.0+cu13", "variants"))
    before = public_files(index)
    planned = remove_files("demo==2.0", index, dry_run=True)
    assert public_files(index) == before
    assert remove_files("demo==2.0", index) == planned
    assert {name.split("-")[1] for files in listed(index).values() for name in files} == {"1.0"}
    assert {path.name.split("-")[1] for path in index.glob("files/*/*")} == {"1.0"}
    assert remove_files("demo==2.0", index) == []


def test_a_removed_name_takes_only_the_bytes_that_it_had(tmp_path, index, plain):
    add_to_folder(index, [original := plain("1.0")])
    remove_files("plain", index)
    for name in ("plain", "PLAIN"):
        with pytest.raises(CheckFailedError, match=r"was removed.*other bytes"):
            add_to_folder(index, [item_of(make_wheel(tmp_path / "new", name=name, files={"new.py": ""}))])
    add_to_folder(index, [original])
    assert versions(index) == ["1.0"]


@pytest.mark.parametrize("lose_catalog", [False, True])
def test_a_removed_project_stays_private_and_its_sub_index_stays_true(index, plain, split, lose_catalog):
    add_to_folder(index, [plain("1.0"), *split("1.0", "drop-in")])
    remove_files("demo", index)
    if lose_catalog:
        (index / "catalog.json").unlink()
    add_to_folder(index, [plain("2.0")])
    assert (listed(index)["sm86/simple/demo"], versions(index, "sm86/simple/plain")) == ([], ["1.0", "2.0"])
    assert "projects/demo" not in (index / "index.html").read_text(encoding="utf-8")
    assert not (index / "projects/demo.html").exists()
    with pytest.raises(CheckFailedError, match="was removed"):
        Index(index).files("demo")


@pytest.mark.parametrize(
    ("published", "releases", "keep", "left"),
    [
        ("1.8 1.9 1.10", "plain", 2, "1.9 1.10"),
        ("1.0", "plain", 2, "1.0"),
        ("0.9 1.0 2.0.dev9 2.0.dev10 2.0.dev11", "plain", 2, "1.0 2.0.dev10 2.0.dev11"),
        ("0.9 1.0 2.0.dev9 2.0.dev10", "plain>1.0", 1, "0.9 1.0 2.0.dev10"),
        ("1.0+cu12 2.0+cu12 2.0+cu13", "plain", 1, "2.0+cu12 2.0+cu13"),
        ("0.9 1.0+9 1.0+10", "plain==1.0", 1, "0.9 1.0+10"),
        ("1.0 2.0 3.0!", "plain", 1, "2.0 3.0"),
    ],
)
def test_keep_spares_the_newest_releases(index, plain, published, releases, keep, left):
    add_to_folder(index, [plain(version.rstrip("!")) for version in published.split()])
    if published.endswith("!"):
        yank_files("plain==3.0", index)
    remove_files(releases, index, keep=keep)
    assert sorted(versions(index)) == sorted(left.split())


def test_keep_takes_the_parts_of_old_releases(index, split):
    add_to_folder(index, [*split("1.0", "named"), *split("2.0", "named")])
    remove_files("demo", index, keep=1)
    assert versions(index, "simple/demo") == versions(index, "simple/demo-sm86") == ["2.0"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["yank", "plain"], "no single version"),
        (["yank", "plain==1.*"], "no single version"),
        (["yank", "plain==3"], "versions of plain: 1.0"),
        (["yank", "plain-3-py3-none-any.whl"], "has no plain-3"),
        (["yank", "plain==1.0", "--undo", "--reason", "x"], "--undo"),
        (["yank", "plain==1.0", "--reason", "x" * 501], "500"),
        (["yank", "plain==1.0", "--reason", "\x1b[2J"], "plain text"),
        (["remove", "plian"], "has no plian"),
        (["remove", "../plain"], "neither a release nor a file"),
        (["remove", "plain[sm86]"], "without extras"),
        (["remove", "plain", "--keep", "0"], "1 or more"),
        (["remove", "plain", "--index", "http://127.0.0.1:0/"], "folder or on S3"),
        (["remove", "plain", "--index", "s3://me:secret@bucket/x"], "not of the form"),
        (["remove", "plain", "--index", "absent"], "not a wheelyard index"),
    ],
)
def test_bad_input_changes_nothing(tmp_path, index, plain, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    add_to_folder(index, [plain("1.0")])
    before = public_files(index)
    result = CliRunner().invoke(wheelyard, [words[0], "--json", "--index", str(index), *words[1:]])
    assert result.exit_code == 2
    assert message in str(json.loads(result.stdout)["error"])
    assert "secret" not in result.output
    assert (public_files(index), Path("absent").exists()) == (before, False)


def test_a_damaged_record_deletes_nothing_outside_the_index(tmp_path, index, plain):
    add_to_folder(index, [plain("1.0")])
    (outside := tmp_path / "plain-1.0-py3-none-any.whl").touch()
    record = index / "projects/plain.json"
    record.write_text(record.read_text().replace('"plain-1.0', '"../../../plain-1.0'))
    with pytest.raises(BadInputError, match="damaged"):
        remove_files("plain", index)
    assert outside.exists()


def test_an_index_of_format_1_is_yanked_from_and_then_shuts_out_older_publishers(index):
    shutil.copytree(SAMPLE, index)
    before = listed(index)
    (file,) = yank_files("demo==1.0", index)
    assert (listed(index), yanked(index)) == (before, {"sm90/simple/demo": {file.filename: ""}})
    assert json.loads((index / "wheelyard-index.json").read_text()) == {"format_version": 2}
    assert [file.filename for file in Index(index).files("plain")] == before["simple/plain"]


def start(action, *arguments):
    process = multiprocessing.get_context("fork").Process(target=action, args=arguments)
    process.start()
    return process


def withdraw_until_killed(withdraw, index, steps):
    count = itertools.count()

    def or_die(step):
        def guarded(path, *arguments, **options):
            if path.exists() and next(count) == steps:
                os.kill(os.getpid(), signal.SIGKILL)
            return step(path, *arguments, **options)

        return guarded

    Path.replace, Path.unlink = or_die(Path.replace), or_die(Path.unlink)
    withdraw("demo==2.0", index)


@pytest.mark.parametrize("withdraw", [pytest.param(yank_files, marks=pytest.mark.slow), remove_files])
def test_a_kill_at_any_step_breaks_no_link_and_any_writer_finishes(tmp_path, plain, split, monkeypatch, withdraw):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    base, other = tmp_path / "base", plain("1.0")
    add_to_folder(base, [other, *split("2.0", "named"), *split("2.0+cu12", "drop-in")])
    withdraw("demo==2.0", whole := shutil.copytree(base, tmp_path / "whole"))
    for steps in itertools.count():
        process = start(withdraw_until_killed, withdraw, index := shutil.copytree(base, tmp_path / str(steps)), steps)
        process.join()
        if process.exitcode == 0:
            break
        assert process.exitcode == -signal.SIGKILL
        assert listed(index) and listed(index, "index.json")
        add_to_folder(index, [other])
        assert public_files(index) == public_files(whole if steps else base)
    assert steps > 15


def test_a_journal_that_is_older_than_the_records_is_not_carried_out(index, plain):
    """A run that stalled on S3 may write its journal after the next run has finished."""
    add_to_folder(index, [plain("1.0"), plain("2.0")])
    start(withdraw_until_killed, lambda _, index: remove_files("plain==1.0", index), index, 1).join()
    journal = index / ".wheelyard/pending.json"
    late = journal.rename(index / ".wheelyard/late")
    add_to_folder(index, [plain("3.0")])
    late.rename(journal)
    add_to_folder(index, [plain("4.0")])
    assert versions(index) == ["1.0", "2.0", "3.0", "4.0"]


def test_withdrawing_beside_a_publisher_loses_neither_ones_work(index, plain):
    add_to_folder(index, [plain(f"{major}.{number}") for major in (1, 2) for number in range(8)])
    new = [plain(f"3.{number}") for number in range(8)]
    processes = [
        start(lambda: [remove_files(f"plain==1.{number}", index) for number in range(8)]),
        start(lambda: [yank_files(f"plain==2.{number}", index) for number in range(8)]),
        start(lambda: [add_to_folder(index, [item]) for item in new]),
    ]
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * 3
    assert versions(index) == [f"{major}.{number}" for major in (2, 3) for number in range(8)]
    assert [name.split("-")[1] for name in yanked(index)["simple/plain"]] == versions(index)[:8]
