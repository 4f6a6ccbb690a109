from __future__ import annotations

import hashlib
import shutil
import struct
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from zlib_ng import zlib_ng

from benchmarks.measure import WHEELYARD, Figure, median_seconds, run
from wheelyard.cache import Cache, fingerprint
from wheelyard.gpu.scan import scan_wheel
from wheelyard.gpu.workers import Workers
from wheelyard.wheel import WheelWriter
from wheelyard.wheel.compression import END_OF_STREAM, deflate_block

LINUX = "manylinux_2_28_x86_64"
# A small process of its own starts the command, because a child inherits its parent's peak.
_PEAK_MEMORY = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
_STACK = ("torch==2.14.1", "torchvision", "xgboost")
_ON_THE_CPU = """
import torch, torchvision, xgboost
model = torchvision.models.resnet18()
model(torch.ones(2, 3, 64, 64)).sum().backward()
assert model.fc.bias.grad.eq(2).all()
assert torchvision.ops.nms(torch.tensor([[0.0, 0, 2, 2]] * 2), torch.tensor([1.0, 2]), 0.5).tolist() == [1]
data = xgboost.DMatrix([[0], [1]] * 9, label=[0, 1] * 9)
assert xgboost.train({}, data, 20).predict(data)[:2].round().tolist() == [0, 1]
"""


def published(requirement: str, platform: str) -> Path:
    def fill(folder: Path) -> None:
        options = ("--no-deps", "--only-binary=:all:", "--platform", platform, "--python-version", "3.11")
        run(sys.executable, "-m", "pip", "download", *options, "--dest", folder, requirement)

    folder = Cache.from_environment().entry(f"test-wheels/{fingerprint(requirement, platform, '3.11')}", fill)
    return next(folder.glob("*.whl"))


def _split_for_sm86(wheel: Path, output: Path) -> tuple[float, float]:
    """The megabytes of the split, and the peak memory in MiB."""
    shutil.rmtree(output, ignore_errors=True)
    peak = run(sys.executable, "-S", "-c", _PEAK_MEMORY, WHEELYARD, "split", wheel, "--arch", "8.6", "-o", output)
    return next(output.glob("sm86/*.whl")).stat().st_size / 1e6, int(peak) / 1024


def sizes(scratch: Path) -> Iterator[Figure]:
    for requirement, platform, limit in (
        ("xgboost==3.2.0", LINUX, 37),
        ("xgboost==3.2.0", "win_amd64", 15),
        ("torch==2.14.1", LINUX, 247),
        ("onnxruntime-gpu==1.32.0", LINUX, 85),
    ):
        wheel = published(requirement, platform)
        size, peak = _split_for_sm86(wheel, scratch / "out")
        yield Figure(f"sm_86 of {requirement}, {platform} ({wheel.stat().st_size / 1e6:.1f})", size, "MB", limit)
        yield Figure("  peak memory", peak, "MiB", limit=256)


def stack(scratch: Path) -> Iterator[Figure]:
    """It needs 20 GB of disk."""
    sizes = []
    for flags in ((), ("--modify-licensed",)):
        run(WHEELYARD, "bundle", *_STACK, "--gpu", "8.6,9.0", *flags, "-o", scratch / "bundle")
        sizes.append(sum(wheel.stat().st_size for wheel in scratch.glob("bundle/wheels/*.whl")) / 1e6)
    run(sys.executable, scratch / "bundle/install.py", "--venv", scratch / "venv", "--skip-gpu-check")
    run(scratch / "venv/bin/python", "-c", _ON_THE_CPU)
    yield Figure("bundle of torch, torchvision and xgboost, whole", sizes[0], "MB")
    yield Figure("for 8.6 and 9.0, with --modify-licensed; it ran on the CPU", sizes[1], "MB")
    yield Figure("  against whole", sizes[1] / sizes[0], "times", limit=0.7)


def speed(scratch: Path) -> Iterator[Figure]:
    wheel = published("xgboost==3.2.0", LINUX)

    def repack() -> None:
        run(sys.executable, "-m", "wheel", "unpack", wheel, "--dest", scratch)
        run(sys.executable, "-m", "wheel", "pack", scratch / "xgboost-3.2.0", "--dest-dir", scratch)

    split = partial(run, WHEELYARD, "split", wheel, "-o", scratch / "out")
    times = median_seconds({"repack": repack, "one": partial(split, "--arch", "8.6"), "all": split}, rounds=3)
    yield Figure("xgboost: wheel unpack and wheel pack", times["repack"], "s")
    yield Figure("split for one architecture", times["one"], "s")
    yield Figure("  against unpack and pack", times["one"] / times["repack"], "times", limit=0.11)
    yield Figure("split for all architectures", times["all"], "s")
    yield Figure("  against one", times["all"] / times["one"], "times", limit=3)


def scale(scratch: Path) -> Iterator[Figure]:
    """One library that holds xgboost's containers many times over. It needs 15 GB of disk."""
    with Workers() as workers, scan_wheel(published("xgboost==3.2.0", LINUX), workers) as xgboost:
        (library,) = xgboost.libraries
        (section,) = (section for section in library.layout.sections if section.name == ".nv_fatbin")
        containers = xgboost.spool(library.member).read_at(section.offset, section.size)
    packed = deflate_block(containers, b"")
    rates = []
    for gigabytes in (0.5, 5):
        wheel = _large_wheel(scratch, containers, packed, repeats=round(gigabytes * 1e9 / len(packed)))
        size = wheel.stat().st_size / 1e9
        started = time.perf_counter()
        _, peak = _split_for_sm86(wheel, scratch / "out")
        rates.append((time.perf_counter() - started) / size)
        yield Figure(f"split of a {size:.1f} GB wheel", rates[-1], "s/GB")
        yield Figure("  peak memory", peak, "MiB", limit=256)
    yield Figure("  time for each GB, against the small wheel", rates[1] / rates[0], "times", limit=1.25)


def _large_wheel(folder: Path, containers: bytes, packed: bytes, repeats: int) -> Path:
    names = b"\0.nv_fatbin\0.shstrtab\0".ljust(64, b"\0")
    section = struct.Struct("<2I4Q2I2Q")
    header = b"".join(
        [
            struct.pack("<4s3B9x2HI3QI6H", b"\x7fELF", 2, 1, 1, 3, 62, 1, 0, 0, 64, 0, 64, 56, 0, 64, 3, 2),
            bytes(section.size),
            section.pack(1, 1, 2, 320, 320, len(containers) * repeats, 0, 0, 8, 0),
            section.pack(12, 3, 0, 0, 256, len(names), 0, 0, 1, 0),
            names,
        ]
    )
    hasher, crc = hashlib.sha256(), 0
    for content in (header, *[containers] * repeats):
        hasher.update(content)
        crc = zlib_ng.crc32(content, crc)
    path = folder / f"large-1.0-py3-none-{LINUX}.whl"
    with WheelWriter(path, dist_info="large-1.0.dist-info", epoch=0) as writer:
        writer.write_deflated(
            "large/liblarge.so",
            [deflate_block(header, b""), *[packed] * repeats, END_OF_STREAM],
            size=len(header) + len(containers) * repeats,
            crc=crc,
            sha256=hasher.digest(),
            executable=True,
        )
        writer.write("large-1.0.dist-info/METADATA", b"Metadata-Version: 2.1\nName: large\nVersion: 1.0\n")
        writer.write("large-1.0.dist-info/WHEEL", f"Wheel-Version: 1.0\nTag: py3-none-{LINUX}\n".encode())
    return path
