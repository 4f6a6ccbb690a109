import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pytest

from support.folder_index import item_of, public_files
from support.s3 import moto_server, s3_server
from support.splits import gpu_wheel
from support.wheels import make_wheel
from wheelyard import (
    BadInputError,
    CheckFailedError,
    MissingPrerequisiteError,
    Progress,
    publish_wheels,
    remove_files,
    split_wheels,
    yank_files,
)
from wheelyard.index.client import Index
from wheelyard.index.s3 import bucket, lease
from wheelyard.index.static.add import add_to_store
from wheelyard.index.static.s3_store import S3Store


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("seaweedfs")) as server:
        yield server


@pytest.fixture
def index(server):
    return server.new_index()


@pytest.fixture
def plain(tmp_path):
    return lambda version, **options: make_wheel(tmp_path / "wheels", name="plain", version=version, **options)


def split(folder, version, layout):
    wheel = gpu_wheel(folder / version, ("sm_86", "sm_90"), version=version)
    split_wheels([wheel], folder / version / "out", architectures=["9.0"], layout=layout)
    return folder / version / "out"


def versions(index):
    return sorted(str(file.version) for file in Index(index).files("plain"))


def pip_installs(target, *words):
    options = ["--isolated", "--disable-pip-version-check", "--no-cache-dir"]
    subprocess.run([sys.executable, "-m", "pip", *options, "install", "-q", "--target", target, *words], check=True)
    return sorted(path.name.removesuffix(".dist-info") for path in target.glob("*.dist-info"))


def start(action, *arguments):
    process = multiprocessing.get_context("fork").Process(target=action, args=arguments)
    process.start()
    return process


@pytest.mark.slow
def test_a_bucket_holds_what_a_folder_would_and_plain_pip_installs_from_it(tmp_path, server, index, plain, monkeypatch):
    monkeypatch.setattr("wheelyard.index.static.add._now", lambda: "2026-01-31T09:30:00Z")
    wheels = [split(tmp_path, "1.0+cu12", "named"), split(tmp_path, "2.0", "named"), split(tmp_path, "3.0", "drop-in")]
    for place in (index, tmp_path / "folder"):
        assert all(file.new for file in publish_wheels([*wheels, plain("1.0"), plain("2.0")], place))
        yank_files("demo==2.0", place, reason="bad")
        remove_files("plain", place, keep=1)
    assert not any(file.new for file in publish_wheels(wheels, index))
    stored = {name: data for name, data in server.objects(index).items() if not name.startswith(".wheelyard/")}
    expected = public_files(tmp_path / "folder")
    assert json.loads(stored.pop("catalog.json")) == json.loads(expected.pop("catalog.json"))
    assert stored == expected
    pages = [f"--find-links={server.http_url(index)}/simple/{name}/index.html" for name in ("demo", "demo-sm90")]
    assert pip_installs(tmp_path / "site", "--no-index", *pages, "demo[sm90]") == [
        "demo-1.0+cu12",
        "demo_sm90-1.0+cu12",
    ]


@pytest.mark.slow
def test_pips_index_url_works_on_moto_which_stands_in_for_amazon(tmp_path, plain):
    with moto_server(tmp_path) as server:
        index = server.new_index()
        publish_wheels([split(tmp_path, "1.0+cu12", "drop-in"), plain("1.0"), plain("2.0")], index)
        yank_files("plain==2.0", index)
        url = f"--index-url={server.http_url(index)}/sm90/simple"
        assert pip_installs(tmp_path / "site", url, "demo", "plain") == ["demo-1.0+cu12", "plain-1.0"]


def test_wheelyard_reads_it_with_a_login(tmp_path, index, plain, monkeypatch):
    monkeypatch.setenv("WHEELYARD_CACHE_DIR", str(tmp_path / "cache"))
    wheel, index = plain("1.0+a", files={"noise": os.urandom(300_000)}), f"{index}/with space é"
    publish_wheels(wheel, index)
    client = Index(f"{index}/")
    (file,) = client.files("Plain")
    assert client.download(file).read_bytes() == wheel.read_bytes()
    assert client.metadata(file) == item_of(wheel).metadata
    assert client.files("absent") == ()
    with pytest.raises(BadInputError, match="not a wheelyard index"):
        Index(f"{index}-typo").files("plain")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "another-dummy")
    with pytest.raises(CheckFailedError, match=r"(?s)SignatureDoesNotMatch.*AWS_PROFILE"):
        Index(index).files("absent")


@pytest.mark.slow
def test_a_file_never_changes_and_a_damaged_one_is_mended(tmp_path, server, index, plain):
    publish_wheels(wheel := plain("1.0"), index)
    before = server.objects(index)[location := f"files/plain/{wheel.name}"]
    server.client.put_object(Bucket=server.bucket, Key=f"{index.split('/', 3)[3]}/{location}", Body=b"rot")
    publish_wheels(wheel, index)
    with pytest.raises(CheckFailedError, match="other bytes"):
        publish_wheels(plain("1.0", files={"new.py": ""}), index)
    assert server.objects(index)[location] == before


@pytest.mark.slow
def test_publishers_and_a_remover_at_once_lose_nothing(index, plain):
    shares = [[plain(f"{who}.{number}") for number in range(4)] for who in range(4)]
    publish_wheels(shares[0], index)
    processes = [start(lambda share: [publish_wheels(each, index) for each in share], share) for share in shares[1:]]
    processes.append(start(lambda: [remove_files(each, index) for each in shares[0]]))
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * 4
    assert versions(index) == [f"{who}.{number}" for who in (1, 2, 3) for number in range(4)]
    assert sorted(json.loads(S3Store(index).read("simple/plain/index.json"))["versions"]) == versions(index)


def publish_until(signal_number, location, wheel, index):
    put = bucket.Bucket.put

    def stopping(self, key, *arguments, **headers):
        if key.endswith(location):
            os.kill(os.getpid(), signal_number)
        return put(self, key, *arguments, **headers)

    bucket.Bucket.put = stopping
    try:
        publish_wheels(wheel, index)
    except CheckFailedError:
        sys.exit(7)


@pytest.mark.slow
def test_the_next_writer_takes_over_from_one_that_was_killed(server, index, plain, monkeypatch):
    monkeypatch.setattr(lease, "TERM_SECONDS", 1.0)
    process = start(publish_until, signal.SIGKILL, "simple/plain/index.html", plain("1.0"), index)
    process.join()
    assert process.exitcode == -signal.SIGKILL
    publish_wheels(make_wheel(plain("1.0").parent, name="other"), index)
    assert b"plain-1.0" in server.objects(index)["simple/plain/index.html"]


def test_a_writer_that_stalled_cannot_undo_the_work_of_the_next(index, plain, monkeypatch):
    monkeypatch.setattr(lease, "TERM_SECONDS", 1.0)
    publish_wheels(plain("1.0"), index)
    process = start(publish_until, signal.SIGSTOP, "projects/plain.json", plain("2.0"), index)
    try:
        os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        publish_wheels(plain("3.0"), index)
    finally:
        os.kill(process.pid, signal.SIGCONT)
        process.join()
    assert (process.exitcode, versions(index)) == (7, ["1.0", "3.0"])


@pytest.mark.slow
def test_a_slow_writer_keeps_its_turn(index, plain, monkeypatch):
    monkeypatch.setattr(lease, "TERM_SECONDS", 3.0)
    waiting = start(lambda: (time.sleep(1), publish_wheels(plain("1.0"), index)))
    with S3Store(index).locked(Progress(), "test"):
        waiting.join(9)
        assert waiting.is_alive()
    waiting.join()
    assert versions(index) == ["1.0"]


def test_a_store_that_ignores_conditions_is_refused(server, index, plain, monkeypatch):
    """The client leaves them out, which to it is the same."""
    monkeypatch.setattr(bucket, "condition", lambda _: {})
    with pytest.raises(CheckFailedError, match="ignores If-Match"):
        publish_wheels(plain("1.0"), index)
    assert list(server.objects(index)) == [".wheelyard/lock"]


def test_what_cannot_be_published_is_explained_and_writes_no_file(server, index, plain, monkeypatch):
    wheel = plain("1.0")
    assert publish_wheels(wheel, index, dry_run=True)[0].new
    assert server.objects(index) == {}
    with pytest.raises(BadInputError, match="no bucket absent"):
        publish_wheels(wheel, "s3://absent/x")
    with pytest.raises(BadInputError, match="not a wheelyard index"):
        publish_wheels(wheel, f"s3://{server.bucket}")
    item = item_of(wheel)
    with pytest.raises(CheckFailedError, match="the limit"):
        huge = replace(item, entry=replace(item.entry, size=5 * 2**30 + 1))
        add_to_store(S3Store(index), [huge], dry_run=True, progress=Progress())
    wheel.write_bytes(b"half a wheel")
    with pytest.raises(CheckFailedError, match="SHA-256"):
        add_to_store(S3Store(index), [item], dry_run=False, progress=Progress())
    assert not any(name.startswith("files/") for name in server.objects(index))
    monkeypatch.setattr(bucket, "find_spec", lambda _: None)
    with pytest.raises(MissingPrerequisiteError, match=r"\[s3\]"):
        publish_wheels(wheel, index)
