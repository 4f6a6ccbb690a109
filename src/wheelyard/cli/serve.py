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
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on; 0.0.0.0 for all.")
@click.option("--port", type=int, default=8080, show_default=True, help="0 takes a free one.")
@click.option("--passwords", metavar="FILE", type=common.PATH, help="An htpasswd file of those who may read.")
@click.option("--no-password", is_flag=True, help="Let anyone who can reach --host read the index.")
@click.option("--cert", metavar="FILE", type=common.PATH, help="The certificate and its chain, in PEM, for HTTPS.")
@click.option("--key", metavar="FILE", type=common.PATH, help="Its private key, unless --cert holds that too.")
def command(screen: Screen, *, folder: Path, host: str, port: int, no_password: bool, **files: Path | None) -> int:
    """Serve a folder index, to this machine or to a team, until Ctrl-C."""

    def announce(url: str) -> None:
        screen.result(f"Serving {url}/")
        screen.note(f"Install with: pip install --index-url {url}/simple NAME")

    wheelyard.serve_index(
        folder,
        host=host,
        port=port,
        passwords=files["passwords"],
        no_password=no_password,
        cert=files["cert"],
        key=files["key"],
        on_ready=announce,
        progress=screen,
    )
    return ExitStatus.DONE
