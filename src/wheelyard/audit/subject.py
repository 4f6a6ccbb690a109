"""Everything that the rules know about the wheel under audit."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from email.message import Message
from functools import cached_property

from wheelyard.audit.findings import Severity
from wheelyard.audit.loader import Links, resolve_links
from wheelyard.audit.platforms import Platform
from wheelyard.audit.scan import Scan
from wheelyard.binary import BinaryFacts, ElfFacts
from wheelyard.wheel import Member, RecordEntry, WheelName


@dataclass(frozen=True, kw_only=True)
class Subject:
    """A dist-info file that is missing or unreadable is None here, and has been reported already."""

    name: WheelName
    size: int
    dist_info: str
    members: Mapping[str, Member]
    scans: Mapping[str, Scan]
    metadata: Message | None
    wheel_metadata: Message | None
    record: tuple[RecordEntry, ...] | None
    max_size: int | None
    own_build: bool

    @property
    def doubt(self) -> Severity:
        """The severity of what another's package may have arranged for, and wheelyard's build has not."""
        return "error" if self.own_build else "warning"

    @cached_property
    def platforms(self) -> tuple[Platform, ...]:
        return tuple(map(Platform.parse, self.name.platform_tags))

    @cached_property
    def binaries(self) -> dict[str, BinaryFacts]:
        return {name: scan.binary for name, scan in self.scans.items() if scan.binary}

    @cached_property
    def linux_views(self) -> tuple[LinuxView, ...]:
        """One view for each CPU and C library that the tags name."""
        groups: dict[object, dict[Platform, None]] = {}
        for platform in sorted(self.platforms, key=lambda platform: platform.libc_version):
            if platform.system == "linux":
                groups.setdefault((platform.architectures, platform.libc), {})[platform] = None
        return tuple(LinuxView(tuple(platforms), self.binaries) for platforms in groups.values())


class LinuxView:
    """The binaries that one kind of Linux system would load. `platforms` has the oldest system first."""

    def __init__(self, platforms: tuple[Platform, ...], binaries: Mapping[str, BinaryFacts]) -> None:
        self.platforms = platforms
        self.oldest = platforms[0]
        self.arch = self.oldest.architectures[0]
        self.binaries = {name: facts for name, facts in binaries.items() if facts.elf and facts.arch == self.arch}
        self.elf: dict[str, ElfFacts] = {name: facts.elf for name, facts in self.binaries.items() if facts.elf}

    @cached_property
    def links(self) -> Links:
        return resolve_links(self.binaries, self.elf, musl=self.oldest.libc == "musl")
