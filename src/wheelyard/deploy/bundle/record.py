"""What makes a folder of wheels a bundle: its record and its installer. See docs/guides/offline-machines.md."""

from __future__ import annotations

import base64
import importlib.metadata
import io
import json
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from email.parser import BytesHeaderParser
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from wheelyard.deploy.bundle.standalone.record import FORMAT_VERSION, RECORD
from wheelyard.errors import CheckFailedError
from wheelyard.files import sha256_of, write_text
from wheelyard.gpu.manifest import read_manifest
from wheelyard.index.entries import GpuFacts
from wheelyard.installation import PACKAGE
from wheelyard.passwords import hide_logins
from wheelyard.platforms.machine import Machine
from wheelyard.wheel import WheelReader

# One wheel in bundle.json.
Entry = dict[str, Any]

_OWN_MODULES = ("gpu/compatibility.py", "platforms/standalone/*.py", "deploy/*/standalone/*.py")
_LIBRARIES = ("installer", "packaging")
_OLDEST_PYTHON = (3, 10)
# Any Python 3 must be able to read this far, to say that it is too old.
_LAUNCHER = '''\
"""Installs the wheels beside this file: python install.py [--venv DIR]. It needs no network, root or pip.

ARCHIVE is a zip file of source code: wheelyard's installer, and {libraries}, with their licences.
To read it: python install.py --unpack DIR
"""

import base64
import io
import os
import sys
import tempfile
import zipfile


def main():
    if sys.version_info < {oldest}:
        sys.exit("error: This is Python %d.%d, and the bundle is for Python {python}." % sys.version_info[:2])
    archive = zipfile.ZipFile(io.BytesIO(base64.b64decode(ARCHIVE)))
    if len(sys.argv) == 3 and sys.argv[1] == "--unpack":
        return archive.extractall(sys.argv[2])
    with tempfile.TemporaryDirectory() as folder:
        archive.extractall(folder)
        sys.path.insert(0, folder)
        sys.dont_write_bytecode = True
        # A .pth file may have imported the environment's own copies.
        for name in list(sys.modules):
            if name.split(".")[0] in {packages}:
                del sys.modules[name]
        from wheelyard.deploy.bundle.standalone.main import main as install

        return install(os.path.abspath(__file__))


ARCHIVE = """
{archive}"""

if __name__ == "__main__":
    sys.exit(main())
'''


def write_installer(
    folder: Path, machine: Machine, requirements: Sequence[str], wheels: Iterable[Entry], **more: object
) -> None:
    """Add install.py, and bundle.json with `more` keys."""
    record = {
        "format_version": FORMAT_VERSION,
        "requirements": list(map(hide_logins, requirements)),
        "made_for": {
            "markers": dict(machine.markers),
            "gpus": sorted({gpu.capability for gpu in machine.gpus if gpu.visible}, key=float),
        },
        **more,
        "wheels": sorted(wheels, key=lambda wheel: wheel["filename"]),
    }
    write_text(folder / "install.py", _installer(machine))
    write_text(folder / RECORD, json.dumps(record, indent=2) + "\n")


def describe_wheel(path: Path, facts: GpuFacts) -> Entry:
    with WheelReader(path) as reader:
        metadata = BytesHeaderParser().parsebytes(reader.read(f"{reader.dist_info}/METADATA"))
        manifest = read_manifest(reader)
    source = manifest.source if manifest and manifest.role == "part" else None
    origin = manifest and manifest.source_sha256
    return {
        "filename": path.name,
        "sha256": sha256_of(path),
        "size": path.stat().st_size,
        "requires_python": metadata["Requires-Python"],
        "requires": metadata.get_all("Requires-Dist", []),
        "part_of": canonicalize_name(source.partition("-")[0]) if source else None,
        **({"split_from": {"filename": manifest.source, "sha256": origin}} if manifest and origin else {}),
        "gpu": asdict(facts.gpu) if facts.gpu else None,
    }


def _installer(machine: Machine) -> str:
    libraries = [importlib.metadata.distribution(name) for name in _LIBRARIES]
    python = machine.markers["python_version"]
    floors = [">={}.{}".format(*_OLDEST_PYTHON), *(each.metadata["Requires-Python"] or "" for each in libraries)]
    if unmet := [floor for floor in floors if not SpecifierSet(floor).contains(f"{python}.99")]:
        raise CheckFailedError(
            f"A bundle's installer needs Python {unmet[0]}, and the machine has {python}.",
            "Make the profile with a newer Python of that machine.",
        )
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in sorted(_members(libraries, windows=machine.markers["os_name"] == "nt")):
            # With no date, the same bundle is the same bytes.
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return _LAUNCHER.format(
        libraries=" and ".join(f"{each.name} {each.version}" for each in libraries),
        oldest=_OLDEST_PYTHON,
        python=python,
        packages=("wheelyard", *_LIBRARIES),
        archive=base64.encodebytes(packed.getvalue()).decode(),
    )


def _members(libraries: Sequence[importlib.metadata.Distribution], *, windows: bool) -> Iterator[tuple[str, bytes]]:
    own = {path.relative_to(PACKAGE.parent): path for pattern in _OWN_MODULES for path in PACKAGE.glob(pattern)}
    packages = {folder / "__init__.py" for name in own for folder in name.parents[:-1]}
    yield from ((name.as_posix(), own[name].read_bytes() if name in own else b"") for name in packages | own.keys())
    for library in (importlib.metadata.distribution("wheelyard"), *libraries):
        for path in library.files or ():
            if path.name.startswith("LICENSE") and path.parts[0].endswith(".dist-info"):
                yield f"licences/{library.name}/{path.name}", path.read_binary()
            elif path.parts[0] in _LIBRARIES and (path.suffix == ".py" or (windows and path.suffix == ".exe")):
                yield path.as_posix(), path.read_binary()
