"""cheroot, the HTTP server, with TLS that one silent client cannot hold up."""

from __future__ import annotations

import logging
import socket
import ssl
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cheroot import wsgi
from cheroot.makefile import MakeFile
from cheroot.server import HTTPConnection
from cheroot.ssl import Adapter

from wheelyard.errors import BadInputError
from wheelyard.progress import Progress

if TYPE_CHECKING:
    from _typeshed.wsgi import WSGIApplication

# A request has a thread while it is answered. Further ones wait their turn.
THREADS = 200
_SILENT_SECONDS = 60
_MAX_REQUEST_SIZE = 2**16


def tls_context(cert: Path, key: Path) -> ssl.SSLContext:
    def no_passphrase() -> str:
        raise BadInputError(f"The key {key} has a passphrase.", "Write it without one: openssl pkey -in OLD -out NEW")

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        for path in (cert, key):
            path.open("rb").close()
        context.load_cert_chain(cert, key, no_passphrase)
    except ssl.SSLError as error:
        if error.reason in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
            raise BadInputError(f"{key} is not the key of {cert}.", "Give the key that it was made for.") from None
        raise BadInputError(
            f"There is no certificate in {cert}, or no private key in {key}.", "Give --cert and --key as PEM files."
        ) from None
    except OSError as error:
        raise BadInputError(f"Cannot read {error.filename}: {error.strerror}.") from None
    return context


class _Tls(Adapter):
    """cheroot's own shakes hands in the one thread that accepts connections."""

    def __init__(self, context: ssl.SSLContext) -> None:
        self.context = context

    def bind(self, sock: socket.socket) -> socket.socket:
        return sock

    def wrap(self, sock: socket.socket) -> tuple[ssl.SSLSocket, dict[str, str]]:
        return self.context.wrap_socket(sock, server_side=True, do_handshake_on_connect=False), self.get_environ()

    def get_environ(self) -> dict[str, str]:
        return {"wsgi.url_scheme": "https"}

    def makefile(self, sock: socket.socket, mode: str = "r", bufsize: int = -1) -> Any:
        return MakeFile(sock, mode, bufsize)


class _Connection(HTTPConnection):
    def communicate(self) -> bool:
        if isinstance(self.socket, ssl.SSLSocket) and not self.socket.version():
            try:
                self.socket.do_handshake()
            except OSError as error:
                self.server.error_log(f"{self.remote_addr} made no TLS connection: {error}")
                return False
        return bool(super().communicate())  # type: ignore[no-untyped-call]


class Listener(wsgi.Server):
    ConnectionClass = _Connection
    max_request_header_size = max_request_body_size = _MAX_REQUEST_SIZE
    keep_alive_conn_limit = THREADS

    def __init__(
        self, address: str, port: int, application: WSGIApplication, tls: ssl.SSLContext | None, log: Progress
    ) -> None:
        super().__init__(
            (address, port),
            application,
            numthreads=THREADS,
            server_name="wheelyard",
            request_queue_size=socket.SOMAXCONN,
            timeout=_SILENT_SECONDS,
            shutdown_timeout=1,
        )
        self.ssl_adapter = _Tls(tls) if tls else None
        self._log = log
        self._bind_error: OSError | None = None

    @property
    def port(self) -> int:
        return int(self.bind_addr[1])

    def listen(self) -> None:
        try:
            self.prepare()
        except OSError as error:
            # cheroot's own has no errno.
            raise self._bind_error or error from None

    def stop(self) -> None:
        # cheroot would wait for each client that has stopped reading.
        for worker in list(self.requests._threads):
            if connection := worker.conn:
                with suppress(OSError):
                    socket.socket.shutdown(connection.socket, socket.SHUT_RDWR)
        super().stop()

    def bind(self, family: int, type: int, proto: int = 0) -> Any:
        try:
            return super().bind(family, type, proto)
        except OSError as error:
            self._bind_error = error
            raise

    def error_log(self, msg: str = "", level: int = logging.INFO, traceback: bool = False) -> None:
        text = f"{msg}: {sys.exception()!r}" if traceback else msg
        (self._log.message if level >= logging.ERROR else self._log.output)("serve", text)
