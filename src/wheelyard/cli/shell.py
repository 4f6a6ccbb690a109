from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import wheelyard
from wheelyard.cli import common

if TYPE_CHECKING:
    from wheelyard.cli.screen import Screen


@common.command("shell")
@common.source_argument
@click.argument("words", metavar="[-- COMMAND]", nargs=-1)
@click.option("--target", "-t", metavar="NAME", help="The target; by default, that of `build`.")
@click.option("--python", metavar="VERSION", help="Like 3.11; the running one by default.")
@click.option("--cuda", metavar="VARIANT", help="A CUDA variant of the config.")
@common.toolchain_option
@common.config_options
def command(screen: Screen, *, source: Path, words: tuple[str, ...], **options: Any) -> int:
    """Start a shell, or run COMMAND, in a job's build environment.

    It has the compilers, libraries and variables that the backend would have, and a copy of the sources. The exit
    status is the command's.
    """
    return wheelyard.run_in_build(source, words, progress=screen, **options)
