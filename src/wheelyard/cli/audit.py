from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import wheelyard
from wheelyard.cli import common
from wheelyard.errors import CheckFailedError, WheelyardError

if TYPE_CHECKING:
    from wheelyard.cli.screen import Screen


@common.command("audit")
@common.wheels_argument
@common.max_size_option
@common.json_option
def command(screen: Screen, *, wheels: tuple[Path, ...], max_size: int | None, as_json: bool) -> int:
    """Check any wheel without running it."""
    results: list[dict[str, object]] = []
    errors: list[WheelyardError] = []
    for wheel in wheels:
        try:
            result = wheelyard.audit_wheel(wheel, max_size=max_size)
        except WheelyardError as error:
            # One file that cannot be read must not hide the findings of the others.
            common.show_error(screen, error)
            errors.append(error)
            results.append({"wheel": wheel, "passed": False, "binaries": [], "findings": [], "error": error})
            continue
        if not result.passed:
            errors.append(CheckFailedError(f"{wheel} fails its audit."))
        results.append(
            {
                "wheel": result.path,
                "passed": result.passed,
                "binaries": list(result.binaries),
                "findings": result.findings,
                "error": None,
            }
        )
        if not as_json:
            _show(screen, result)
    if as_json:
        common.print_json({"results": results})
    return common.combined_status(errors)


def _show(screen: Screen, result: wheelyard.AuditResult) -> None:
    count = len(result.binaries)
    screen.result(
        f"{result.path}: {'passed' if result.passed else 'FAILED'} ({count} binar{'y' if count == 1 else 'ies'})"
    )
    for finding in result.findings:
        screen.result(f"  {finding.severity} [{finding.rule}] {finding.message}")
        if finding.mend:
            screen.result(f"    {finding.mend}")
