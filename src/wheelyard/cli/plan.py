from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import wheelyard
from wheelyard.cli import common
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
        **overlay,
    )
    if as_json:
        common.print_json({"jobs": wheels})
    else:
        rows = (
            (wheel.target, str(Path(wheel.folder, wheel.file_name)), wheel.builder, wheel.evidence, wheel.how_tested)
            for wheel in wheels
        )
        screen.table(("target", "file", "builder", "evidence", "test"), rows)
        if keys := [key for wheel in wheels for key in wheel.not_honoured]:
            from wheelyard.project.cibw.not_honoured import describe_not_honoured

            for line in describe_not_honoured(keys):
                screen.note(line)
    return ExitStatus.DONE
