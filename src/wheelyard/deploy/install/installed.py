"""The Python that is installed into, and what it has."""

from __future__ import annotations

import importlib.metadata
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from wheelyard.errors import BadInputError
from wheelyard.gpu.manifest import MANIFEST, parse_manifest
from wheelyard.wheel import WheelName, WheelReader
from wheelyard.wheel.record import parse_record

_SITE_FOLDERS = "import json, sysconfig; print(json.dumps([sysconfig.get_path(n) for n in ('purelib', 'platlib')]))"


@dataclass(frozen=True, kw_only=True)
class Installed:
    distribution: importlib.metadata.Distribution

    @property
    def version(self) -> Version | None:
        try:
            return Version(self.distribution.version)
        except InvalidVersion:
            return None

    @property
    def part_of(self) -> str | None:
        """The project that this is a GPU part of."""
        text = self.distribution.read_text(MANIFEST)
        manifest = parse_manifest(text.encode(), f"the installed {self.distribution.name}") if text else None
        if not manifest or manifest.role != "part" or not manifest.source:
            return None
        return canonicalize_name(WheelName.parse(manifest.source).distribution)

    def is_from(self, wheel: Path) -> bool:
        """Whether it is this very wheel, and none of its files is gone. Splits differ only in their content."""
        present = {row.path: row.hash for row in parse_record(self.distribution.read_text("RECORD") or "", "RECORD")}
        with WheelReader(wheel) as reader:
            # Installers move the .data folder, and change its scripts.
            rows = [row for row in reader.record if row.hash and not row.path.partition("/")[0].endswith(".data")]
        return all(present.get(row.path) == row.hash and self._has(row.path) for row in rows)

    def _has(self, path: str) -> bool:
        return Path(str(self.distribution.locate_file(path))).exists()


def python_to_install_into(into: str | Path | None) -> Path:
    """`into` is a program or an environment's folder. By default the active environment, else wheelyard's own."""
    given = into or os.environ.get("VIRTUAL_ENV") or sys.executable
    inside = [Path(given, name) for name in ("bin/python", "Scripts/python.exe", "python.exe")]
    found = next(filter(Path.is_file, inside), None) or shutil.which(given)
    if not found:
        raise BadInputError(
            f"There is no Python at {given}.", "Give --into a Python program, or an environment's folder."
        )
    # Not resolved: a virtual environment's program is a link out of it.
    return Path(found).absolute()


def installed_in(python: Path) -> dict[str, Installed]:
    answer = subprocess.run([python, "-I", "-c", _SITE_FOLDERS], capture_output=True, text=True, check=True)
    folders = list(dict.fromkeys(json.loads(answer.stdout.splitlines()[-1])))
    # Its listing is remembered by the folder's time, which may be too coarse to show an install.
    importlib.metadata.MetadataPathFinder().invalidate_caches()
    found = importlib.metadata.distributions(path=folders)
    return {canonicalize_name(each.name): Installed(distribution=each) for each in found if each.metadata["Name"]}
