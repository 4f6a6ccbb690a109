import random
import struct
import tracemalloc
import zipfile

import pytest

from support.wheels import DIST_INFO, append_member, make_wheel, patch_bytes
from wheelyard.errors import BadInputError
from wheelyard.wheel import BadWheelError, WheelReader, installed_path, members, reader

METHODS = [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]
# Offsets of a field in the local header and in the directory's.
FLAGS, METHOD, COMPRESSED_SIZE, SIZE = (6, 8), (8, 10), (18, 20), (22, 24)


def set_field(path, name, field, value):
    data = path.read_bytes()
    data = patch_bytes(data, data.index(name.encode()) - 30 + field[0], value)
    path.write_bytes(patch_bytes(data, data.rindex(name.encode()) - 46 + field[1], value))


def refusal(path):
    with pytest.raises(BadWheelError) as caught, WheelReader(path) as wheel:
        for name in wheel.members:
            wheel.read(name)
    return caught.value


@pytest.mark.parametrize("method", METHODS)
def test_members_are_read_whatever_their_compression(tmp_path, method):
    data = random.Random(1).randbytes(300_000) + bytes(2_500_000)
    files = {"demo/日本.bin": data, "demo/empty": b"", "demo/run": b"x"}
    path = make_wheel(tmp_path, files, executable=["demo/run"], requires=["numpy"], compression=method)
    with WheelReader(path) as wheel:
        assert {name: wheel.read(name) for name in files} == files
        with wheel.open("demo/日本.bin") as stream:
            assert (stream.read(5), stream.read()) == (data[:5], data[5:])
        assert [name for name, member in wheel.members.items() if member.executable] == ["demo/run"]
        assert (wheel.dist_info, wheel.metadata.get_all("Requires-Dist")) == (DIST_INFO, ["numpy"])


def test_memory_does_not_grow_with_a_member(tmp_path):
    path = make_wheel(tmp_path, {"demo/large": bytes(50_000_000)})
    tracemalloc.start()
    try:
        with WheelReader(path) as wheel:
            size = sum(map(len, wheel.chunks("demo/large")))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert size == 50_000_000
    assert peak < 8_000_000


@pytest.mark.parametrize("name", ["missing-1.0-py3-none-any.whl", "."])
def test_a_path_that_is_no_file_is_bad_input_and_not_a_bad_wheel(tmp_path, name):
    with pytest.raises(BadInputError, match=r"\.whl file") as caught:
        WheelReader(tmp_path / name)
    assert not isinstance(caught.value, BadWheelError)


@pytest.mark.parametrize("kept", [0, 10, -100, -1])
def test_a_truncated_archive_is_refused(tmp_path, kept):
    path = make_wheel(tmp_path)
    path.write_bytes(path.read_bytes()[:kept])
    assert f"{path.name} is truncated" in str(refusal(path))


@pytest.mark.parametrize(
    "name",
    [
        "../up",
        "demo/../../up",
        "/abs",
        "C:/abs",
        "demo/C:up",
        "..\\up",
        "a//b",
        "./a",
        "a\0b",
        "a\nb",
        "../d/",
    ],
)
def test_an_unsafe_name_is_refused(tmp_path, name):
    error = refusal(make_wheel(tmp_path, after_record={name: b""}))
    assert error.member == name
    assert f"{name!r} is unsafe" in str(error)


@pytest.mark.parametrize(("name", "fault"), [("demo/a", "twice"), ("demo/a/b", "both a file and a folder")])
def test_names_that_collide_are_refused(tmp_path, name, fault):
    path = make_wheel(tmp_path, {"demo/a": b"1", "demo/a.py": b""})
    append_member(path, name, b"2")
    error = refusal(path)
    assert error.member == "demo/a"
    assert fault in str(error)


@pytest.mark.parametrize(
    ("field", "value", "fault"),
    [
        (SIZE, struct.pack("<L", 3 * 10**9), "zip bomb"),
        (SIZE, struct.pack("<L", 10), "more than the 10 bytes"),
        (SIZE, struct.pack("<L", 10_001), "size or CRC"),
        (COMPRESSED_SIZE, struct.pack("<L", 200), "overlaps"),
        (COMPRESSED_SIZE, struct.pack("<L", 5), "size or CRC"),
        (FLAGS, b"\1\0", "encrypted"),
        (METHOD, b"\x5d\0", "method 93"),
    ],
)
def test_headers_that_lie_are_refused(tmp_path, field, value, fault):
    path = make_wheel(tmp_path, {"demo/zeros": bytes(10_000)})
    set_field(path, "demo/zeros", field, value)
    error = refusal(path)
    assert error.member == "demo/zeros"
    assert fault in str(error)


def test_a_bomb_of_many_small_members_is_refused(tmp_path):
    files = {f"demo/part{index}": b"0" * 100 for index in range(5)}
    path = make_wheel(tmp_path, files)
    for name in files:
        set_field(path, name, SIZE, struct.pack("<L", members.RATIO_APPLIES_FROM - 1))
    assert "zip bomb" in str(refusal(path))


def test_a_local_header_with_another_name_is_refused(tmp_path):
    path = make_wheel(tmp_path, {"demo/safe": b"1"})
    path.write_bytes(path.read_bytes().replace(b"demo/safe", b"../../bad", 1))
    assert "disagrees" in str(refusal(path))


def test_the_limits_on_count_and_on_whole_reads(tmp_path, monkeypatch):
    path = make_wheel(tmp_path, {"demo/large": bytes(2000)})
    monkeypatch.setattr(reader, "MAX_READ_SIZE", 1000)
    assert "'demo/large' is larger than 1.0 kB" in str(refusal(path))
    monkeypatch.setattr(members, "MAX_MEMBERS", 3)
    assert "4 members; the limit is 3" in str(refusal(path))


def test_there_must_be_one_dist_info_folder(tmp_path):
    assert "other-2.dist-info" in str(refusal(make_wheel(tmp_path, {"other-2.dist-info/METADATA": b""})))
    removed = {f"{DIST_INFO}/{name}": None for name in ("METADATA", "WHEEL", "RECORD")}
    assert "has none" in str(refusal(make_wheel(tmp_path, after_record=removed)))


@pytest.mark.parametrize("method", METHODS)
def test_a_changed_byte_is_refused_or_changes_no_content(tmp_path, method):
    content = b"some text, " * 30
    path = make_wheel(tmp_path, {"demo/a": content}, compression=method)
    sound, refused = path.read_bytes(), 0
    for offset, byte in enumerate(sound):
        path.write_bytes(patch_bytes(sound, offset, bytes([byte ^ 0x91])))
        try:
            with WheelReader(path) as wheel:
                assert wheel.read("demo/a") == content
        except BadWheelError:
            refused += 1
    assert refused > 50


@pytest.mark.parametrize(
    ("member", "path"),
    [
        ("demo/a.so", "lib/python/site-packages/demo/a.so"),
        ("demo-1.0.data/platlib/demo/a.so", "lib/python/site-packages/demo/a.so"),
        ("demo-1.0.data/scripts/tool", "bin/tool"),
        ("demo-1.0.data/data/lib/a.so", "lib/a.so"),
        ("demo-1.0.data/elsewhere/a.so", None),
    ],
)
def test_installed_paths(member, path):
    assert installed_path(member) == path
