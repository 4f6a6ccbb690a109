from __future__ import annotations

import dataclasses
import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

import wheelyard
from wheelyard.cli import common
from wheelyard.errors import ExitStatus

if TYPE_CHECKING:
    from wheelyard.cli.screen import Screen


@common.command("probe")
@click.option("--script", is_flag=True, help="Print a script that probes another machine, with only its Python.")
@click.option("--output", "-o", metavar="FILE", type=common.PATH, help="Write to this file.")
@click.option("--json", "as_json", is_flag=True, help="Print errors as JSON too. The profile always is.")
def command(screen: Screen, *, script: bool, output: Path | None, as_json: bool) -> int:
    """Print this machine's profile: its Python, platform, GPUs and driver."""
    from wheelyard.files import explaining_write_errors, write_text

    if script:
        text = wheelyard.probe_script()
    else:
        machine = wheelyard.describe_machine()
        if machine.gpu_problem:
            screen.note(f"warning: {machine.gpu_problem}")
        profile = dataclasses.asdict(machine)
        # The long list goes last.
        profile["tags"] = profile.pop("tags")
        text = json.dumps(profile, indent=2) + "\n"
    if output:
        with explaining_write_errors(output):
            write_text(output, text)
    else:
        click.echo(text, nl=False)
    return ExitStatus.DONE
