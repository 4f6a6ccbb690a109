"""Pieces, pruning and packing, against the same edits made on bytes in memory."""

import functools
import random
import tempfile
import zlib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.fatbins import container, entry
from support.splits import LIBRARY, gpu_wheel, kept, members_of
from support.wheels import library
from wheelyard import split_wheels
from wheelyard.gpu.pieces import Copy, Zeros, chunks_of, size_of, splice
from wheelyard.gpu.split.packer import Packer
from wheelyard.gpu.spool import ScratchFile, Spool
from wheelyard.gpu.workers import Workers

seeded = functools.partial(settings, derandomize=True, database=None, deadline=None)
# It repeats within deflate's window, so that a block packed against the wrong bytes unpacks wrongly.
ORIGINAL = b"".join(random.Random(seed).randbytes(9000) * 11 for seed in range(24))
LENGTHS = st.sampled_from([0, 1, 7, 2**16 - 1, 2**16, 200_001, 2**20 + 3])
PIECES = st.lists(
    st.builds(lambda start, length: Copy(start, start + length), st.integers(0, 2**20), LENGTHS)
    | st.builds(Zeros, LENGTHS)
    | st.binary(),
    max_size=4,
)


def model(pieces):
    return b"".join(
        ORIGINAL[each.start : each.end] if isinstance(each, Copy) else each
        for each in (bytes(len(piece)) if isinstance(piece, Zeros) else piece for piece in pieces)
    )


@seeded(max_examples=50)
@given(PIECES, st.data())
def test_spliced_pieces_pack_to_the_same_edits_in_memory(pieces, data):
    expected = bytearray(model(pieces))
    cuts = sorted(data.draw(st.lists(st.integers(0, len(expected)), max_size=6, unique=True)))
    edits = [(start, end, data.draw(PIECES)) for start, end in zip(cuts[::2], cuts[1::2], strict=False)]
    for start, end, new in reversed(edits):
        expected[start:end] = model(new)
    spliced = splice(pieces, reversed(edits))
    with ScratchFile() as scratch, ScratchFile() as packed, Workers() as workers:
        spool, packer = Spool(scratch), Packer(workers, packed)
        spool.append(ORIGINAL)
        assert (size_of(spliced), b"".join(chunks_of(spliced, spool))) == (len(expected), expected)
        # The second shares blocks with the first.
        for each, wanted in ((pieces, model(pieces)), (spliced, expected)):
            assert zlib.decompress(b"".join(packer.stream(packer.start(each, spool))), -15) == wanted


def test_edits_that_overlap_are_refused():
    with pytest.raises(ValueError, match="overlap at byte 4"):
        splice([Zeros(10)], [(0, 5, []), (4, 6, [])])


def best(names, gpu):
    """The rule for plain code: the highest cubin of the GPU's major, else the highest PTX."""
    codes = [(name.split("_")[0] == "sm", int(name.split("_")[1]), name) for name in names]
    usable = [code for code in codes if code[1] <= gpu and (not code[0] or code[1] // 10 == gpu // 10)]
    return max(usable)[2]


@seeded(max_examples=12)
@given(
    st.lists(
        st.dictionaries(
            st.sampled_from(["sm_75", "sm_80", "sm_86", "sm_90", "compute_80", "compute_90"]),
            st.sampled_from([8, 70_000, 70_000, 400_000]),
        ),
        min_size=1,
        max_size=3,
    ),
    st.sets(st.sampled_from([75, 80, 86, 89, 90, 120]), min_size=1, max_size=2),
)
def test_a_split_holds_what_the_rule_picks_and_is_otherwise_the_input(plans, gpus):
    plans = [{"compute_75": 8} | plan for plan in plans]
    section = b"".join(
        container(*(entry(name, size, seed=index) for name, size in plan.items())) for index, plan in enumerate(plans)
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "code").write_bytes(section)
        source = f'__asm__(".section .nv_fatbin, \\"a\\"; .incbin \\"{folder}/code\\"; .text");'
        before = library(source=source)
        wheel = gpu_wheel(folder, files={LIBRARY: before})
        (split,) = split_wheels([wheel], folder / "out", architectures=["/".join(map(str, gpus))]).wheels
        after = members_of(split.path)[LIBRARY]
    assert [set(names.split()) for names in kept(before, after)] == [{best(p, gpu) for gpu in gpus} for p in plans]
