"""How a server is reached, as pip reaches it: whom to trust, what to show, and where a login is kept."""

from __future__ import annotations

import functools
import json
import os
import shutil
import ssl
import subprocess
import sys
import sysconfig
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from requests.adapters import HTTPAdapter
from requests.utils import DEFAULT_CA_BUNDLE_PATH

from wheelyard.errors import BadInputError

Credentials = tuple[str, str]


@dataclass(frozen=True, kw_only=True)
class Connection:
    # CA certificates, beside the system's and certifi's; or whether to check the server's certificate at all.
    verify: str | bool = True
    # HOST or HOST:PORT, whose certificate is not checked.
    trusted_hosts: tuple[str, ...] = ()
    proxy: str | None = None
    client_certificate: str | None = None
    # As pip's keyring-provider: auto, import, subprocess or disabled.
    keyring: str = "disabled"

    def arguments(self, url: str) -> dict[str, Any]:
        """For requests."""
        parts = urlsplit(url.lower())
        host = f"[{parts.hostname}]" if ":" in (parts.hostname or "") else parts.hostname
        trusted = not {host, f"{host}:{parts.port or 443}", "*"}.isdisjoint(self.trusted_hosts)
        return {
            "verify": not trusted and self.verify,
            "proxies": dict.fromkeys(("http", "https"), self.proxy) if self.proxy else {},
            "cert": self.client_certificate,
        }

    def login_from_keyring(self, services: Iterable[str], user: str | None) -> Credentials | None:
        askers = {"auto": (_ask_library, _ask_program), "import": (_ask_library,), "subprocess": (_ask_program,)}
        answers = (ask(service, user) for service in services for ask in askers.get(self.keyring, ()))
        return next(filter(None, answers), None)


class TlsAdapter(HTTPAdapter):
    """requests alone would not trust the system's CAs."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._lock, self._context = threading.Lock(), functools.cache(_context)

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, _ = super().build_connection_pool_key_attributes(request, False)
        with self._lock:
            context = self._context(verify, cert)
        return host, {"ssl_context": context, "cert_reqs": "CERT_REQUIRED" if verify else "CERT_NONE"}

    def cert_verify(self, conn: Any, url: str, verify: Any, cert: Any) -> None:
        """The context holds all that this would set."""


def _context(verify: str | bool, client_certificate: str | None) -> ssl.SSLContext:
    context = _with_system_cas() if verify else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if verify:
        for place in filter(None, [DEFAULT_CA_BUNDLE_PATH, os.environ.get("SSL_CERT_FILE"), verify]):
            if isinstance(place, str):
                _trust(context, place)
    else:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if client_certificate:
        try:
            context.load_cert_chain(client_certificate)
        except OSError as error:
            raise BadInputError(
                f"Cannot use the client certificate {client_certificate}: {error.strerror}.",
                "pip's `client-cert` names one PEM file, with the certificate and its key.",
            ) from None
    return context


def _with_system_cas() -> ssl.SSLContext:
    """truststore shakes hands with one server at a time, so it is only for where OpenSSL does not find them."""
    if sys.platform == "linux" and ssl.get_default_verify_paths().cafile:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.set_default_verify_paths()
        return context
    import truststore

    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _trust(context: ssl.SSLContext, place: str) -> None:
    try:
        context.load_verify_locations(*((None, place) if Path(place).is_dir() else (place,)))
    except OSError as error:
        raise BadInputError(
            f"Cannot read CA certificates from {place}: {error.strerror}.", "Name a PEM file of them instead."
        ) from None


def _ask_library(service: str, user: str | None) -> Credentials | None:
    # A backend may fail in any way, as when there is no desktop session. pip goes on without it too.
    with suppress(Exception):
        import keyring

        if found := keyring.get_credential(service, user):
            return found.username, found.password
    return None


def _ask_program(service: str, user: str | None) -> Credentials | None:
    """One from elsewhere than wheelyard's own environment comes first: it may have a registry's plug-in."""
    folders = sorted(os.get_exec_path(), key=lambda folder: folder == sysconfig.get_path("scripts"))
    if not (program := shutil.which("keyring", path=os.pathsep.join(folders))):
        return None
    command = [program, "--mode=creds", "--output=json", "get", "--", service, *([user] if user else [])]
    with suppress(OSError, subprocess.CalledProcessError, ValueError, KeyError, TypeError):
        found = json.loads(subprocess.run(command, input=b"", capture_output=True, check=True).stdout)
        return found["username"], found["password"]
    return None
