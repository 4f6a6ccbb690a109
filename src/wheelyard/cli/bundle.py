from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

import wheelyard
from wheelyard.cli import common
from wheelyard.cli.install import requirement_options, show_choices
from wheelyard.errors import ExitStatus
from wheelyard.sizes import format_size

if TYPE_CHECKING:
    from wheelyard.cli.screen import Screen


@common.command("bundle")
@requirement_options
@click.option("--index", metavar="DIR|URL", help="A private index. Its projects come from it alone.")
@common.machine_options
@click.option("--split", is_flag=True, help="Prune fat CUDA wheels for the machine's GPUs.")
@click.option("--shrink", is_flag=True, help="As --split, and cut the installed size too.")
@click.option(
    "--modify-licensed", is_flag=True, help="As --split, also where a licence forbids it: you have the right."
)
@click.option("--exclude", metavar="NAME", multiple=True, help="Leave this project out, with what only it needs.")
@click.option(
    "--build", metavar="NAME", multiple=True, help="Build this project's sdist if no wheel fits, or those of `all`."
)
@click.option("--since", metavar="OLD/bundle.json", type=common.PATH, help="Write only what changed since that bundle.")
@click.option(
    "--output", "-o", metavar="DIR", type=common.PATH, required=True, help="New, empty, or an earlier bundle."
)
@common.json_option
def command(
    screen: Screen,
    *,
    requirements: tuple[str, ...],
    files: tuple[str, ...],
    index: str | None,
    profile: Path | None,
    split: bool,
    shrink: bool,
    modify_licensed: bool,
    exclude: tuple[str, ...],
    build: tuple[str, ...],
    since: Path | None,
    output: Path,
    as_json: bool,
    **machine: str | None,
) -> int:
    """Make a bundle that installs packages on a machine with no network."""
    bundle = wheelyard.bundle_packages(
        requirements,
        output,
        files=files,
        index=index,
        profile=profile,
        split=split,
        shrink=shrink,
        modify_licensed=modify_licensed,
        exclude=exclude,
        build=build,
        since=since,
        progress=screen,
        **machine,
    )
    for note in bundle.notes:
        screen.note(f"warning: {note}")
    if as_json:
        common.print_json(bundle)
        return ExitStatus.DONE
    show_choices(screen, (choice for choice in bundle.choices if choice.reason))
    for wheel in bundle.wheels:
        saving = f"  (split from {format_size(wheel.size + wheel.saved)})" if wheel.saved else ""
        screen.result(f"{format_size(wheel.size):>10}  {wheel.path.name}{saving}")
    if split or shrink or modify_licensed:
        saved = sum(wheel.saved for wheel in bundle.wheels)
        screen.result(f"Splitting saved {format_size(saved)} ({saved:,} bytes).")
    screen.result(f"Wrote {bundle.folder}, with {format_size(sum(wheel.size for wheel in bundle.wheels))} of wheels.")
    if since:
        screen.result(f"It is an update: {len(bundle.wheels)} new or changed, {len(bundle.unchanged)} unchanged.")
    onto = ", with --onto and the old bundle's folder" if since else ""
    screen.result(f"Copy it to the machine, and there run its install.py with Python{onto}.")
    return ExitStatus.DONE
