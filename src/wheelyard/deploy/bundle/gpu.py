"""The GPU code of a bundle's wheels: whether the machine runs it, and pruning it for that machine."""

from __future__ import annotations

import re
import shutil
import tempfile
from pathlib import Path

from wheelyard.errors import BadInputError
from wheelyard.gpu.arch import GpuSet
from wheelyard.gpu.choice import judge
from wheelyard.gpu.manifest import GpuSupport, read_manifest
from wheelyard.gpu.split.run import split_wheels
from wheelyard.gpu.split.selection import NothingEditableError
from wheelyard.gpu.support import support_of_whole
from wheelyard.index.entries import GpuFacts
from wheelyard.platforms.machine import Machine
from wheelyard.progress import Progress, timed_step
from wheelyard.wheel import WheelReader

# Flags that only `split` has.
_OVERRIDE_HINT = re.compile(r" \([^()]*--modify-[^()]*\)")


def add_wheel(
    wheel: Path,
    known: GpuFacts | None,
    folder: Path,
    machine: Machine,
    *,
    split: bool,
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
    if split and fat and (pruned := _split(wheel, fat, folder, machine, notes, progress)):
        return pruned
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
    wheel: Path, support: GpuSupport, folder: Path, machine: Machine, notes: list[str], progress: Progress
) -> tuple[Path, GpuFacts] | None:
    # A GPU that CUDA_VISIBLE_DEVICES hid from the probe is still the machine's.
    gpus = [gpu for gpu in machine.capabilities(with_hidden=True) if judge(support, [gpu], machine.driver_cuda).rank]
    with tempfile.TemporaryDirectory(dir=folder) as scratch, timed_step(progress, "bundle", "split", []):
        try:
            result = split_wheels([wheel], scratch, architectures=[str(GpuSet(tuple(gpus)))])
        except NothingEditableError as error:
            notes += (_OVERRIDE_HINT.sub("", note) for note in error.notes)
            return None
        (made,) = result.wheels
        if made.size >= wheel.stat().st_size:
            notes.append(f"{wheel.name} is left whole: its split would be no smaller.")
            return None
        notes += (_OVERRIDE_HINT.sub("", note) for note in result.notes)
        return made.path.rename(folder / made.path.name), GpuFacts(role="drop-in", gpu=made.gpu)
