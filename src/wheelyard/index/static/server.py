"""Serving a folder index to this machine alone."""

from __future__ import annotations

import errno
import os
import socketserver
from collections.abc import Callable
from pathlib import Path

from werkzeug import Request, Response
from werkzeug.exceptions import MethodNotAllowed, NotAcceptable, NotFound
from werkzeug.security import safe_join
from werkzeug.serving import ThreadedWSGIServer, WSGIRequestHandler
from werkzeug.utils import redirect, send_file

from wheelyard.errors import BadInputError, CheckFailedError
from wheelyard.index.entries import MARKER
from wheelyard.index.static.simple_pages import HTML_PAGE, JSON_PAGE
from wheelyard.index.static.store import is_index
from wheelyard.progress import Progress

HOST = "127.0.0.1"
_JSON, _HTML = (f"application/vnd.pypi.simple.v1+{kind}" for kind in ("json", "html"))
# What a client may ask for, and what it gets. The first is for one that does not care.
_OFFERS = {"text/html": "text/html", _JSON: _JSON, _HTML: _HTML}
_OFFERS |= {kind.replace("v1", "latest"): kind for kind in (_JSON, _HTML)}
_TYPES = {".html": "text/html", ".json": "application/json"}


def serve_index(
    folder: str | Path,
    *,
    port: int = 8080,
    on_ready: Callable[[str], None] | None = None,
    progress: Progress | None = None,
) -> None:
    """Serve on loopback until interrupted. Port 0 takes a free one; `on_ready` is given the URL."""
    root, log = Path(folder).resolve(), progress or Progress()
    if not root.is_dir() or not is_index(root):
        raise BadInputError(
            f"{folder} is not a wheelyard index: it has no {MARKER}.", "Make one: wheelyard publish wheels --index DIR"
        )
    if not 0 <= port <= 65535:
        raise BadInputError(f"There is no port {port}.", "Give one from 0 to 65535.")

    class Handler(WSGIRequestHandler):
        def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
            log.output("serve", f"{code} {self.requestline!r}")

    with _Server(HOST, port, Request.application(lambda request: _answer(root, request)), Handler) as server:
        if on_ready:
            on_ready(f"http://{HOST}:{server.port}")
        # Werkzeug's own loop hides Ctrl-C from the caller.
        socketserver.BaseServer.serve_forever(server)


class _Server(ThreadedWSGIServer):
    # On Windows this option lets two servers share a port.
    allow_reuse_address = os.name != "nt"

    def server_bind(self) -> None:
        # Werkzeug would end the process on an OSError, and http.server would look up the host's name.
        try:
            socketserver.TCPServer.server_bind(self)
        except OSError as error:
            why = "another program is using it" if error.errno == errno.EADDRINUSE else error.strerror
            raise CheckFailedError(
                f"Cannot listen on port {self.port}: {why}.", "Choose another with --port; --port 0 takes a free one."
            ) from error


def _answer(root: Path, request: Request) -> Response:
    if request.method not in ("GET", "HEAD"):
        raise MethodNotAllowed(["GET", "HEAD"], "This server only reads. Publish to its folder.")
    path = _inside(root, request.path)
    if not path.is_dir():
        return _send(path, request, _TYPES.get(path.suffix, "application/octet-stream"))
    if not request.path.endswith("/"):
        return redirect(f"{request.base_url}/", 301)
    kind = "text/html"
    if request.accept_mimetypes and (path / JSON_PAGE).is_file():
        kind = _OFFERS.get(request.accept_mimetypes.best_match(_OFFERS, ""), "")
        if not kind:
            raise NotAcceptable
    response = _send(_inside(root, request.path + (JSON_PAGE if kind == _JSON else HTML_PAGE)), request, kind)
    response.vary.add("Accept")
    return response


def _inside(root: Path, location: str) -> Path:
    """Nothing hidden, and nothing that a link leads out of the folder to."""
    joined = safe_join(str(root), location.lstrip("/"))
    try:
        path = Path(joined).resolve(strict=True) if joined and "/." not in location else None
    except (OSError, ValueError, RuntimeError):
        path = None
    if not path or not path.is_relative_to(root):
        raise NotFound
    return path


def _send(path: Path, request: Request, kind: str) -> Response:
    if not path.is_file():
        raise NotFound
    response = send_file(path, request.environ, mimetype=kind)
    response.accept_ranges = "bytes"
    # The server adds its own.
    del response.headers["Date"]
    return response
