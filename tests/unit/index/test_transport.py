import io

import pytest

from support.file_server import file_server
from wheelyard.errors import CheckFailedError, MissingPrerequisiteError
from wheelyard.index.client.transport import NoRangesError, RemoteFile, Transport, without_secrets


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("WHEELYARD_OFFLINE", raising=False)
    with file_server() as server:
        server.files["/a"] = b"0123456789"
        yield server


def logged_in(server, password):
    return Transport(server.url.replace("://", f"://me:{password}@"))


def test_secrets_are_cut_from_every_url():
    assert without_secrets("http://u:p@ss@a/x and https://token@b/y@1") == "http://a/x and https://b/y@1"


def test_a_missing_file_is_none_and_a_fault_is_an_error(server):
    server.statuses["/fault"] = 418
    assert Transport(server.url).read(f"{server.url}/missing") is None
    with pytest.raises(CheckFailedError, match="answered 418"):
        Transport(server.url).read(f"{server.url}/fault")


def test_a_password_is_decoded_and_a_wrong_one_is_not_shown(server):
    server.login = b"me:p@ss/w"
    assert logged_in(server, "p%40ss%2Fw").read(f"{server.url}/a") == b"0123456789"
    with pytest.raises(CheckFailedError, match="401") as caught:
        logged_in(server, "hunter2").read(f"{server.url}/a?token=hunter3")
    assert "hunter" not in str(caught.value)


def test_the_password_goes_to_no_other_server(server):
    with file_server() as other:
        other.files["/b"], server.redirects["/moved"] = b"b", f"{other.url}/b"
        transport = logged_in(server, "secret")
        assert transport.read(f"{other.url}/b") == transport.read(f"{server.url}/moved") == b"b"
    assert [headers["Authorization"] for _, headers in other.requests] == [None, None]


def test_offline_sends_nothing(server, monkeypatch):
    monkeypatch.setenv("WHEELYARD_OFFLINE", "1")
    with pytest.raises(MissingPrerequisiteError, match="WHEELYARD_OFFLINE"):
        Transport(server.url).read(f"{server.url}/a")
    assert not server.requests


def test_a_remote_file_is_read_in_ranges(server):
    file = RemoteFile(Transport(server.url), f"{server.url}/a")
    file.seek(-3, io.SEEK_END)
    assert (file.read(8), file.read(1)) == (b"789", b"")
    server.ranges = False
    with pytest.raises(NoRangesError):
        RemoteFile(Transport(server.url), f"{server.url}/a")
