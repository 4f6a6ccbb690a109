"""Writing one output of a split: its libraries' new bytes, and the wheel around them."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from functools import partial

from wheelyard.files import StagedFile
from wheelyard.gpu.digests import Digests
from wheelyard.gpu.pieces import chunks_of, splice
from wheelyard.gpu.prune import Edit, prune
from wheelyard.gpu.split.outputs import Output
from wheelyard.gpu.split.packer import Packer
from wheelyard.gpu.split.seals import reseal
from wheelyard.gpu.split.verify import CheckedLibrary, verify_library
from wheelyard.gpu.workers import Workers
from wheelyard.wheel import WheelWriter
from wheelyard.wheel.writer import normal_order


def edit_libraries(output: Output, *, shrink: bool) -> tuple[dict[str, Edit], list[str]]:
    """The edits by member, and notes for the user. A library with nothing to drop or to cut has no edit."""
    edits: dict[str, Edit] = {}
    notes: list[str] = []
    for library in output.pruned_libraries():
        assert output.wanted is not None
        original = output.source.wheel.spool(library.member)
        edit = prune(library, output.wanted)
        if shrink:
            from wheelyard.gpu.shrink.model import CannotShrinkError
            from wheelyard.gpu.shrink.run import shrink_library

            try:
                edit, reason = shrink_library(library, output.wanted, original)
                if reason:
                    notes.append(f"{library.member} is shrunk only in part, because {reason}.")
            except CannotShrinkError as error:
                notes.append(f"{library.member} is pruned but not shrunk, because {error}.")
        if len(edit.pieces) > 1:
            edits[library.member] = reseal(edit, library.layout.pe, original) if library.layout.pe else edit
    return edits, notes


def write_output(
    output: Output, edits: Mapping[str, Edit], staged: StagedFile, *, packer: Packer, workers: Workers, epoch: int
) -> dict[str, CheckedLibrary]:
    """`edits` and the result are by the source's member. Every other member's packed bytes are copied as they are."""
    wheel = output.source.wheel
    if output.verbatim:
        with wheel.reader.path.open("rb") as original:
            shutil.copyfileobj(original, staged.file)
        staged.file.flush()
        return {}
    # All cores start on the libraries now, while this thread hashes.
    blocks = {
        member: packer.start(edit.pieces, wheel.spool(member), wheel.members[member].blocks)
        for member, edit in edits.items()
    }
    checked = {}
    for member, edit in edits.items():
        packed = partial(packer.stream, blocks[member], partial(wheel.reader.compressed_chunks, member))
        # It waits only for blocks, which the pool was given before it.
        unpacked = workers.pool.submit(verify_library, output, member, edit, packed())
        checked[member] = CheckedLibrary(packed=packed, unpacked=unpacked)
    with WheelWriter(staged, dist_info=output.dist_info, epoch=epoch) as writer:
        for name in workers.until_stopped(normal_order({*output.copied, *output.added}, output.dist_info)):
            if name in output.added:
                writer.write(name, output.added[name])
            elif (member := output.copied[name]) in edits:
                digest = (wheel.members[member].digests or Digests()).up_to(edits[member].unchanged_start)
                rest = splice(edits[member].pieces, [(0, digest.size, ())])
                for chunk in workers.until_stopped(chunks_of(rest, wheel.spool(member))):
                    digest.add(chunk)
                writer.write_deflated(
                    name,
                    checked[member].packed(),
                    size=digest.size,
                    crc=digest.crc,
                    sha256=digest.sha256.digest(),
                    executable=wheel.reader.members[member].executable,
                )
            else:
                writer.copy(wheel.reader, member, to=name, sha256=wheel.members[member].sha256)
    return checked
