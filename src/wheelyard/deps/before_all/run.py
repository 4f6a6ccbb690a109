"""Running `before-all` once for a target, and giving each job what it made."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelyard.cache import fingerprint
from wheelyard.deps.before_all.installers import Requests, read_requests, write_installers
from wheelyard.deps.package import NativeDependencies
from wheelyard.errors import CheckFailedError
from wheelyard.process import CommandFailedError
from wheelyard.project.job import Job
from wheelyard.project.sources.copying import SourceCopy
from wheelyard.report import ReportedFinding
from wheelyard.toolchain.compilers.autoconf import autoconf_variables
from wheelyard.toolchain.compilers.model import Toolchain
from wheelyard.toolchain.namespace import has_namespaces, in_namespace, own_files_in_usr_local, run_behind
from wheelyard.workspace import Workspace

# Gives the command's variables, for a build with these further libraries and this prefix.
Environment = Callable[[Sequence[str], NativeDependencies], Mapping[str, str]]

_FOLDERS = ("bin", "include", "lib/pkgconfig", "lib64/pkgconfig", "share/pkgconfig")
_NO_NAMESPACES = (
    "This machine forbids user namespaces, so /usr/local is the machine's own. ./configure and CMake install into "
    "$PREFIX, which the build sees; give that to any other command."
)


@dataclass(frozen=True, kw_only=True)
class BeforeAll:
    # The job's private /usr/local.
    prefix: Path | None = None
    # What it asked package managers for.
    libraries: tuple[str, ...] = ()
    findings: tuple[ReportedFinding, ...] = ()

    @property
    def dependencies(self) -> NativeDependencies:
        return NativeDependencies(prefixes=(self.prefix,) if self.prefix else ())


def run_before_all(
    workspace: Workspace,
    job: Job,
    command: str,
    toolchain: Toolchain,
    sources: SourceCopy,
    environment: Environment,
    *,
    anew: bool,
) -> BeforeAll:
    """`command` has its placeholders filled. It may read any of the sources, so its result is kept for just these."""
    config, prefix, tree = job.config, workspace.root / "usr-local", workspace.folder("source")
    if not config.before_all:
        return BeforeAll()
    inputs = (config.before_all, config.libraries, config.conan, config.environment, config.assignments)
    name = f"before-all/{fingerprint(inputs, toolchain.folder, sources.sha256, has_namespaces())}"

    def fill(folder: Path) -> None:
        before, requests = _states(tree), _run(workspace, job, command, sources.folder, prefix, environment)
        for kept in own_files_in_usr_local():
            place = prefix / kept.relative_to("/usr/local")
            place.rmdir() if place.is_dir() else place.unlink(missing_ok=True)
        shutil.copytree(prefix, folder / "prefix", symlinks=True)
        after = _states(tree)
        for path in (path for path in after if after[path] != before.get(path)):
            _copy(tree / path, folder / "source" / path)
        record = {"root": str(workspace.root), "removed": sorted(before.keys() - after.keys()), **vars(requests)}
        (folder / "record.json").write_text(json.dumps(record), encoding="utf-8")

    if anew:
        workspace.cache.discard(name)
    try:
        folder = workspace.cached(name, fill)
    except CommandFailedError as error:
        return _after_failure(workspace, job, error)
    record = json.loads((folder / "record.json").read_bytes())
    if record["root"] != str(workspace.root):
        workspace.say("before-all: reused, as the sources are the same (--no-cache runs it again)")
        _replay(folder, record["removed"], prefix, tree)
    _relocate(prefix, ["/usr/local", f"{record['root']}/{prefix.name}"])
    return BeforeAll(prefix=prefix, libraries=tuple(record["libraries"]), findings=_not_installed(record["others"]))


def _run(
    workspace: Workspace, job: Job, command: str, project: Path, prefix: Path, environment: Environment
) -> Requests:
    """What follows an install may need the library, so the command starts again once one is known."""
    notes, installers, had = workspace.root / "installs.txt", workspace.folder("installers"), tuple[str, ...]()
    pristine = shutil.copytree(workspace.root / "source", workspace.root / "pristine", symlinks=True)
    while True:
        shutil.rmtree(prefix, ignore_errors=True)
        for name in _FOLDERS:
            (prefix / name).mkdir(parents=True)
        env = dict(environment(had, NativeDependencies(prefixes=(prefix,))))
        write_installers(installers, notes, Path(env["CMAKE_PREFIX_PATH"].rpartition(os.pathsep)[2]))
        place = Path("/usr/local") if has_namespaces() else prefix
        env |= autoconf_variables(workspace, job.target, place) | dict.fromkeys(
            ("PREFIX", "CMAKE_INSTALL_PREFIX"), str(place)
        )
        env |= {"PATH": f"{installers}{os.pathsep}{env['PATH']}", "TAR_OPTIONS": "--no-same-owner"}
        env["HOME"] = str(workspace.folder("home"))
        writable = [workspace.cache.root, Path(tempfile.gettempdir())]
        launcher = in_namespace(
            job.target, env.get("WHEELYARD_EMULATOR"), prefix, writable, offline=workspace.cache.offline
        )
        failure = None
        try:
            run_behind(workspace, launcher, ["/bin/sh", "-c", command], env, project)
        except CommandFailedError as error:
            failure = error
        requests = read_requests(notes)
        if failure is None or requests.libraries == had:
            if failure:
                failure.mend = " ".join(each.message for each in _not_installed(requests.others)) or None
                raise failure
            return requests
        had = requests.libraries
        shutil.rmtree(workspace.root / "source")
        shutil.copytree(pristine, workspace.root / "source", symlinks=True)


def _after_failure(workspace: Workspace, job: Job, error: CommandFailedError) -> BeforeAll:
    """cibuildwheel's is written for another machine, and a project that built without it must still build."""
    advice = " ".join(filter(None, [error.mend, None if has_namespaces() else _NO_NAMESPACES]))
    way = 'before-all in [tool.wheelyard] replaces cibuildwheel\'s, and "" turns it off.'
    if "before-all" not in job.config.inherited:
        raise CheckFailedError(f"before-all failed. {error.cause}", advice or None) from error
    message = f"cibuildwheel's before-all failed, and the build goes on without it. {error.cause}\n{advice} {way}"
    finding = ReportedFinding(rule="left-out", severity="warning", member=None, message=message)
    return BeforeAll(libraries=read_requests(workspace.root / "installs.txt").libraries, findings=(finding,))


def _not_installed(names: Sequence[str]) -> tuple[ReportedFinding, ...]:
    message = (
        f"before-all asked a package manager for {', '.join(names)}, which was not installed. Put a library's name on "
        "conda-forge in `libraries`; a program must be on this machine's PATH."
    )
    return (ReportedFinding(rule="left-out", severity="warning", member=None, message=message),) if names else ()


def _states(tree: Path) -> dict[str, tuple[int, int]]:
    files = ((path, path.lstat()) for path in tree.rglob("*") if path.is_symlink() or not path.is_dir())
    return {str(path.relative_to(tree)): (status.st_size, status.st_ctime_ns) for path, status in files}


def _copy(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    destination.unlink(missing_ok=True)
    shutil.copy2(source, destination, follow_symlinks=False)


def _replay(folder: Path, removed: Sequence[str], prefix: Path, tree: Path) -> None:
    shutil.copytree(folder / "prefix", prefix, symlinks=True)
    for path in removed:
        (tree / path).unlink(missing_ok=True)
    for path in _states(folder / "source"):
        _copy(folder / "source" / path, tree / path)


def _relocate(prefix: Path, earlier: Sequence[str]) -> None:
    """CMake takes libraries only from folders that it knows, and so must be given the real one."""
    for path in (path for kind in ("*.pc", "*.la", "*.cmake", "*-config") for path in prefix.rglob(kind)):
        if path.is_file() and not path.is_symlink() and b"\0" not in (text := path.read_bytes()):
            for place in reversed(earlier):
                text = text.replace(os.fsencode(place), b"\0")
            path.chmod(path.stat().st_mode | 0o200)
            path.write_bytes(text.replace(b"\0", bytes(prefix)))
