"""The private index as one machine should see it: each project with only the wheels that were chosen for it.

uv is given this first and stops at the first index that has a name, so a private project never comes from elsewhere.
"""

from __future__ import annotations

import html
import io
import secrets
import shutil
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote

from packaging.utils import canonicalize_name

from wheelyard.files import write_text
from wheelyard.index.client import IndexFile
from wheelyard.resolver.choose import Chooser
from wheelyard.wheel.name import without_variant


def write_view(folder: Path, chosen: dict[str, list[IndexFile]], place: Callable[[IndexFile], Path]) -> str:
    """A view of downloaded files, as a folder. Returns its URL."""
    for project, files in chosen.items():
        (folder / project).mkdir(parents=True, exist_ok=True)
        write_text(folder / project / "index.html", _page((place(file).as_uri(), file) for file in files))
    return folder.as_uri()


class LiveView:
    """uv names the projects as it meets them. It reads only metadata, unless it must install what was not downloaded.

    Without `with_parts`, a release that needs GPU parts is left out: uv would install it without them.
    """

    def __init__(self, chooser: Chooser, *, with_parts: bool = True) -> None:
        self._chooser, self._with_parts = chooser, with_parts
        self._lock = threading.Lock()
        # Other users of this machine must not read the index through it.
        self._secret = secrets.token_hex(16)
        self._wheels: dict[str, IndexFile] = {}
        self.asked_for: list[str] = []
        self._errors: list[Exception] = []

    def raise_errors(self) -> None:
        for error in self._errors:
            raise error

    @contextmanager
    def serving(self) -> Iterator[str]:
        answer = self._answer

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                status, body = answer(self.path)
                self.send_response(status)
                self.send_header("Content-Type", "text/html; charset=utf-8")
                self.send_header("Content-Length", str(body.stat().st_size if isinstance(body, Path) else len(body)))
                self.send_header("Cache-Control", "no-store")
                self.end_headers()
                # uv hangs up when another of its requests fails.
                with suppress(ConnectionError), body.open("rb") if isinstance(body, Path) else io.BytesIO(body) as data:
                    shutil.copyfileobj(data, self.wfile)

            def log_message(self, *_: object) -> None:
                pass

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}/{self._secret}"
            finally:
                server.shutdown()

    def _answer(self, path: str) -> tuple[HTTPStatus, bytes | Path]:
        secret, project, name = [*unquote(path).lstrip("/").split("/"), "", ""][:3]
        try:
            with self._lock:
                # One fault ends the run, so no other request need sit through the same retries.
                self.raise_errors()
                body = self._find(canonicalize_name(project), name) if secret == self._secret else None
        except Exception as error:
            self._errors.append(error)
            # After "not found", uv would go on to a public index.
            return HTTPStatus.BAD_REQUEST, b""
        return (HTTPStatus.NOT_FOUND, b"") if body is None else (HTTPStatus.OK, body)

    def _find(self, project: str, name: str) -> bytes | Path | None:
        chooser = self._chooser
        if name:
            if not (wheel := self._wheels.get(name.removesuffix(".metadata"))):
                return None
            return chooser.index.metadata(wheel) if name.endswith(".metadata") else chooser.index.download(wheel)
        if not chooser.index.files(project):
            return None
        self.asked_for.append(project)
        releases = (chooser.release(project, version) for version in chooser.versions(project))
        offered = (
            # A release that takes a yanked part is as good as yanked.
            release.wheel and replace(release.wheel, yanked=release.yanked)
            for release in releases
            if self._with_parts or not release.parts
        )
        # uv would judge a variant by itself, and knows nothing of --gpu.
        wheels = {without_variant(wheel.filename): wheel for wheel in offered if wheel}
        self._wheels |= wheels
        return _page(((quote(name), file) for name, file in wheels.items()), with_metadata=True).encode()


def _page(links: Iterable[tuple[str, IndexFile]], *, with_metadata: bool = False) -> str:
    lines = ["<!DOCTYPE html><html><body>"]
    for url, file in links:
        attributes = {
            "href": f"{url}#sha256={file.sha256}" if file.sha256 else url,
            "data-requires-python": file.requires_python,
            "data-yanked": "yanked in the private index" if file.yanked and with_metadata else None,
            "data-core-metadata": "true" if with_metadata else None,
        }
        written = " ".join(f'{key}="{html.escape(value)}"' for key, value in attributes.items() if value)
        lines.append(f"<a {written}>{html.escape(unquote(url.rpartition('/')[2]))}</a>")
    return "\n".join([*lines, "</body></html>\n"])
