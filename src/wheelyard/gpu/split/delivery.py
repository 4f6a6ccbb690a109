"""The outputs of a split as files: where they may go, how large they may be, and giving them their names."""

from __future__ import annotations

import heapq
import importlib.metadata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wheelyard.errors import BadInputError, CheckFailedError
from wheelyard.files import StagedFile
from wheelyard.gpu.forecast import describe_architectures, fitting_splits
from wheelyard.gpu.manifest import GpuSupport
from wheelyard.gpu.split.leftovers import KeptCode, kept_for_others
from wheelyard.gpu.split.outputs import Output, Role
from wheelyard.platforms.targets import target_of_wheel
from wheelyard.progress import Progress
from wheelyard.report import Report, SplitOrigin, StepTime, read_report, write_report
from wheelyard.sizes import format_size
from wheelyard.staged_folder import staged_folder
from wheelyard.wheel import WheelReader


@dataclass(frozen=True, kw_only=True)
class SplitWheel:
    path: Path
    role: Role
    size: int
    source: Path
    # None for a common wheel, and for the whole one beside variants.
    gpu: GpuSupport | None
    kept_for_others: tuple[KeptCode, ...] = ()


def check_destinations(outputs: Sequence[Output], folder: Path, inputs: Sequence[Path]) -> None:
    makers: dict[Path, Output] = {}
    for output in outputs:
        destination = folder / output.path
        is_in_place = output.role == "whole" and destination.exists() and destination.samefile(output.source.path)
        if destination.exists() and not is_in_place and any(destination.samefile(path) for path in inputs):
            raise BadInputError(f"The split would replace its input {destination}.", "Choose another output folder.")
        if destination.is_dir() or (destination.parent.exists() and not destination.parent.is_dir()):
            blocker = destination if destination.is_dir() else destination.parent
            raise BadInputError(f"{blocker} is in the way of an output.", "Move it, or choose another output folder.")
        if (first := makers.setdefault(output.path, output)) is not output:
            raise BadInputError(
                f"{first.source.path} and {output.source.path} would both give {output.path}.",
                "Give one wheel for each platform, Python and major CUDA version.",
            )


def check_size(output: Output, staged: StagedFile, max_size: int | None) -> None:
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
    if output.role == "whole":
        raise CheckFailedError(
            cause, "pip needs the whole wheel beside variants: raise --max-size, or change --layout."
        )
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


def deliver_all(
    staged: Mapping[Output, StagedFile],
    hashes: Sequence[str],
    folder: Path,
    steps: Sequence[StepTime],
    progress: Progress,
) -> list[SplitWheel]:
    """Give every output its name and its report, or none."""
    with staged_folder(folder, progress, "split") as new:
        return [
            replace(_deliver(output, file, new / output.path, sha256, steps), path=folder / output.path)
            for (output, file), sha256 in zip(staged.items(), hashes, strict=True)
        ]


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
    return SplitWheel(
        path=path,
        role=output.role,
        size=size,
        source=source.path,
        gpu=output.support,
        kept_for_others=kept_for_others(output),
    )
