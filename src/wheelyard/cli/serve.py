from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

import wheelyard
from wheelyard.cli import common
from wheelyard.errors import ExitStatus

if TYPE_CHECKING:
    from wheelyard.cli.screen import Screen


@common.command("serve")
@click.argument("folder", metavar="DIR", type=common.PATH)
@click.option("--port", type=int, default=8080, show_default=True, help="0 takes a free one.")
def command(screen: Screen, *, folder: Path, port: int) -> int:
    """Serve a folder index to this machine, until Ctrl-C."""

    def announce(url: str) -> None:
        screen.result(f"Serving {url}/")
        screen.note(f"Install with: pip install --index-url {url}/simple NAME")

    wheelyard.serve_index(folder, port=port, on_ready=announce, progress=screen)
    return ExitStatus.DONE
