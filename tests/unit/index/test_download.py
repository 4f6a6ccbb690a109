import hashlib
import random

import pytest

from support.file_server import file_server
from wheelyard.errors import CheckFailedError, DiskFullError
from wheelyard.index.client.download import download
from wheelyard.index.client.transport import Transport

CHUNK = 2**16
DATA = random.Random(0).randbytes(8 * CHUNK + 5)
SHA256 = hashlib.sha256(DATA).hexdigest()


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("WHEELYARD_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("WHEELYARD_OFFLINE", raising=False)
    with file_server() as server:
        server.files["/a.whl"] = DATA
        yield server


def fetch(server, sha256=SHA256, on_progress=lambda done, total: None):
    return download(Transport(server.url), f"{server.url}/a.whl", "a.whl", sha256, on_progress).read_bytes()


def ranges(server):
    return [headers["Range"] for _, headers in server.requests]


def test_it_shows_progress_and_is_fetched_once(server):
    seen = []
    assert fetch(server, on_progress=lambda *event: seen.append(event)) == fetch(server) == DATA
    assert (seen[0], seen[-1]) == ((CHUNK, len(DATA)), (len(DATA), len(DATA)))
    assert len(server.requests) == 1


def test_it_resumes_for_as_long_as_bytes_arrive(server):
    server.breaks = [CHUNK] * 6
    assert fetch(server) == DATA
    assert ranges(server) == [None, *(f"bytes={count * CHUNK}-" for count in range(1, 7))]


def test_the_next_run_resumes(server):
    server.breaks = [3 * CHUNK, 0]
    with pytest.raises(CheckFailedError, match="Cannot read"):
        fetch(server)
    assert fetch(server) == DATA
    assert ranges(server)[-1] == f"bytes={3 * CHUNK}-"


def test_a_run_that_was_interrupted_at_the_last_byte_is_finished(server):
    def interrupt(done, total):
        if done == total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fetch(server, on_progress=interrupt)
    assert fetch(server) == DATA
    assert ranges(server) == [None, f"bytes={len(DATA)}-"]


def test_a_server_without_ranges_starts_over(server):
    server.ranges, server.breaks = False, [CHUNK]
    assert fetch(server) == DATA


def test_other_bytes_are_refused_and_not_kept(server):
    server.files["/a.whl"] = DATA[::-1]
    with pytest.raises(CheckFailedError, match=f"its index says {SHA256}"):
        fetch(server)
    server.files["/a.whl"] = DATA
    assert fetch(server) == DATA


def test_without_a_hash_an_earlier_run_is_not_trusted(server):
    server.breaks = [CHUNK, 0]
    with pytest.raises(CheckFailedError):
        fetch(server, None)
    server.files["/a.whl"] = DATA[::-1]
    assert fetch(server, None) == DATA[::-1]


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(DATA[::-1]),
        lambda path: path.write_bytes(DATA[:-1]),
        lambda path: path.unlink(),
        lambda path: (path.unlink(), path.mkdir()),
    ],
    ids=["changed", "cut short", "deleted", "a folder"],
)
@pytest.mark.parametrize("sha256", [SHA256, None])
def test_a_damaged_download_is_fetched_again(server, tmp_path, damage, sha256):
    fetch(server, sha256)
    damage(*tmp_path.rglob("a.whl"))
    assert fetch(server, sha256) == DATA


def test_a_damaged_part_is_not_gone_on_from(server, tmp_path):
    server.breaks = [3 * CHUNK, 0]
    with pytest.raises(CheckFailedError):
        fetch(server)
    (part,) = tmp_path.glob("cache/unfinished/*")
    part.write_bytes(bytes(CHUNK))
    assert fetch(server) == DATA


def test_without_a_hash_a_replaced_file_is_seen(server):
    assert fetch(server, None) == DATA
    server.files["/a.whl"] = DATA[::-1]
    assert fetch(server, None) == DATA[::-1]


def test_a_full_disk_is_named_and_the_network_is_not_blamed(server, tmp_path):
    server.breaks = [CHUNK, 0]
    with pytest.raises(CheckFailedError):
        fetch(server)
    (part,) = tmp_path.glob("cache/unfinished/*")
    part.unlink()
    part.symlink_to("/dev/full")
    with pytest.raises(DiskFullError, match=f"{tmp_path / 'cache'}: no space"):
        fetch(server)


def test_a_missing_file_is_named(server):
    server.files.clear()
    with pytest.raises(CheckFailedError, match=r"lists a\.whl, and does not have it"):
        fetch(server)
