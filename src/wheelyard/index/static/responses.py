"""What a served index answers: its files, and the kind of page that a client prefers."""

from __future__ import annotations

import os
from pathlib import Path
from urllib.parse import quote

from werkzeug import Request, Response
from werkzeug.exceptions import MethodNotAllowed, NotAcceptable, NotFound
from werkzeug.security import safe_join
from werkzeug.utils import redirect
from werkzeug.wsgi import FileWrapper

from wheelyard.index.static.simple_pages import HTML_PAGE, JSON_PAGE

_JSON, _HTML = (f"application/vnd.pypi.simple.v1+{kind}" for kind in ("json", "html"))
# What a client may ask for, and what it gets. The first is for one that does not care.
_OFFERS = {"text/html": "text/html", _JSON: _JSON, _HTML: _HTML}
_OFFERS |= {kind.replace("v1", "latest"): kind for kind in (_JSON, _HTML)}
_TYPES = {".html": "text/html", ".json": "application/json"}
# All that a download holds in memory.
_CHUNK_SIZE = 2**18


def answer(root: Path, request: Request) -> Response:
    if request.method not in ("GET", "HEAD"):
        raise MethodNotAllowed(["GET", "HEAD"], "This server only reads. Publish to its folder.")
    path = _inside(root, request.path)
    if not path.is_dir():
        return _send(path, request, _TYPES.get(path.suffix, "application/octet-stream"))
    if not request.path.endswith("/"):
        # Relative, as a proxy in front may have another scheme, host or prefix.
        return redirect(f"./{quote(request.path.rpartition('/')[2])}/", 301)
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
    try:
        file = path.open("rb")
    except FileNotFoundError:
        raise NotFound from None
    # Of the open file, as a publisher may put another in its place at any time.
    status = os.fstat(file.fileno())
    response = Response(FileWrapper(file, _CHUNK_SIZE), mimetype=kind, direct_passthrough=True)
    response.content_length, response.accept_ranges = status.st_size, "bytes"
    response.cache_control.no_cache = True
    # No Last-Modified: a page may change twice within its one second.
    response.set_etag(f"{status.st_mtime_ns:x}-{status.st_size:x}-{status.st_ino:x}")
    try:
        return response.make_conditional(request.environ, accept_ranges=True, complete_length=status.st_size)
    except BaseException:
        file.close()
        raise
