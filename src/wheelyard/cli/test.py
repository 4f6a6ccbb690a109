from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

import wheelyard
from wheelyard.cli import common
from wheelyard.errors import WheelyardError

if TYPE_CHECKING:
    from wheelyard.cli.screen import Screen


@common.command("test")
@common.wheels_argument
@click.option("--command", "test_command", metavar="CMD", help="A shell command to run in place of the project's.")
@click.option("--project", type=common.PATH, help="Take the test settings from here, not from the report's source.")
@common.python_option
@common.json_option
def command(
    screen: Screen,
    *,
    wheels: tuple[Path, ...],
    test_command: str | None,
    project: Path | None,
    python: str | None,
    as_json: bool,
) -> int:
    """Install wheels for their targets, load every binary and run the tests."""
    results: list[dict[str, object]] = []
    rows, errors = [], []
    for wheel in wheels:
        try:
            report = wheelyard.check_wheel(wheel, command=test_command, project=project, python=python, progress=screen)
        except WheelyardError as error:
            common.show_error(screen, error, f"{wheel.name} failed")
            errors.append(error)
            results.append({"wheel": wheel, "report": None, "error": error})
            rows.append((str(wheel), "FAILED", "-", "-"))
        else:
            trial = report.trials[-1]
            results.append({"wheel": wheel, "report": report, "error": None})
            loaded = f"{len(trial.loaded)} of {len(trial.loaded) + len(trial.not_loaded)}"
            rows.append((str(wheel), trial.evidence, loaded, trial.command or "none"))
    if as_json:
        common.print_json({"results": results})
    else:
        screen.table(("file", "evidence", "binaries loaded", "test command"), rows)
    return common.combined_status(errors)
