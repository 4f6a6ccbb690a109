"""What the parts of a named split are called, and where their members go."""

from __future__ import annotations

import posixpath
import re
from dataclasses import dataclass

from wheelyard.errors import BadInputError
from wheelyard.gpu.arch import GpuSet

_FOLDER = re.compile(r"(?:\w[\w.+-]*/)*\w[\w.+-]*/?")


@dataclass(frozen=True, kw_only=True)
class PartNaming:
    variant: str | None = None
    # With this, each part's members move to a folder of its own in it, so that parts install side by side.
    folder: str | None = None

    def __post_init__(self) -> None:
        if self.variant is not None and (self.variant == "all" or not re.fullmatch(r"[a-z][a-z0-9]*", self.variant)):
            raise BadInputError(
                f"{self.variant!r} cannot name a variant, as it becomes part of wheels' names.",
                "Use lower-case letters and digits, like cu12.",
            )
        if self.folder is not None and not _FOLDER.fullmatch(self.folder):
            raise BadInputError(
                f"{self.folder!r} is not a folder inside a wheel.", 'Write one like "package/parts", with / alone.'
            )

    def extra(self, gpus: GpuSet) -> str:
        return f"{self.variant}-{gpus.label}" if self.variant else gpus.label

    def place(self, member: str, gpus: GpuSet) -> str:
        """Its path loses the folders that it shares with `folder`. Files outside site-packages stay."""
        if self.folder is None or member.partition("/")[0].endswith((".data", ".dist-info")):
            return member
        shared = posixpath.commonpath([posixpath.dirname(member), self.folder])
        return posixpath.join(self.folder, self.extra(gpus), member.removeprefix(f"{shared}/"))
