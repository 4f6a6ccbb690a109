"""Stretches of the input's deflate stream, strung into a new one. The standard library's zlib is the judge."""

import random
import zlib

import pytest

from support.fatbins import container, gpu_source
from support.splits import LIBRARY, gpu_wheel, kept, members_of
from support.wheels import library
from wheelyard import CheckFailedError, split_wheels
from wheelyard.gpu import digests
from wheelyard.gpu.pieces import Copy, Zeros, chunks_of
from wheelyard.gpu.split.packer import Packer
from wheelyard.gpu.spool import ScratchFile, Spool
from wheelyard.gpu.workers import Workers
from wheelyard.wheel import blocks
from wheelyard.wheel.compression import DamagedStreamError


def content_and_stream(seed):
    """Text that refers far back, noise that is stored, and zeros; in blocks of every type and length."""
    rng = random.Random(seed)
    words = [rng.randbytes(rng.randint(2, 40)) for _ in range(500)]
    makers = (lambda n: b"".join(rng.choices(words, k=n // 20)), rng.randbytes, bytes)
    compressor = zlib.compressobj(rng.choice([0, 1, 6, 9]), wbits=-15, memLevel=rng.choice([1, 5, 8]))
    parts = [rng.choice(makers)(rng.randint(1, 150_000)) for _ in range(25)]
    flushes = (zlib.Z_NO_FLUSH, zlib.Z_NO_FLUSH, zlib.Z_SYNC_FLUSH, zlib.Z_BLOCK, zlib.Z_PARTIAL_FLUSH)
    stream = b"".join(compressor.compress(part) + compressor.flush(rng.choice(flushes)) for part in parts)
    return b"".join(parts), stream + compressor.flush()


def in_chunks(data, size):
    return (data[start : start + size] for start in range(0, len(data), size))


def rebuild(seed):
    rng = random.Random(seed)
    content, stream = content_and_stream(seed)
    found = blocks.BlockMap()
    assert b"".join(found.inflate(in_chunks(stream, rng.choice([997, 2**18])))) == content
    pieces = [Copy(0, len(content) // 3), b"edit", Zeros(70_000), Copy(len(content) // 2, len(content))]
    pieces += [Copy(*sorted(rng.sample(range(len(content)), 2))) for _ in range(4)]
    with Workers() as workers, ScratchFile() as scratch, ScratchFile() as packed:
        original = Spool(scratch)
        original.append(content)
        packer = Packer(workers, packed)
        plan = packer.start(pieces, original, found)
        result = b"".join(packer.stream(plan, lambda start, end: iter([stream[start:end]])))
        assert zlib.decompress(result, -15) == b"".join(chunks_of(pieces, original))
    return [block for block in plan if isinstance(block, blocks.Run)]


def test_reused_blocks_decode_at_every_bit_position():
    runs = [run for seed in range(25) for run in rebuild(seed)]
    assert {run.first_bit % 8 for run in runs} == {0, 2, 4, 6}
    assert {run.end_bit % 8 for run in runs} == set(range(8))


def test_everything_is_compressed_again_where_zlib_ng_hides_its_functions(monkeypatch):
    monkeypatch.setattr(blocks, "_c_functions", lambda: None)
    assert rebuild(1) == []


def test_a_cut_stream_ends_early_and_a_damaged_one_is_refused():
    content, stream = content_and_stream(1)
    start = b"".join(blocks.BlockMap().inflate(iter([stream[: len(stream) // 2]])))
    assert content.startswith(start)
    assert 0 < len(start) < len(content)
    with pytest.raises(DamagedStreamError, match="invalid block type"):
        list(blocks.BlockMap().inflate(iter([b"\x07"])))


def test_a_long_unchanged_start_is_compared_and_not_hashed_again(tmp_path, monkeypatch):
    """members_of checks the new CRC with zipfile, and RECORD with hashlib."""
    monkeypatch.setattr(digests, "_DISTANCE", 1)
    text = " ".join(random.Random(0).choices([f"w{each}" for each in range(9999)], k=500_000))
    source = f'const char text[] = "{text}";\n{gpu_source([container("sm_80", "sm_86")])}'
    wheel = gpu_wheel(tmp_path, files={LIBRARY: library(source=source)})
    (made,) = split_wheels([wheel], tmp_path / "out", architectures=["8.6"]).wheels
    assert kept(members_of(wheel)[LIBRARY], members_of(made.path)[LIBRARY]) == ["sm_86"]

    real = blocks.Run.packed
    monkeypatch.setattr(blocks.Run, "packed", lambda *given: (chunk[::-1] for chunk in real(*given)))
    with pytest.raises(CheckFailedError, match="does not start as it did"):
        split_wheels([wheel], tmp_path / "again", architectures=["8.6"])
