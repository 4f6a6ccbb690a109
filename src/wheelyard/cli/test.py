from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

import wheelyard
from wheelyard.cli import common
from wheelyard.errors import BadInputError, ExitStatus, WheelyardError

if TYPE_CHECKING:
    from wheelyard.cli.screen import Screen
    from wheelyard.report import Trial

_HEADINGS = ("file", "evidence", "binaries loaded", "test command")


@common.command("test")
@click.argument("wheels", metavar="WHEEL...", type=common.PATH, nargs=-1)
@click.option("--command", "test_command", metavar="CMD", help="A shell command to run in place of the project's.")
@click.option("--project", type=common.PATH, help="Take the test settings from here, not from the report's source.")
@common.python_option
@click.option("--export", "kit", metavar="DIR", type=common.PATH, help="Write a kit that tests on another machine.")
@click.option("--import", "results", metavar="RESULTS", type=common.PATH, help="Add a kit's results to the report.")
@common.json_option
def command(
    screen: Screen,
    *,
    wheels: tuple[Path, ...],
    test_command: str | None,
    project: Path | None,
    python: str | None,
    kit: Path | None,
    results: Path | None,
    as_json: bool,
) -> int:
    """Install wheels for their targets, load every binary and run the tests.

    With --import, WHEEL may be left out if it is in wheels/.
    """
    if results:
        others = {"--export": kit, "--command": test_command, "--project": project, "--python": python}
        if given := [name for name, value in others.items() if value is not None]:
            raise BadInputError(f"--import and {given[0]} contradict each other.", f"Leave out {given[0]}.")
        return _import(screen, results, wheels, as_json=as_json)
    if not wheels:
        raise BadInputError("Missing argument 'WHEEL...'.", "See wheelyard test --help.")
    if not kit:
        return _test(screen, wheels, test_command, project, python, as_json=as_json)
    if len(wheels) > 1:
        raise BadInputError(f"A kit holds one wheel, and {len(wheels)} were given.", "Export each to its own folder.")
    exported = wheelyard.export_kit(
        wheels[0], kit, command=test_command, project=project, python=python, progress=screen
    )
    for version, why in exported.left_out.items():
        screen.note(f"The kit leaves out Python {version}. {why}")
    if as_json:
        common.print_json({"kit": exported})
    else:
        row = (str(kit), exported.target, ", ".join(exported.pythons), exported.command or "none")
        screen.table(("kit", "target", "Python", "test command"), [row])
        screen.note("Copy the folder to the machine, and run in it: python run.py")
    return ExitStatus.DONE


def _import(screen: Screen, results: Path, wheels: tuple[Path, ...], *, as_json: bool) -> int:
    imported = wheelyard.import_results(results, wheels)
    if as_json:
        common.print_json({"results": [{"wheel": imported.wheel, "report": imported.report, "error": None}]})
    else:
        screen.table((*_HEADINGS, "ran on"), [(*_row(imported.wheel, imported.trial), imported.trial.runner)])
    return ExitStatus.DONE


def _test(
    screen: Screen,
    wheels: tuple[Path, ...],
    test_command: str | None,
    project: Path | None,
    python: str | None,
    *,
    as_json: bool,
) -> int:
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
            results.append({"wheel": wheel, "report": report, "error": None})
            rows.append(_row(wheel, report.trials[-1]))
    if as_json:
        common.print_json({"results": results})
    else:
        screen.table(_HEADINGS, rows)
    return common.combined_status(errors)


def _row(wheel: Path, trial: Trial) -> tuple[str, str, str, str]:
    loaded = f"{len(trial.loaded)} of {len(trial.loaded) + len(trial.not_loaded)}"
    return str(wheel), trial.evidence, loaded, trial.command or "none"
