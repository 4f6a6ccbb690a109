"""Splitting CUDA wheels per compute capability, without rebuilding them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from wheelyard.errors import BadInputError
from wheelyard.files import StagedFile, explaining_write_errors, make_output_folder, sha256_of
from wheelyard.gpu.arch import parse_gpu_sets
from wheelyard.gpu.scan import scan_wheel
from wheelyard.gpu.split.delivery import SplitWheel, check_destinations, check_size, deliver_all
from wheelyard.gpu.split.drop_in import drop_in_outputs
from wheelyard.gpu.split.named.naming import PartNaming
from wheelyard.gpu.split.outputs import Output, Source
from wheelyard.gpu.split.packer import Packer
from wheelyard.gpu.split.selection import select
from wheelyard.gpu.split.variants import variant_outputs
from wheelyard.gpu.split.verify import verify_output
from wheelyard.gpu.split.writing import edit_libraries, write_output
from wheelyard.gpu.spool import ScratchFile
from wheelyard.gpu.workers import Workers
from wheelyard.layouts import Layout, find_layout
from wheelyard.progress import Progress, timed_step
from wheelyard.report import StepTime
from wheelyard.wheel import WheelReader
from wheelyard.wheel.variant import list_variants_beside
from wheelyard.wheel.writer import source_date_epoch


@dataclass(frozen=True, kw_only=True)
class SplitResult:
    wheels: tuple[SplitWheel, ...]
    # What the user should know: libraries left whole, doubtful GPUs, a common wheel that cannot work alone.
    notes: tuple[str, ...]


def split_wheels(
    wheels: Iterable[str | Path],
    output: str | Path,
    *,
    architectures: Iterable[str] = (),
    layout: Layout = "drop-in",
    bases: Iterable[str | Path] = (),
    variant: str | None = None,
    part_dir: str | None = None,
    shrink: bool = False,
    max_size: int | None = None,
    modify_signed: bool = False,
    modify_licensed: bool = False,
    progress: Progress | None = None,
) -> SplitResult:
    """Write a wheel for each architecture into the folder `output`: all of them, or on any failure none.

    `architectures` are like "8.6", or "7.5/12.0" for one wheel that serves both; by default, every one that a wheel
    has machine code for. `bases` are the CPU wheels that become the named layout's common wheels. In that layout,
    with `part_dir`, each part has a folder of its own there. `variant` goes in the parts' names, or in the folders and
    build tags of drop-in splits. The layout "variants" is experimental.
    """
    requested = parse_gpu_sets([architectures] if isinstance(architectures, str) else architectures)
    inputs, base_paths = _distinct(wheels), _distinct(bases)
    naming = PartNaming(variant=variant, folder=part_dir)
    _check_arguments(inputs, base_paths, layout, naming)
    epoch, folder = source_date_epoch(), make_output_folder(output)
    notes: list[str] = []
    steps: list[StepTime] = []
    with ExitStack() as resources:
        resources.enter_context(explaining_write_errors(folder))
        workers = resources.enter_context(Workers())
        packer = Packer(workers, resources.enter_context(ScratchFile(folder)))

        def read(path: Path) -> Source:
            sha256 = workers.pool.submit(sha256_of, path)
            scan = scan_wheel(path, workers, scratch=folder, with_links=layout == "named")
            wheel = resources.enter_context(scan)
            # The threads must end before the files that they read are closed.
            resources.callback(workers.stop)
            return Source(wheel=wheel, sha256=sha256.result())

        with timed_step(progress, "split", "read", steps):
            sources = sorted(map(read, inputs), key=lambda source: (str(source.name), source.cuda_major))
            chosen = select(sources, requested, notes, signed=modify_signed, licensed=modify_licensed)
            if layout == "named":
                from wheelyard.gpu.split.named.layout import named_outputs

                outputs = named_outputs(chosen, [*map(read, base_paths)], naming, notes)
            elif layout == "variants":
                outputs = list(variant_outputs(chosen, notes))
            else:
                outputs = list(drop_in_outputs(chosen, naming))
            check_destinations(outputs, folder, [*inputs, *base_paths])
        staged = {each: resources.enter_context(StagedFile(folder)) for each in outputs}

        def make(each: Output) -> tuple[str, list[str]]:
            edits, remarks = edit_libraries(each, shrink=shrink)
            libraries = write_output(each, edits, staged[each], packer=packer, workers=workers, epoch=epoch)
            check_size(each, staged[each], max_size)
            sha256 = workers.pool.submit(staged[each].seal)
            verify_output(each, libraries, staged[each].path, workers)
            return sha256.result(), remarks

        with timed_step(progress, "split", "write, check", steps):
            made = workers.map(make, outputs)
        results = deliver_all(staged, [sha256 for sha256, _ in made], folder, steps, progress or Progress())
        list_variants_beside(each.path for each in results)
    notes += (remark for _, remarks in made for remark in remarks)
    return SplitResult(wheels=tuple(results), notes=tuple(dict.fromkeys(notes)))


def _distinct(paths: Iterable[str | Path]) -> list[Path]:
    given = [paths] if isinstance(paths, str | Path) else paths
    return list({Path(path).resolve(): Path(path) for path in given}.values())


def _check_arguments(inputs: Sequence[Path], bases: Sequence[Path], layout: str, naming: PartNaming) -> None:
    find_layout(layout)
    if not inputs:
        raise BadInputError("There is no wheel to split.")
    for flag, given in (("--base", bases), ("--part-dir", naming.folder)):
        if given and layout != "named":
            raise BadInputError(f"{flag} is for the named layout.", "Add --layout named.")
    if naming.variant and layout == "variants":
        raise BadInputError("--variant is not for the variants layout, whose labels name the CUDA version.")
    # A bad last input is refused before the first has been unpacked.
    for path in (*inputs, *bases):
        with WheelReader(path) as reader:
            if reader.name.variant:
                raise BadInputError(f"{path.name} is a wheel variant.", "Split the wheel that has no label.")
