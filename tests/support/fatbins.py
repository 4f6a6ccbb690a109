"""Stand-ins for nvcc's output: containers with real headers around payloads that no GPU could run."""

import random
import re
import struct

from support.wheels import library

KINDS = {"compute": 1, "sm": 2, "lto": 8, "unknown": 0x40}


def entry(name, size=256, *, seed=0, toolkit=(12, 9), ptx_version=(8, 8), flags=0):
    """`name` is like sm_86, sm_90a, compute_100f, lto_80 or unknown_80. The payload depends on `name` and `seed`."""
    kind, sm, suffix = re.fullmatch(r"([a-z]+)_(\d+)([af]?)", name).groups()
    start = b"\x7fELF\2\1\1\x33\x07".ljust(20, b"\0") + struct.pack("<I", toolkit[0] * 10 + toolkit[1])
    payload = (start if kind == "sm" else b"") + random.Random(f"{name} {seed}").randbytes(size)
    payload += bytes(-len(payload) % 8)
    flags |= 0x11 | {"": 0, "a": 0x100000, "f": 0x200000}[suffix]
    major, minor = ptx_version if kind == "compute" else (1, 7)
    header = struct.pack(
        "<HHIQIIHHIIIQQQ", KINDS[kind], 0x101, 64, len(payload), 0, 0, minor, major, int(sm), 0, 0, flags, 0, 0
    )
    return header + payload


def container(*entries, **options):
    """Each entry is its bytes, or a name for `entry`."""
    content = b"".join(each if isinstance(each, bytes) else entry(each, **options) for each in entries)
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(content)) + content


def gpu_source(containers, *, section=".nv_fatbin", wrappers=".nvFatBinSegment"):
    """C with the containers and their wrappers where nvcc puts them. `fatbin(i)` gives a container's address."""
    lines = ["struct wrapper { int magic, version; const void *data, *extra; };"]
    for index, data in enumerate(containers):
        text = "".join(f"\\{byte:03o}" for byte in data)
        lines.append(
            f'__attribute__((section("{section}"), aligned(8))) static const char c{index}[{len(data)}] = "{text}";'
        )
    table = ", ".join(f"{{0x466243b1, 1, c{index}, 0}}" for index in range(len(containers)))
    lines.append(f'__attribute__((section("{wrappers}"), used)) struct wrapper wrappers[] = {{{table}}};')
    lines.append("const void *fatbin(int index) { return wrappers[index].data; }")
    return "\n".join(lines)


def gpu_library(*containers, section=".nv_fatbin", **options):
    """An x86-64 ELF library, from the host's gcc, that holds these containers."""
    return library(source=gpu_source(containers, section=section), **options)
