"""The user's indexes as one index on loopback, for when uv would not read them as wheelyard and pip do."""

from __future__ import annotations

import io
import json
import secrets
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote

from packaging.utils import canonicalize_name

from wheelyard.index.client import IndexFile
from wheelyard.resolver.configured import ConfiguredIndexes

_JSON = "application/vnd.pypi.simple.v1+json"


@contextmanager
def relaying(indexes: ConfiguredIndexes) -> Iterator[str]:
    """Its URL. It has a page for every name, so uv asks no later index. A fault of an index is raised at the end."""
    # Other users of this machine must not read the indexes through it.
    secret, errors = secrets.token_hex(16), list[Exception]()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            given, project, name = [*unquote(self.path).lstrip("/").split("/"), "", ""][:3]
            body = None
            try:
                body = _find(indexes, canonicalize_name(project), name) if given == secret and not errors else None
            except Exception as error:
                errors.append(error)
            # After "not found", uv would go on to another index.
            self.send_response(HTTPStatus.BAD_REQUEST if body is None else HTTPStatus.OK)
            self.send_header("Content-Type", "application/octet-stream" if name else _JSON)
            self.send_header("Content-Length", str(body.stat().st_size if isinstance(body, Path) else len(body or b"")))
            self.end_headers()
            # uv hangs up when another of its requests fails.
            data = body.open("rb") if isinstance(body, Path) else io.BytesIO(body or b"")
            with suppress(ConnectionError), data:
                shutil.copyfileobj(data, self.wfile)

        def log_message(self, *_: object) -> None:
            pass

    with _Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/{secret}"
        finally:
            server.shutdown()
    for error in errors:
        raise error


class _Server(ThreadingHTTPServer):
    # uv opens 50 connections at once.
    request_queue_size = 128


def _find(indexes: ConfiguredIndexes, project: str, name: str) -> bytes | Path | None:
    files = {file.filename: (file, index) for file, index in reversed(indexes.files(project).items())}
    if not name:
        listed = [_described(file) for file, _ in files.values()]
        return json.dumps({"meta": {"api-version": "1.0"}, "name": project, "files": listed}).encode()
    if not (found := files.get(name.removesuffix(".metadata"))):
        return None
    file, index = found
    return index.metadata(file) if name.endswith(".metadata") else index.download(file)


def _described(file: IndexFile) -> dict[str, object]:
    return {
        "filename": file.filename,
        "url": quote(file.filename),
        "hashes": {"sha256": file.sha256} if file.sha256 else {},
        "requires-python": file.requires_python,
        "core-metadata": bool(file.wheel),
        "yanked": file.yanked,
        **({"upload-time": file.uploaded.isoformat()} if file.uploaded else {}),
    }
