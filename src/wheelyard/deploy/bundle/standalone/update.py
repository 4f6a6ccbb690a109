"""Applying an update onto the bundle that it was made against. It runs inside install.py, on Python 3.10 or later."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from wheelyard.deploy.bundle.standalone.moves import WORK_FOLDER, changing
from wheelyard.deploy.bundle.standalone.record import RECORD, BundleRecord, InstallError, read_record

_MOST_SHOWN = 6


def with_base(update: BundleRecord, old: Path | None) -> BundleRecord:
    """The whole bundle, each wheel where it now lies."""
    if update.base is None:
        if old:
            raise InstallError("This is a whole bundle, and no update.", "Leave out --onto.", status=2)
        return update
    if not old:
        # It is whole if it was copied into the old bundle's folder.
        if not all(wheel.path.exists() for wheel in update.wheels if wheel.identity in update.base):
            raise InstallError(
                "This is an update, and holds only the wheels that changed.",
                "Pass --onto with the folder of the bundle that it was made against.",
                status=2,
            )
        return update
    _require_bundle(old)
    present = {wheel.identity for wheel in read_record(old).wheels}
    if present not in (update.base, {wheel.identity for wheel in update.wheels}):
        faults = [f"  it lacks {name} with the SHA-256 {sha256[:12]}" for name, sha256 in sorted(update.base - present)]
        faults += [f"  it has {name} with the SHA-256 {sha256[:12]}" for name, sha256 in sorted(present - update.base)]
        raise InstallError(
            f"{old} is not the bundle that this update was made against:",
            *faults[:_MOST_SHOWN],
            f"Apply the earlier updates first, or make one with --since and this machine's {RECORD}.",
        )
    wheels = (_moved(wheel.path, old) if wheel.identity in update.base else wheel.path for wheel in update.wheels)
    return replace(
        update, wheels=tuple(replace(each, path=path) for each, path in zip(update.wheels, wheels, strict=True))
    )


def apply_update(update: BundleRecord, folder: Path, old: Path, check: Callable[[BundleRecord], None]) -> BundleRecord:
    """Make `old` the new bundle, all at once, if that passes `check`. Doing it twice does no harm."""
    old = old.resolve()
    _require_bundle(old)
    # This first undoes an update that was killed.
    with changing(old, [old, old / "wheels"]) as changes:
        whole = with_base(update, old)
        check(whole)
        staying = {_moved(wheel.path, old) for wheel in whole.wheels}
        leaving = [wheel.path for wheel in read_record(old).wheels if wheel.path not in staying]
        for wheel in whole.wheels:
            if wheel.path != _moved(wheel.path, old):
                shutil.copyfile(wheel.path, changes.stage(_moved(wheel.path, old)))
        for name in ("install.py", "pylock.toml"):
            shutil.copyfile(folder / name, changes.stage(old / name))
        record = json.loads((folder / RECORD).read_bytes())
        del record["base"]
        changes.stage(old / RECORD).write_bytes(json.dumps(record, indent=2).encode() + b"\n")
        changes.apply(leaving)
    print(f"Updated the bundle {old}")
    return replace(read_record(old), base=update.base)


def _require_bundle(old: Path) -> None:
    if not (old / RECORD).is_file() and not (old / WORK_FOLDER).is_dir():
        raise InstallError(
            f"{old} is not a bundle: it has no {RECORD}.", "Give --onto the old bundle's folder.", status=2
        )


def _moved(wheel: Path, bundle: Path) -> Path:
    return bundle / "wheels" / wheel.name
