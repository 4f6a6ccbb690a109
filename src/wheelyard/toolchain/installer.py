"""uv, with the user's pip settings and a cache inside wheelyard's."""

from __future__ import annotations

import ast
import functools
import os
import subprocess
import sys
from pathlib import Path

from wheelyard.cache import OfflineError
from wheelyard.process import Command, CommandFailedError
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
# uv has a flag for this one, and no variable.
_NO_INDEX = "WHEELYARD_PIP_NO_INDEX"


def run_uv(workspace: Workspace, arguments: Command, *, what: str, cwd: Path | None = None) -> str:
    """Run uv. `what` names the packages that it fetches, should the cache lack them offline."""
    env = {
        "UV_SYSTEM_CERTS": "1",
        **_pip_settings_for_uv(),
        **os.environ,
        "UV_CACHE_DIR": str(workspace.cache.folder("uv")),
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
    if workspace.cache.offline:
        env["UV_OFFLINE"] = "1"
    if env.pop(_NO_INDEX, None):
        arguments = [*arguments[:2], "--no-index", *arguments[2:]]
    try:
        return workspace.run([_uv(), *arguments], env=env, cwd=cwd or workspace.root)
    except CommandFailedError as error:
        if workspace.cache.offline and "network" in error.output.lower():
            raise OfflineError(what) from error
        raise


def _uv() -> str:
    # Imported here, as `plan` and `doctor` work without the build extra.
    from uv import find_uv_bin

    return find_uv_bin()


@functools.cache
def _pip_settings_for_uv() -> dict[str, str]:
    # Not logged: an index's URL may hold a password.
    listing = subprocess.run(
        [sys.executable, "-I", "-m", "pip", "config", "list"], capture_output=True, text=True, check=False
    ).stdout
    pip = dict(line.split("=", 1) for line in listing.splitlines() if "=" in line)
    settings = {}
    for option, names in _UV_NAMES_OF_PIP_SETTINGS.items():
        keys = [key for key in (f":env:.{option}", f"install.{option}", f"global.{option}") if key in pip]
        if keys and not any(name in os.environ for name in names):
            value = ast.literal_eval(pip[keys[0]])
            if option in ("find-links", "extra-index-url"):
                places = [place for place in value.split() if _may_exist(place)]
                value = ("," if option == "find-links" else " ").join(places)
            if value:
                settings[names[0]] = value
    if any(
        ast.literal_eval(v).lower() in ("1", "true", "yes", "on") for k, v in pip.items() if k.endswith(".no-index")
    ):
        settings[_NO_INDEX] = "1"
    if "UV_EXTRA_INDEX_URL" in settings:
        # As pip does. uv would stop at the first index that has the name, even with no wheel for the target.
        settings["UV_INDEX_STRATEGY"] = "unsafe-best-match"
    return settings


def _may_exist(place: str) -> bool:
    """pip passes over a missing folder, and uv fails on it."""
    path = place.removeprefix("file://")
    return "://" in path or "%" in path or Path(path).exists()
