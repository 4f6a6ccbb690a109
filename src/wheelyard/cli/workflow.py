"""`python -m wheelyard.cli.workflow`: steps of the workflow that `init` writes. Users' workflows call them by name."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from wheelyard.cache import Cache
from wheelyard.ci import release
from wheelyard.ci.cache_share import trim_cache
from wheelyard.cli import common
from wheelyard.errors import ExitStatus
from wheelyard.sizes import format_size, parse_size

if TYPE_CHECKING:
    from wheelyard.cli.screen import Screen

_plan_argument = click.argument("plan", type=common.PATH)
_folder_argument = click.argument("folder", type=common.PATH)


@common.command("matrix")
@_plan_argument
def matrix(_screen: Screen, *, plan: Path) -> int:
    """Print the matrices of jobs, as lines for GITHUB_OUTPUT."""
    for name, rows in release.matrices(release.read_plan(plan)).items():
        click.echo(f"{name}={json.dumps(rows)}")
    return ExitStatus.DONE


@common.command("sdist")
@click.argument("source", type=common.PATH)
@_folder_argument
def sdist(screen: Screen, *, source: Path, folder: Path) -> int:
    """Make the project's sdist in FOLDER, for the jobs that build wheels from it."""
    from wheelyard.pipeline.run import build_sdist

    result = build_sdist(source, folder, screen)
    if result.error:
        raise result.error
    screen.result(str(result.wheel))
    return ExitStatus.DONE


@common.command("trim")
@click.argument("size")
def trim(screen: Screen, *, size: str) -> int:
    """Cut the cache down to SIZE, a job's share of what GitHub stores."""
    kept = trim_cache(Cache.from_environment(), parse_size(size))
    screen.result(f"Left for the next run: {format_size(sum(entry.size for entry in kept))}.")
    return ExitStatus.DONE


@common.command("kits")
@_plan_argument
@_folder_argument
@click.option("--target", required=True, help="A target, as the plan names it.")
def kits(_screen: Screen, *, plan: Path, folder: Path, target: str) -> int:
    """Print the Python version and the name of each wheel to test on a real machine."""
    for python, wheel in release.wheels_to_export(release.read_plan(plan), folder, target):
        click.echo(f"{python} {wheel.name}")
    return ExitStatus.DONE


@common.command("check")
@_plan_argument
@_folder_argument
@click.option("--tag", help="A git tag, which must name the wheels' version.")
def check(screen: Screen, *, plan: Path, folder: Path, tag: str | None) -> int:
    """Fail unless FOLDER holds just the planned files, each with its report."""
    wheels = release.check_release(release.read_plan(plan), folder, tag)
    screen.result(f"Every planned file is there with its report: {len(wheels)}.")
    return ExitStatus.DONE


if __name__ == "__main__":
    click.Group(commands=[matrix, sdist, trim, kits, check])()
