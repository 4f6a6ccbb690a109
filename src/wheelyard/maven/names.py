"""What Maven calls a release, and each of its jars."""

from __future__ import annotations

import re
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from wheelyard.errors import BadInputError
from wheelyard.gpu.manifest import Manifest
from wheelyard.platforms.targets import target_of_wheel
from wheelyard.wheel import WheelReader

_NAME = r"[A-Za-z0-9_][A-Za-z0-9_-]*(?:\.[A-Za-z0-9_-]+)*"
_VERSION = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.+-]*")
_COORDINATES = re.compile(rf"({_NAME}):({_NAME})(?::({_VERSION.pattern}))?")
NAME_A_VERSION = "Give one, as in --coordinates GROUP:ARTIFACT:VERSION."


@dataclass(frozen=True)
class Coordinates:
    group: str
    artifact: str
    # Empty until the wheels give it.
    version: str

    @classmethod
    def parse(cls, text: str) -> Coordinates:
        if not (match := _COORDINATES.fullmatch(text.strip())):
            raise BadInputError(
                f"{text!r} are not Maven coordinates.",
                "Write GROUP:ARTIFACT or GROUP:ARTIFACT:VERSION, like org.example:demo-natives.",
            )
        return cls(match[1], match[2], match[3] or "")

    def __post_init__(self) -> None:
        if self.version.endswith("SNAPSHOT"):
            raise BadInputError(f"{self.version} is a snapshot, and wheelyard writes only releases.", NAME_A_VERSION)
        if self.version and not _VERSION.fullmatch(self.version):
            raise BadInputError(f"{self.version} cannot be a version in Maven.", NAME_A_VERSION)

    def __str__(self) -> str:
        return f"{self.group}:{self.artifact}:{self.version}"

    @property
    def artifact_folder(self) -> str:
        return f"{self.group.replace('.', '/')}/{self.artifact}"

    def file(self, ending: str) -> str:
        return f"{self.artifact_folder}/{self.version}/{self.artifact}-{self.version}{ending}"


def project_of(reader: WheelReader, manifest: Manifest | None) -> str:
    """A part belongs to the project that it requires first."""
    is_part = manifest and manifest.role == "part"
    return canonicalize_name(
        Requirement(reader.metadata["Requires-Dist"]).name if is_part else reader.name.distribution
    )


def classifier_of(reader: WheelReader, manifest: Manifest | None) -> str:
    """The platform and, for a split, its GPUs."""
    tags = reader.name.platform_tags
    target = None if "any" in tags else target_of_wheel(tags)
    if target is None:
        raise BadInputError(
            f"{reader.path.name} is for the platform {tags[0]!r}, which has no classifier.",
            "Give wheels with native code for Linux, macOS or Windows.",
        )
    # Java's build tools know no amd64.
    words = [target.name.replace("amd64", "x86_64")]
    if manifest and manifest.role == "part":
        words.append(canonicalize_name(reader.name.distribution).removeprefix(f"{project_of(reader, manifest)}-"))
    elif reader.name.variant:
        words.append(reader.name.variant)
    elif manifest and manifest.gpu:
        words += (f"sm{re.sub(r'[^0-9]', '', architecture)}" for architecture in manifest.gpu.architectures)
    return "-".join(words)
