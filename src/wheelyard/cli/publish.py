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


@common.command("publish")
@click.argument("paths", metavar="PATH...", type=common.PATH, nargs=-1, required=True)
@click.option(
    "--index",
    metavar="DIR|URL",
    required=True,
    help="A folder, s3://BUCKET/PREFIX, or an upload URL; {arch} in that gives one for each GPU.",
)
@click.option("--simple-url", metavar="URL", help="Where pip reads that server, if it cannot be derived.")
@click.option("--trusted-publishing", is_flag=True, help="Log in with the identity of this CI job, as PyPI allows.")
@click.option("--attest", is_flag=True, help="With that, sign each file with Sigstore, whose log is public.")
@common.max_size_option
@accept_option
@click.option("--dry-run", is_flag=True, help="Run every check, and send nothing.")
@common.json_option
def command(
    screen: Screen,
    *,
    paths: tuple[Path, ...],
    index: str,
    simple_url: str | None,
    trusted_publishing: bool,
    attest: bool,
    max_size: int | None,
    accept: tuple[str, ...],
    dry_run: bool,
    as_json: bool,
) -> int:
    """Check wheels, sdists or bundles, and add them to an index."""
    files = wheelyard.publish_wheels(
        paths,
        index,
        dry_run=dry_run,
        max_size=max_size,
        accept=accept,
        simple_url=simple_url,
        trusted_publishing=trusted_publishing,
        attest=attest,
        progress=screen,
    )
    if as_json:
        common.print_json({"dry_run": dry_run, "files": files})
        return ExitStatus.DONE
    done = "would publish" if dry_run else "published"
    for place in dict.fromkeys(file.index for file in files):
        there = [file for file in files if file.index == place]
        screen.table(
            ("file", "size", "warnings", "outcome"),
            (
                (file.path.name, format_size(file.size), str(len(file.warnings)), done if file.new else "already there")
                for file in there
            ),
        )
        new = sum(file.new for file in there)
        screen.result(f"{place}: {done} {new}, already there {len(there) - new}")
    if any(file.warnings for file in files):
        screen.result("`wheelyard audit WHEEL` explains the warnings.")
    return ExitStatus.DONE
