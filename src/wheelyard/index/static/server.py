"""Serving a folder index, to this machine or to a team."""

from __future__ import annotations

import base64
import errno
import ipaddress
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from werkzeug import Request, Response
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import HTTPException, ServiceUnavailable, Unauthorized

from wheelyard.errors import BadInputError, CheckFailedError
from wheelyard.index.entries import MARKER
from wheelyard.index.static.listener import Listener, tls_context
from wheelyard.index.static.logins import Logins
from wheelyard.index.static.responses import answer
from wheelyard.index.static.store import is_index
from wheelyard.progress import Progress


def serve_index(
    folder: str | Path,
    *,
    host: str = "127.0.0.1",
    port: int = 8080,
    passwords: str | Path | None = None,
    no_password: bool = False,
    cert: str | Path | None = None,
    key: str | Path | None = None,
    on_ready: Callable[[str], None] | None = None,
    progress: Progress | None = None,
) -> None:
    """Serve until interrupted. Port 0 takes a free one; `on_ready` is given the URL.

    A `host` that other machines can reach needs the htpasswd file `passwords`, or else `no_password`. `cert` and `key`
    are PEM files, for HTTPS.
    """
    root, log = Path(folder).resolve(), progress or Progress()
    if not root.is_dir() or not is_index(root):
        raise BadInputError(
            f"{folder} is not a wheelyard index: it has no {MARKER}.", "Make one: wheelyard publish wheels --index DIR"
        )
    if not 0 <= port <= 65535:
        raise BadInputError(f"There is no port {port}.", "Give one from 0 to 65535.")
    if passwords is not None and no_password:
        raise BadInputError("--passwords and --no-password contradict each other.", "Drop one of the two.")
    if key is not None and cert is None:
        raise BadInputError("--key needs its certificate.", "Give that with --cert.")
    address = _address_of(host)
    if not address.is_loopback and passwords is None and not no_password:
        raise BadInputError(
            f"On {host}, anyone who can reach this machine could read the index.",
            "Give --passwords FILE, or --no-password if that is what you want.",
        )
    for secret in filter(None, (passwords, key or cert)):
        if Path(secret).resolve().is_relative_to(root):
            raise BadInputError(f"{secret} is in the folder that is served.", "Move it out of there.")
    logins = None if passwords is None else Logins(Path(passwords))
    tls = None if cert is None else tls_context(Path(cert), Path(cert if key is None else key))
    if logins and not tls and not address.is_loopback:
        log.message("serve", "warning: without --cert and --key, passwords cross the network unencrypted")

    @Request.application
    def application(request: Request) -> Response:
        user = "-"
        try:
            user = _user_of(request, logins, log) if logins else user
            response = answer(root, request)
        except HTTPException as error:
            response = Response.force_type(error.get_response(), request.environ)
        # The server adds its own.
        del response.headers["Date"]
        log.output("serve", f"{request.remote_addr} {user} {response.status_code} {request.method} {request.path!r}")
        return response

    server = Listener(str(address), port, application, tls, log)
    try:
        server.listen()
    except OSError as error:
        raise _cannot_listen(host, port, error) from error
    try:
        if on_ready:
            name = socket.gethostname() if address.is_unspecified else host.strip("[]")
            on_ready(f"{'https' if tls else 'http'}://{f'[{name}]' if ':' in name else name}:{server.port}")
        server.serve()
    finally:
        server.stop()


def _address_of(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    """A name is looked up once, so that the address that is judged is the one that is bound."""
    try:
        found = socket.getaddrinfo(host.strip("[]"), None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise BadInputError(
            f"--host {host!r} is not an address, or a name of one.",
            "Give one of this machine's, with no port, or 0.0.0.0 for all.",
        ) from None
    return min((ipaddress.ip_address(each[4][0]) for each in found), key=lambda address: address.version)


def _user_of(request: Request, logins: Logins, log: Progress) -> str:
    scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
    sent = b""
    with suppress(ValueError):
        sent = base64.b64decode(encoded) if scheme.lower() == "basic" else b""
    try:
        login = sent.decode()
    except UnicodeDecodeError:
        # As pip sends it.
        login = sent.decode("latin-1")
    user, _, password = login.partition(":")
    try:
        if user and logins.allow(user, password.encode()):
            return user
    except BadInputError as error:
        log.message("serve", f"warning: nobody can log in. {error.cause}")
        raise ServiceUnavailable("The server cannot read its list of users.") from None
    raise Unauthorized(www_authenticate=WWWAuthenticate("basic", {"realm": "Package index", "charset": "UTF-8"}))


def _cannot_listen(host: str, port: int, error: OSError) -> CheckFailedError:
    if error.errno == errno.EADDRNOTAVAIL:
        return CheckFailedError(f"{host} is not an address of this machine.", "Give another with --host.")
    why = "another program is using it" if error.errno == errno.EADDRINUSE else error.strerror or error
    return CheckFailedError(
        f"Cannot listen on port {port}: {why}.", "Choose another with --port; --port 0 takes a free one."
    )
