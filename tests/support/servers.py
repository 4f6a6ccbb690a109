"""Real index servers on loopback, with a password."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from passlib.apache import HtpasswdFile

USER = "publisher"
# With letters that a URL must escape.
PASSWORD = "hunter2/p@ss w0rd"
TWINE_LOGIN = {"TWINE_USERNAME": USER, "TWINE_PASSWORD": PASSWORD}


@dataclass(frozen=True)
class Server:
    # Takes uploads, and ends with a slash.
    url: str
    # pypiserver serves the files that lie here.
    packages: Path

    @property
    def url_with_password(self):
        return self.url.replace("://", f"://{USER}:{quote(PASSWORD, safe='')}@")

    def file_names(self):
        return sorted(path.name for path in self.packages.iterdir())


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def listening(command, port, log):
    """Run a server until the block ends."""
    with log.open("wb") as output:
        process = subprocess.Popen([*map(str, command)], stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 300
        while True:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)
        yield
    finally:
        process.kill()
        process.wait()


@contextmanager
def pypiserver(folder, *options, protect="update,download,list", fallback=False):
    """Without `fallback`, a project that it lacks is not redirected to the public index."""
    packages, port = folder / "packages", free_port()
    packages.mkdir(parents=True, exist_ok=True)
    passwords = HtpasswdFile(str(folder / "htpasswd"), new=True, default_scheme="ldap_sha1")
    passwords.set_password(USER, PASSWORD)
    passwords.save()
    command = [sys.executable, "-m", "pypiserver", "run", "--interface", "127.0.0.1", "--port", port]
    command += ["--passwords", passwords.path, "--authenticate", protect, "--backend", "simple-dir", *options]
    command += [] if fallback else ["--disable-fallback"]
    with listening([*command, packages], port, folder / "server.log"):
        yield Server(f"http://127.0.0.1:{port}/", packages)
