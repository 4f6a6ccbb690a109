"""The files that a job's container starts with. They go as an archive, so the engine need not see this machine's."""

from __future__ import annotations

import importlib.metadata
import sys
import tarfile
from pathlib import Path, PurePosixPath

from wheelyard.builders.docker.protocol import CA_BUNDLE, CODE, SOURCE
from wheelyard.deps.conan.install import bundled_recipes
from wheelyard.installation import PACKAGE
from wheelyard.project.sources.listing import plain_files
from wheelyard.toolchain.containers.settings import certificate_bundle
from wheelyard.toolchain.containers.streams import add_bytes


def pack_job(sources: Path, archive: tarfile.TarFile) -> None:
    _pack_wheelyard(archive)
    for path in sorted(sources.iterdir()):
        _pack_source(archive, path, SOURCE / path.name)
    if bundle := certificate_bundle():
        add_bytes(archive, _name(CA_BUNDLE), bundle)


def add_path(archive: tarfile.TarFile, path: Path, place: PurePosixPath, *, recursive: bool = True) -> None:
    archive.add(path, _name(place), recursive=recursive, filter=_for_linux)


def _name(place: PurePosixPath) -> str:
    return str(place.relative_to("/"))


def _for_linux(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = "root"
    if sys.platform == "win32":
        # Windows does not say which files are scripts.
        member.mode = 0o755
        member.linkname = member.linkname.replace("\\", "/")
    return member


def _pack_wheelyard(archive: tarfile.TarFile) -> None:
    folders = {CODE / "wheelyard": PACKAGE} | {
        CODE / "wheelyard/recipes" / each.name: each for each in bundled_recipes()
    }
    files = {
        place / path.relative_to(folder).as_posix(): path
        for place, folder in folders.items()
        for path in plain_files(folder)
    }
    for place, path in files.items():
        # An installer may have linked it from its cache.
        add_path(archive, path.resolve(), place)
    version = importlib.metadata.version("wheelyard")
    metadata = f"Metadata-Version: 2.1\nName: wheelyard\nVersion: {version}\n"
    add_bytes(archive, _name(CODE / f"wheelyard-{version}.dist-info/METADATA"), metadata.encode())


def _pack_source(archive: tarfile.TarFile, path: Path, place: PurePosixPath) -> None:
    if path.is_symlink() and path.readlink().is_absolute() and path.exists():
        # It leads out of the sources, to something that the container lacks.
        add_path(archive, path.resolve(), place)
        return
    add_path(archive, path, place, recursive=False)
    if path.is_dir() and not path.is_symlink():
        for child in sorted(path.iterdir()):
            _pack_source(archive, child, place / child.name)
