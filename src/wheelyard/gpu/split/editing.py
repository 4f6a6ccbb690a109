"""The new bytes of each library in one output."""

from __future__ import annotations

from wheelyard.gpu.prune import Edit, prune
from wheelyard.gpu.shrink.model import CannotShrinkError
from wheelyard.gpu.shrink.run import shrink_library
from wheelyard.gpu.split.outputs import Output
from wheelyard.gpu.split.seals import reseal


def edit_libraries(output: Output, *, shrink: bool) -> tuple[dict[str, Edit], list[str]]:
    """The edits by member, and notes for the user. A library with nothing to drop or to cut has no edit."""
    edits: dict[str, Edit] = {}
    notes: list[str] = []
    for library in output.pruned_libraries():
        assert output.wanted is not None
        original = output.source.wheel.spool(library.member)
        edit = prune(library, output.wanted)
        if shrink:
            try:
                edit, reason = shrink_library(library, output.wanted, original)
                if reason:
                    notes.append(f"{library.member} is shrunk only in part, because {reason}.")
            except CannotShrinkError as error:
                notes.append(f"{library.member} is pruned but not shrunk, because {error}.")
        if len(edit.pieces) > 1:
            edits[library.member] = reseal(edit, library.layout.pe, original) if library.layout.pe else edit
    return edits, notes
