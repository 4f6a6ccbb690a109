"""Everything that the rules know about the wheel under audit."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from email.message import Message
from functools import cached_property
from pathlib import Path

from wheelyard.audit.companions import Companions
from wheelyard.audit.findings import Severity
from wheelyard.audit.outside import Outside
from wheelyard.audit.platforms import Platform
from wheelyard.audit.pythons import Pythons
from wheelyard.audit.scan import Scan
from wheelyard.audit.split_advice import SplitAdvisor
from wheelyard.audit.views import LinuxView, MacView, WindowsView
from wheelyard.binary import BinaryFacts
from wheelyard.wheel import Member, RecordEntry, WheelName


@dataclass(frozen=True, kw_only=True)
class Subject:
    """A dist-info file that is missing or unreadable is None here, and has been reported already."""

    path: Path
    name: WheelName
    size: int
    dist_info: str
    members: Mapping[str, Member]
    scans: Mapping[str, Scan]
    metadata: Message | None
    wheel_metadata: Message | None
    record: tuple[RecordEntry, ...] | None
    companions: Companions
    outside: Outside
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
        return tuple(LinuxView(tuple(platforms), self.binaries, self.companions) for platforms in groups.values())

    @cached_property
    def mac_views(self) -> tuple[MacView, ...]:
        newest_first = sorted(self.platforms, key=lambda platform: platform.macos_version, reverse=True)
        oldest = {arch: each for each in newest_first if each.system == "macos" for arch in each.architectures}
        return tuple(MacView(arch, platform, self.binaries) for arch, platform in sorted(oldest.items()))

    @cached_property
    def android_views(self) -> tuple[LinuxView, ...]:
        platforms = (each for each in self.platforms if each.system == "android")
        return tuple(LinuxView((each,), self.binaries, self.companions) for each in platforms)

    @cached_property
    def ios_views(self) -> tuple[MacView, ...]:
        return tuple(
            MacView(each.architectures[0], each, self.binaries) for each in self.platforms if each.system == "ios"
        )

    @cached_property
    def windows_views(self) -> tuple[WindowsView, ...]:
        return tuple(WindowsView(each, self.binaries) for each in self.platforms if each.system == "windows")

    @cached_property
    def steers_loading(self) -> bool:
        """Whether Python code may add to the DLL search path or, on other systems, load a library globally."""
        return self.companions.is_part or any(scan.steers_loading for scan in self.scans.values())

    @cached_property
    def pythons(self) -> Pythons:
        return Pythons(self.name.tags, str(self.metadata.get("Requires-Python", "")) if self.metadata else "")

    @cached_property
    def has_dependencies(self) -> bool:
        """Those of extras do not count, as the wheel must load without them."""
        requirements = self.metadata.get_all("Requires-Dist", []) if self.metadata else []
        return any("extra" not in str(requirement).partition(";")[2] for requirement in requirements)

    @cached_property
    def split_advisor(self) -> SplitAdvisor:
        """This unpacks the wheel again, so only a rule that has found a fault asks for it."""
        if any(facts.elf or facts.pe for facts in self.binaries.values()):
            return SplitAdvisor.read(self.path)
        return SplitAdvisor(path=self.path, metadata=Message())
