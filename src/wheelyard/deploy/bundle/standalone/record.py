"""Reading a bundle's record, and checking its files. It runs inside install.py, on Python 3.10 or later."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from wheelyard.gpu.compatibility import Code, Fit, Version, summed_up_fit

FORMAT_VERSION = 1
RECORD = "bundle.json"
_COPY_AGAIN = "Copy the whole bundle again."


class InstallError(Exception):
    """The cause, then the mend. The statuses are wheelyard's."""

    def __init__(self, *lines: str, status: int = 1) -> None:
        super().__init__("\n".join(lines))
        self.status = status


@dataclass(frozen=True, kw_only=True)
class RecordedGpuCode:
    codes: tuple[Code, ...]
    runs_on: tuple[str, ...]
    lowest_cuda: str | None

    def runs(self, gpu: int, driver_cuda: Version | None) -> bool:
        return summed_up_fit(self.codes, self.runs_on, self.lowest_cuda, gpu, driver_cuda) > Fit.DOUBTFUL


@dataclass(frozen=True, kw_only=True)
class RecordedWheel:
    path: Path
    sha256: str
    size: int
    requires_python: str | None
    requires: tuple[str, ...]
    part_of: str | None
    gpu: RecordedGpuCode | None

    @property
    def project(self) -> str:
        return canonicalize_name(self.path.name.partition("-")[0])

    @property
    def identity(self) -> tuple[str, str]:
        return self.path.name, self.sha256


@dataclass(frozen=True, kw_only=True)
class BundleRecord:
    requirements: tuple[str, ...]
    # Of the machine that it was made for.
    markers: dict[str, str]
    gpus: tuple[str, ...]
    wheels: tuple[RecordedWheel, ...]
    # Of an update: the name and SHA-256 of each wheel of the bundle that it applies to.
    base: frozenset[tuple[str, str]] | None = None


def read_record(folder: Path) -> BundleRecord:
    path = folder / RECORD
    try:
        record = json.loads(path.read_bytes())
    except OSError as error:
        raise InstallError(f"Cannot read {path}: {error.strerror}.", _COPY_AGAIN, status=2) from error
    except ValueError as error:
        raise _damaged(path, error) from error
    return parse_record(record, path)


def parse_record(record: dict[str, Any], path: Path) -> BundleRecord:
    try:
        if record["format_version"] > FORMAT_VERSION:
            raise InstallError(
                f"{path} has format version {record['format_version']}; this installer reads up to {FORMAT_VERSION}.",
                "Use the install.py that came with the bundle.",
                status=2,
            )
        return BundleRecord(
            requirements=tuple(record["requirements"]),
            markers=dict(record["made_for"]["markers"]),
            gpus=tuple(record["made_for"]["gpus"]),
            wheels=tuple(_wheel(path.parent, each) for each in record["wheels"]),
            base=frozenset((each["filename"], each["sha256"]) for each in record["base"]) if "base" in record else None,
        )
    except (ValueError, LookupError, TypeError) as error:
        raise _damaged(path, error) from error


def _damaged(path: Path, error: Exception) -> InstallError:
    return InstallError(f"{path} is damaged ({type(error).__name__}: {error}).", _COPY_AGAIN, status=2)


def _wheel(folder: Path, entry: dict[str, Any]) -> RecordedWheel:
    if Path(entry["filename"]).name != entry["filename"]:
        raise ValueError(f"{entry['filename']!r} is not a file name")
    if gpu := entry["gpu"]:
        codes = tuple(Code(**{**code, "toolkit": tuple(code["toolkit"])}) for code in gpu["codes"])
        gpu = RecordedGpuCode(codes=codes, runs_on=tuple(gpu["runs_on"]), lowest_cuda=gpu["lowest_cuda"])
    return RecordedWheel(
        path=folder / "wheels" / entry["filename"],
        sha256=entry["sha256"],
        size=entry["size"],
        requires_python=entry["requires_python"],
        requires=tuple(entry["requires"]),
        part_of=entry["part_of"],
        gpu=gpu,
    )


def verify_wheels(bundle: BundleRecord) -> None:
    if faults := [f"  {wheel.path.name}: {fault}" for wheel in bundle.wheels if (fault := _fault(wheel))]:
        raise InstallError("The bundle is damaged:", *faults, _COPY_AGAIN)


def _fault(wheel: RecordedWheel) -> str | None:
    digest = hashlib.sha256()
    try:
        if (size := wheel.path.stat().st_size) != wheel.size:
            return f"it has {size} bytes, and should have {wheel.size}"
        with wheel.path.open("rb") as file:
            while block := file.read(2**20):
                digest.update(block)
    except OSError as error:
        return error.strerror
    return None if digest.hexdigest() == wheel.sha256 else "its SHA-256 is not the recorded one"
