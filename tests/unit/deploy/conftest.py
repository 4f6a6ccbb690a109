"""Bundling in this process, with loopback servers in place of this machine's indexes."""

import os

import pytest

from support.file_server import file_server
from support.wheels import make_wheel
from wheelyard import bundle_packages
from wheelyard.index.client import answers, rate, transport
from wheelyard.resolver.clients import pip_settings


@pytest.fixture(scope="module")
def _no_index_of_this_machine():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("PIP_", "UV_", "WHEELYARD_OFFLINE"))]:
            patch.delenv(name)
        patch.setenv("PIP_CONFIG_FILE", os.devnull)
        pip_settings._all_settings.cache_clear()
        yield
    pip_settings._all_settings.cache_clear()


@pytest.fixture
def public(_no_index_of_this_machine, tmp_path, monkeypatch):
    """The user's default index."""
    monkeypatch.setenv("WHEELYARD_CACHE_DIR", str(tmp_path / "cache"))
    for module in (answers, rate, transport):
        monkeypatch.setattr(module, "PAUSES", [0] * len(module.PAUSES))
    with file_server() as server:
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"{server.url}/simple")
        yield server


@pytest.fixture
def bundle(public, tmp_path):
    def run(*requirements, target="linux-x86_64", to="bundle", **options):
        return bundle_packages(requirements, tmp_path / to, target=target, python_version="3.11", **options)

    return run


@pytest.fixture
def set_pip(monkeypatch):
    def set_variables(**settings):
        for name, value in settings.items():
            monkeypatch.setenv(f"PIP_{name.upper()}", str(value))
        pip_settings._all_settings.cache_clear()

    yield set_variables
    pip_settings._all_settings.cache_clear()


@pytest.fixture
def publish(tmp_path, public):
    def make(name, version="1.0", *requires, to=public, fields=(), attributes="", **options):
        lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *fields]
        metadata = "\n".join([*lines, *(f"Requires-Dist: {each}" for each in requires), ""])
        files = {f"{name}-{version}.dist-info/METADATA": metadata, f"{name}/__init__.py": ""}
        folder = to if isinstance(to, os.PathLike) else tmp_path / "made"
        wheel = make_wheel(folder, files, name=name, version=version, **options)
        if folder != to:
            to.publish(wheel, attributes)
        return wheel

    return make
