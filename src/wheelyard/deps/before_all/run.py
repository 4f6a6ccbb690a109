"""Running `before-all` once for a target, and giving each job what it made."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wheelyard.cache import fingerprint
from wheelyard.cache.store import remove_tree
from wheelyard.deps.before_all.installers import Requests, read_requests, write_installers
from wheelyard.deps.before_all.kept import keep_changes, relocate, replay_changes, states_of
from wheelyard.deps.package import NativeDependencies
from wheelyard.errors import CheckFailedError, WheelyardError
from wheelyard.process import CommandFailedError
from wheelyard.project.job import Job
from wheelyard.project.sources.copying import SourceCopy
from wheelyard.report import ReportedFinding
from wheelyard.toolchain.compilers.autoconf import autoconf_variables
from wheelyard.toolchain.compilers.model import Toolchain
from wheelyard.toolchain.namespace import TMP, USR_LOCAL, has_namespaces, in_namespace, remove_mount_points, run_behind
from wheelyard.workspace import Workspace

# Gives the command's variables, for a build with these further libraries and this prefix.
Environment = Callable[[Sequence[str], NativeDependencies], Mapping[str, str]]

# The job's folders that take these places.
_PRIVATE = {USR_LOCAL: "usr-local", TMP: "private-tmp"}
_FOLDERS = ("bin", "include", "lib/pkgconfig", "lib64/pkgconfig", "share/pkgconfig")
_NO_NAMESPACES = (
    "This machine forbids user namespaces, so /usr/local is the machine's own. ./configure and CMake install into "
    "$PREFIX, which the build sees; give that to any other command."
)
_TURNING_OFF = 'before-all in [tool.wheelyard] replaces cibuildwheel\'s, and "" turns it off.'


@dataclass(frozen=True, kw_only=True)
class BeforeAll:
    # The job's own folders for the places where the command left something.
    private: Mapping[Path, Path] = field(default_factory=dict)
    # What it asked package managers for.
    libraries: tuple[str, ...] = ()
    findings: tuple[ReportedFinding, ...] = ()

    @property
    def dependencies(self) -> NativeDependencies:
        """Scripts for macOS often install into a folder of /tmp."""
        libraries = self.private[TMP].glob("*/lib*/lib*") if TMP in self.private else ()
        others = {path.parents[1] for path in libraries if {".so", ".dylib", ".dll"} & {*path.suffixes}}
        return NativeDependencies(prefixes=(*filter(None, [self.private.get(USR_LOCAL)]), *sorted(others)))


@dataclass(frozen=True, kw_only=True)
class Script:
    # With its placeholders filled.
    command: str
    sources: SourceCopy
    environment: Environment


def run_before_all(
    workspace: Workspace, job: Job, toolchain: Toolchain, script: Script, renewed: set[str] | None
) -> BeforeAll:
    """The command may read any of the sources, so its result is kept for just these.

    With `renewed`, a kept result counts only if its name is in there, where this adds it.
    """
    config, tree = job.config, workspace.folder("source")
    folders = {place: workspace.root / name for place, name in _PRIVATE.items()}
    inputs = (config.before_all, config.libraries, config.conan, config.environment, config.assignments, config.rust)
    variant = job.variant and job.variant.name
    name = f"before-all/{fingerprint(inputs, variant, toolchain.folder, script.sources.sha256, has_namespaces())}"

    def fill(entry: Path) -> None:
        requests, removed = _run(workspace, job, script, folders, entry / "source")
        for folder in folders.values():
            shutil.copytree(folder, entry / folder.name, symlinks=True)
        record = {"root": str(workspace.root), "removed": removed, **vars(requests)}
        (entry / "record.json").write_text(json.dumps(record), encoding="utf-8")

    try:
        with workspace.lock(name.replace("/", "-renewal-")):
            if renewed is not None and name not in renewed:
                renewed.add(name)
                workspace.cache.discard(name)
            entry = workspace.cached(name, fill)
    except WheelyardError as error:
        return _after_failure(workspace, job, error)
    record = json.loads((entry / "record.json").read_bytes())
    if record["root"] != str(workspace.root):
        workspace.say("before-all: reused, as the sources are the same (--no-cache runs it again)")
        replay_changes(entry / "source", record["removed"], tree)
        for folder in folders.values():
            shutil.copytree(entry / folder.name, folder, symlinks=True)
    relocate(folders[USR_LOCAL], [str(USR_LOCAL), f"{record['root']}/{_PRIVATE[USR_LOCAL]}"])
    return BeforeAll(
        private={place: folder for place, folder in folders.items() if any(map(Path.is_file, folder.rglob("*")))},
        libraries=tuple(record["libraries"]),
        findings=_not_installed(record["others"]),
    )


def going_on_without(what: str, error: WheelyardError, advice: str = "") -> ReportedFinding:
    """cibuildwheel's command is written for another machine, and a project that built without it must still build."""
    message = f"{what}, and the build goes on without it. {error.cause}\n" + f"{advice} {_TURNING_OFF}".strip()
    return ReportedFinding(rule="left-out", severity="warning", member=None, message=message)


def _run(
    workspace: Workspace, job: Job, script: Script, folders: Mapping[Path, Path], changes: Path
) -> tuple[Requests, list[str]]:
    """What follows an install may need the library, so the command starts again once it has asked for a new one."""
    tree, had = workspace.root / "source", tuple[str, ...]()
    pristine = shutil.copytree(tree, workspace.root / "pristine", symlinks=True)
    while True:
        before = states_of(tree)
        try:
            _attempt(workspace, job, script, folders, had)
        except WheelyardError as error:
            remove_tree(tree)
            shutil.copytree(pristine, tree, symlinks=True)
            asked = read_requests(_notes(workspace)).libraries
            if asked == had or not isinstance(error, CommandFailedError):
                raise
            had = asked
        else:
            remove_tree(pristine)
            return read_requests(_notes(workspace)), keep_changes(tree, before, changes)


def _attempt(workspace: Workspace, job: Job, script: Script, folders: Mapping[Path, Path], had: Sequence[str]) -> None:
    prefix, installers = folders[USR_LOCAL], workspace.folder("installers")
    for folder in filter(Path.exists, folders.values()):
        remove_tree(folder)
    for folder in (folders[TMP], *(prefix / name for name in _FOLDERS)):
        folder.mkdir(parents=True)
    env = dict(script.environment(had, NativeDependencies(prefixes=(prefix,))))
    write_installers(installers, _notes(workspace), Path(env["CMAKE_PREFIX_PATH"].rpartition(os.pathsep)[2]), had)
    place = USR_LOCAL if has_namespaces() else prefix
    env |= autoconf_variables(workspace, job.target, place)
    env |= {"PREFIX": str(place), "CMAKE_INSTALL_PREFIX": str(place), "HOME": str(workspace.folder("home"))}
    env |= {"PATH": f"{installers}{os.pathsep}{env['PATH']}", "TAR_OPTIONS": "--no-same-owner"}
    cache = workspace.cache
    launcher = in_namespace(job.target, env.get("WHEELYARD_EMULATOR"), folders, [cache.root], offline=cache.offline)
    run_behind(workspace, launcher, ["/bin/sh", "-c", script.command], env, script.sources.folder)
    if read_requests(_notes(workspace)).libraries != tuple(had):
        # Only a part of it was ended, as under `timeout`.
        raise CommandFailedError([script.command], "asked for a library", "")
    if has_namespaces():
        remove_mount_points(folders)


def _notes(workspace: Workspace) -> Path:
    return workspace.root / "installs.txt"


def _after_failure(workspace: Workspace, job: Job, error: WheelyardError) -> BeforeAll:
    requests = read_requests(_notes(workspace))
    hints = [error.mend, *(each.message for each in _not_installed(requests.others))]
    advice = " ".join(filter(None, [*hints, None if has_namespaces() else _NO_NAMESPACES]))
    if "before-all" in job.config.inherited:
        finding = going_on_without("cibuildwheel's before-all failed", error, advice)
        return BeforeAll(libraries=requests.libraries, findings=(finding,))
    if not isinstance(error, CommandFailedError):
        raise error
    raise CheckFailedError(f"before-all failed. {error.cause}", advice or None) from error


def _not_installed(names: Sequence[str]) -> tuple[ReportedFinding, ...]:
    message = (
        f"before-all asked a package manager for {', '.join(names)}, which was not installed. Put a library's name on "
        "conda-forge in `libraries`; a program must be on this machine's PATH."
    )
    return (ReportedFinding(rule="left-out", severity="warning", member=None, message=message),) if names else ()
