"""The GPU code of a bundle's wheels: whether the machine runs it, and pruning it for that machine."""

from __future__ import annotations

import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wheelyard.errors import BadInputError
from wheelyard.gpu.arch import GpuSet
from wheelyard.gpu.choice import judge
from wheelyard.gpu.licence import LICENCE_FORBIDS
from wheelyard.gpu.manifest import GpuSupport, read_manifest
from wheelyard.gpu.split.run import split_wheels
from wheelyard.gpu.split.selection import NothingEditableError
from wheelyard.gpu.split.variants import without_label
from wheelyard.gpu.support import support_of_whole
from wheelyard.index.entries import GpuFacts
from wheelyard.platforms.machine import Machine
from wheelyard.progress import Progress, timed_step
from wheelyard.sizes import format_size
from wheelyard.wheel import WheelName, WheelReader

# A flag that only `split` has.
_SIGNED_HINT = re.compile(r" \([^()]*--modify-signed[^()]*\)")


@dataclass(frozen=True, kw_only=True)
class Splitting:
    shrink: bool
    modify_licensed: bool
    # It gains the wheels of which a licence kept libraries whole.
    licensed: list[Path] = field(default_factory=list)

    def warnings(self) -> Iterator[str]:
        if self.licensed:
            names = ", ".join(WheelName.parse(wheel.name).distribution for wheel in self.licensed)
            yield (
                f"Libraries whose licence forbids modification are left whole, in {names} "
                f"({format_size(sum(wheel.stat().st_size for wheel in self.licensed))}). "
                "If you have the right to prune them, pass --modify-licensed."
            )


def add_wheel(
    wheel: Path,
    known: GpuFacts | None,
    folder: Path,
    machine: Machine,
    *,
    splitting: Splitting | None,
    notes: list[str],
    progress: Progress,
) -> tuple[Path, GpuFacts]:
    """Put the wheel, or its split, into `folder`. `known` is what its index says of it."""
    facts = _facts_of(wheel, known, machine, notes)
    gpus = machine.capabilities()
    if facts.gpu and facts.role == "part":
        # Parts may lie side by side, one for each GPU.
        gpus = tuple(gpu for gpu in gpus if judge(facts.gpu, [gpu], machine.driver_cuda).rank) or gpus
    if facts.gpu and gpus and not (verdict := judge(facts.gpu, gpus, machine.driver_cuda)).rank:
        notes.append(f"The GPU code of {wheel.name} will not run on the machine: {verdict.reason}.")
        # The installer holds a machine to a wheel's facts, and the rest of the wheel may be all that is wanted.
        facts = GpuFacts(role=facts.role) if facts.role == "whole" else facts
    fat = facts.gpu if facts.role == "whole" else None
    if splitting and fat and (pruned := _split(wheel, fat, folder, machine, splitting, notes, progress)):
        return pruned
    if (plain := without_label(wheel, folder)) != wheel:
        return plain, facts
    return Path(shutil.copyfile(wheel, folder / wheel.name)), facts


def _facts_of(wheel: Path, known: GpuFacts | None, machine: Machine, notes: list[str]) -> GpuFacts:
    with WheelReader(wheel) as reader:
        manifest = read_manifest(reader)
    if known:
        return known
    if manifest:
        return GpuFacts.of(manifest)
    try:
        return GpuFacts(gpu=support_of_whole(wheel) if machine.capabilities() else None)
    except BadInputError as error:
        notes.append(f"The GPU code of {wheel.name} is not checked: {error.cause}")
        return GpuFacts()


def _split(
    wheel: Path,
    support: GpuSupport,
    folder: Path,
    machine: Machine,
    how: Splitting,
    notes: list[str],
    progress: Progress,
) -> tuple[Path, GpuFacts] | None:
    def note(texts: Sequence[str]) -> None:
        notes.extend(_SIGNED_HINT.sub("", text) for text in texts if LICENCE_FORBIDS not in text)
        how.licensed.extend([wheel] if any(LICENCE_FORBIDS in text for text in texts) else [])

    # A GPU that CUDA_VISIBLE_DEVICES hid from the probe is still the machine's.
    gpus = [gpu for gpu in machine.capabilities(with_hidden=True) if judge(support, [gpu], machine.driver_cuda).rank]
    with tempfile.TemporaryDirectory(dir=folder) as scratch, timed_step(progress, "bundle", "split", []):
        try:
            result = split_wheels(
                [wheel],
                scratch,
                architectures=[str(GpuSet(tuple(gpus)))],
                shrink=how.shrink,
                modify_licensed=how.modify_licensed,
            )
        except NothingEditableError as error:
            note(error.notes)
            return None
        (made,) = result.wheels
        if made.size >= wheel.stat().st_size:
            notes.append(f"{wheel.name} is left whole: its split would be no smaller.")
            return None
        note(result.notes)
        return made.path.rename(folder / made.path.name), GpuFacts(role="drop-in", gpu=made.gpu)
