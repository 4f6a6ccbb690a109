"""The user's network settings, as they apply inside a container. They may hold passwords."""

from __future__ import annotations

import os
from pathlib import Path

from wheelyard.errors import BadInputError
from wheelyard.resolver.clients.pip_settings import pip_setting

CERTIFICATE_VARIABLES = ("PIP_CERT", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE", "CURL_CA_BUNDLE")
_PIP_PLACES = ("index-url", "extra-index-url", "find-links")
_PIP_OPTIONS = ("trusted-host", "proxy", "default-timeout", "retries", "no-index")
_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")


def network_variables() -> dict[str, str]:
    """pip's settings and the proxies. Folders of this machine are left out, as a container cannot see them."""
    variables = {name: os.environ.get(name, "") for proxy in _PROXIES for name in (proxy, proxy.upper())}
    for option in (*_PIP_PLACES, *_PIP_OPTIONS):
        words = (pip_setting(option) or "").split()
        if option in _PIP_PLACES:
            words = [word for word in words if word.lower().startswith(("http://", "https://"))]
        variables[f"PIP_{option.upper().replace('-', '_')}"] = " ".join(words)
    return {name: value for name, value in variables.items() if value}


def certificate_bundle() -> bytes | None:
    """The authorities that the user has chosen to trust, if any."""
    name = pip_setting("cert") or next(filter(None, map(os.environ.get, CERTIFICATE_VARIABLES)), None)
    if not name:
        return None
    try:
        return Path(name).expanduser().read_bytes()
    except OSError as error:
        raise BadInputError(
            f"Cannot read the CA bundle {name}: {error.strerror}.",
            f"Name a PEM file in pip's `cert` setting, or in {CERTIFICATE_VARIABLES[1]}.",
        ) from error
