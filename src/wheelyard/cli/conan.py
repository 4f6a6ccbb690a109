from __future__ import annotations

from typing import TYPE_CHECKING

import click

import wheelyard
from wheelyard.cli import common

if TYPE_CHECKING:
    from wheelyard.cli.screen import Screen


@common.command("conan")
@click.option("--target", "-t", metavar="NAME", required=True, help="The target of Conan's host profile.")
@common.toolchain_option
@click.argument("arguments", metavar="-- ARGS", nargs=-1, required=True)
def command(screen: Screen, *, target: str, toolchain: str | None, arguments: tuple[str, ...]) -> int:
    """Run Conan with a target's cross toolchain, for C and C++ projects.

    The exit status is Conan's.
    """
    return wheelyard.run_conan(target, arguments, toolchain=toolchain, progress=screen)
