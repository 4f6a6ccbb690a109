"""Adding one wheel to a large folder index and to a small one, through the command."""

from __future__ import annotations

import base64
import functools
import hashlib
import itertools
import os
import shutil
import zipfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from benchmarks.measure import WHEELYARD, Figure, median_seconds, run
from wheelyard.files import sha256_of
from wheelyard.gpu.compatibility import Code
from wheelyard.gpu.manifest import GpuSupport
from wheelyard.index.entries import Entry, GpuFacts, Item
from wheelyard.index.static.add import add_to_folder

SMALL, LARGE = 100, 10_000
# The filling's splits hold no GPU code: the index reads only these facts.
_SPLIT = GpuFacts(
    role="drop-in",
    gpu=GpuSupport(
        architectures=("8.6",),
        runs_on=("8.6", "8.9"),
        lowest_cuda="12.0",
        lowest_driver="525",
        codes=(Code("cubin", 86, toolkit=(12, 0)),),
    ),
)


def scale(scratch: Path) -> Iterator[Figure]:
    for shape in ("projects", "files", "splits"):
        folder, versions = scratch / shape, itertools.count()
        folder.mkdir()
        indexes = {str(count): _fill(folder, shape, count) for count in (SMALL, LARGE)}
        actions = {name: functools.partial(_add, index, shape, versions) for name, index in indexes.items()}
        small, large = median_seconds(actions, rounds=7).values()
        yield Figure(f"publish one wheel, beside {SMALL} {shape}", small, "s")
        yield Figure(f"publish one wheel, beside {LARGE:,} {shape}", large, "s")
        yield Figure(f"publish, {LARGE:,} {shape} against {SMALL}", large / small, "times", limit=1.5)
        shutil.rmtree(folder)


def _fill(folder: Path, shape: str, count: int) -> Path:
    items = [_item(folder, "gpu", "1.0", split=True)]
    for number in range(count - 1):
        name = f"project{number}" if shape == "projects" else "nightly"
        items.append(_item(folder, name, f"1.{number}", split=shape == "splits"))
    # Only the filling skips the waits for the disk.
    with mock.patch("os.fsync"):
        add_to_folder(folder / f"index-{count}", items)
    os.sync()
    return folder / f"index-{count}"


def _add(index: Path, shape: str, versions: Iterator[int]) -> None:
    number = next(versions)
    wheel = _item(index.parent, f"new{number}" if shape == "projects" else "nightly", f"2.{number}").path
    run(WHEELYARD, "publish", wheel, "--index", index)


def _item(folder: Path, name: str, version: str, *, split: bool = False) -> Item:
    dist_info = f"{name}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nRequires-Python: >=3.9\n".encode()
    members = {
        f"{name}.py": b"",
        f"{dist_info}/METADATA": metadata,
        f"{dist_info}/WHEEL": b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    path, record = folder / f"{name}-{version}{'-1sm86' * split}-py3-none-any.whl", ""
    with zipfile.ZipFile(path, "w") as archive:
        for member, data in members.items():
            archive.writestr(member, data)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
            record += f"{member},sha256={digest},{len(data)}\n"
        archive.writestr(f"{dist_info}/RECORD", f"{record}{dist_info}/RECORD,,\n")
    entry = Entry(
        filename=path.name,
        sha256=sha256_of(path),
        size=path.stat().st_size,
        requires_python=">=3.9",
        metadata_sha256=hashlib.sha256(metadata).hexdigest(),
        facts=_SPLIT if split else GpuFacts(),
    )
    return Item(path=path, project=name, entry=entry, metadata=metadata)
