from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

import wheelyard
from wheelyard.cli import common
from wheelyard.cli.audit import accept_option
from wheelyard.errors import ExitStatus
from wheelyard.sizes import format_size

if TYPE_CHECKING:
    from wheelyard.cli.screen import Screen


@common.command("jar")
@common.wheels_argument
@click.option(
    "--coordinates",
    metavar="GROUP:ARTIFACT",
    required=True,
    help="The jars' name in Maven. Add :VERSION for another version than the wheels'.",
)
@click.option(
    "--output", "-o", metavar="REPOSITORY", type=common.PATH, required=True, help="A Maven repository folder."
)
@accept_option
@common.json_option
def command(
    screen: Screen, *, wheels: tuple[Path, ...], coordinates: str, output: Path, accept: tuple[str, ...], as_json: bool
) -> int:
    """Write wheels' native libraries as jars, one for each platform and GPU."""
    jars = wheelyard.write_jars(wheels, coordinates, output, accept=accept, progress=screen)
    if as_json:
        common.print_json({"jars": jars})
        return ExitStatus.DONE
    rows = ((jar.coordinates, str(len(jar.libraries)), format_size(jar.size), jar.evidence) for jar in jars)
    screen.table(("jar", "libraries", "size", "wheel's evidence"), rows)
    screen.result(f"They are in {output / jars[0].path.parent.relative_to(output.resolve())}.")
    return ExitStatus.DONE
