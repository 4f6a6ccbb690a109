"""`serve` with passwords and TLS, on loopback. No test binds another address."""

import hashlib
import os
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Barrier

import pytest
import requests
import trustme
from uv import find_uv_bin

from support.folder_index import item_of
from support.machine import WHEELYARD
from support.wheels import make_wheel
from wheelyard import BadInputError, Progress, serve_index
from wheelyard.index.static import server
from wheelyard.index.static.add import add_to_folder
from wheelyard.index.static.logins import Logins

# From the "Password Formats" page of Apache's manual. Each is myPassword.
APACHE = [
    "$2y$05$c4WoMPo3SXsafkva.HHa6uXQZWr7oboPiC2bT/r7q1BB8I2s0BRqC",
    "$apr1$r31.....$HqJZimcKQFAMYayBlzkrA/",
    "{SHA}VBPuJHI7uixaa6LQGWx4s+5GKNE=",
]
LOGIN = ("ann", "myPassword")


def openssl_hash(password):
    return subprocess.check_output(["openssl", "passwd", "-6", password], text=True).strip()


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("team"), trustme.CA()
    add_to_folder(folder / "index", [item_of(make_wheel(folder, {"demo.py": ""}))])
    (folder / "users").write_text(f"ann:{APACHE[0]}\nzoë:{openssl_hash('pä:ss')}\n", encoding="utf-8")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.private_key_pem.write_to_path(folder / "other.key")
    (issued := authority.issue_cert("127.0.0.1")).private_key_pem.write_to_path(folder / "key.pem")
    issued.cert_chain_pems[0].write_to_path(folder / "cert.pem")
    return folder


@contextmanager
def running(home, *options):
    command = [*WHEELYARD, "serve", "index", "--port", "0", *options]
    with subprocess.Popen(command, cwd=home, stdout=subprocess.PIPE, text=True) as process:
        try:
            process.url = process.stdout.readline().split()[1]
            yield process
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 130


@pytest.fixture(scope="module")
def served(home):
    with running(home, "--passwords", "users", "--cert", "cert.pem", "--key", "key.pem") as process:
        assert process.url.startswith("https://127.0.0.1:")
        yield process


@pytest.fixture
def get(home, served):
    def request(path="simple/", auth=LOGIN, **options):
        return requests.get(served.url + path, auth=auth, verify=home / "ca.pem", timeout=50, **options)

    return request


def test_every_path_needs_a_password(get):
    assert get().status_code == 200
    for path in ("", "simple/demo/", "files/demo/demo-1.0-py3-none-any.whl", "missing"):
        for login in (None, ("ann", "wrong"), ("ann", ""), ("bob", "myPassword"), ("ann", "x" * 5000)):
            answer = get(path, login)
            assert (answer.status_code, answer.headers["WWW-Authenticate"][:6]) == (401, "Basic ")
    assert get(auth=None, headers={"Authorization": "Basic é!"}).status_code == 401
    for encoding in ("utf-8", "latin-1"):
        assert get(auth=("zoë".encode(encoding), "pä:ss".encode(encoding))).status_code == 200


def test_a_change_to_the_users_counts_at_once(home, get):
    before = (home / "users").read_bytes()
    assert get().status_code == 200
    try:
        for text, status in [(f"ann:{openssl_hash('new')}", 401), (f"bob:{APACHE[0]}", 401), ("", 503)]:
            (home / "users").write_text(text)
            assert get().status_code == status
    finally:
        (home / "users").write_bytes(before)
    assert get().status_code == 200


def test_a_silent_client_holds_nobody_up(served, get):
    with ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(socket.create_connection(("127.0.0.1", int(served.url.split(":")[2][:-1]))))
        assert get().status_code == 200


@pytest.mark.parametrize("tool", ["uv", pytest.param("pip", marks=pytest.mark.slow)])
def test_installers_log_in(home, served, tmp_path, tool):
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "UV_"))}
    env |= {"SSL_CERT_FILE": str(home / "ca.pem"), "PIP_CONFIG_FILE": os.devnull, "UV_PYTHON": sys.executable}
    program = [sys.executable, "-m", "pip", "--disable-pip-version-check"] if tool == "pip" else [find_uv_bin(), "pip"]
    url = served.url.replace("://", "://ann:myPassword@") + "simple"
    options = ["--no-cache-dir", "--index-url", url, "--target", tmp_path]
    subprocess.run([*program, "install", *options, "demo"], env=env, check=True)
    assert (tmp_path / "demo.py").is_file()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_fifty_clients_download_at_once_in_bounded_memory(home, served, get):
    def peak():
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{served.pid}/status").read_text())[1]) * 1024

    # More than the kernel's buffers take, so every answer is under way while the clients wait for each other.
    (home / "index/files/large").write_bytes(data := os.urandom(2**24))
    before, together = peak(), Barrier(50)

    def download(_):
        with get("files/large", stream=True) as answer:
            together.wait(50)
            return hashlib.file_digest(answer.raw, "sha256").digest()

    with ThreadPoolExecutor(50) as pool:
        assert set(pool.map(download, range(50))) == {hashlib.sha256(data).digest()}
    assert peak() - before < 50 * len(data) / 8
    assert get("files/large", headers={"Range": "bytes=9000000-9999999"}).content == data[9000000:10000000]


def test_ctrl_c_does_not_wait_for_a_client_that_has_stopped_reading(home):
    (home / "index/files/stalled").write_bytes(bytes(2**24))
    with running(home) as process, requests.get(f"{process.url}files/stalled", stream=True, timeout=50):
        process.send_signal(signal.SIGINT)
        # Less than the time for which a client may be silent.
        process.wait(40)


class Reached(Exception):
    pass


@pytest.fixture
def start(home, monkeypatch):
    """Raises Reached in place of listening."""

    def never_listen(address, *_):
        raise Reached(address)

    monkeypatch.setattr(server, "Listener", never_listen)
    monkeypatch.chdir(home)
    return lambda **options: serve_index("index", **options)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "0", "192.0.2.1"])
def test_another_address_needs_passwords_or_so_many_words(start, host):
    with pytest.raises(BadInputError, match="--no-password"):
        start(host=host)
    with pytest.raises(Reached):
        start(host=host, no_password=True)
    said, progress = [], Progress()
    progress.message = lambda job, text: said.append(text)
    with pytest.raises(Reached):
        start(host=host, passwords="users", progress=progress)
    assert ["unencrypted" in text for text in said] == [True]


@pytest.mark.parametrize("host", ["localhost", "127.0.0.2", "[::1]"])
def test_loopback_needs_neither(start, host):
    with pytest.raises(Reached):
        start(host=host)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"host": ""}, "not an address"),
        ({"passwords": "users", "no_password": True}, "contradict"),
        ({"passwords": "gone"}, "Cannot read gone"),
        ({"passwords": "index/catalog.json"}, "in the folder that is served"),
        ({"key": "key.pem"}, "needs its certificate"),
        ({"cert": "cert.pem"}, "no private key"),
        ({"cert": "cert.pem", "key": "gone"}, "Cannot read gone"),
        ({"cert": "cert.pem", "key": "other.key"}, "not the key of"),
    ],
)
def test_wrong_options_are_explained(start, options, words):
    with pytest.raises(BadInputError, match=words):
        start(**options)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("hashed", APACHE)
def test_apaches_hashes_in_files_as_people_save_them(tmp_path, hashed, encoding):
    (tmp_path / "users").write_text(f"ann:{hashed} \r\n\r\n# the end", encoding=encoding)
    logins = Logins(tmp_path / "users")
    assert [logins.allow("ann", each) for each in (b"myPassword", b"myPasswor", b"\0")] == [True, False, False]


@pytest.mark.parametrize("line", ["bob:hush", "bob", "bob:rqXexS6ZhobKA", f"bob:{APACHE[0][:-1]}", f"ann:{APACHE[1]}"])
def test_a_wrong_line_is_named_and_not_shown(tmp_path, line):
    (tmp_path / "users").write_text(f"ann:{APACHE[0]}\n{line}\n")
    with pytest.raises(BadInputError, match="line 2") as caught:
        Logins(tmp_path / "users")
    assert "hush" not in str(caught.value)
