"""Publishing to a real pypiserver with a password."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from support.faulty_front import Handler, faulty_front
from support.machine import wheelyard
from support.servers import PASSWORD, TWINE_LOGIN, USER, free_port, pypiserver
from support.splits import gpu_wheel
from support.wheels import MANYLINUX, make_wheel
from wheelyard import BadInputError, CheckFailedError, publish_wheels, split_wheels
from wheelyard.index.client import rate
from wheelyard.index.upload import target as upload_target


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with pypiserver(tmp_path_factory.mktemp("pypiserver")) as server:
        yield server


@pytest.fixture
def server(running):
    for path in running.packages.iterdir():
        path.unlink()
    return running


@pytest.fixture
def front(server):
    with faulty_front({"/": server.url}) as front:
        yield front


@pytest.fixture(autouse=True)
def logged_in(monkeypatch, tmp_path):
    for name, value in {
        **TWINE_LOGIN,
        "HOME": tmp_path,
        "PYTHON_KEYRING_BACKEND": "keyring.backends.null.Keyring",
    }.items():
        monkeypatch.setenv(name, str(value))
    for name in ("UPLOAD_PAUSES", "READ_BACK_PAUSES"):
        monkeypatch.setattr(upload_target, name, [0] * len(getattr(upload_target, name)))


@pytest.fixture
def logged_out(logged_in, monkeypatch):
    for name in TWINE_LOGIN:
        monkeypatch.delenv(name)


@pytest.fixture
def wheel(tmp_path):
    return make_wheel(tmp_path / "wheels")


def news(*arguments, **options):
    return [file.new for file in publish_wheels(*arguments, **options)]


def test_pip_installs_what_was_published(server, wheel, tmp_path):
    assert news([wheel], server.url, dry_run=True) == [True]
    assert server.file_names() == []
    assert [news([wheel], server.url) for _ in range(2)] == [[True], [False]]
    pip = [sys.executable, "-m", "pip", "--isolated", "--disable-pip-version-check", "install", "--no-cache-dir"]
    options = ["--index-url", f"{server.url_with_password}simple", "--target", tmp_path / "site"]
    subprocess.run([*pip, *options, "demo"], env=os.environ | {"PIP_CONFIG_FILE": os.devnull}, check=True)
    assert (tmp_path / "site/demo/__init__.py").read_text() == "answer = 42\n"


def test_other_bytes_under_a_published_name_stop_everything(server, wheel, tmp_path):
    publish_wheels([wheel], server.url)
    with pytest.raises(CheckFailedError, match="never changes"):
        publish_wheels([make_wheel(tmp_path, name="aaa"), make_wheel(tmp_path, requires=["x"])], server.url)
    assert server.file_names() == [wheel.name]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_credentials_from_pypirc(logged_out, server, wheel, tmp_path, encoding):
    text = f"[other]\nrepository = {server.url}other/\npassword = wrong\n"
    text += f"[ours]\nrepository = {server.url.rstrip('/')}\nusername = {USER}\npassword = {PASSWORD}\n"
    (tmp_path / ".pypirc").write_text(text, encoding, newline="\r\n")
    assert news([wheel], server.url) == [True]


def test_credentials_from_a_keyring(logged_out, server, wheel, tmp_path):
    (tmp_path / "standin_keyring.py").write_text(
        "import keyring.backends.null\n"
        "class Keyring(keyring.backends.null.Keyring):\n"
        f"    def get_password(self, *key): return {{{(server.url, USER)!r}: {PASSWORD!r}}}.get(key)\n"
    )
    env = {"PYTHONPATH": tmp_path, "PYTHON_KEYRING_BACKEND": "standin_keyring.Keyring", "TWINE_USERNAME": USER}
    wheelyard("publish", wheel, "--index", server.url, env=env)
    assert server.file_names() == [wheel.name]


def test_missing_credentials_are_not_asked_for_without_a_terminal(logged_out, server, wheel):
    with pytest.raises(CheckFailedError, match=r"(?s)401.*TWINE_PASSWORD"):
        publish_wheels([wheel], server.url)


def test_a_terminal_is_asked(logged_out, server, wheel):
    keyboard, terminal = os.openpty()
    command = [sys.executable, "-m", "wheelyard", "publish", wheel, "--index", server.url, "--json"]
    streams = {"stdin": terminal, "stderr": terminal, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen(command, start_new_session=True, **streams) as process,
        os.fdopen(keyboard, "r+b", 0) as screen,
    ):
        os.close(terminal)
        shown = b""
        for prompt, answer in ((b"username: ", USER), (b"password: ", PASSWORD)):
            while prompt not in shown:
                shown += screen.read(1024)
            screen.write(f"{answer}\n".encode())
        assert json.loads(process.communicate()[0])["files"][0]["new"]


def test_a_wrong_password_where_anyone_may_read(wheel, tmp_path, monkeypatch):
    monkeypatch.setenv("TWINE_PASSWORD", "mistyped")
    with (
        pypiserver(tmp_path, protect="update") as server,
        pytest.raises(CheckFailedError, match=r"(?s)403.*may upload"),
    ):
        publish_wheels([wheel], server.url)


def test_no_output_holds_a_secret(logged_out, server, front, wheel, tmp_path):
    def shown(url, status):
        command = [sys.executable, "-m", "wheelyard", "publish", wheel, "--index", url, "--json", "--verbose"]
        done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=False)
        assert done.returncode == status, done.stderr
        json.loads(done.stdout)
        assert not re.search("hunter2|w0rd|cHVibGlzaGVy", done.stdout + done.stderr)
        return done.stderr

    def repeat(handler):
        handler.answer(422, f"{handler.headers['Authorization']} is {PASSWORD}".encode(), reason=PASSWORD)

    front.faults[1] = repeat
    login = server.url_with_password.rpartition("@")[0]
    assert "Basic *** is ***" in shown(f"{login}@127.0.0.1:{front.server_port}/", 1)
    assert "Cannot read" in shown(f"{login}@127.0.0.1:{free_port()}/", 1)
    assert "Percent-encode" in shown(server.url.replace("://", f"://{USER}:{PASSWORD}@"), 2)
    assert "not of the form" in shown(server.url_with_password.removeprefix("http://"), 2)
    shown(server.url_with_password, 0)
    (tmp_path / ".pypirc").write_text(f"password = {PASSWORD}\n")
    assert "not a valid INI" in shown(server.url, 2)


@pytest.mark.parametrize("status", ["pypiserver's own", 400, 403, 409])
@pytest.mark.parametrize("same", [True, False])
def test_a_file_that_someone_else_uploads_first(server, front, wheel, tmp_path, status, same):
    theirs = wheel if same else make_wheel(tmp_path, requires=["x"])

    def overtake(handler):
        shutil.copy(theirs, server.packages)
        handler.answer(status) if isinstance(status, int) else handler.relay()

    front.faults[1] = overtake
    if same:
        assert news([wheel], front.url) == [False]
    else:
        with pytest.raises(CheckFailedError, match="never changes"):
            publish_wheels([wheel], front.url)
    assert front.uploads == 1


@pytest.mark.parametrize(("fault", "tries"), [(lambda handler: handler.answer(413), 1), (Handler.reset, 3)])
def test_a_file_too_large_for_the_server(front, tmp_path, fault, tries):
    wheel = make_wheel(tmp_path, {"demo/data": os.urandom(3_000_000)})
    front.faults = dict.fromkeys(range(1, 10), fault)
    with pytest.raises(CheckFailedError, match=rf"(?s){wheel.name} \(3\.0 MB\).*wheelyard split"):
        publish_wheels([wheel], front.url)
    assert front.uploads == tries


def test_passing_faults_are_retried(server, front, wheel):
    front.faults = {1: Handler.reset, 2: lambda handler: handler.answer(503)}
    assert news([wheel], front.url) == [True]
    assert (server.packages / wheel.name).read_bytes() == wheel.read_bytes()


def test_a_rate_limit_is_waited_out_and_then_named(server, front, wheel, tmp_path, monkeypatch):
    monkeypatch.setattr(rate, "PAUSES", [0] * 5)
    front.faults = dict.fromkeys(range(1, 5), lambda handler: handler.answer(429))
    assert (news([wheel], front.url), front.uploads) == ([True], 5)
    for headers, tries in (({}, 6), ({"Retry-After": "3600"}, 1)):
        front.uploads = 0
        front.faults = dict.fromkeys(range(1, 10), lambda handler, sent=headers: handler.answer(429, **sent))
        with pytest.raises(CheckFailedError, match="limits the rate") as caught:
            publish_wheels([make_wheel(tmp_path, name="other")], front.url)
        assert (front.uploads, "split" in str(caught.value)) == (tries, False)


def test_a_file_whose_answer_was_lost_is_not_sent_again(front, wheel):
    front.faults[1] = lambda handler: (handler.forward(), handler.reset())
    assert (news([wheel], front.url), front.uploads) == ([True], 1)


def test_upload_3_of_8_fails_and_a_rerun_sends_the_rest(server, front, tmp_path):
    gpus = ["7.0", "7.5", "8.0", "8.6", "8.9", "9.0", "12.0"]
    whole = gpu_wheel(tmp_path, [f"sm_{gpu.replace('.', '')}" for gpu in gpus])
    split_wheels([whole], tmp_path / "out", architectures=gpus, layout="named")
    front.faults[3] = lambda handler: handler.answer(400, b"<p>Quota used up</p>")
    with pytest.raises(CheckFailedError, match="Quota used up") as caught:
        publish_wheels([tmp_path / "out"], front.url)
    live, rest = re.split("Live: 2 of 8|Not live: 6 of 8", caught.value.cause)[1:]
    assert live.split() == server.file_names()

    front.names.clear()
    assert news([tmp_path / "out"], front.url) == [False] * 2 + [True] * 6
    assert front.names == rest.split()
    assert front.names[-1] == whole.name


def test_a_common_wheel_must_agree_with_the_published_one(server, tmp_path):
    for tag, gpu in ((MANYLINUX, "8.6"), (MANYLINUX.replace("py3-none", "cp311-abi3"), "7.5")):
        split_wheels([gpu_wheel(tmp_path, tag=tag)], tmp_path / gpu, architectures=[gpu], layout="named")
    publish_wheels([tmp_path / "8.6"], server.url)
    with pytest.raises(CheckFailedError, match="METADATA"):
        publish_wheels([tmp_path / "7.5"], server.url)
    assert len(server.file_names()) == 2


@pytest.mark.parametrize("hashes_listed", [True, False])
def test_reading_back_finds_a_file_that_was_dropped_or_changed(server, front, wheel, hashes_listed):
    if not hashes_listed:
        front.edit_page = lambda page: re.sub(rb"#sha256=\w+", b"", page)
    front.faults[1] = lambda handler: handler.answer(200)
    front.faults[2] = lambda handler: ((server.packages / wheel.name).write_text("other"), handler.answer(200))
    for words in ("does not list it", "never changes"):
        with pytest.raises(CheckFailedError, match=words):
            publish_wheels([wheel], front.url)
    (server.packages / wheel.name).unlink()
    assert news([wheel], front.url) == [True]


def test_the_simple_url_is_derived_or_given(server, front, wheel):
    front.routes = {"/legacy/": server.url, "/simple/": f"{server.url}simple/"}
    assert news([wheel], f"{front.url}legacy/") == [True]
    with pytest.raises(BadInputError, match="--simple-url"):
        publish_wheels([wheel], f"{front.url}elsewhere/")
    assert news([wheel], f"{front.url}elsewhere/", simple_url=f"{front.url}simple/") == [False]


def test_drop_in_splits_need_an_index_for_each_gpu(server, front, tmp_path):
    out = tmp_path / "out"
    split_wheels([gpu_wheel(tmp_path)], out, architectures=["7.5", "8.6"])
    plain = make_wheel(out, name="plain")
    with pytest.raises(BadInputError, match="by their build tags"):
        publish_wheels([out], server.url)
    assert server.file_names() == []
    with pypiserver(tmp_path / "second") as second:
        front.routes = {"/sm75/": server.url, "/sm86/": second.url}
        assert news([out], front.url + "{arch}/") == [True] * 4
    for each, label in ((server, "sm75"), (second, "sm86")):
        assert each.file_names() == [f"demo-1.0-1{label}-{MANYLINUX}.whl", plain.name]
