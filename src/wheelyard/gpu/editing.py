"""The new bytes of each library in one output."""

from __future__ import annotations

from wheelyard.gpu.outputs import Output
from wheelyard.gpu.prune import Edit, prune
from wheelyard.gpu.seals import reseal


def edit_libraries(output: Output, *, shrink: bool) -> tuple[dict[str, Edit], list[str]]:
    """The edits by member, and notes for the user. A library with nothing to drop has no edit."""
    edits: dict[str, Edit] = {}
    notes: list[str] = []
    for library in output.pruned_libraries():
        assert output.wanted is not None
        original = output.source.wheel.spool(library.member)
        edit = prune(library, output.wanted)
        if len(edit.pieces) > 1:
            edits[library.member] = reseal(edit, library.layout.seals, original) if library.layout.seals else edit
    return edits, notes
