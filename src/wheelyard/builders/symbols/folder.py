"""The user's folder of debug symbols. Jobs and builds share it, as each file is named for its binary's identity."""

from __future__ import annotations

import shutil
import zipfile
from pathlib import Path, PurePosixPath

from wheelyard.errors import CheckFailedError
from wheelyard.files import explaining_write_errors, replacing
from wheelyard.toolchain.compilers.wrapper.symbols.link import FOLDERS


def written_in(folder: Path) -> tuple[Path, ...]:
    return tuple(folder / name for name in FOLDERS.values())


def deliver_symbols(packed: Path | None, folder: Path | None) -> None:
    if not (packed and folder):
        return
    with zipfile.ZipFile(packed) as archive, explaining_write_errors(folder):
        for name in archive.namelist():
            # The archive may come from a container, where a project's build has run.
            if name.partition("/")[0] not in FOLDERS.values() or ".." in PurePosixPath(name.replace("\\", "/")).parts:
                raise CheckFailedError(f"The build gave {name!r} as a file of debug symbols.")
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with replacing(folder / name) as temporary, archive.open(name) as source, temporary.open("wb") as copy:
                shutil.copyfileobj(source, copy)
