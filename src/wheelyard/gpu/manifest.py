"""`wheelyard.json`, in the dist-info of each split wheel. docs/reference/formats.md describes the format."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from typing import Literal

from wheelyard.gpu.arch import dotted
from wheelyard.gpu.compatibility import KNOWN_GPUS, Code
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
    # For each of those GPUs, and for later ones, the code that decides how it runs and with which driver.
    codes: tuple[Code, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Part:
    name: str
    extra: str
    gpu: GpuSupport
    # It shares no file with another part.
    side_by_side: bool = False


@dataclass(frozen=True, kw_only=True)
class Manifest:
    format_version: int = FORMAT_VERSION
    role: Literal["drop-in", "part", "common"]
    # None for a common wheel that was built, and not split off.
    source: str | None = None
    source_sha256: str | None = None
    gpu: GpuSupport | None = None
    parts: tuple[Part, ...] = ()
    # The binaries that the other wheels of a named split install.
    elsewhere: tuple[str, ...] = ()

    def encode(self) -> bytes:
        return (json.dumps(asdict(self), indent=2) + "\n").encode()


def was_kept_for(manifest: Manifest | None, gpu: int) -> bool:
    """A split holds stray code for other GPUs, which would pass for support of them."""
    support = manifest.gpu if manifest else None
    if not support or dotted(gpu) in (*support.architectures, *support.runs_on):
        return True
    return gpu > max(KNOWN_GPUS) and dotted(max(KNOWN_GPUS)) in support.runs_on


def read_manifest(reader: WheelReader) -> Manifest | None:
    member = f"{reader.dist_info}/{MANIFEST}"
    if member not in reader.members:
        return None
    return parse_manifest(reader.read(member), f"{reader.path.name}: {member}")


def parse_manifest(data: bytes, where: str) -> Manifest:
    text = data.decode("utf-8-sig", errors="replace")
    return decode(Manifest, parse_versioned_json(text, where, "manifest", FORMAT_VERSION), where)
