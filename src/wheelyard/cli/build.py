from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import wheelyard
from wheelyard.cli import common

if TYPE_CHECKING:
    from wheelyard.cli.screen import Screen


@common.command("build")
@common.source_argument
@common.targets_option
@common.pythons_option
@common.cuda_option
@common.layout_option
@common.builder_option
@common.toolchain_option
@common.config_options
@common.sdist_option
@click.option("--output", "-o", type=common.PATH, default="wheels", show_default=True, help="Where wheels go.")
@click.option(
    "--debug-symbols",
    type=common.PATH,
    metavar="DIR",
    help="Write the symbols of the stripped binaries to this folder.",
)
@click.option("--no-test", is_flag=True, help="Build and audit only.")
@click.option("--require-run", is_flag=True, help="Fail a target whose code cannot run on this machine.")
@click.option("--no-cache", is_flag=True, help="Reuse no earlier job, and use no compile cache.")
@click.option("--jobs", "-j", type=click.IntRange(min=1), help="Jobs at once; one for each core by default.")
@common.max_size_option
@common.json_option
def command(
    screen: Screen,
    *,
    source: Path,
    targets: tuple[str, ...],
    pythons: tuple[str, ...],
    cuda: tuple[str, ...],
    layout: str | None,
    builder: str | None,
    toolchain: str | None,
    sdist: bool,
    output: Path,
    debug_symbols: Path | None,
    no_test: bool,
    require_run: bool,
    no_cache: bool,
    jobs: int | None,
    max_size: int | None,
    as_json: bool,
    **overlay: Any,
) -> int:
    """Build, repair, audit and test a project's wheels.

    SOURCE is the project's folder or its sdist.
    """
    from wheelyard.cli.build_results import show_failures, show_results
    from wheelyard.resolver.clients import pip_settings

    pip_settings.read_ahead()
    results = wheelyard.build_wheels(
        source,
        targets=targets,
        pythons=pythons,
        cuda=cuda,
        layout=layout,
        builder=builder,
        toolchain=toolchain,
        output=output,
        debug_symbols=debug_symbols,
        sdist=sdist,
        test=not no_test,
        require_run=require_run,
        cache=not no_cache,
        max_size=max_size,
        jobs=jobs,
        progress=screen,
        **overlay,
    )
    show_failures(screen, results)
    if as_json:
        common.print_json({"results": results})
    else:
        screen.note("")
        show_results(screen, results, output)
    return common.combined_status(result.error for result in results if result.error)
