from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

import wheelyard
from wheelyard.cli import common
from wheelyard.errors import ExitStatus

if TYPE_CHECKING:
    from wheelyard.cli.screen import Screen


@common.command("install")
@common.requirements_argument
@click.option("--index", metavar="DIR|URL", required=True, help="The private index. Its projects come from it alone.")
@click.option("--into", metavar="PYTHON", help="A Python or its environment; the active one by default.")
@common.machine_options
@click.option("--dry-run", is_flag=True, help="Show the choice, and change nothing.")
@common.json_option
def command(
    screen: Screen,
    *,
    requirements: tuple[str, ...],
    index: str,
    into: str | None,
    profile: Path | None,
    dry_run: bool,
    as_json: bool,
    **machine: str | None,
) -> int:
    """Install from a private index, with the GPU builds that fit this machine."""
    done = wheelyard.install_packages(
        requirements, index, into=into, profile=profile, dry_run=dry_run, progress=screen, **machine
    )
    if as_json:
        common.print_json(done)
        return ExitStatus.DONE
    show_choices(screen, done.choices)
    if done.removed:
        screen.result(f"{'Would remove' if dry_run else 'Removed'}: {', '.join(done.removed)}")
    screen.result("Nothing was changed." if dry_run else f"Installed into {done.python}")
    return ExitStatus.DONE


def show_choices(screen: Screen, choices: Iterable[wheelyard.Choice]) -> None:
    for choice in choices:
        screen.result(f"{choice.project} {choice.version}: {', '.join(choice.files)}")
        if choice.reason:
            screen.result(f"  because {choice.reason}")
        for name, why in choice.passed_over.items():
            screen.result(f"  not {name}: {why}")
