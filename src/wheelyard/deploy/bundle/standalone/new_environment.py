"""Making a virtual environment that gets its name only when it is whole. It runs inside install.py, on Python 3.10."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wheelyard.deploy.bundle.standalone.moves import locked
from wheelyard.deploy.bundle.standalone.record import InstallError

_CONFIG = "pyvenv.cfg"
# The work folder in an empty folder that exists, which may be a mount point and is filled in place.
_INSIDE = ".new-venv.partial"
_JOURNAL = "moves.json"


def is_unfinished(folder: Path) -> bool:
    return (folder / _INSIDE).is_dir()


def sweep(folder: Path) -> None:
    """Remove what a killed `new_venv` left."""
    for work in (_beside(folder), folder / _INSIDE):
        if work.is_dir():
            with locked(work, folder):
                _clear(work, folder)


@contextmanager
def new_venv(folder: Path) -> Iterator[Path]:
    """Yield the environment under a hidden name. `folder` is absent or empty."""
    in_place = folder.exists()
    work = folder / _INSIDE if in_place else _beside(folder)
    # Taking the detour out of any path, however it is quoted, leaves the final one.
    staged, detour = (
        (work / "env", Path(_INSIDE, "env")) if in_place else (work / "env" / folder.name, Path(work.name, "env"))
    )
    with locked(work, folder):
        try:
            _clear(work, folder)
            if folder.exists() and any(path != work for path in folder.iterdir()):
                raise InstallError(f"Another program has just filled {folder}.", "Run this again.")
            _create(staged, folder.name, os.fsencode(f"{os.sep}{detour}"))
            yield staged
            if not in_place:
                staged.rename(folder)
            else:
                # Without its config, it is not yet an environment.
                names = sorted((path.name for path in staged.iterdir()), key=lambda name: name == _CONFIG)
                (work / "draft").write_text(json.dumps(names), encoding="ascii")
                (work / "draft").replace(work / _JOURNAL)
                for name in names:
                    (staged / name).rename(folder / name)
        finally:
            _clear(work, folder)


def _beside(folder: Path) -> Path:
    """The name is short, for Windows' limit on paths."""
    return folder.parent / f".venv-{hashlib.sha256(os.fsencode(folder.name)).hexdigest()[:6]}.partial"


def _create(staged: Path, prompt: str, detour: bytes) -> None:
    try:
        import venv
    except ImportError as error:
        raise InstallError("This Python has no venv module.", "Leave out --venv, or use another.", status=3) from error
    try:
        venv.create(staged, symlinks=os.name != "nt", with_pip=False, prompt=prompt)
    except ValueError as error:
        raise InstallError(str(error), "Give --venv another folder.", status=2) from error
    for path in (staged / _CONFIG, *staged.glob("*/[Aa]ctivate*")):
        path.write_bytes(path.read_bytes().replace(detour, b""))


def _clear(work: Path, folder: Path) -> None:
    if (work / _JOURNAL).exists() and not (folder / _CONFIG).exists():
        for name in json.loads((work / _JOURNAL).read_bytes()):
            if os.path.lexists(folder / name):
                (folder / name).rename(work / "env" / name)
    for name in (_JOURNAL, "draft"):
        (work / name).unlink(missing_ok=True)
    shutil.rmtree(work / "env", ignore_errors=True)
