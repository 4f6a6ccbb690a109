from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import wheelyard
from wheelyard.cli import common
from wheelyard.sizes import format_size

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
@click.option("--jobs", "-j", type=click.IntRange(min=1), help="Targets at once; one for each core by default.")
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
        test=not no_test,
        require_run=require_run,
        cache=not no_cache,
        max_size=max_size,
        jobs=jobs,
        progress=screen,
        **overlay,
    )
    for result in results:
        if result.error and result.log:
            screen.note("")
            common.show_error(screen, result.error, f"{_label(result)} failed in {result.failed_step or 'delivery'}")
            screen.note(f"Files of the job: {result.log.parent}\nFull log: {result.log}")
    if as_json:
        common.print_json({"results": results})
    else:
        screen.note("")
        screen.table(("target", "file", "size", "evidence", "time"), (_row(result, output) for result in results))
    return common.combined_status(result.error for result in results if result.error)


def _label(result: wheelyard.BuildResult) -> str:
    return f"{result.target} {result.cuda}" if result.cuda else result.target


def _row(result: wheelyard.BuildResult, output: Path) -> tuple[str, ...]:
    seconds = f"{result.seconds:.1f} s" + (", reused" if result.reused else "")
    if (report := result.report) and result.wheel:
        evidence = f"{report.evidence}, GPU code {report.gpu_evidence}" if report.gpu_evidence else report.evidence
        return (
            _label(result),
            str(output / result.wheel.relative_to(output.resolve())),
            format_size(report.size),
            evidence,
            seconds,
        )
    return _label(result), f"FAILED in {result.failed_step or 'delivery'}", "-", "-", seconds
