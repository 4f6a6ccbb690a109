from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import wheelyard
from wheelyard.cli import common
from wheelyard.errors import ExitStatus

if TYPE_CHECKING:
    from wheelyard.cli.screen import Screen


@common.command("audit")
@common.wheels_argument
@common.max_size_option
@common.json_option
def command(screen: Screen, *, wheels: tuple[Path, ...], max_size: int | None, as_json: bool) -> int:
    """Check any wheel without running it."""
    results = [wheelyard.audit_wheel(wheel, max_size=max_size) for wheel in wheels]
    if as_json:
        data = [
            {
                "wheel": each.path,
                "passed": each.passed,
                "binaries": list(each.binaries),
                "findings": each.findings,
            }
            for each in results
        ]
        common.print_json({"results": data})
    else:
        for result in results:
            _show(screen, result)
    return ExitStatus.DONE if all(result.passed for result in results) else ExitStatus.FAILED


def _show(screen: Screen, result: wheelyard.AuditResult) -> None:
    count = len(result.binaries)
    screen.result(
        f"{result.path}: {'passed' if result.passed else 'FAILED'} ({count} binar{'y' if count == 1 else 'ies'})"
    )
    for finding in result.findings:
        screen.result(f"  {finding.severity} [{finding.rule}] {finding.message}")
        if finding.mend:
            screen.result(f"    {finding.mend}")
