"""Wheels to split, and a judge of the outputs that shares no code with wheelyard."""

import csv
import functools
import json
import struct
import zipfile

from support.fatbins import KINDS, container, gpu_library, gpu_source
from support.wheels import MANYLINUX, compile_c, make_wheel, record_row

LIBRARY = "demo/libgpu.so"
USUAL = ("sm_75", "sm_80", "sm_86", "sm_90", "sm_120", "compute_75", "compute_120")
MAGIC = struct.pack("<I", 0xBA55ED50)

cached_library = functools.cache(gpu_library)


def gpu_wheel(folder, *containers, files=None, tag=MANYLINUX, **options):
    """Each container is its bytes or the names of its entries; by default there is one of USUAL."""
    built = [each if isinstance(each, bytes) else container(*each) for each in containers or [USUAL]]
    members = {"demo/__init__.py": "", LIBRARY: cached_library(*built)} | (files or {})
    return make_wheel(folder, {name: data for name, data in members.items() if data is not None}, tag=tag, **options)


def cross_library(zig, target, *containers):
    """An ELF library, or for Windows a DLL, with no C runtime."""
    if "windows" not in target:
        compiler = functools.partial(zig, "cc", "-target", target)
        return compile_c(gpu_source(containers), "-shared", "-fPIC", "-nostdlib", "-s", compiler=compiler)

    def compile_and_link(source, _, output):
        zig("cc", "-target", target, "-O1", "-g0", "-c", source, "-o", f"{output}.obj")
        zig("lld-link", "-dll", "-noentry", "-nodefaultlib", "-export:fatbin", f"{output}.obj", f"-out:{output}")

    return compile_c(gpu_source(containers, section=".nv_fatb", wrappers=".nvFatBi"), compiler=compile_and_link)


def containers_in(data):
    """For each container of version 1, by its offset: its entries as pairs of a name, like sm_90a, and the bytes."""
    found, start = {}, -1
    while (start := data.find(MAGIC + b"\1\0\x10\0", start + 1)) >= 0:
        found[start], at = [], start + 16
        end = at + struct.unpack_from("<Q", data, start + 8)[0]
        while at < end:
            kind, header, payload, sm, flags = struct.unpack_from("<H2xIQ12xI8xQ", data, at)
            prefix = next(name for name, number in KINDS.items() if number == kind)
            suffix = "a" * (flags >> 20 & 1) + "f" * (flags >> 21 & 1)
            found[start].append((f"{prefix}_{sm}{suffix}", data[at : at + header + payload]))
            at += header + payload
        assert at == end
    return found


def kept(before, after):
    """The names in each container of a pruned library, once it is shown that nothing else has changed."""
    old, new = containers_in(before), containers_in(after)
    expected = bytearray(before)
    assert list(old) == list(new)
    for start, entries in new.items():
        assert entries == [each for each in old[start] if each in entries]
        size = 16 + sum(len(data) for _, data in old[start])
        expected[start : start + size] = container(*(data for _, data in entries)).ljust(size, b"\0")
    assert after == expected
    return [" ".join(name for name, _ in entries) for entries in new.values()]


def members_of(wheel):
    """The members but RECORD, once it is shown that RECORD is true of them."""
    with zipfile.ZipFile(wheel) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    (record,) = (name for name in members if name.endswith(".dist-info/RECORD"))
    rows = list(csv.reader(members.pop(record).decode().splitlines()))
    assert sorted(rows) == sorted([*map(record_row, members, members.values()), [record, "", ""]])
    return members


def dist_info_file(wheel, name):
    (content,) = (data for member, data in members_of(wheel).items() if member.endswith(f".dist-info/{name}"))
    return content


def manifest_of(wheel):
    return json.loads(dist_info_file(wheel, "wheelyard.json"))


def contents(folder):
    """Everything under a folder, hidden files too."""
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))


def wheels_in(folder):
    return {name: (folder / name).read_bytes() for name in contents(folder) if name.endswith(".whl")}
