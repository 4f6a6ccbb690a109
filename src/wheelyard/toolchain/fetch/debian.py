"""Debian packages, unpacked into the cache with no root, from the archive of the machine's own apt sources."""

from __future__ import annotations

import json
import os
import platform
import re
import shutil
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelyard.errors import MissingPrerequisiteError
from wheelyard.process import CommandFailedError
from wheelyard.workspace import Workspace

_VERSIONS_FILE = "debian-versions.json"
_STATUS = re.compile(r"dlstatus:\d+:([\d.]+):.*")
_TOTAL = re.compile(r"Need to get ([\d.]+) ([kM])B.*")
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


class NotServedError(MissingPrerequisiteError):
    pass


@dataclass(frozen=True, kw_only=True)
class Unpacked:
    root: Path
    versions: dict[str, str]


def is_available() -> bool:
    return _release().get("ID") == "debian" and all(map(shutil.which, ("apt-get", "dpkg-deb")))


def own_suite() -> str:
    return _release().get("VERSION_CODENAME", "unknown")


def cache_name(name: str, suite: str | None = None) -> str:
    return f"debian/{name}-{suite or own_suite()}"


def provision_packages(
    workspace: Workspace,
    name: str,
    packages: Sequence[str],
    *,
    architecture: str,
    what: str,
    finish: Callable[[Path], None],
    suite: str | None = None,
    alone: bool = False,
) -> Unpacked:
    """The packages in one tree, and unless they come `alone`, their dependencies."""

    def fill(root: Path) -> None:
        state = root / ".apt"
        install = ["install", "--yes", "--download-only", "--no-install-recommends"]
        Apt(workspace, state, what, architecture, suite).download(*(["download"] if alone else install), *packages)
        versions = {}
        for archive in sorted(state.glob("archives/*.deb")):
            package, version = workspace.run(["dpkg-deb", "--show", archive]).split()[-2:]
            versions[package.partition(":")[0]] = version
            workspace.run(["dpkg-deb", "--extract", archive, root])
        shutil.rmtree(state)
        (root / _VERSIONS_FILE).write_text(json.dumps(versions, indent=2))
        _make_links_relative(root)
        finish(root)

    root = workspace.downloaded(cache_name(name, suite), what, fill)
    return Unpacked(root=root, versions=json.loads((root / _VERSIONS_FILE).read_text()))


def provision_source(workspace: Workspace, package: str, suite: str) -> Path:
    """The archive of a source package's authors, without Debian's changes."""
    what = f"the sources of {package}"

    def fill(root: Path) -> None:
        state = root / ".apt"
        apt = Apt(workspace, state, what, "source", suite)
        apt.download("source", "--download-only", "--only-source", "--tar-only", package)
        (archive,) = (path for path in state.glob("archives/*.orig.tar.*") if path.suffix != ".asc")
        archive.rename(root / archive.name)
        shutil.rmtree(state)

    return next(workspace.downloaded(cache_name(f"source-{package}", suite), what, fill).glob("*.orig.tar.*"))


def _release() -> dict[str, str]:
    try:
        return platform.freedesktop_os_release()
    except OSError:
        return {}


@dataclass(frozen=True)
class Apt:
    """apt with a `state` of its own. It checks what it downloads against the archive's signed index."""

    workspace: Workspace
    state: Path
    what: str
    # Or "source".
    architecture: str
    # Another release than the machine's is taken from the same archive.
    suite: str | None

    def download(self, *command: str) -> None:
        """Into the folder `archives` of the state."""
        workspace, total = self.workspace, 0

        def on_line(line: str) -> None:
            nonlocal total
            if size := _TOTAL.fullmatch(line):
                total = int(float(size[1]) * {"k": 10**3, "M": 10**6}[size[2]])
            elif status := _STATUS.fullmatch(line):
                workspace.progress.downloading(workspace.label, self.what, int(total * float(status[1]) / 100), total)

        workspace.progress.downloading(workspace.label, self.what, 0, 0)
        apt, env, update_failure = self._prepare(), {**os.environ, "LC_ALL": "C"}, ""
        try:
            workspace.run([*apt, "update"], env=env)
        except CommandFailedError as error:
            # A broken third-party source does not matter if Debian's own answered.
            update_failure = f"\n{error.cause}"
        try:
            workspace.run([*apt, *command], env=env, on_line=on_line, cwd=self.state / "archives")
        except CommandFailedError as error:
            served = " ".join(filter(None, [self.suite, self.architecture]))
            raise NotServedError(
                f"Cannot download {self.what}. {error.cause}{update_failure}",
                f"Check the network, and that this machine's apt sources serve {served}; or pass --no-test.",
            ) from error

    def _prepare(self) -> list[str]:
        state, is_source = self.state, self.architecture == "source"
        for folder in ("lists/partial", "archives/partial", "no-sources"):
            (state / folder).mkdir(parents=True)
        (state / "status").touch()
        # The machine's hooks act on the machine's own package state, which this must leave alone.
        hooks = ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success")
        (state / "apt.conf").write_text("".join(f"#clear APT::Update::{hook};\n" for hook in hooks))
        settings = {
            "Dir::State": state,
            "Dir::State::status": state / "status",
            "Dir::Cache": state,
            "Dir::Cache::pkgcache": "pkgcache.bin",
            "Dir::Log": state,
            **({} if is_source else dict.fromkeys(("APT::Architecture", "APT::Architectures"), self.architecture)),
            "APT::Status-Fd": 1,
            "APT::Sandbox::User": "root",
            "Acquire::Languages": "none",
            "Acquire::GzipIndexes": "false",
            "Debug::NoLocking": "true",
        }
        apt = ["apt-get", f"--config-file={state / 'apt.conf'}", *(f"--option={k}={v}" for k, v in settings.items())]
        if not is_source and self.suite in (None, own_suite()):
            return apt
        kind = "deb-src" if is_source else "deb"
        (state / "suite.list").write_text(f"{kind} [signed-by={_KEYRING}] {self._archive(apt)} {self.suite} main\n")
        return [
            *apt,
            f"--option=Dir::Etc::sourcelist={state}/suite.list",
            f"-oDir::Etc::sourceparts={state}/no-sources",
        ]

    def _archive(self, apt: Sequence[str]) -> str:
        # Not through the job's log, as an address may hold a password.
        listed = subprocess.run([*apt, "update", "--print-uris"], capture_output=True, text=True, check=False).stdout
        found = re.findall(rf"(?m)^'(\S+)/dists/{own_suite()}/main/binary-", listed)
        if not found:
            raise NotServedError(
                f"Cannot download {self.what}: this machine's apt sources lack Debian's {own_suite()}.",
                "Add Debian's archive or a mirror of it to them, or pass --no-test.",
            )
        # Other publishers use Debian's names for their own releases.
        return str(max(found, key=lambda address: address.endswith("/debian")))


def _make_links_relative(root: Path) -> None:
    for folder, subfolders, files in os.walk(root):
        for link in (Path(folder, name) for name in subfolders + files):
            if link.is_symlink() and (destination := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(os.path.relpath(root / destination.relative_to("/"), folder))
