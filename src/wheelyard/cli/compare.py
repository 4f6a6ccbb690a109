from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

import wheelyard
from wheelyard.cli import common
from wheelyard.errors import ExitStatus

if TYPE_CHECKING:
    from wheelyard.cli.screen import Screen


@common.command("compare")
@click.argument("paths", metavar="PATH...", type=common.PATH, nargs=-1, required=True)
@click.option("--with", "reference", metavar="NAME[==VERSION]|PATH", help="Another release, or other wheels.")
@click.option("--previous", is_flag=True, help="Take the last release before these wheels; a first release passes.")
@click.option("--index", metavar="DIR|URL", help="Look only there, given as to `publish`. By default, where pip does.")
@click.option("--simple-url", metavar="URL", help="Where pip reads that server, if it cannot be derived.")
@click.option("--accept", metavar="ID", multiple=True, help="A loss that is meant, with globs. Repeat it for more.")
@click.option("--accept-file", metavar="FILE", type=common.PATH, help="More of those, one on each line.")
@common.json_option
def command(
    screen: Screen,
    *,
    paths: tuple[Path, ...],
    reference: str | None,
    previous: bool,
    index: str | None,
    simple_url: str | None,
    accept: tuple[str, ...],
    accept_file: Path | None,
    as_json: bool,
) -> int:
    """Set wheels beside the last published release, and fail if something is lost.

    PATH is a wheel, or a folder of them.
    """
    from wheelyard.cli.comparison_tables import show_comparison

    comparison = wheelyard.compare_wheels(
        paths,
        reference,
        index=index,
        simple_url=simple_url,
        previous=previous,
        accept=accept,
        accept_file=accept_file,
        progress=screen,
    )
    if as_json:
        common.print_json(comparison)
    else:
        show_comparison(screen, comparison)
    return ExitStatus.DONE if comparison.passed else ExitStatus.FAILED
