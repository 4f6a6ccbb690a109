"""Fetching into a cold cache. Small packages on a loopback server stand in for PyPI and conda-forge."""

import functools
import hashlib
import http.server
import io
import json
import subprocess
import sys
import tarfile
import threading
from dataclasses import replace

import pytest

from support.wheels import make_wheel
from wheelyard.errors import MissingPrerequisiteError
from wheelyard.files import sha256_of
from wheelyard.toolchain.fetch import conda
from wheelyard.toolchain.fetch.pypi import NINJA, PinnedWheel, provision_wheel
from wheelyard.workspace import open_workspace

PROVISION = """
from wheelyard.progress import Progress
from wheelyard.toolchain.fetch.pypi import PinnedWheel, provision_wheel
from wheelyard.workspace import open_workspace
class Messages(Progress):
    def message(self, job, text):
        print(text, flush=True)
with open_workspace("test", Messages()) as workspace:
    print(provision_wheel(workspace, {pin!r}))
"""


class Handler(http.server.SimpleHTTPRequestHandler):
    def copyfile(self, source, destination):
        if self.path.endswith(".whl"):
            self.server.downloads += 1
            destination.write(source.read(100))
            self.server.midway.set()
            self.server.go_on.wait()
        super().copyfile(source, destination)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("WHEELYARD_CACHE_DIR", str(tmp_path / "cold cache"))
    monkeypatch.delenv("WHEELYARD_OFFLINE", raising=False)
    return tmp_path / "cold cache"


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves tmp_path/served, and holds each wheel midway until `go_on` is set."""
    handler = functools.partial(Handler, directory=tmp_path / "served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.downloads, server.midway, server.go_on = 0, threading.Event(), threading.Event()
        for name, value in {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": server.url, "no_proxy": "127.0.0.1"}.items():
            monkeypatch.setenv(name, value)
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.go_on.set()
        server.shutdown()


@pytest.fixture
def pin(tmp_path):
    wheel = make_wheel(tmp_path / "served", {"demo/tool": "#!/bin/sh\necho whole\n"})
    return PinnedWheel(project="demo", version="1.0", sha256=sha256_of(wheel), programs="demo")


def start_provision(pin):
    return subprocess.Popen([sys.executable, "-c", PROVISION.format(pin=pin)], stdout=subprocess.PIPE, text=True)


def assert_whole(process, cache, pin):
    folder = process.communicate()[0].strip()
    assert process.returncode == 0
    assert subprocess.check_output([f"{folder}/tool"]) == b"whole\n"
    assert list((cache / "tools").iterdir()) == [cache / pin.cache_name]


def test_provision_killed_midway_is_done_again(server, pin, cache):
    with start_provision(pin) as killed:
        assert server.midway.wait(120)
        killed.kill()
    assert not (cache / pin.cache_name).exists()
    # The killed process's pip is still there, and writes while the next one works.
    server.go_on.set()
    again = start_provision(pin)
    folder = again.communicate()[0].strip()
    assert subprocess.check_output([f"{folder}/tool"]) == b"whole\n"
    assert server.downloads == 2


def test_concurrent_provisions_download_once(server, pin, cache):
    first = start_provision(pin)
    assert server.midway.wait(120)
    second = start_provision(pin)
    assert "waiting for another job" in second.stdout.readline()
    server.go_on.set()
    assert_whole(first, cache, pin)
    assert_whole(second, cache, pin)
    assert server.downloads == 1


def test_wheel_with_another_hash_is_refused(server, pin, cache):
    server.go_on.set()
    with open_workspace("test") as workspace, pytest.raises(MissingPrerequisiteError, match="not the pinned one"):
        provision_wheel(workspace, replace(pin, sha256="0" * 64))
    assert list((cache / "tools").iterdir()) == []


@pytest.mark.parametrize("channel", ["http", "file"])
def test_conda_package_must_have_its_hash(server, tmp_path, cache, monkeypatch, channel):
    location = "linux-64/demo-1.0-0.tar.bz2"
    package = tmp_path / "served" / location
    package.parent.mkdir(parents=True)
    members = {
        "info/index.json": json.dumps({"name": "demo", "version": "1.0", "build": "0", "build_number": 0}),
        "info/files": "greeting\n",
        "greeting": "hello",
    }
    with tarfile.open(package, "w:bz2") as archive:
        for name, text in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    monkeypatch.setenv("WHEELYARD_CONDA_CHANNEL", server.url if channel == "http" else package.parents[1].as_uri())

    def provision(sha256):
        monkeypatch.setitem(conda.pinned_environments(), "demo", {location: sha256})
        with open_workspace("test") as workspace:
            return conda.provision_environment(workspace, "demo", subdir="linux-64", what="demo")

    with pytest.raises(MissingPrerequisiteError, match="not the pinned one") as caught:
        provision(hashlib.sha256(b"other").hexdigest())
    assert "Traceback" not in str(caught.value)
    assert list((cache / "conda").iterdir()) == []
    assert (provision(sha256_of(package)) / "greeting").read_text() == "hello"


def test_real_pin_is_fetched_and_then_works_offline(monkeypatch):
    for offline in ("0", "1"):
        monkeypatch.setenv("WHEELYARD_OFFLINE", offline)
        with open_workspace("test") as workspace:
            assert workspace.run([provision_wheel(workspace, NINJA) / "ninja", "--version"]).startswith(NINJA.version)
