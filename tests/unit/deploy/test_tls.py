"""pip's settings for TLS, against a loopback server that asks for a client certificate."""

import ssl

import pytest
import trustme

from support.file_server import file_server
from support.wheels import make_wheel
from wheelyard import CheckFailedError
from wheelyard.resolver.clients import pip_settings


@pytest.mark.parametrize(
    ("settings", "works"),
    [("cert client-cert", True), ("trusted-host client-cert", True), ("cert", False), ("client-cert", False)],
)
def test_an_index_is_reached_as_pip_reaches_it(bundle, tmp_path, monkeypatch, settings, works):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    values = {"cert": tmp_path / "ca.pem", "client-cert": tmp_path / "me.pem", "trusted-host": "127.0.0.1"}
    authority.cert_pem.write_to_path(values["cert"])
    authority.issue_cert("me.invalid").private_key_and_cert_chain_pem.write_to_path(values["client-cert"])
    monkeypatch.setattr(
        pip_settings, "_all_settings", lambda: {f"global.{key}": str(values[key]) for key in settings.split()}
    )
    with file_server(context) as server:
        server.publish(wheel := make_wheel(tmp_path, name="acme", tag="py3-none-any", files={"acme.py": b""}))
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"{server.url}/simple")
        if works:
            bundle("acme")
            assert (tmp_path / "bundle/wheels" / wheel.name).read_bytes() == wheel.read_bytes()
        else:
            with pytest.raises(CheckFailedError, match="Cannot read https://127"):
                bundle("acme")
