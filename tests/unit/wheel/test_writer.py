import csv
import random
import tempfile
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.wheels import DIST_INFO, make_wheel, record_row
from wheelyard.errors import BadInputError, CheckFailedError
from wheelyard.wheel import WheelReader, WheelWriter, repack, zipformat
from wheelyard.wheel.compression import BLOCK_SIZE

NAME = "demo-1.0-py3-none-any.whl"
RECORD = f"{DIST_INFO}/RECORD"
EPOCH = 1_700_000_000


def writer(folder):
    return WheelWriter(folder / NAME, dist_info=DIST_INFO, epoch=EPOCH)


def content(path):
    """The members as the standard library reads them, once RECORD has been checked against them."""
    with zipfile.ZipFile(path) as archive:
        assert archive.namelist()[-1] == RECORD
        assert not any(info.flag_bits & zipformat.DESCRIPTOR_FLAG for info in archive.infolist())
        files = {name: archive.read(name) for name in archive.namelist()}
    rows = list(csv.reader(files.pop(RECORD).decode().splitlines()))
    assert rows == [*map(record_row, files, files.values()), [RECORD, "", ""]]
    with WheelReader(path) as wheel:
        assert {name: wheel.read(name) for name in files} == files
    return files


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.dictionaries(st.text('ab é日,"', min_size=1).map("demo/{}".format), st.binary(), max_size=6))
def test_any_members_come_back(files):
    with tempfile.TemporaryDirectory() as folder:
        with writer(Path(folder)) as wheel:
            for name, data in files.items():
                wheel.write(name, data)
        assert content(Path(folder, NAME)) == files


@pytest.mark.parametrize("size", [BLOCK_SIZE - 1, BLOCK_SIZE, BLOCK_SIZE + 1, 20 * BLOCK_SIZE])
def test_the_bytes_depend_on_neither_the_pieces_nor_the_cores(tmp_path, monkeypatch, size):
    data = (random.Random(size).randbytes(9973) * (size // 9973 + 1))[:size]
    outputs = set()
    for step, cores in [(size, 1), (70_001, 8)]:
        monkeypatch.setattr("os.cpu_count", lambda cores=cores: cores)
        with writer(tmp_path) as wheel:
            wheel.write_chunks("demo/a", (data[at : at + step] for at in range(0, size, step)), size=size)
        outputs.add((tmp_path / NAME).read_bytes())
    assert len(outputs) == 1
    assert content(tmp_path / NAME) == {"demo/a": data}


def test_zip64_sizes_and_offsets(tmp_path, monkeypatch):
    monkeypatch.setattr(zipformat, "ZIP64_FROM", 1000)
    files = {"demo/first": b"1", "demo/large": random.Random(0).randbytes(5000), "demo/far": b"2"}
    with writer(tmp_path) as wheel:
        for name, data in files.items():
            wheel.write(name, data)
    assert content(tmp_path / NAME) == files
    with zipfile.ZipFile(tmp_path / NAME) as archive:
        assert [len(archive.getinfo(name).extra) for name in files] == [0, 20, 12]
    assert b"PK\x06\x06" in (tmp_path / NAME).read_bytes()


def test_a_raw_copy_keeps_the_compressed_bytes_and_the_mode(tmp_path):
    data = b"".join(b"%d," % number for number in range(5000))
    source = make_wheel(tmp_path / "in", {"demo/tool": data}, executable=["demo/tool"])
    with WheelReader(source) as original:
        with writer(tmp_path) as wheel:
            wheel.copy(original, "demo/tool", to="demo/moved")
        with WheelReader(tmp_path / NAME) as copy:
            assert list(copy.compressed_chunks("demo/moved")) == list(original.compressed_chunks("demo/tool"))
            assert copy.members["demo/moved"].executable
    assert content(tmp_path / NAME) == {"demo/moved": data}


@pytest.mark.parametrize("name", ["../up", "demo/a", RECORD, "x" * 70_000], ids=lambda name: name[:30])
def test_a_bad_name_is_refused_and_nothing_is_left(tmp_path, name):
    with pytest.raises(BadInputError, match="Cannot add"), writer(tmp_path) as wheel:
        wheel.write("demo/a", b"1")
        wheel.write(name, b"2")
    assert list(tmp_path.iterdir()) == []


def test_a_wrong_announced_size_is_refused(tmp_path):
    with pytest.raises(BadInputError, match="announced as 5 bytes"), writer(tmp_path) as wheel:
        wheel.write_chunks("demo/a", [b"1"], size=5)


def test_an_interrupt_leaves_the_earlier_file(tmp_path):
    (tmp_path / NAME).write_bytes(b"earlier")
    with pytest.raises(KeyboardInterrupt), writer(tmp_path) as wheel:
        wheel.write("demo/a", b"1")
        raise KeyboardInterrupt
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"earlier"]


def test_a_folder_that_cannot_be_written_is_named(tmp_path):
    with pytest.raises(CheckFailedError, match=r"Cannot write .*absent"), writer(tmp_path / "absent"):
        pass


def test_repack_gives_the_same_bytes_for_the_same_content(tmp_path):
    files = {"zz/b.py": b"b" * 999, "demo/tool": b"#!"}
    first = make_wheel(tmp_path / "1", files, executable=["demo/tool"])
    second = make_wheel(
        tmp_path / "2",
        dict(reversed(files.items())),
        executable=["demo/tool"],
        compression=zipfile.ZIP_STORED,
        after_record={"demo/": b"", RECORD: b"stale", f"{RECORD}.jws": b"stale"},
    )
    repack(first, tmp_path / NAME, epoch=EPOCH)
    repack(second, second, epoch=EPOCH)
    assert second.read_bytes() == (tmp_path / NAME).read_bytes()
    assert list(content(second)) == ["demo/tool", "zz/b.py", f"{DIST_INFO}/METADATA", f"{DIST_INFO}/WHEEL"]
    with zipfile.ZipFile(second) as archive:
        assert [info.external_attr >> 16 for info in archive.infolist()] == [0o100755] + [0o100644] * 4
        assert {info.compress_type for info in archive.infolist()} == {zipfile.ZIP_DEFLATED}


@pytest.mark.parametrize(
    ("epoch", "stamp"),
    [(EPOCH, (2023, 11, 14, 22, 13, 20)), (0, (1980, 1, 1, 0, 0, 0)), (10**12, (2107, 12, 31, 23, 59, 58))],
)
def test_repack_stamps_the_epoch_in_utc(tmp_path, epoch, stamp):
    repack(make_wheel(tmp_path / "in"), tmp_path / NAME, epoch=epoch)
    with zipfile.ZipFile(tmp_path / NAME) as archive:
        assert {info.date_time for info in archive.infolist()} == {stamp}


def test_repack_adds_and_replaces_members(tmp_path):
    add = {"demo/__init__.py": b"new", f"{DIST_INFO}/licenses/OTHER": b"text"}
    repack(make_wheel(tmp_path / "in"), tmp_path / NAME, epoch=EPOCH, add=add)
    assert add.items() <= content(tmp_path / NAME).items()
