"""The CMake build tree of a project's last job, for a job in which only files that the tree compiles have changed.

Anything else may have left a stale answer in CMake's cache, so it takes a new tree. A tree holds its own path, so the
job that goes on with it works in a folder of the same name as the job that made it.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from wheelyard.build.job_key import content_digest, git_state, has_unknown_inputs, tools_key
from wheelyard.build.plan import Job
from wheelyard.build.project import Project
from wheelyard.build.reuse import evict
from wheelyard.cache import Cache, fingerprint
from wheelyard.errors import BadInputError
from wheelyard.files import read_text
from wheelyard.records import decode
from wheelyard.toolchain.cross import refusals_file
from wheelyard.workspace import Workspace

STORE = "trees-v1"
MAX_STORE_BYTES = 5 * 1000**3
MAX_ENTRIES = 40
_RECORD = "tree.json"
_COMPILED = re.compile(r"(?m)^build (?:\$.|[^:$])+: (?:C|CXX|CUDA)_COMPILER__\S+ ((?:\$.|[^\s$])+)")
_ASKS_GIT = re.compile(rb"(?i)\bgit(?![a-z])")


@dataclass(frozen=True, kw_only=True)
class _Record:
    job_folder: str
    # The tree's place in the job's folder.
    place: str
    # Of every input but the content of the compiled files.
    key: str
    # Each one's path in the copy of the sources, and its digest.
    compiled: Mapping[str, str]
    wheel_members: tuple[str, ...]
    # What CMake's probes were refused. They do not run again, and the warning must.
    refusals: str


def earlier_job_folder(project: Project, job: Job) -> str | None:
    record = _read(_entry(Cache.from_environment(), project, job))
    return record.job_folder if record else None


def can_keep_tree(project: Project) -> bool:
    """An sdist has no edits to wait for."""
    return project.uses_scikit_build and project.source.is_dir() and not has_unknown_inputs(project.config)


class KeptTree:
    """Make it after the sources are copied, and before the backend runs."""

    def __init__(self, workspace: Workspace, project: Project, job: Job) -> None:
        self._workspace = workspace
        self._entry = _entry(workspace.cache, project, job)
        self._sources = workspace.folder("source")
        self._refusals = refusals_file(workspace)
        self._states = dict(_file_states(self._sources))
        self._digests = {name: content_digest(self._sources, [self._sources / name]) for name in self._states}
        scripts = (self._sources / name for name in self._states if name.endswith(("CMakeLists.txt", ".cmake")))
        # Any edit changes git's status, and only a build that asks git can tell.
        asks_git = any(_ASKS_GIT.search(path.read_bytes()) for path in scripts if path.is_file())
        self._git = git_state(project.folder, with_status=asks_git)
        self._restored: _Record | None = None

    def restore(self, inputs: object) -> bool:
        """Put the earlier tree in its place, if it was made with these `inputs` to the backend."""
        record = _read(self._entry)
        if not record or record.key != self._key(inputs, record.compiled):
            return False
        place = self._workspace.root / record.place
        try:
            place.parent.mkdir(parents=True, exist_ok=True)
            (self._entry / "tree").rename(place)
        except OSError:
            # Another process has taken or evicted it.
            return False
        changed = [name for name, digest in record.compiled.items() if self._digests[name] != digest]
        for name in changed:
            # Ninja goes by time, and a file that is put back from a backup is older than its object.
            os.utime(self._sources / name)
            self._states[name] = _state(self._sources / name)
        self._refusals.write_text(record.refusals, encoding="utf-8")
        self._restored = record
        self._workspace.say(f"going on with the last build tree: {len(changed)} of its source files changed")
        return True

    def build(self, inputs: object, build_wheel: Callable[[], Path]) -> Path:
        """In the restored tree if that goes well, else in a new one. The tree is kept if the whole job passes."""
        wheel = self._try_restored(build_wheel) or build_wheel()
        self._keep(inputs, wheel)
        return wheel

    def _try_restored(self, build_wheel: Callable[[], Path]) -> Path | None:
        from build import BuildBackendException

        if not self._restored:
            return None
        # Not every project can be configured twice.
        with suppress(BuildBackendException):
            wheel = build_wheel()
            # A path in CMake's cache may lead an install into the last build's temporary folder.
            if _members(wheel) == self._restored.wheel_members:
                return wheel
        self._workspace.say("starting again with a new build tree")
        shutil.rmtree(self._workspace.root / self._restored.place)
        self._restored = None
        return None

    def _keep(self, inputs: object, wheel: Path) -> None:
        marks = [*self._workspace.root.glob("cmake/.skbuild-info.json")] or [*self._sources.rglob(".skbuild-info.json")]
        if len(marks) != 1 or not (graph := marks[0].with_name("build.ninja")).is_file():
            return
        tree = graph.parent
        if dict(_file_states(self._sources, leave_out=tree)) != self._states:
            # The tree counts on what the build wrote among the sources, which the next copy lacks.
            return
        named = (re.sub(r"\$(.)", r"\1", path) for path in _COMPILED.findall(os.fsdecode(graph.read_bytes())))
        names = (os.path.relpath(tree / path, self._sources) for path in named)
        compiled = {name: self._digests[name] for name in names if name in self._digests and self._is_plain(name)}
        record = _Record(
            job_folder=self._workspace.root.name,
            place=str(tree.relative_to(self._workspace.root)),
            key=self._key(inputs, compiled),
            compiled=compiled,
            wheel_members=_members(wheel),
            refusals=read_text(self._refusals) if self._refusals.exists() else "",
        )
        self._workspace.at_end.callback(self._store, tree, record)

    def _store(self, tree: Path, record: _Record) -> None:
        def fill(folder: Path) -> None:
            tree.rename(folder / "tree")
            (folder / _RECORD).write_text(json.dumps(asdict(record)), encoding="utf-8")

        if self._workspace.failed_step:
            return
        # A full disk only costs a later build.
        with suppress(OSError):
            shutil.rmtree(self._entry, ignore_errors=True)
            self._workspace.cache.entry(f"{STORE}/{self._entry.name}", fill)
            if not self._restored:
                evict(self._entry.parent, MAX_STORE_BYTES, MAX_ENTRIES)

    def _key(self, inputs: object, compiled: Mapping[str, str]) -> str:
        plain = {name for name in compiled if name in self._digests and self._is_plain(name)}
        sources = {name: None if name in plain else digest for name, digest in self._digests.items()}
        return fingerprint(tools_key(), self._workspace.root, inputs, sources, self._git)

    def _is_plain(self, name: str) -> bool:
        """To touch a link would be to touch the user's file."""
        return not (self._sources / name).is_symlink()


def _entry(cache: Cache, project: Project, job: Job) -> Path:
    variant = job.variant and job.variant.name
    return cache.root / STORE / fingerprint(project.source, job.target.name, job.python, variant)


def _read(entry: Path) -> _Record | None:
    try:
        return decode(_Record, json.loads(read_text(entry / _RECORD)), _RECORD)
    except (OSError, ValueError, BadInputError):
        return None


def _file_states(root: Path, leave_out: Path | None = None) -> Iterator[tuple[str, tuple[int, int]]]:
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name != "__pycache__" and Path(folder, name) != leave_out]
        for name in [*files, *(name for name in folders if Path(folder, name).is_symlink())]:
            yield str(Path(folder, name).relative_to(root)), _state(Path(folder, name))


def _state(path: Path) -> tuple[int, int]:
    status = path.lstat()
    return status.st_size, status.st_ctime_ns


def _members(wheel: Path) -> tuple[str, ...]:
    with zipfile.ZipFile(wheel) as archive:
        return tuple(sorted(archive.namelist()))
