from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import wheelyard
from wheelyard.cli import common
from wheelyard.cli.grid import Place, describe_places, show_grid
from wheelyard.errors import ExitStatus

if TYPE_CHECKING:
    from wheelyard.cli.screen import Screen


@common.command("plan")
@common.source_argument
@common.targets_option
@common.pythons_option
@common.cuda_option
@common.layout_option
@common.builder_option
@common.toolchain_option
@common.config_options
@common.sdist_option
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
    as_json: bool,
    **overlay: Any,
) -> int:
    """Show the wheels that `build` would make, and how each would be tested."""
    wheels = wheelyard.plan_wheels(
        source,
        targets=targets,
        pythons=pythons,
        cuda=cuda,
        layout=layout,
        builder=builder,
        toolchain=toolchain,
        progress=screen,
        **overlay,
    )
    if sdist:
        from wheelyard.pipeline.sdist.run import plan_sdist

        wheels.insert(0, plan_sdist(source))
    if as_json:
        common.print_json({"jobs": wheels})
    else:
        _show(screen, wheels)
        if keys := [key for wheel in wheels for key in wheel.not_honoured]:
            from wheelyard.project.cibw.not_honoured import describe_not_honoured

            for line in describe_not_honoured(keys):
                screen.note(line)
    return ExitStatus.DONE


def _show(screen: Screen, wheels: Sequence[wheelyard.PlannedWheel]) -> None:
    in_grid = {(each.target, each.python): each for each in wheels if not each.cuda and each.file_name.endswith(".whl")}
    if not screen.is_brief_for(in_grid):
        in_grid = {}
    if rest := [each for each in wheels if each not in in_grid.values()]:
        rows = (
            (each.target, str(Path(each.folder, each.file_name)), each.builder, each.evidence, each.how_tested)
            for each in rest
        )
        screen.table(("target", "file", "builder", "evidence", "test"), rows)
    if not in_grid:
        return
    if rest:
        screen.result("")
    cells = {place: each.evidence + "+" * ("-abi3-" in each.file_name) for place, each in in_grid.items()}
    show_grid(screen, cells)
    later = " One with a + serves later Pythons too." * any(cell.endswith("+") for cell in cells.values())
    screen.result(f"\n{len(in_grid)} wheels, with the evidence that each will have.{later} --verbose lists them.")
    not_run: dict[str, list[Place]] = {}
    for place, each in in_grid.items():
        if each.evidence == "inspected":
            how = each.how_tested.replace(f"Python {each.python}", "such Python").replace(each.target, "the target")
            not_run.setdefault(how, []).append(place)
    for how, places in not_run.items():
        screen.result(f"\n{describe_places(places)}\n  {how}")
