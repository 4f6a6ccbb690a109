from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

import wheelyard
from wheelyard.cli import common
from wheelyard.errors import CheckFailedError, WheelyardError

if TYPE_CHECKING:
    from wheelyard.cli.screen import Screen

accept_option = click.option(
    "--accept", metavar="RULE", multiple=True, help="Let the errors of this audit rule through. Repeat it for more."
)


@common.command("audit")
@common.wheels_argument
@common.max_size_option
@accept_option
@common.json_option
def command(
    screen: Screen, *, wheels: tuple[Path, ...], max_size: int | None, accept: tuple[str, ...], as_json: bool
) -> int:
    """Check any wheel without running it."""
    from wheelyard.audit.accepting import check_rules, unused_rules

    rules, findings = check_rules(accept), list[wheelyard.Finding]()
    results: list[dict[str, object]] = []
    errors: list[WheelyardError] = []
    for wheel in wheels:
        try:
            result = wheelyard.audit_wheel(wheel, max_size=max_size, accept=rules)
        except WheelyardError as error:
            # One file that cannot be read must not hide the findings of the others.
            common.show_error(screen, error)
            errors.append(error)
            results.append({"wheel": wheel, "passed": False, "binaries": [], "findings": [], "error": error})
            continue
        findings += result.findings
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
    for rule in unused_rules(rules, findings):
        screen.note(f"--accept {rule} matches no error.")
    if as_json:
        common.print_json({"results": results})
    return common.combined_status(errors)


def _show(screen: Screen, result: wheelyard.AuditResult) -> None:
    count = len(result.binaries)
    screen.result(
        f"{result.path}: {'passed' if result.passed else 'FAILED'} ({count} binar{'y' if count == 1 else 'ies'})"
    )
    for finding in result.findings:
        screen.result(f"  {'accepted' if finding.accepted else finding.severity} [{finding.rule}] {finding.message}")
        if finding.mend:
            screen.result(f"    {finding.mend}")
