"""Finding the wheels and sdists among the paths that the user gave."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import InvalidSdistFilename, parse_sdist_filename

from wheelyard.errors import BadInputError, CheckFailedError
from wheelyard.files import read_text, sha256_of
from wheelyard.report import report_path

_BUNDLE_RECORD = "bundle.json"
_BUNDLE_LOCK = "pylock.toml"


@dataclass(frozen=True, kw_only=True)
class Found:
    path: Path
    sha256: str
    # A bundle's lock file vouches for it.
    mirrored: bool


def gather(paths: Iterable[str | Path], *, leave_out: Path | None) -> list[Found]:
    """One for each file name. `leave_out` is the index's own folder, which may lie in one that is searched."""
    by_name: dict[str, Found] = {}
    locks: dict[Path, set[str] | None] = {}
    for path in (each for given in paths for each in distributions_at(Path(given), leave_out)):
        folder, sha256 = path.absolute().parent, sha256_of(path)
        if folder not in locks:
            locks[folder] = _locked_hashes(folder)
        locked = locks[folder]
        if locked is not None and sha256 not in locked:
            raise CheckFailedError(
                f"{path} is in a bundle whose {_BUNDLE_LOCK} does not have its SHA-256: "
                "it is damaged, or was added later.",
                "Copy the bundle again, or move the file out of it.",
            )
        found = Found(path=path, sha256=sha256, mirrored=locked is not None)
        first = by_name.setdefault(path.name.lower(), found)
        if first.sha256 != sha256:
            raise BadInputError(f"{first.path} and {path} have the same name and differ.", "Publish only one of them.")
        if report_path(path).exists() and not report_path(first.path).exists():
            by_name[path.name.lower()] = found
    if not by_name:
        raise BadInputError("There is nothing to publish.", "Give a wheel, an sdist or a folder of them.")
    return list(by_name.values())


def distributions_at(path: Path, leave_out: Path | None = None) -> list[Path]:
    if path.is_dir():
        if found := sorted(_search(path, leave_out)):
            return found
        raise BadInputError(f"There is no wheel or sdist in {path}.", "Build some first, or give another folder.")
    if not path.is_file():
        raise BadInputError(f"{path} is not a file or a folder.", "Check the path.")
    if not _is_distribution(path.name):
        raise BadInputError(f"{path} is neither a wheel nor an sdist.", "Their names end in .whl and -VERSION.tar.gz.")
    return [path]


def _search(folder: Path, leave_out: Path | None) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise BadInputError(f"Cannot search {error.filename}: {error.strerror}.") from error

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [
            name for name in folders if not _is_hidden(name) and not _is_foreign(Path(parent, name), leave_out)
        ]
        yield from (Path(parent, name) for name in names if not _is_hidden(name) and _is_distribution(name))


def _is_hidden(name: str) -> bool:
    # macOS leaves ._NAME.whl beside each file on a foreign disk.
    return name.startswith(".")


def _is_foreign(folder: Path, leave_out: Path | None) -> bool:
    # A virtual environment holds pip's own wheels.
    return folder.resolve() == leave_out or (folder / "pyvenv.cfg").is_file()


def _is_distribution(name: str) -> bool:
    if not name.endswith(".tar.gz"):
        return name.endswith(".whl")
    try:
        parse_sdist_filename(name)
    except InvalidSdistFilename:
        return False
    return True


def _locked_hashes(folder: Path) -> set[str] | None:
    """None unless this is a bundle's folder of wheels."""
    if folder.name != "wheels" or not (folder.parent / _BUNDLE_RECORD).is_file():
        return None
    lock = folder.parent / _BUNDLE_LOCK
    try:
        packages = tomllib.loads(read_text(lock))["packages"]
        return {wheel["hashes"]["sha256"] for package in packages for wheel in package.get("wheels", ())}
    except (tomllib.TOMLDecodeError, KeyError, TypeError, AttributeError) as error:
        raise BadInputError(f"{lock} is damaged: {error}.", "Copy or make the bundle again.") from error
