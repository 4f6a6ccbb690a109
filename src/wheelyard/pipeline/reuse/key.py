"""One name for all that goes into a job, but for the versions that its dependencies resolve to."""

from __future__ import annotations

import functools
import hashlib
import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Collection, Iterator
from dataclasses import asdict
from pathlib import Path

from wheelyard.builders.choice import load_builder
from wheelyard.builders.interface import BuildOptions
from wheelyard.cache import fingerprint
from wheelyard.deps.conan.install import recipes_for
from wheelyard.files import sha256_of
from wheelyard.installation import PACKAGE, installed_version
from wheelyard.platforms.systems import MUSL
from wheelyard.project.job import Job
from wheelyard.project.model import Project
from wheelyard.project.sources.listing import SourceTree, plain_files
from wheelyard.report import Report
from wheelyard.toolchain.compilers.own import own_commands
from wheelyard.toolchain.pythons.musl import own_pythons
from wheelyard.workspace import Workspace

# They describe the shell, the terminal or the login, or say where results may be fetched from.
_VOLATILE = re.compile(
    r"_|PWD|OLDPWD|SHLVL|PS\d|COLUMNS|LINES|COLORTERM|NO_COLOR|FORCE_COLOR|LS_COLORS|DISPLAY|WAYLAND_DISPLAY|WINDOWID"
    r"|XAUTHORITY|STY|GPG_TTY|INVOCATION_ID|JOURNAL_STREAM|PYTEST_CURRENT_TEST|WHEELYARD_COMPILE_CACHE_REMOTE"
    r"|(TERM|TMUX|SSH|DBUS|XDG_SESSION|VSCODE|KITTY|GNOME_TERMINAL)(_.*)?"
)
# The rest are pinned in wheelyard's own files.
_TOOLS = ("auditwheel", "build", "conan", "delocate", "delvewheel", "pyproject-hooks", "uv", "zlib-ng")


def job_key(
    workspace: Workspace, project: Project, job: Job, options: BuildOptions, common: Path | None, shared: list[Report]
) -> str:
    """A variant is split on the `common` wheel. `shared` describes another job's wheels, which this one only tests."""
    recipes = recipes_for(job.config.conan, project.folder)
    inputs = {
        "sources": _sources(project.list_sources(options.output)),
        "job": {**asdict(job), "label": None, "base": None},
        "variables": sorted(item for item in os.environ.items() if not _VOLATILE.fullmatch(item[0])),
        "compiler": list(_own_compiler(workspace, job)),
        "recipes": [_content_digest(each, plain_files(each)) for each in recipes],
        "epoch": options.epoch,
        "symbols": options.debug_symbols is not None,
        "test": options.test and [load_builder(job.builder).forecast(job), _emulators(job)],
        "given": [common and sha256_of(common), *map(asdict, shared)],
    }
    digest = hashlib.sha256(json.dumps(inputs, default=_plain).encode()).hexdigest()
    return f"{tools_key()}-{project_key(project)}-{digest}"


def project_key(project: Project) -> str:
    """The middle of each job's key."""
    return fingerprint(project.source)


@functools.cache
def tools_key() -> str:
    """The start of each job's key: wheelyard's code and pins, and the tools that are installed with it."""
    own_files = _content_digest(PACKAGE, plain_files(PACKAGE))
    return fingerprint(own_files, sys.version, *map(installed_version, _TOOLS))


def _plain(value: object) -> object:
    return sorted(map(str, value)) if isinstance(value, set | frozenset) else str(value)


def _sources(tree: SourceTree) -> list[object]:
    return [_content_digest(tree.root, tree.paths), *(repository.state() for repository in tree.repositories)]


def _content_digest(root: Path, paths: Collection[Path], followed: tuple[Path, ...] = ()) -> str:
    digest, known = hashlib.sha256(), {root, *paths}
    for path in sorted(paths):
        content = [str(path.readlink())] if path.is_symlink() else []
        if path.is_file():
            readable = os.access(path, os.R_OK)
            content += [sha256_of(path) if readable else "", str(path.stat().st_mode & 0o111)]
        elif content and path.is_dir() and (linked := path.resolve()) not in known and linked not in followed:
            content.append(_content_digest(linked, plain_files(linked), (root, *followed)))
        digest.update(os.fsencode("\0".join([str(path.relative_to(root)), *content, "\n"])))
    return digest.hexdigest()


def _own_compiler(workspace: Workspace, job: Job) -> Iterator[object]:
    if not (config := job.config.compiler_for(job.target)):
        return
    for command in own_commands(workspace, job.target, config).values():
        # The command may be a launcher, or a driver whose parts are upgraded apart from it.
        yield shlex.join(command), workspace.run([*command, "--version"])
        questions = ("-print-prog-name=cc1", "-print-prog-name=as", "-print-prog-name=ld", "-print-file-name=libc.a")
        parts = [workspace.run([*command, question]).strip() for question in questions]
        yield [_file_state(word) for word in (*command, *parts)]


def _emulators(job: Job) -> object:
    if job.target.libc == MUSL:
        return [_file_state(str(each.executable)) for each in own_pythons(job.target)]
    return _file_state("wine") if job.target.runs_by == "wine" else None


def _file_state(name: str) -> object:
    path = Path(shutil.which(name) or name)
    return (path.stat().st_size, path.stat().st_ctime_ns) if path.is_absolute() and path.is_file() else None
