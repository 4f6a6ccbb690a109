"""The object files of a CMake project's last job, for a job in which only files that it compiles have changed.

Ninja passes over them, where ccache would be started for each. Nothing else of the build tree is kept, but what CMake
found out about the compiler: a cached option or a generated file could make the wheel differ from a first build's.
Ninja knows commands by their text, so the job works in a folder of the same name as the last one did.
"""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from wheelyard.build.job_key import content_digest, has_unknown_inputs, tools_key
from wheelyard.build.plan import Job
from wheelyard.build.project import Project
from wheelyard.build.reuse import evict
from wheelyard.cache import Cache, fingerprint
from wheelyard.errors import BadInputError
from wheelyard.files import read_text
from wheelyard.records import decode
from wheelyard.workspace import Workspace

STORE = "objects-v1"
MAX_STORE_BYTES = 5 * 1000**3
MAX_ENTRIES = 40
_RECORD = "objects.json"
_MARK = ".skbuild-info.json"
_PATH = r"((?:\$.|[^\s$:])+)"
_COMPILE_STEP = re.compile(rf"(?m)^build {_PATH}: (?:C|CXX|CUDA)_COMPILER__\S+ {_PATH}")
# What CMake sets only while it identifies the platform.
_PLATFORM_ENTRY = re.compile(
    rb"(?m)^CMAKE_(?:PLATFORM_INFO_INITIALIZED|EXECUTABLE_FORMAT|UNAME|CACHE_\w+_VERSION|ADDR2LINE|DLLTOOL|LINKER|MT|NM"
    rb"|OBJCOPY|OBJDUMP|READELF|TAPI|[A-Z]+_COMPILER(?:_AR|_RANLIB|_CLANG_SCAN_DEPS)?):.*\n"
)


@dataclass(frozen=True, kw_only=True)
class _Record:
    job_folder: str
    # The build tree's place in the job's folder.
    place: str
    # Of every input but the content of the compiled files.
    key: str
    # Each one's path in the copy of the sources, and its digest.
    compiled: Mapping[str, str]


def earlier_job_folder(project: Project, job: Job) -> str | None:
    record = _read(_entry(Cache.from_environment(), project, job))
    return record.job_folder if record else None


def can_keep_objects(project: Project) -> bool:
    """An sdist has no edits to wait for."""
    return project.uses_scikit_build and project.source.is_dir() and not has_unknown_inputs(project.config)


class KeptObjects:
    """Make it after the sources are copied, and before the backend runs."""

    def __init__(self, workspace: Workspace, project: Project, job: Job) -> None:
        self._workspace = workspace
        self._entry = _entry(workspace.cache, project, job)
        self._sources = workspace.folder("source")
        self._digests = {name: content_digest(self._sources, [self._sources / name]) for name in _files(self._sources)}
        self._restored = False

    def restore(self, inputs: object) -> bool:
        """Put the objects in their places, if they were made with these `inputs` to the backend."""
        record = _read(self._entry)
        if not record or record.key != self._key(inputs, record.compiled):
            return False
        place = self._workspace.root / record.place
        try:
            place.parent.mkdir(parents=True, exist_ok=True)
            (self._entry / "tree").rename(place)
        except OSError:
            # Another process has taken or evicted them.
            return False
        changed = [name for name, digest in record.compiled.items() if self._digests[name] != digest]
        for name in changed:
            # Ninja goes by time, and a file that is put back from a backup is older than its object.
            os.utime(self._sources / name)
        self._restored = True
        self._workspace.say(f"keeping the last build's objects: {len(changed)} of its source files changed")
        return True

    def keep_if_job_passes(self, inputs: object) -> None:
        self._workspace.at_end.callback(self._keep, inputs)

    def _keep(self, inputs: object) -> None:
        marks = [*self._workspace.root.glob(f"cmake/{_MARK}")] or [*self._sources.rglob(_MARK)]
        if self._workspace.failed_step or len(marks) != 1:
            return
        tree = marks[0].parent

        def fill(folder: Path) -> None:
            steps = [*_compile_steps(tree)]
            _move_objects(tree, folder / "tree", [made for made, _source in steps])
            names = (os.path.relpath(source, self._sources) for _made, source in steps)
            compiled = {name: self._digests[name] for name in names if self._is_plain_source(name)}
            record = _Record(
                job_folder=self._workspace.root.name,
                place=str(tree.relative_to(self._workspace.root)),
                key=self._key(inputs, compiled),
                compiled=compiled,
            )
            (folder / _RECORD).write_text(json.dumps(asdict(record)), encoding="utf-8")

        # A full disk, or a generator that is not Ninja, only costs a later build.
        with suppress(OSError):
            shutil.rmtree(self._entry, ignore_errors=True)
            self._workspace.cache.entry(f"{STORE}/{self._entry.name}", fill)
            if not self._restored:
                evict(self._entry.parent, MAX_STORE_BYTES, MAX_ENTRIES)

    def _key(self, inputs: object, compiled: Collection[str]) -> str:
        plain = set(filter(self._is_plain_source, compiled))
        sources = {name: None if name in plain else digest for name, digest in self._digests.items()}
        return fingerprint(tools_key(), self._workspace.root, inputs, sources)

    def _is_plain_source(self, name: str) -> bool:
        """To touch a link would be to touch the user's file."""
        return name in self._digests and not (self._sources / name).is_symlink()


def _compile_steps(tree: Path) -> Iterator[tuple[Path, Path]]:
    """Each object, and its source."""
    for step in _COMPILE_STEP.findall(os.fsdecode((tree / "build.ninja").read_bytes())):
        made, source = (tree / re.sub(r"\$(.)", r"\1", path) for path in step)
        yield made, source


def _move_objects(tree: Path, destination: Path, objects: Collection[Path]) -> None:
    knowledge = [tree / _MARK, *tree.glob(".ninja_*"), *tree.glob("CMakeFiles/[0-9]*.[0-9]*/CMake*.cmake")]
    for path in (*knowledge, *objects):
        if path.is_relative_to(tree) and path.is_file():
            moved = destination / path.relative_to(tree)
            moved.parent.mkdir(parents=True, exist_ok=True)
            path.rename(moved)
    entries = _PLATFORM_ENTRY.findall((tree / "CMakeCache.txt").read_bytes())
    (destination / "CMakeCache.txt").write_bytes(b"".join(entries))


def _entry(cache: Cache, project: Project, job: Job) -> Path:
    variant = job.variant and job.variant.name
    return cache.root / STORE / fingerprint(project.source, job.target.name, job.python, variant)


def _read(entry: Path) -> _Record | None:
    try:
        return decode(_Record, json.loads(read_text(entry / _RECORD)), _RECORD)
    except (OSError, ValueError, BadInputError):
        return None


def _files(root: Path) -> Iterator[str]:
    for folder, folders, files in os.walk(root):
        for name in [*files, *(name for name in folders if Path(folder, name).is_symlink())]:
            yield os.path.relpath(Path(folder, name), root)
