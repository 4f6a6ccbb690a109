"""Which inputs are split, which of their libraries may be edited, and for which GPUs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from wheelyard.errors import BadInputError, CheckFailedError
from wheelyard.gpu.arch import GpuSet, dotted
from wheelyard.gpu.compatibility import KNOWN_GPUS, Fit
from wheelyard.gpu.library import alternatives, fit_of_all, is_unknown, machine_code_gpus
from wheelyard.gpu.licence import reason_to_keep_whole
from wheelyard.gpu.split.outputs import Source


class NothingEditableError(CheckFailedError):
    def __init__(self, notes: Sequence[str]) -> None:
        super().__init__("\n".join(["Nothing was split.", *notes]))
        self.notes = notes


def select(
    sources: Sequence[Source], requested: Sequence[GpuSet], notes: list[str], *, signed: bool, licensed: bool
) -> list[Source]:
    """The sources that give at least one split. `notes` gains what the user should know."""
    for source in sources:
        _require_gpu_code(source)
    editable = [each for source in sources if (each := _with_editable(source, notes, signed, licensed)).editable]
    if not editable:
        raise NothingEditableError(notes)
    for wanted in requested:
        if not any(_takes(source, wanted) for source in editable):
            raise CheckFailedError("\n".join(_unsupported(source, wanted) for source in editable))
    chosen = []
    for source in editable:
        gpu_sets = [wanted for wanted in requested or _own_architectures(source) if _takes(source, wanted)]
        notes += (f"Skipped: {_unsupported(source, wanted)}" for wanted in requested if wanted not in gpu_sets)
        notes += (note for wanted in gpu_sets for note in _doubts(source, wanted))
        if gpu_sets:
            chosen.append(replace(source, gpu_sets=gpu_sets))
    return chosen


def _require_gpu_code(source: Source) -> None:
    if source.wheel.libraries:
        return
    if others := [name for name, member in source.wheel.members.items() if member.other_gpu_code]:
        raise BadInputError(
            f"{source.name} has GPU code only outside the standard sections of linked libraries, as in {others[0]}.",
            "Such code is never edited: build it for one architecture at a time.",
        )
    raise BadInputError(f"{source.name} has no CUDA code, so there is nothing to split.", "Use the wheel as it is.")


def _with_editable(source: Source, notes: list[str], signed: bool, licensed: bool) -> Source:
    editable = set()
    for library in source.wheel.libraries:
        if reason := reason_to_keep_whole(library, source.wheel.reader.metadata, signed=signed, licensed=licensed):
            notes.append(f"{library.member} in {source.name} is left whole: {reason}.")
        else:
            editable.add(library.member)
    return replace(source, editable=frozenset(editable))


def _own_architectures(source: Source) -> list[GpuSet]:
    libraries = source.wheel.libraries
    if gpus := _built_for(source):
        return [GpuSet((gpu,)) for gpu in gpus]
    if not any(codes for library in libraries for codes in library.container_codes):
        raise BadInputError(
            f"The GPU code of {libraries[0].member} in {source.name} is in a format that wheelyard does not know.",
            "Use the wheel as it is, or upgrade wheelyard.",
        )
    raise BadInputError(f"{source.name} has no machine code, only PTX or LTO code.", "Name the GPUs with --arch.")


def _built_for(source: Source) -> list[int]:
    return list(filter(source.was_kept_for, machine_code_gpus(source.wheel.libraries)))


def _fit(source: Source, gpu: int) -> Fit:
    return fit_of_all(source.wheel.libraries, gpu) if source.was_kept_for(gpu) else Fit.NO


def _takes(source: Source, wanted: GpuSet) -> bool:
    """A doubtful GPU is taken when it is asked for by name."""
    built_for = _built_for(source)
    return all(gpu in built_for or _fit(source, gpu) > Fit.NO for gpu in wanted.gpus)


def _unsupported(source: Source, wanted: GpuSet) -> str:
    missing = [gpu for gpu in wanted.gpus if not _takes(source, GpuSet((gpu,)))]
    supported = {gpu for gpu in KNOWN_GPUS if _fit(source, gpu) > Fit.DOUBTFUL} | {*_built_for(source)}
    verb = "has no code that can be read for" if is_unknown(source.wheel.libraries) else "does not run on"
    return (
        f"{source.name} {verb} compute capability {' or '.join(map(dotted, missing))}. "
        f"It supports: {', '.join(map(dotted, sorted(supported))) or 'no GPU'}."
    )


def _doubts(source: Source, wanted: GpuSet) -> Iterator[str]:
    codes = (code for library in source.wheel.libraries for each in library.container_codes for code in each)
    if wanted.with_ptx and not any(code.kind == "ptx" and code.sm <= max(wanted.gpus) for code in codes):
        yield f"{source.name} has no PTX for {dotted(max(wanted.gpus))} or lower, so {wanted} keeps none."
    for gpu in wanted.gpus:
        for group in alternatives(source.wheel.libraries):
            fit = max(library.fit(gpu) for library in group)
            where = f"{group[0].member} in {source.name}"
            if fit == Fit.NO:
                yield f"{where} has no code for {dotted(gpu)}, before the split or after it."
            elif fit == Fit.DOUBTFUL:
                yield f"Reports conflict on whether {dotted(gpu)} runs the code of {where}; every candidate is kept."
