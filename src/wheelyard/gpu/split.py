"""Splitting CUDA wheels per compute capability, without rebuilding them."""

from __future__ import annotations

import heapq
import importlib.metadata
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from wheelyard.errors import BadInputError, CheckFailedError, suggest
from wheelyard.files import StagedFile, make_output_folder, sha256_of
from wheelyard.gpu.arch import parse_gpu_sets
from wheelyard.gpu.drop_in import drop_in_outputs
from wheelyard.gpu.editing import edit_libraries
from wheelyard.gpu.forecast import describe_architectures, fitting_splits
from wheelyard.gpu.manifest import GpuSupport
from wheelyard.gpu.named import named_outputs
from wheelyard.gpu.outputs import Output, Role, Source
from wheelyard.gpu.packer import Packer
from wheelyard.gpu.scan import scan_wheel
from wheelyard.gpu.selection import select
from wheelyard.gpu.spool import ScratchFile
from wheelyard.gpu.verify import verify_output
from wheelyard.gpu.workers import Workers
from wheelyard.gpu.writing import write_output
from wheelyard.progress import Progress, timed_step
from wheelyard.report import Report, SplitOrigin, StepTime, read_report, write_report
from wheelyard.sizes import format_size
from wheelyard.targets import target_of_wheel
from wheelyard.wheel import WheelReader
from wheelyard.wheel.epoch import source_date_epoch

Layout = Literal["drop-in", "named"]


@dataclass(frozen=True, kw_only=True)
class SplitWheel:
    path: Path
    role: Role
    size: int
    source: Path
    # None for a common wheel.
    gpu: GpuSupport | None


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
    shrink: bool = False,
    max_size: int | None = None,
    modify_signed: bool = False,
    modify_licensed: bool = False,
    progress: Progress | None = None,
) -> SplitResult:
    """Write a wheel for each architecture into the folder `output`: all of them, or on any failure none.

    `architectures` are like "8.6", or "7.5/12.0" for one wheel that serves both; by default, every one that a wheel
    has machine code for. `bases` are the CPU wheels that become the named layout's common wheels.
    """
    requested = parse_gpu_sets([architectures] if isinstance(architectures, str) else architectures)
    inputs, base_paths = _distinct(wheels), _distinct(bases)
    _check_arguments(inputs, base_paths, layout)
    epoch, folder = source_date_epoch(), make_output_folder(output)
    notes: list[str] = []
    steps: list[StepTime] = []
    with ExitStack() as resources:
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
            named = layout == "named"
            outputs = named_outputs(chosen, [*map(read, base_paths)], notes) if named else [*drop_in_outputs(chosen)]
            _check_destinations(outputs, folder, [*inputs, *base_paths])
        staged = {each: resources.enter_context(StagedFile(folder)) for each in outputs}

        def make(each: Output) -> tuple[str, list[str]]:
            edits, remarks = edit_libraries(each, shrink=shrink)
            write_output(each, edits, staged[each], packer=packer, workers=workers, epoch=epoch)
            _check_size(each, staged[each], max_size)
            sha256 = workers.pool.submit(staged[each].seal)
            verify_output(each, edits, staged[each].path, workers)
            return sha256.result(), remarks

        with timed_step(progress, "split", "write, check", steps):
            made = workers.map(make, outputs)
        results = []
        for each, (sha256, remarks) in zip(outputs, made, strict=True):
            notes += remarks
            results.append(_deliver(each, staged[each], folder / each.path, sha256, steps))
    return SplitResult(wheels=tuple(results), notes=tuple(dict.fromkeys(notes)))


def _distinct(paths: Iterable[str | Path]) -> list[Path]:
    given = [paths] if isinstance(paths, str | Path) else paths
    return list({Path(path).resolve(): Path(path) for path in given}.values())


def _check_arguments(inputs: Sequence[Path], bases: Sequence[Path], layout: str) -> None:
    if layout not in ("drop-in", "named"):
        raise BadInputError(f"Unknown layout {layout!r}.", suggest(layout, ("drop-in", "named")))
    if not inputs:
        raise BadInputError("There is no wheel to split.")
    if bases and layout != "named":
        raise BadInputError("--base is for the named layout.", "Add --layout named.")
    # A bad last input is refused before the first has been unpacked.
    for path in (*inputs, *bases):
        WheelReader(path).close()


def _check_destinations(outputs: Sequence[Output], folder: Path, inputs: Sequence[Path]) -> None:
    makers: dict[Path, Output] = {}
    for output in outputs:
        destination = folder / output.path
        if destination.exists() and any(destination.samefile(path) for path in inputs):
            raise BadInputError(f"The split would replace its input {destination}.", "Choose another output folder.")
        if (first := makers.setdefault(output.path, output)) is not output:
            raise BadInputError(
                f"{first.source.path} and {output.source.path} would both give {output.path}.",
                "Give one wheel for each platform, Python and major CUDA version.",
            )


def _check_size(output: Output, staged: StagedFile, max_size: int | None) -> None:
    size = staged.path.stat().st_size
    if max_size is None or size <= max_size:
        return
    with WheelReader(staged.path, file_name=output.path.name) as reader:
        largest = heapq.nlargest(3, reader.members.values(), key=lambda member: member.compressed_size)
    listing = ", ".join(f"{member.name} ({format_size(member.compressed_size)})" for member in largest)
    cause = (
        f"{output.path.name} would be {format_size(size)}, over the limit of {format_size(max_size)}, so nothing was "
        f"written. Its largest members, as packed: {listing}."
    )
    libraries = output.pruned_libraries()
    if not libraries:
        raise CheckFailedError(cause, "No --arch makes it smaller: raise --max-size, or make those members smaller.")
    members = output.source.wheel.reader.members
    whole = sum(members[member].compressed_size + 2 * len(member) + 100 for member in output.copied.values())
    fitting, smallest = fitting_splits(whole, libraries, max_size)
    fitting = [wanted for wanted in fitting if wanted != output.wanted]
    raise CheckFailedError(
        f"{cause}\nThe input's GPU code, as packed: {describe_architectures(libraries, packed=True)}.",
        f"These should fit: --arch {','.join(map(str, fitting))}"
        if fitting
        else f"No --arch would fit: the smallest split is about {format_size(smallest)}. Raise --max-size.",
    )


def _deliver(output: Output, staged: StagedFile, path: Path, sha256: str, steps: Sequence[StepTime]) -> SplitWheel:
    source, size = output.source, staged.path.stat().st_size
    target = target_of_wheel(source.name.platform_tags)
    inherited = read_report(source.path) if output.verbatim else None
    report = inherited or Report(
        wheel=path.name,
        sha256=sha256,
        size=size,
        target=target.name if target else source.name.platform_tags[0],
        not_run_because="A split is read back and compared with its input; it is neither audited nor run.",
        audited=False,
        gpu_evidence="inspected" if output.wanted else None,
        split_from=SplitOrigin(wheel=str(source.name), sha256=source.sha256),
        tools={"wheelyard": importlib.metadata.version("wheelyard")},
        steps=tuple(steps),
    )
    path.parent.mkdir(exist_ok=True)
    write_report(path, report)
    staged.publish(path)
    return SplitWheel(path=path, role=output.role, size=size, source=source.path, gpu=output.support)
