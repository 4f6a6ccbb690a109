from __future__ import annotations

from typing import TYPE_CHECKING

import click

import wheelyard
from wheelyard.cli import common
from wheelyard.errors import ExitStatus

if TYPE_CHECKING:
    from wheelyard.cli.screen import Screen


@common.command("yank")
@click.argument("release", metavar="NAME==VERSION|FILE")
@click.option("--index", metavar="INDEX", required=True, help="A folder, or s3://BUCKET/PREFIX.")
@click.option("--reason", metavar="TEXT", default="", help="What installers tell those who still ask for it.")
@click.option("--undo", is_flag=True, help="Offer it again.")
@common.json_option
def command(screen: Screen, *, release: str, index: str, reason: str, undo: bool, as_json: bool) -> int:
    """Withdraw a release from all but those who pinned it."""
    files = wheelyard.yank_files(release, index, reason=reason, undo=undo, progress=screen)
    if as_json:
        common.print_json({"undo": undo, "files": files})
        return ExitStatus.DONE
    done, already = ("offered again", "not yanked") if undo else ("yanked", "already yanked")
    screen.table(("file", "outcome"), ((file.filename, done if file.changed else already) for file in files))
    changed = sum(file.changed for file in files)
    screen.result(f"{index}: {done} {changed}, {already} {len(files) - changed}")
    return ExitStatus.DONE
