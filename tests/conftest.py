"""Fixtures that every tier shares. Tests use the real user cache, so that toolchains are fetched once."""

import os
import signal
import subprocess
import sys

import pytest

from wheelyard.cache import Cache, fingerprint
from wheelyard.toolchain.fetch.pypi import ZIG, provision_wheel
from wheelyard.workspace import open_workspace


def pytest_configure():
    # A test runner in the background would pass on an ignored SIGINT, and children must hear Ctrl-C.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # It names this machine's processor, and tests emulate others.
    os.environ.pop("OPENBLAS_CORETYPE", None)
    # No test may reach this machine's own Docker. Those that need an engine start one, and name it.
    os.environ["DOCKER_HOST"] = "unix:///nonexistent/docker.sock"
    for name in ("DOCKER_CONTEXT", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH"):
        os.environ.pop(name, None)
    # Nor Amazon, nor this machine's login there. Those that need S3 start a server, and name it.
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    os.environ["AWS_ENDPOINT_URL"] = "http://127.0.0.1:0"
    os.environ["AWS_CONFIG_FILE"] = os.environ["AWS_SHARED_CREDENTIALS_FILE"] = os.environ["BOTO_CONFIG"] = os.devnull


@pytest.fixture(scope="session")
def zig():
    """Run the pinned zig; a failure raises."""
    with open_workspace("tests") as workspace:
        program = provision_wheel(workspace, ZIG) / "zig"
        caches = {
            "ZIG_GLOBAL_CACHE_DIR": str(workspace.cache.folder(f"zig/{ZIG.version}")),
            "ZIG_LOCAL_CACHE_DIR": str(workspace.folder("zig")),
        }
        yield lambda *arguments: subprocess.run([program, *map(str, arguments)], env=os.environ | caches, check=True)


@pytest.fixture(scope="session")
def published_wheel():
    """Download a wheel from the user's index, once."""

    def download(requirement, *, platform, python="3.11"):
        def fill(folder):
            pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
            options = ["--platform", platform, "--python-version", python, "--dest", folder]
            subprocess.run([*pip, *options, requirement], check=True)

        folder = Cache.from_environment().entry(f"test-wheels/{fingerprint(requirement, platform, python)}", fill)
        (wheel,) = folder.glob("*.whl")
        return wheel

    return download
