"""`wheelyard.json`, in the dist-info of each split wheel. docs/splitting.md describes the format."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from typing import Literal

from wheelyard.records import decode
from wheelyard.report import parse_versioned_json
from wheelyard.wheel import WheelReader

MANIFEST = "wheelyard.json"
FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class GpuSupport:
    # The GPUs that the split was made for, like "8.6".
    architectures: tuple[str, ...]
    # The known GPUs on which it runs all that the whole wheel ran.
    runs_on: tuple[str, ...]
    lowest_cuda: str | None
    lowest_driver: str | None


@dataclass(frozen=True, kw_only=True)
class Part:
    name: str
    extra: str
    gpu: GpuSupport


@dataclass(frozen=True, kw_only=True)
class Manifest:
    format_version: int = FORMAT_VERSION
    role: Literal["drop-in", "part", "common"]
    source: str
    source_sha256: str
    gpu: GpuSupport | None = None
    parts: tuple[Part, ...] = ()
    # The binaries that the other wheels of a named split install.
    elsewhere: tuple[str, ...] = ()

    def encode(self) -> bytes:
        return (json.dumps(asdict(self), indent=2) + "\n").encode()


def read_manifest(reader: WheelReader) -> Manifest | None:
    member = f"{reader.dist_info}/{MANIFEST}"
    if member not in reader.members:
        return None
    where = f"{reader.path.name}: {member}"
    text = reader.read(member).decode("utf-8-sig", errors="replace")
    return decode(Manifest, parse_versioned_json(text, where, "manifest", FORMAT_VERSION), where)
