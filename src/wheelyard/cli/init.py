from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

import wheelyard
from wheelyard.cli import common
from wheelyard.errors import ExitStatus

if TYPE_CHECKING:
    from wheelyard.cli.screen import Screen


@common.command("init")
@common.source_argument
@click.option(
    "--wheelyard-source",
    metavar="URL|./PATH",
    help="Where the workflow gets wheelyard. By default, the repository variable WHEELYARD_SOURCE says.",
)
@common.json_option
def command(screen: Screen, *, source: Path, wheelyard_source: str | None, as_json: bool) -> int:
    """Give a project a starting config and a GitHub workflow.

    SOURCE is the project's folder. Nothing is overwritten.
    """
    files = wheelyard.init_project(source, wheelyard_source=wheelyard_source, progress=screen)
    if as_json:
        common.print_json({"files": files})
        return ExitStatus.DONE
    verbs = {"created": "Created", "appended": "Added [tool.wheelyard] to", "kept": "Kept"}
    for file in files:
        screen.result(f"{verbs[file.outcome]} {file.path}")
        for note in file.notes:
            screen.result(f"  {note}")
    return ExitStatus.DONE
