"""Stand-ins on loopback for PyPI and for GitHub's identity service, and in this process for Sigstore's services.

They follow warehouse's `oidc/views.py`, `forklift/legacy.py` and `attestations/services.py`. No signature of an
identity, no certificate chain and no log is checked, as the real ones would.
"""

import base64
import hashlib
import json
import secrets
import ssl
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import jwt
import sigstore.sign
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from packaging.utils import canonicalize_name
from pydantic import TypeAdapter
from pypi_attestations import Attestation
from sigstore._internal.rekor.client import RekorClient
from sigstore.models import ClientTrustConfig, TransparencyLogEntry
from werkzeug import Request, Response
from werkzeug.serving import make_server

API_TOKEN = "pypi-api-token"
_AUDIENCE = "stand-in"


class StandInPyPI:
    def __init__(self):
        self.files, self.tokens, self.used_identities = {}, {}, set()
        self.knows_publisher, self.after_upload = True, lambda token: None

    def add(self, project, name, sha256="0" * 64, age=timedelta(0), **more):
        self.files[name] = SimpleNamespace(project=project, sha256=sha256, time=datetime.now(UTC) - age, **more)

    @Request.application
    def __call__(self, request):
        match request.path.strip("/").split("/"):
            case ["simple"]:
                return _page({"projects": []})
            case ["simple", project]:
                return self._project(project)
            case ["_", "oidc", "audience"]:
                return _json({"audience": _AUDIENCE})
            case ["_", "oidc", "mint-token"]:
                return self._mint(request.json["token"])
            case ["legacy"]:
                return self._upload(request)
        return Response(status=404)

    def _project(self, project):
        files = [
            {"filename": name, "url": name, "hashes": {"sha256": file.sha256}, "upload-time": file.time.isoformat()}
            for name, file in self.files.items()
            if file.project == project
        ]
        return _page({"name": project, "files": files}) if files else Response(status=404)

    def _mint(self, identity):
        claims = jwt.decode(identity, options={"verify_signature": False})
        if not self.knows_publisher or claims["aud"] != _AUDIENCE or claims["jti"] in self.used_identities:
            error = {"code": "invalid-publisher", "description": "valid token, but no corresponding publisher"}
            return _json({"message": "Token request failed", "errors": [error]}, 422)
        self.used_identities.add(claims["jti"])
        token = f"pypi-{secrets.token_hex(8)}"
        self.tokens[token] = int(time.time()) + 900
        return _json({"success": True, "token": token, "expires": self.tokens[token]})

    def _upload(self, request):
        content, login = request.files["content"], request.authorization
        token = login and login.username == "__token__" and login.password
        if token != API_TOKEN and self.tokens.get(token, 0) < time.time():
            return Response(f"Invalid or non-existent authentication information: {token}", 403)
        sha256 = hashlib.sha256(content.read()).hexdigest()
        attestations = TypeAdapter(list[Attestation]).validate_json(request.form.get("attestations", "[]"))
        for each in attestations:
            _verify(each, {"name": content.filename, "digest": {"sha256": sha256}})
        project = canonicalize_name(request.form["name"])
        self.add(project, content.filename, sha256, token=token, attestations=attestations)
        self.after_upload(token)
        return Response()


def _verify(attestation, subject):
    assert attestation.statement["subject"] == [subject]
    assert attestation.statement["predicateType"] == "https://docs.pypi.org/attestations/publish/v1"
    kind, statement = b"application/vnd.in-toto+json", attestation.envelope.statement
    signed = b"DSSEv1 %d %s %d %s" % (len(kind), kind, len(statement), statement)
    key = x509.load_der_x509_certificate(attestation.verification_material.certificate).public_key()
    key.verify(attestation.envelope.signature, signed, ec.ECDSA(hashes.SHA256()))


@Request.application
def _github_identities(request):
    now = int(time.time())
    claims = {"iss": "stand-in", "sub": "repo:a/b", "aud": request.args["audience"], "iat": now, "exp": now + 300}
    return _json({"value": jwt.encode(claims | {"jti": secrets.token_hex(8)}, None, "none")})


def _json(data, status=200, kind="application/json"):
    return Response(json.dumps(data), status, content_type=kind)


def _page(data):
    return _json({"meta": {"api-version": "1.0"}, **data}, kind="application/vnd.pypi.simple.v1+json")


@contextmanager
def _serving(application, context=None):
    server = make_server("127.0.0.1", 0, application, threaded=True, ssl_context=context)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield f"{'https' if context else 'http'}://127.0.0.1:{server.port}"
    finally:
        server.shutdown()


@contextmanager
def standin_pypi(folder):
    """Its `variables` make a process a GitHub job that trusts its certificate."""
    authority, context, pypi = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), StandInPyPI()
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(folder / "authority.pem")
    with _serving(pypi, context) as root, _serving(_github_identities) as identities:
        pypi.url = f"{root}/legacy/"
        pypi.variables = {
            "GITHUB_ACTIONS": "true",
            "ACTIONS_ID_TOKEN_REQUEST_URL": identities,
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "request-token",
            "REQUESTS_CA_BUNDLE": str(folder / "authority.pem"),
            "TWINE_CERT": str(folder / "authority.pem"),
        }
        yield pypi


class StandInSigstore:
    """sigstore's own signer runs, with this for its authority and its log."""

    _build_dsse_request = RekorClient._build_dsse_request

    def __init__(self, monkeypatch):
        self.certificates, self.entries, self.signing_cert = [], [], self
        root = SimpleNamespace(ct_keyring=lambda purpose: None)
        context = sigstore.sign.SigningContext(fulcio=self, rekor=self, trusted_root=root)
        monkeypatch.setattr(ClientTrustConfig, "production", SimpleNamespace)
        monkeypatch.setattr(sigstore.sign.SigningContext, "from_trust_config", lambda trust: context)
        monkeypatch.setattr(sigstore.sign, "verify_sct", lambda *_: None)

    def post(self, request, identity):
        name, now = x509.Name([]), datetime.now(UTC)
        builder = x509.CertificateBuilder(name, name, request.public_key(), 1, now, now + timedelta(minutes=10))
        builder = builder.add_extension(x509.KeyUsage(True, *[False] * 8), True)
        builder = builder.add_extension(x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.CODE_SIGNING]), False)
        self.certificates.append(builder.sign(ec.generate_private_key(ec.SECP256R1()), hashes.SHA256()))
        return SimpleNamespace(cert=self.certificates[-1], chain=[])

    def create_entry(self, proposed):
        self.entries.append(proposed)
        body = base64.b64encode(json.dumps(proposed).encode()).decode()
        proof = {"logIndex": 1, "treeSize": 2, "rootHash": "00", "hashes": [], "checkpoint": "stand-in"}
        verification = {"inclusionProof": proof, "signedEntryTimestamp": "AAAA"}
        entry = {"body": body, "integratedTime": 1, "logID": "00", "logIndex": 1, "verification": verification}
        return TransparencyLogEntry._from_v1_response({"uuid": entry})
