"""Debian packages, unpacked into the cache with no root, from the machine's own apt sources."""

from __future__ import annotations

import json
import os
import platform
import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelyard.errors import MissingPrerequisiteError
from wheelyard.process import CommandFailedError
from wheelyard.workspace import Workspace

_VERSIONS_FILE = "debian-versions.json"
_STATUS = re.compile(r"dlstatus:\d+:([\d.]+):.*")
_TOTAL = re.compile(r"Need to get ([\d.]+) ([kM])B.*")


@dataclass(frozen=True, kw_only=True)
class Unpacked:
    root: Path
    versions: dict[str, str]


def is_available() -> bool:
    return _release().get("ID") == "debian" and all(map(shutil.which, ("apt-get", "dpkg-deb")))


def cache_name(name: str) -> str:
    return f"debian/{name}-{_release().get('VERSION_CODENAME', 'unknown')}"


def provision_packages(
    workspace: Workspace,
    name: str,
    packages: Sequence[str],
    *,
    architecture: str,
    what: str,
    finish: Callable[[Path], None],
) -> Unpacked:
    """The packages and their dependencies in one tree. apt checks them against the archive's signed index."""

    def fill(root: Path) -> None:
        state = root / ".apt"
        _download(workspace, state, packages, architecture, what)
        versions = {}
        for archive in sorted(state.glob("archives/*.deb")):
            package, version = workspace.run(["dpkg-deb", "--show", archive]).split()[-2:]
            versions[package.partition(":")[0]] = version
            workspace.run(["dpkg-deb", "--extract", archive, root])
        shutil.rmtree(state)
        (root / _VERSIONS_FILE).write_text(json.dumps(versions, indent=2))
        _make_links_relative(root)
        finish(root)

    root = workspace.downloaded(cache_name(name), what, fill)
    return Unpacked(root=root, versions=json.loads((root / _VERSIONS_FILE).read_text()))


def _release() -> dict[str, str]:
    try:
        return platform.freedesktop_os_release()
    except OSError:
        return {}


def _download(workspace: Workspace, state: Path, packages: Sequence[str], architecture: str, what: str) -> None:
    for folder in ("lists/partial", "archives/partial"):
        (state / folder).mkdir(parents=True)
    (state / "status").touch()
    # The machine's hooks act on the machine's own package state, which this must leave alone.
    hooks = ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success")
    (state / "apt.conf").write_text("".join(f"#clear APT::Update::{hook};\n" for hook in hooks))
    settings = {
        "Dir::State": state,
        "Dir::State::status": state / "status",
        "Dir::Cache": state,
        "Dir::Log": state,
        "APT::Architecture": architecture,
        "APT::Architectures": architecture,
        "APT::Status-Fd": 1,
        "APT::Sandbox::User": "root",
        "Acquire::Languages": "none",
        "Debug::NoLocking": "true",
    }
    apt = [
        "apt-get",
        f"--config-file={state / 'apt.conf'}",
        *(f"--option={k}={v}" for k, v in settings.items()),
    ]
    env = {**os.environ, "LC_ALL": "C"}
    total = 0

    def on_line(line: str) -> None:
        nonlocal total
        if size := _TOTAL.fullmatch(line):
            total = int(float(size[1]) * {"k": 10**3, "M": 10**6}[size[2]])
        elif status := _STATUS.fullmatch(line):
            workspace.progress.downloading(workspace.label, what, int(total * float(status[1]) / 100), total)

    workspace.progress.downloading(workspace.label, what, 0, 0)
    update_failure = ""
    try:
        workspace.run([*apt, "update"], env=env)
    except CommandFailedError as error:
        # A broken third-party source does not matter if Debian's own answered.
        update_failure = f"\n{error.cause}"
    try:
        install = ["install", "--yes", "--download-only", "--no-install-recommends", *packages]
        workspace.run([*apt, *install], env=env, on_line=on_line)
    except CommandFailedError as error:
        raise MissingPrerequisiteError(
            f"Cannot download {what}. {error.cause}{update_failure}",
            f"Check the network, and that this machine's apt sources serve {architecture}; or pass --no-test.",
        ) from error


def _make_links_relative(root: Path) -> None:
    for folder, subfolders, files in os.walk(root):
        for link in (Path(folder, name) for name in subfolders + files):
            if link.is_symlink() and (destination := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(os.path.relpath(root / destination.relative_to("/"), folder))
