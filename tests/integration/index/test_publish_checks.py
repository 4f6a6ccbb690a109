"""What is gathered and checked before anything is published, with a folder as the index."""

import hashlib
import io
import json
import shutil
import tarfile

import pytest

from support.machine import wheelyard
from support.splits import gpu_wheel
from support.wheels import MANYLINUX, library, make_wheel
from wheelyard import BadInputError, CheckFailedError, audit_wheel, publish_wheels, split_wheels
from wheelyard.index.client import Index
from wheelyard.index.entries import parse_record, record_location


@pytest.fixture
def index(tmp_path):
    return tmp_path / "index"


def entries(index, project="demo"):
    return {each.filename: each for each in parse_record((index / record_location(project)).read_text(), "").files}


def make_sdist(folder, stated="1.0"):
    data = f"Metadata-Version: 2.1\nName: demo\nVersion: {stated}\nRequires-Python: >=3.9\n".encode()
    member = tarfile.TarInfo("demo-1.0/PKG-INFO")
    member.size = len(data)
    with tarfile.open(folder / "demo-1.0.tar.gz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("demo-1.0/pyproject.toml"))
        archive.addfile(member, io.BytesIO(data))
    return folder / "demo-1.0.tar.gz"


def needy():
    return {"demo/libneedy.so": library(needs=["libabsent.so.1"])}


def error_rules(wheel):
    return {finding.rule for finding in audit_wheel(wheel).findings if finding.severity == "error"}


def test_a_folder_is_searched_in_depth_and_a_rerun_changes_nothing(tmp_path, index):
    wheel = make_wheel(tmp_path / "a b" / "ü")
    shutil.copy(wheel, tmp_path)
    sdist = make_sdist(tmp_path)
    (tmp_path / f"._{wheel.name}").write_text("from macOS")
    (tmp_path / "backup.tar.gz").write_text("no sdist")
    make_wheel(tmp_path / "env", name="pip").with_name("pyvenv.cfg").touch()
    publish_wheels(make_wheel(tmp_path / ".hidden", name="earlier"), index)

    for new in (True, False):
        files = json.loads(wheelyard("publish", tmp_path, "--index", index, "--json").stdout)["files"]
        assert [(file["sha256"], file["new"]) for file in files] == [
            (hashlib.sha256(path.read_bytes()).hexdigest(), new) for path in (wheel, sdist)
        ]
    assert entries(index)[sdist.name].requires_python == ">=3.9"


def test_a_dry_run_writes_nothing(tmp_path, index):
    assert "would publish 1" in wheelyard("publish", make_wheel(tmp_path), "--index", index, "--dry-run").stdout
    assert not index.exists()


def test_every_bad_file_is_named_and_nothing_is_published(tmp_path, index):
    make_wheel(tmp_path, name="good")
    make_wheel(tmp_path, name="edited", after_record={"edited/__init__.py": "answer = 43\n"})
    (tmp_path / "cut-1.0-py3-none-any.whl").write_bytes(b"PK")
    (tmp_path / "cut-1.0.tar.gz").write_bytes(b"\x1f\x8b")
    make_sdist(tmp_path, stated="2.0")
    with pytest.raises(CheckFailedError, match="refuse 4 of 5") as caught:
        publish_wheels([tmp_path], index)
    for words in ("[record-hash]", "[archive]", "not a readable sdist", "that of demo 2.0"):
        assert words in caught.value.cause
    assert not index.exists()


@pytest.mark.parametrize("make", [make_wheel, make_sdist])
def test_max_size_is_exact(tmp_path, index, make):
    path = make(tmp_path)
    with pytest.raises(CheckFailedError, match="over the limit"):
        publish_wheels([path], index, max_size=path.stat().st_size - 1)
    assert publish_wheels([path], index, max_size=path.stat().st_size)[0].new


def test_bad_paths(tmp_path, index):
    with pytest.raises(BadInputError, match="no wheel or sdist"):
        publish_wheels([tmp_path], index)
    with pytest.raises(BadInputError, match="not a file or a folder"):
        publish_wheels([tmp_path / "absent.whl"], index)
    first, second = make_wheel(tmp_path / "a"), make_wheel(tmp_path / "b", requires=["other"])
    with pytest.raises(BadInputError, match="same name and differ"):
        publish_wheels([tmp_path], index)
    publish_wheels([first], index)
    with pytest.raises(CheckFailedError):
        publish_wheels([second], index)


def test_a_rerun_mends_a_file_that_was_damaged_in_the_index(tmp_path, index):
    wheel = make_wheel(tmp_path)
    publish_wheels([wheel], index)
    (stored,) = index.rglob("*.whl")
    stored.chmod(0o644)
    stored.write_bytes(bytes(wheel.stat().st_size))
    publish_wheels([wheel], index)
    assert stored.read_bytes() == wheel.read_bytes()


def test_reading_back_finds_a_file_that_was_stored_wrongly(tmp_path, index, monkeypatch):
    monkeypatch.setattr("shutil.copyfile", lambda _source, copy: copy.write_text("damaged"))
    with pytest.raises(CheckFailedError, match="does not have the SHA-256"):
        publish_wheels([make_wheel(tmp_path)], index)
    assert not list(index.rglob("*.whl"))


def test_gpu_facts_and_evidence_reach_the_index(tmp_path, index):
    whole = gpu_wheel(tmp_path / "in", ["sm_75", "sm_86"])
    split_wheels([whole], tmp_path / "out", architectures=["8.6"])
    publish_wheels([whole, tmp_path / "out"], index)
    found = {each.facts.role: (each.facts.gpu.architectures, each.evidence) for each in entries(index).values()}
    assert found == {"whole": (("7.5", "8.6"), None), "drop-in": (("8.6",), "inspected")}


@pytest.mark.parametrize("layout", ["drop-in", "named"])
def test_an_error_that_a_split_inherited_only_warns(tmp_path, index, layout):
    whole = gpu_wheel(tmp_path / "in", files=needy())
    assert error_rules(whole) == {"missing-library"}
    with pytest.raises(CheckFailedError, match="missing-library"):
        publish_wheels([whole], index)
    split_wheels([whole], tmp_path / "out", architectures=["8.6"], layout=layout)
    assert "inherited from" in wheelyard("publish", tmp_path / "out", "--index", index).stderr

    with pytest.raises(CheckFailedError, match="max-size"):
        publish_wheels([tmp_path / "out"], index, max_size=100)
    for report in (tmp_path / "out").rglob("*.report.json"):
        report.unlink()
    with pytest.raises(CheckFailedError, match="Without the split's report"):
        publish_wheels([tmp_path / "out"], index)


def test_common_wheels_must_agree_with_each_other_and_with_the_index(tmp_path, index):
    other_tag = MANYLINUX.replace("py3-none", "cp311-abi3")
    for name, tag, gpus in (("a", MANYLINUX, "8.6"), ("b", other_tag, "7.5"), ("c", other_tag, "8.6")):
        split_wheels([gpu_wheel(tmp_path / "in", tag=tag)], tmp_path / name, architectures=[gpus], layout="named")
    with pytest.raises(CheckFailedError, match=r"(?s)METADATA of .* differs.*sm75"):
        publish_wheels([tmp_path / "a", tmp_path / "b"], index)
    publish_wheels([tmp_path / "a"], index)
    with pytest.raises(CheckFailedError, match="the published demo-1"):
        publish_wheels([tmp_path / "b"], index)
    assert not Index(index).files("demo-sm75")
    assert [file.new for file in publish_wheels([tmp_path / "c"], index)] == [True, True]


def test_a_bundle_is_mirrored_as_it_is_unless_it_is_damaged(tmp_path, index):
    make_wheel(tmp_path / "source", name="app", requires=["demo"])
    faulty = make_wheel(tmp_path / "source", needy(), tag=MANYLINUX)
    bundle = tmp_path / "bundle"
    machine = ("--target", "linux-x86_64", "--python-version", "3.11")
    wheelyard("bundle", "app", "--index", tmp_path / "source", *machine, "-o", bundle)

    warnings = {file.path.name: [each.rule for each in file.warnings] for file in publish_wheels([bundle], index)}
    assert warnings == {"app-1.0-py3-none-any.whl": [], faulty.name: ["missing-library"]}
    make_wheel(bundle / "wheels", name="app")
    with pytest.raises(CheckFailedError, match="does not have its SHA-256"):
        publish_wheels([bundle], tmp_path / "second")
