"""What a wheel's tag promises of the least machine, and the findings about it."""

from __future__ import annotations

from pathlib import Path

from wheelyard.audit.platforms import Platform
from wheelyard.platforms.floors import Floor, dotted
from wheelyard.platforms.systems import LINUX, MACOS
from wheelyard.platforms.targets import Target
from wheelyard.report import ReportedFinding
from wheelyard.wheel import WheelName

LEAST_MACHINE_RULE = "least-machine"
NOT_TRIED_RULE = "not-tried"
LARGE_PAGES = "64 KiB pages"


def promised_glibc(wheel: Path) -> Floor | None:
    """That of its oldest tag. A plain `linux_` tag promises none."""
    return min((each.libc_version for each in _platforms(wheel) if each.libc == "glibc"), default=None)


def baseline_cpu(target: Target) -> str:
    return f"a baseline {target.cpu.name} CPU"


def broken_promise(member: str, message: str) -> ReportedFinding:
    return ReportedFinding(rule=LEAST_MACHINE_RULE, severity="warning", member=member, message=message)


def not_tried(what: str, why: str) -> ReportedFinding:
    return ReportedFinding(rule=NOT_TRIED_RULE, severity="note", member=None, message=f"Not tried with {what}. {why}")


def not_tried_at_all(wheel: Path, target: Target, why: str) -> ReportedFinding:
    """For a run on a machine that cannot be made less."""
    if target.system == LINUX:
        glibc = promised_glibc(wheel)
        promises = [baseline_cpu(target), *([f"glibc {dotted(glibc)}"] if glibc else [])]
        promises += [LARGE_PAGES] if target.cpu.has_large_pages else []
    elif target.system == MACOS:
        promises = [f"macOS {dotted(min(each.macos_version for each in _platforms(wheel)))} on its oldest CPU"]
    else:
        promises = [f"Windows {target.floor[0]}", baseline_cpu(target)]
    return not_tried(" or ".join(promises), why)


def _platforms(wheel: Path) -> list[Platform]:
    return [Platform.parse(tag) for tag in WheelName.parse(wheel.name).platform_tags]
