from __future__ import annotations

from typing import TYPE_CHECKING

import click

import wheelyard
from wheelyard.cli import common
from wheelyard.errors import ExitStatus
from wheelyard.sizes import format_size

if TYPE_CHECKING:
    from wheelyard.cli.screen import Screen


@common.command("remove")
@click.argument("releases", metavar="NAME[==VERSION]")
@click.option("--index", metavar="INDEX", required=True, help="A folder, or s3://BUCKET/PREFIX.")
@click.option("--keep", metavar="N", type=int, help="Spare the N newest releases, and the newest final one.")
@click.option("--dry-run", is_flag=True, help="List the files, and delete nothing.")
@common.json_option
def command(screen: Screen, *, releases: str, index: str, keep: int | None, dry_run: bool, as_json: bool) -> int:
    """Delete releases from an index. Their file names never take other bytes."""
    files = wheelyard.remove_files(releases, index, keep=keep, dry_run=dry_run, progress=screen)
    if as_json:
        common.print_json({"dry_run": dry_run, "files": files})
    elif files:
        screen.table(("file", "size"), ((file.filename, format_size(file.size)) for file in files))
        size = format_size(sum(file.size for file in files))
        screen.result(f"{index}: {'would remove' if dry_run else 'removed'} {len(files)}, {size} in all")
    else:
        screen.result(f"{index}: nothing {'is old enough' if keep else 'is left'} to remove")
    return ExitStatus.DONE
