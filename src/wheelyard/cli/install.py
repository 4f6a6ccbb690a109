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


def requirement_options(action: common.Action) -> common.Action:
    help_text = "A requirements file, a pylock.toml or a uv.lock. Repeat it for more."
    files = click.option("--requirement", "-r", "files", metavar="FILE", multiple=True, help=help_text)
    return click.argument("requirements", metavar="[REQ]...", nargs=-1)(files(action))


@common.command("install")
@requirement_options
@click.option(
    "--index", metavar="DIR|URL", help="The private index. Its projects come from it alone. Only -r can do without."
)
@click.option("--into", metavar="PYTHON", help="A Python or its environment; the active one by default.")
@common.machine_options
@click.option("--dry-run", is_flag=True, help="Show the choice, and change nothing.")
@common.json_option
def command(
    screen: Screen,
    *,
    requirements: tuple[str, ...],
    files: tuple[str, ...],
    index: str | None,
    into: str | None,
    profile: Path | None,
    dry_run: bool,
    as_json: bool,
    **machine: str | None,
) -> int:
    """Install from a private index, with the GPU builds that fit this machine."""
    done = wheelyard.install_packages(
        requirements, index, files=files, into=into, profile=profile, dry_run=dry_run, progress=screen, **machine
    )
    for note in done.notes:
        screen.note(f"warning: {note}")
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
