"""uv, with the user's pip settings and a cache inside wheelyard's."""

from __future__ import annotations

import functools
import os
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from uv import find_uv_bin

from wheelyard.cache import Cache, OfflineError
from wheelyard.process import Command, CommandFailedError
from wheelyard.resolver.clients.pip_settings import pip_forbids_indexes, pip_setting
from wheelyard.workspace import Workspace

# uv reads none of pip's settings, and one index must serve both.
_UV_NAMES_OF_PIP_SETTINGS = {
    "index-url": ("UV_DEFAULT_INDEX", "UV_INDEX_URL"),
    "extra-index-url": ("UV_EXTRA_INDEX_URL", "UV_INDEX"),
    "find-links": ("UV_FIND_LINKS",),
    "trusted-host": ("UV_INSECURE_HOST",),
    "cert": ("SSL_CERT_FILE",),
    "proxy": ("ALL_PROXY",),
}

# find_uv_bin reads these, and before Python 3.12 a job's thread could see them half filled by another's.
sysconfig.get_config_vars()


def uv_environment(cache: Cache) -> dict[str, str]:
    env = {
        "UV_SYSTEM_CERTS": "1",
        **_pip_settings_for_uv(),
        **os.environ,
        "UV_CACHE_DIR": str(cache.folder("uv")),
        "UV_PYTHON_DOWNLOADS": "never",
        "UV_NO_PROGRESS": "1",
        "NO_COLOR": "1",
    }
    for name in (
        "VIRTUAL_ENV",
        "CONDA_PREFIX",
        "UV_PYTHON",
        "UV_SYSTEM_PYTHON",
        "UV_NO_CACHE",
        "FORCE_COLOR",
    ):
        env.pop(name, None)
    return env


def run_uv(workspace: Workspace, arguments: Command, *, what: str, cwd: Path | None = None) -> str:
    """Run uv. `what` names the packages that it fetches, should the cache lack them offline."""
    env = uv_environment(workspace.cache)
    if workspace.cache.offline:
        env["UV_OFFLINE"] = "1"
    if pip_forbids_indexes():
        arguments = [*arguments[:2], "--no-index", *arguments[2:]]
    try:
        return workspace.run([find_uv_bin(), *arguments], env=env, cwd=cwd or workspace.root)
    except CommandFailedError as error:
        if workspace.cache.offline and "network" in error.output.lower():
            raise OfflineError(what) from error
        raise


def describe_requirements(requirements: Sequence[str]) -> str:
    names = [f"the dependencies of {text.partition(' @ ')[0]}" if " @ " in text else text for text in requirements]
    return f"packages to test with ({', '.join(names)})"


@functools.cache
def _pip_settings_for_uv() -> dict[str, str]:
    settings = {}
    for option, names in _UV_NAMES_OF_PIP_SETTINGS.items():
        if (value := pip_setting(option)) and not any(name in os.environ for name in names):
            if option in ("find-links", "extra-index-url"):
                places = [place for place in value.split() if _may_exist(place)]
                value = ("," if option == "find-links" else " ").join(places)
            if value:
                settings[names[0]] = value
    if "UV_EXTRA_INDEX_URL" in settings:
        # As pip does. uv would stop at the first index that has the name, even with no wheel for the target.
        settings["UV_INDEX_STRATEGY"] = "unsafe-best-match"
    return settings


def _may_exist(place: str) -> bool:
    """pip passes over a missing folder, and uv fails on it."""
    path = place.removeprefix("file://")
    return "://" in path or "%" in path or Path(path).exists()
