from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

import wheelyard
from wheelyard.cli import common

if TYPE_CHECKING:
    from wheelyard.cli.screen import Screen


@common.command("run")
@click.argument("wheel", type=common.PATH)
@click.argument("arguments", metavar="-- ARGS", nargs=-1)
@common.python_option
def command(screen: Screen, *, wheel: Path, arguments: tuple[str, ...], python: str | None) -> int:
    """Run the target's Python, with the wheel installed.

    The exit status is Python's.
    """
    return wheelyard.run_python(wheel, arguments, python=python, progress=screen)
