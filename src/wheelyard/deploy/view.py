"""The private index as one machine should see it: each project with only the wheels that were chosen for it.

uv is given this first and stops at the first index that has a name, so a private project never comes from elsewhere.
"""

from __future__ import annotations

import html
import secrets
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote

from packaging.utils import canonicalize_name

from wheelyard.deploy.choose import Chooser
from wheelyard.files import write_text
from wheelyard.index.client import IndexFile


def write_view(folder: Path, chosen: dict[str, list[IndexFile]], place: Callable[[IndexFile], Path]) -> str:
    """A view of downloaded files, as a folder. Returns its URL."""
    for project, files in chosen.items():
        (folder / project).mkdir(parents=True, exist_ok=True)
        write_text(folder / project / "index.html", _page((place(file).as_uri(), file) for file in files))
    return folder.as_uri()


class LiveView:
    """A view for resolving: uv names the projects as it meets them, and only their metadata is fetched."""

    def __init__(self, chooser: Chooser) -> None:
        self._chooser = chooser
        self._lock = threading.Lock()
        # Other users of this machine must not read the index through it.
        self._secret = secrets.token_hex(16)
        self._wheels: dict[str, IndexFile] = {}
        self.asked_for: list[str] = []
        self.errors: list[Exception] = []

    @contextmanager
    def serving(self) -> Iterator[str]:
        answer = self._answer

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                status, body = answer(self.path)
                self.send_response(status)
                self.send_header("Content-Type", "text/html; charset=utf-8")
                self.send_header("Content-Length", str(len(body)))
                self.send_header("Cache-Control", "no-store")
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_: object) -> None:
                pass

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}/{self._secret}"
            finally:
                server.shutdown()

    def _answer(self, path: str) -> tuple[HTTPStatus, bytes]:
        secret, project, name = [*unquote(path).lstrip("/").split("/"), "", ""][:3]
        try:
            with self._lock:
                body = self._find(canonicalize_name(project), name) if secret == self._secret else None
        except Exception as error:
            self.errors.append(error)
            # After "not found", uv would go on to a public index.
            return HTTPStatus.BAD_REQUEST, b""
        return (HTTPStatus.NOT_FOUND, b"") if body is None else (HTTPStatus.OK, body)

    def _find(self, project: str, name: str) -> bytes | None:
        chooser = self._chooser
        if name:
            wheel = self._wheels.get(name.removesuffix(".metadata"))
            return chooser.index.metadata(wheel) if wheel and name.endswith(".metadata") else None
        if not chooser.index.files(project):
            return None
        self.asked_for.append(project)
        releases = (chooser.release(project, version) for version in chooser.versions(project))
        wheels = {release.wheel.filename: release.wheel for release in releases if release.wheel}
        self._wheels |= wheels
        return _page(((quote(name), file) for name, file in wheels.items()), with_metadata=True).encode()


def _page(links: Iterable[tuple[str, IndexFile]], *, with_metadata: bool = False) -> str:
    lines = ["<!DOCTYPE html><html><body>"]
    for url, file in links:
        attributes = {
            "href": f"{url}#sha256={file.sha256}" if file.sha256 else url,
            "data-requires-python": file.requires_python,
            "data-core-metadata": "true" if with_metadata else None,
        }
        written = " ".join(f'{key}="{html.escape(value)}"' for key, value in attributes.items() if value)
        lines.append(f"<a {written}>{html.escape(file.filename)}</a>")
    return "\n".join([*lines, "</body></html>\n"])
