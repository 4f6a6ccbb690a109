"""The files that a bundle brings, and those that must go. It runs inside install.py, on Python 3.10 or later."""

from __future__ import annotations

import csv
import glob
import io
import json
import os
import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import BinaryIO, Literal

import installer
from installer.destinations import SchemeDictionaryDestination
from installer.records import Hash, RecordEntry, parse_record_file
from installer.scripts import Script
from installer.sources import WheelFile
from installer.utils import (
    Scheme,
    construct_record_file,
    copyfileobj_with_hashing,
    fix_shebang,
    get_launcher_kind,
    make_file_executable,
)
from packaging.utils import canonicalize_name

from wheelyard.deploy.bundle.standalone.moves import Changes
from wheelyard.deploy.bundle.standalone.record import InstallError, RecordedWheel

# Linux before 5.1 reads no more of a #! line.
_LONGEST_SHEBANG = 127


def _normal(*parts: str | Path) -> Path:
    return Path(os.path.normpath(Path(*parts)))


class _StagingDestination(SchemeDictionaryDestination):
    changes: Changes

    def write_to_fs(self, scheme: Scheme, path: str, stream: BinaryIO, is_executable: bool) -> RecordEntry:
        destination = _normal(self.scheme_dict[scheme], path)
        if not destination.is_relative_to(self.scheme_dict[scheme]):
            raise ValueError(f"{path} would be written outside the environment")
        staged = self.changes.stage(destination)
        with staged.open("wb") as file:
            digest, size = copyfileobj_with_hashing(stream, file, "sha256")
        if is_executable or scheme == "scripts":
            make_file_executable(staged)
        return RecordEntry(path, Hash("sha256", digest), size)

    def write_file(
        self, scheme: Scheme, path: str | os.PathLike[str], stream: BinaryIO, is_executable: bool
    ) -> RecordEntry:
        if scheme != "scripts":
            return self.write_to_fs(scheme, os.fspath(path), stream, is_executable)
        python = self.interpreter
        if os.name != "nt" and (" " in python or len(os.fsencode(python)) + 3 > _LONGEST_SHEBANG):
            # The second line is a command to the shell, and a string to Python.
            python = f"/bin/sh\n'''exec' {shlex.quote(python)} \"$0\" \"$@\" #'''"
        with fix_shebang(stream, python) as fixed:
            return self.write_to_fs(scheme, os.fspath(path), fixed, is_executable)

    def write_script(self, name: str, module: str, attr: str, section: Literal["console", "gui"]) -> RecordEntry:
        script = Script(name, module, attr, section)
        filename, program = script.generate(self.interpreter, self.script_kind)
        return self.write_to_fs(Scheme("scripts"), filename, io.BytesIO(program), is_executable=True)

    def finalize_installation(
        self, scheme: Scheme, record_file_path: str, records: Iterable[tuple[Scheme, RecordEntry]]
    ) -> None:
        """On Windows the library writes absolute paths, which a new environment loses when it gets its name."""

        def prefix(other: Scheme) -> str | None:
            try:
                folder = os.path.relpath(self.scheme_dict[other], self.scheme_dict[scheme])
            except ValueError:
                folder = self.scheme_dict[other]  # It is on another drive.
            return None if other == scheme else f"{folder}/"

        with construct_record_file(records, prefix) as record:
            self.write_to_fs(scheme, record_file_path, record, is_executable=False)


def stage_wheel(wheel: RecordedWheel, changes: Changes, folders: Mapping[str, Path], python: Path) -> None:
    scheme = {name: str(folder) for name, folder in folders.items()}
    scheme["headers"] = str(folders["headers"] / wheel.project)
    interpreter = f'"{python}"' if os.name == "nt" else str(python)
    destination = _StagingDestination(scheme, interpreter, get_launcher_kind())
    destination.changes = changes
    try:
        with WheelFile.open(wheel.path) as source:
            installer.install(source, destination, {"INSTALLER": b"wheelyard\n"})
    except OSError:
        raise
    except Exception as error:
        raise InstallError(
            f"{wheel.path.name} cannot be installed: {error}.", "Make the bundle with a sound wheel."
        ) from error


def is_installed(wheel: RecordedWheel, folders: Mapping[str, Path]) -> bool:
    """Whether the environment's RECORD has this wheel's hashes, and every file is there with its size."""
    try:
        with WheelFile.open(wheel.path) as source:
            info, own = source.dist_info_dir, list(parse_record_file(source.read_dist_info("RECORD").splitlines()))
        site = next(folders[name] for name in ("purelib", "platlib") if (folders[name] / info).is_dir())
        rows = list(parse_record_file((site / info / "RECORD").read_text(encoding="utf-8").splitlines()))
        if any(size and (site / path).stat().st_size != int(size) for path, _, size in rows):
            return False
    except Exception:
        return False
    placed, hashes = {row[:2] for row in rows}, {row[1] for row in rows}
    # What lay in the .data folder has moved, and its scripts have another first line.
    return all(
        (path, digest) in placed or (".data/" in path and (digest in hashes or ".data/scripts/" in path))
        for path, digest, _ in own
        # A wheel's own bytecode is never installed.
        if digest and "__pycache__" not in path
    )


def outgoing(
    projects: Collection[str], folders: Mapping[str, Path], kept: Collection[str] = ()
) -> tuple[list[str], set[Path]]:
    """The GPU parts that the bundle's projects no longer have, and the files of those and of the projects.

    Those of `projects` that are `kept` stay as they are.
    """
    parts, leaving, staying = [], set[Path](), set[Path]()
    for site_packages in {folders["purelib"], folders["platlib"]}:
        for info in (*site_packages.glob("*.dist-info"), *site_packages.glob("*.egg-info")):
            project = canonicalize_name(re.split(r"-(?=\d)", info.stem)[0])
            if project in kept or (project not in projects and _part_of(info) not in projects):
                staying.update(_recorded(info))
                continue
            if not (info / "RECORD").is_file():
                raise InstallError(
                    f"{info} has no RECORD, so its files are not known and cannot be replaced.",
                    "Remove it with the tool that installed it, or pass --venv with a new folder.",
                )
            parts += [] if project in projects else [project]
            leaving.update(_recorded(info), info.rglob("*"))
    inside = {path for path in leaving - staying if any(map(path.is_relative_to, folders.values()))}
    return sorted(parts), inside | set(_bytecode(inside))


def _part_of(info: Path) -> str | None:
    try:
        manifest = json.loads((info / "wheelyard.json").read_bytes())
        return canonicalize_name(manifest["source"].partition("-")[0]) if manifest["role"] == "part" else None
    except (OSError, ValueError, LookupError):
        return None


def _recorded(info: Path) -> list[Path]:
    if not (info / "RECORD").is_file():
        return []
    lines = (info / "RECORD").read_text(encoding="utf-8", errors="surrogateescape").splitlines()
    return [_normal(info.parent, row[0]) for row in csv.reader(lines) if row]


def _bytecode(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if path.suffix == ".py":
            yield from (path.parent / "__pycache__").glob(f"{glob.escape(path.stem)}.*.pyc")
