"""ccache, for what GCC and zig compile."""

from __future__ import annotations

import os
import re
from pathlib import Path

from wheelyard.cache import OfflineError, fingerprint
from wheelyard.errors import BadInputError
from wheelyard.files import write_script
from wheelyard.toolchain.fetch import conda
from wheelyard.workspace import Workspace

CCACHE = "ccache-linux-64"
CONDA_ENVIRONMENTS = {CCACHE: [conda.Wanted("linux-64", ("ccache 4.14.*",))]}
REMOTE_VARIABLE = "WHEELYARD_COMPILE_CACHE_REMOTE"

_SCRIPTS = {
    "zig-cc": 'exec "$WHEELYARD_COMPILER" cc "$@"',
    "zig-c++": 'exec "$WHEELYARD_COMPILER" c++ "$@"',
    "gcc-driver": 'exec "$WHEELYARD_COMPILER" "$@"',
    "wheelyard-as-given": 'eval "exec $WHEELYARD_AS_GIVEN"',
}


def remote_store() -> str:
    """The user's shared store, as ccache spells it; empty without one."""
    remote = os.environ.get(REMOTE_VARIABLE, "").strip()
    if remote.startswith("/"):
        return Path(remote).as_uri()
    if remote and not re.fullmatch(r"(file|http|redis|redis\+unix):[^\n]+", remote):
        # Not shown: it may hold a password.
        raise BadInputError(
            f"{REMOTE_VARIABLE} names no store that ccache has.",
            "Set it to a folder's absolute path, or to an address that starts with http:// or redis://.",
        )
    return remote


def compile_cache_environment(workspace: Workspace, compiler_identity: str) -> dict[str, str]:
    """The variables that send the compiler wrapper through ccache."""
    what = f"ccache {conda.pinned_version(CCACHE, 'ccache')}"
    try:
        prefix = conda.provision_environment(workspace, CCACHE, subdir="linux-64", what=what)
    except OfflineError:
        workspace.say(f"compiling with no compile cache: WHEELYARD_OFFLINE is set, and the cache lacks {what}")
        return {}

    def fill(folder: Path) -> None:
        for name, body in _SCRIPTS.items():
            write_script(folder / name, body)
        (folder / "ccache").symlink_to(f"../../{prefix.relative_to(workspace.cache.root)}/bin/ccache")

    launchers = workspace.cached(f"tools/ccache-{fingerprint(prefix.name, _SCRIPTS)}", fill)
    remote = remote_store()
    settings = {
        "CONFIGPATH": os.devnull,
        "DIR": workspace.cache.folder("ccache"),
        "MAXSIZE": "5GB",
        "TEMPDIR": workspace.folder("tmp"),
        "BASEDIR": workspace.cache.root,
        "NOHASHDIR": "1",
        # Going by the headers of an earlier call, it would miss one that has appeared since, or now hides another.
        "NODIRECT": "1",
        # Every file of the job's copy is new, and nothing writes to it meanwhile.
        "SLOPPINESS": "include_file_ctime,include_file_mtime,ivfsoverlay,locale",
        "STATSLOG": _statistics(workspace),
        "REMOTE_STORAGE": "" if workspace.cache.offline and not remote.startswith("file:") else remote,
        "RESHARE": "1",
    }
    lines = [f"CCACHE_{name}={str(value).replace('$', '$$')}" for name, value in settings.items()]
    return {"WHEELYARD_CCACHE": "\n".join([str(launchers), fingerprint(compiler_identity), *lines])}


def say_compile_cache_use(workspace: Workspace) -> None:
    if not _statistics(workspace).exists():
        return
    counters = _statistics(workspace).read_text(encoding="utf-8", errors="replace").splitlines()
    hits = counters.count("preprocessed_cache_hit")
    workspace.say(f"compile cache: {hits} reused, {counters.count('cache_miss')} compiled")
    if {"remote_storage_error", "remote_storage_timeout"} & {*counters}:
        workspace.say(f"the store in {REMOTE_VARIABLE} failed or did not answer: check its address")


def _statistics(workspace: Workspace) -> Path:
    return workspace.root / "ccache-statistics.txt"
