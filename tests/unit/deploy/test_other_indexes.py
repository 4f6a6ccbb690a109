"""Indexes and settings that pip takes. `bundle` and `install` must get what pip gets, or uv for uv's own files.

The servers are stand-ins for S3, CodeArtifact and the like, and so is the keyring's backend.
"""

import os
import shutil
import ssl
import subprocess
import sys
import venv

import keyring.core
import pytest
import trustme
from uv import find_uv_bin

from support.file_server import file_server
from support.wheels import make_wheel
from wheelyard import BadInputError, CheckFailedError, WheelyardError, bundle_packages, install_packages, publish_wheels
from wheelyard.index.client import Index, Proof, answers, transport
from wheelyard.resolver.clients import pip_settings, uv

# app and core are the team's. The public index has older versions of both, and lib, which lies between them.
RIGHT = ["app-2", "core-2", "lib-2"]
BACKEND = """
import os, keyring.backend, keyring.credentials
class Backend(keyring.backend.KeyringBackend):
    priority = 1
    get_password = set_password = lambda *_: None
    def get_credential(self, service, username):
        if service == os.environ["KEPT_FOR"]:
            return keyring.credentials.SimpleCredential("me", "hush")
"""
ours = pytest.mark.parametrize("tool", ["bundle", "install"])
beside_pip = pytest.mark.parametrize("tool", ["bundle", "install", pytest.param("pip", marks=pytest.mark.slow)])
beside_uv = pytest.mark.parametrize("tool", ["bundle", "install", "uv"])


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("indexes")
    for kind, wheels in {"static": "app-2 core-2", "public": "app-1 core-1 lib-1 lib-2", "other": "lib-1"}.items():
        for name, version in (each.split("-") for each in wheels.split()):
            requires = {"app": ["lib"], "lib": ["core"], "core": []}[name]
            make_wheel(folder / "in" / kind, {f"{name}.py": ""}, name=name, version=version, requires=requires)
        publish_wheels([folder / "in" / kind], folder / kind)
    shutil.copytree(folder / "static", folder / "simple", ignore=shutil.ignore_patterns("wheelyard-*", "catalog.*"))
    make_wheel(folder / "unrelated", name="unrelated")
    return folder


@pytest.fixture
def get(made, tmp_path, monkeypatch):
    """What a tool installs or bundles for `app`. Keyword arguments are pip's settings."""
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_", "SSL_", "REQUESTS_", "CURL_"))]:
        monkeypatch.delenv(name)
    for name in ("XDG_CONFIG_HOME", "XDG_CONFIG_DIRS", "WHEELYARD_CACHE_DIR", "UV_CACHE_DIR", "NETRC"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    monkeypatch.delenv("WHEELYARD_OFFLINE", raising=False)
    monkeypatch.chdir(tmp_path)
    for module in (answers, transport):
        monkeypatch.setattr(module, "PAUSES", [0] * len(module.PAUSES))
    public = (made / "public/simple").as_uri()

    def run(tool, index=None, **settings):
        settings = {key.replace("_", "-"): str(value) for key, value in ({"index_url": public} | settings).items()}
        monkeypatch.setattr(pip_settings, "_all_settings", lambda: {f"global.{k}": v for k, v in settings.items()})
        uv._pip_settings_for_uv.cache_clear()
        if tool == "bundle":
            found = [each.path.name for each in bundle_packages(["app"], "out", index=index, gpu="none").wheels]
            return sorted("-".join(name.split("-")[:2]) for name in found)
        venv.create(root := tmp_path / "env", symlinks=True, clear=True)
        if tool == "install":
            install_packages(["app"], index or made / "unrelated", into=root, gpu="none")
        elif tool == "uv":
            subprocess.run([find_uv_bin(), "pip", "install", "--python", root, "app"], check=True)
        else:
            settings |= {"extra-index-url": index} if index else {}
            options = [f"--{key}={value}" for key, value in settings.items()]
            pip = [sys.executable, "-m", "pip", "--python", root, "--no-cache-dir", "--disable-pip-version-check"]
            subprocess.run([*pip, "install", *options, "app"], check=True, stdin=subprocess.DEVNULL)
        return sorted(path.stem for path in root.glob("lib/*/site-packages/*.dist-info"))

    yield run
    uv._pip_settings_for_uv.cache_clear()


@pytest.fixture
def team():
    with file_server() as server:
        yield server


def forbid_missing(server):
    server.fault = lambda handler: handler.path not in server.files and handler.answer(403)


@beside_pip
@pytest.mark.parametrize("kind", ["static", "simple"])
def test_a_private_store_that_answers_403_for_a_missing_name(made, get, team, tool, kind):
    team.mirror(made / kind)
    forbid_missing(team)
    assert get(tool, f"{team.url}/simple") == RIGHT


@beside_pip
@pytest.mark.parametrize("listed", [True, False])
def test_an_extra_index_that_answers_403_for_a_missing_name(made, get, team, tool, listed):
    team.mirror(made / "simple")
    forbid_missing(team)
    if not listed:
        del team.files["/simple/"]
    assert get(tool, extra_index_url=f"{team.url}/simple") == RIGHT


@pytest.mark.parametrize(
    ("kind", "lost"),
    [
        ("static", ["/projects/core.json"]),
        ("static", ["/projects/core.json", "/catalog.json"]),
        ("simple", ["/simple/core/"]),
        ("simple", ["/simple/", "/simple/app/", "/simple/core/"]),
    ],
)
def test_403_for_a_private_project_never_leads_to_the_public_one(made, get, team, kind, lost):
    team.mirror(made / kind)
    forbid_missing(team)
    for path in lost:
        del team.files[path]
    with pytest.raises(CheckFailedError, match="403"):
        get("bundle", f"{team.url}/simple")


@ours
def test_403_is_a_refusal_where_a_missing_name_gets_404_or_nothing_can_be_read(made, get, team, tool):
    team.mirror(made / "simple")
    team.files["/simple/"] = b'<a href="app/">app</a>'
    for refused in ("/simple/core/", "/"):
        team.fault = lambda handler, refused=refused: handler.path.startswith(refused) and handler.answer(403)
        with pytest.raises(CheckFailedError, match="403"):
            get(tool, extra_index_url=f"{team.url}/simple")


def test_the_index_of_one_gpu_may_be_missing_but_not_closed(made, get, team):
    team.mirror(made / "simple")
    team.files |= {f"/sm75{path}": data for path, data in team.files.items()}

    def files():
        return Index(team.url + "/{arch}/", arch_labels=["sm70", "sm75"], proof=Proof.FULL).files("core")

    forbid_missing(team)
    assert len(files()) == 1
    team.fault = lambda handler: handler.path.startswith("/sm70") and handler.answer(403)
    with pytest.raises(CheckFailedError, match="403"):
        files()


@beside_pip
def test_an_index_with_no_root_page(made, get, team, tool):
    team.mirror(made / "simple")
    del team.files["/simple/"]
    assert get(tool, f"{team.url}/simple/") == RIGHT


@pytest.mark.parametrize("status", [400, 403, 404])
def test_with_no_root_page_a_wrong_url_is_still_an_error(made, get, team, status):
    team.mirror(made / "simple")
    del team.files["/simple/"]
    team.statuses["/simple/"] = status
    assert get("bundle", team.url) == RIGHT
    with pytest.raises(BadInputError, match="no index at"):
        get("bundle", f"{team.url}/typo/simple")
    # As `publish` reads it, before a project's first upload.
    assert Index(f"{team.url}/simple/", proof=Proof.NONE).files("new") == ()


@pytest.fixture
def secured(made, tmp_path):
    """A server with a CA of its own, which asks for a client certificate."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("me.invalid").private_key_and_cert_chain_pem.write_to_path(tmp_path / "me.pem")
    with file_server(context) as server:
        server.mirror(made / "simple")
        yield server


@beside_pip
@pytest.mark.parametrize("trust", ["system", "cert", "trusted_host"])
@pytest.mark.parametrize("role", ["index", "index_url"])
def test_tls(made, get, secured, tmp_path, monkeypatch, tool, trust, role):
    settings = {"client_cert": tmp_path / "me.pem", role: f"{secured.url}/simple"}
    if trust == "system":
        # OpenSSL's own way to move the system's store.
        monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
        subprocess.run(["openssl", "rehash", tmp_path], check=True, capture_output=True)
    else:
        settings[trust] = tmp_path / "ca.pem" if trust == "cert" else secured.url.removeprefix("https://")
    if role == "index_url":
        secured.mirror(made / "public")
    assert get(tool, **settings) == (RIGHT if role == "index" else ["app-1", "core-1", "lib-2"])


def test_trust_in_one_host_is_not_trust_in_the_host_that_it_leads_to(get, secured, team, tmp_path):
    team.fault = lambda handler: handler.answer(302, Location=secured.url + handler.path)
    settings = {"index_url": f"{team.url}/simple", "client_cert": tmp_path / "me.pem"}
    with pytest.raises(CheckFailedError, match="Add its CA"):
        get("bundle", trusted_host=team.url.removeprefix("http://"), **settings)


@pytest.mark.parametrize("setting", ["cert", "client_cert"])
def test_a_missing_certificate_is_named(get, secured, setting):
    with pytest.raises(BadInputError, match=r"gone\.pem"):
        get("bundle", f"{secured.url}/simple", **{setting: "gone.pem"})


@pytest.fixture
def locked(made, get, team, tmp_path, monkeypatch):
    (tmp_path / "standin_keyring.py").write_text(BACKEND)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "standin_keyring.Backend")
    monkeypatch.setenv("KEPT_FOR", f"{team.url}/simple/")
    monkeypatch.setattr(keyring.core, "_keyring_backend", None)
    team.mirror(made / "simple")
    team.login = b"me:hush"
    return team


@beside_pip
def test_a_login_from_the_keyring_program(get, locked, tmp_path, monkeypatch, tool):
    (program := tmp_path / "keyring").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m keyring "$@"\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("KEPT_FOR", locked.url.removeprefix("http://"))
    assert get(tool, f"{locked.url}/simple".replace("://", "://me@"), keyring_provider="subprocess") == RIGHT


@ours
def test_a_login_from_the_keyring_library(made, get, locked, tool):
    assert get(tool, f"{locked.url}/simple") == RIGHT
    locked.mirror(made / "public")
    assert get(tool, index_url=f"{locked.url}/simple") == ["app-1", "core-1", "lib-2"]
    with pytest.raises(CheckFailedError, match="401"):
        get(tool, index_url=f"{locked.url}/simple", keyring_provider="disabled")


@beside_pip
def test_pips_constraints(made, get, tmp_path, tool):
    (tmp_path / "limits.txt").write_text("lib<2  # ours\ncore<3\n")
    assert get(tool, (made / "static/simple").as_uri(), constraint="limits.txt") == ["app-2", "core-2", "lib-1"]


@beside_pip
def test_the_best_version_of_pips_indexes_wins_and_a_private_project_stays_private(made, get, tool):
    public, other, static = ((made / kind / "simple").as_uri() for kind in ("public", "other", "static"))
    assert get(tool, static, index_url=public, extra_index_url=other) == RIGHT
    if tool != "pip":
        assert get(tool, public, extra_index_url=static) == ["app-1", "core-1", "lib-2"]


@beside_pip
def test_a_yanked_version_in_an_extra_index_is_passed_over(made, get, team, tool):
    team.publish(made / "in/static/core-2-py3-none-any.whl", "data-yanked='broken'")
    team.publish(made / "in/static/app-2-py3-none-any.whl")
    assert get(tool, extra_index_url=f"{team.url}/simple") == ["app-2", "core-1", "lib-2"]


FIRST = ["app-1", "core-1", "lib-1"]
PUBLIC = '[[index]]\nurl = "{public}"\ndefault = true\n'
UV_FILES = {
    "uv.toml": ({"uv.toml": '[[index]]\nurl = "{other}"\n' + PUBLIC}, FIRST),
    "pyproject": ({"pyproject.toml": '[tool.uv]\nindex-url = "{public}"\nextra-index-url = ["{static}"]'}, RIGHT),
    "user, system": (
        {"XDG_CONFIG_HOME/uv/uv.toml": 'pip.extra-index-url = ["{other}"]', "XDG_CONFIG_DIRS/uv/uv.toml": PUBLIC},
        FIRST,
    ),
    "explicit": (
        {"uv.toml": '[[index]]\nname = "x"\nurl = "{static}"\nexplicit = true\n' + PUBLIC},
        ["app-1", "core-1", "lib-2"],
    ),
    "flat": ({"uv.toml": '[[index]]\nurl = "{relative}/in/static"\nformat = "flat"\n' + PUBLIC}, RIGHT),
    "best match": (
        {"uv.toml": 'index-strategy = "unsafe-best-match"\n[[index]]\nurl = "{other}"\n' + PUBLIC},
        ["app-1", "core-1", "lib-2"],
    ),
    "no index": (
        {"uv.toml": 'no-index = true\nfind-links = ["{relative}/in/static", "{relative}/in/other"]'},
        ["app-2", "core-2", "lib-1"],
    ),
    "constraints": (
        {"pyproject.toml": '[tool.uv]\nindex-url = "{public}"\nconstraint-dependencies = ["lib<2"]'},
        FIRST,
    ),
    "workspace": (
        {
            "pyproject.toml": '[tool.uv]\nindex-url = "{public}"\nextra-index-url = ["{other}"]\n'
            'workspace.members = ["h*"]',
            "here/pyproject.toml": '[project]\nname = "m"\nversion = "1"\n[tool.uv]\nextra-index-url = ["{static}"]',
        },
        FIRST,
    ),
}


@beside_uv
@pytest.mark.parametrize("case", UV_FILES)
def test_uvs_files(made, get, tmp_path, monkeypatch, tool, case):
    places = {kind: (made / kind / "simple").as_uri() for kind in ("public", "other", "static")}
    files, expected = UV_FILES[case]
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text.format(relative=os.path.relpath(made, tmp_path), **places))
    (tmp_path / "here").mkdir(exist_ok=True)
    monkeypatch.chdir(tmp_path / "here")
    # uv's files win over pip's index, which lacks app.
    assert get(tool, index_url=places["other"]) == expected


@pytest.mark.parametrize("text", ["index = [", 'index = "x"', "[[index]]\nname = 'x'", "find-links = [1]"])
def test_a_broken_uv_file_is_named(get, tmp_path, monkeypatch, text):
    (tmp_path / "uv.toml").write_text(text)
    with pytest.raises(WheelyardError, match=r"uv\.toml"):
        get("bundle")
    monkeypatch.setenv("UV_NO_CONFIG", "1")
    assert get("bundle") == ["app-1", "core-1", "lib-2"]
