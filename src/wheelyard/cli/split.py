from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

import wheelyard
from wheelyard.cli import common
from wheelyard.errors import ExitStatus
from wheelyard.layouts import LAYOUTS, Layout
from wheelyard.sizes import format_size

if TYPE_CHECKING:
    from wheelyard.cli.screen import Screen


@common.command("split")
@common.wheels_argument
@click.option(
    "--arch",
    "architectures",
    metavar="LIST",
    multiple=True,
    help="Like 8.6,9.0; 7.5/12.0 is one wheel for both. By default, all that have machine code.",
)
@click.option(
    "--layout",
    type=click.Choice(LAYOUTS),
    default="drop-in",
    show_default=True,
    help="drop-in keeps the wheel's name; named gives a common wheel and parts; variants (experimental) is PEP 825.",
)
@click.option(
    "--base", "bases", metavar="WHEEL", type=common.PATH, multiple=True, help="A CPU wheel, to be the common one."
)
@click.option("--variant", metavar="NAME", help="Like cu12, for parts like NAME-cu12-sm86, or folders like cu12-sm86.")
@click.option("--part-dir", metavar="FOLDER", help="Give each part a folder in this one, to install side by side.")
@click.option("--shrink", is_flag=True, help="Cut the installed size too.")
@click.option("--modify-signed", is_flag=True, help="Prune signed DLLs too, and remove their signatures.")
@click.option("--modify-licensed", is_flag=True, help="Prune libraries whose licence forbids it: you have the right.")
@click.option("--output", "-o", type=common.PATH, default="wheels", show_default=True, help="Where wheels go.")
@common.max_size_option
@common.json_option
def command(
    screen: Screen,
    *,
    wheels: tuple[Path, ...],
    architectures: tuple[str, ...],
    layout: Layout,
    bases: tuple[Path, ...],
    variant: str | None,
    part_dir: str | None,
    shrink: bool,
    modify_signed: bool,
    modify_licensed: bool,
    output: Path,
    max_size: int | None,
    as_json: bool,
) -> int:
    """Split CUDA wheels per compute capability, without rebuilding them."""
    result = wheelyard.split_wheels(
        wheels,
        output,
        architectures=architectures,
        layout=layout,
        bases=bases,
        variant=variant,
        part_dir=part_dir,
        shrink=shrink,
        max_size=max_size,
        modify_signed=modify_signed,
        modify_licensed=modify_licensed,
        progress=screen,
    )
    for note in result.notes:
        screen.note(f"note: {note}")
    if as_json:
        common.print_json(result)
    else:
        screen.table(("file", "size", "of input", "runs on", "driver"), (_row(each, output) for each in result.wheels))
        _show_kept(screen, result.wheels)
    return ExitStatus.DONE


def _row(wheel: wheelyard.SplitWheel, output: Path) -> tuple[str, ...]:
    return (
        str(output / wheel.path.relative_to(output.resolve())),
        format_size(wheel.size),
        f"{wheel.size / wheel.source.stat().st_size:.0%}",
        " ".join(wheel.gpu.runs_on) if wheel.gpu else f"({wheel.role})",
        (wheel.gpu and wheel.gpu.lowest_driver) or "-",
    )


def _show_kept(screen: Screen, wheels: Sequence[wheelyard.SplitWheel]) -> None:
    """A line for each reason, with the most that any split keeps for it. `--json` has each library of each."""
    most: dict[str, tuple[int, str]] = {}
    for wheel in wheels:
        for why in {each.why for each in wheel.kept_for_others}:
            kept = [each for each in wheel.kept_for_others if each.why == why]
            where = kept[0].member.rpartition("/")[2] + (f" and {len(kept) - 1} more" if kept[1:] else "")
            most[why] = max(most.get(why, (0, "")), (sum(each.size for each in kept), where))
    for why, (size, where) in sorted(most.items(), key=lambda item: item[1], reverse=True):
        screen.result(f"Kept for other GPUs: {'up to ' * (len(wheels) > 1)}{format_size(size)} in {where}: {why}.")
