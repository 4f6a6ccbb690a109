"""Write the audit's tables of what glibc, musl, macOS's libSystem and each CPython export.

Run `python tools/generate_symbols.py` after a new zig is pinned, or a Python is added to PYTHONS below.
"""

from __future__ import annotations

import asyncio
import io
import re
import subprocess
import tempfile
import textwrap
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

import abi3info
import rattler
from rattler.package_streaming import download_and_extract

from wheelyard.binary import read_binary
from wheelyard.binary.cursor import Cursor
from wheelyard.binary.macho.exports import ExportTrie
from wheelyard.files import write_text
from wheelyard.installation import PACKAGE
from wheelyard.toolchain.fetch.pypi import ZIG, provision_wheel
from wheelyard.workspace import open_workspace

CPUS = {
    "aarch64-linux-gnu": "aarch64",
    "arm-linux-gnueabihf": "armv7l",
    "loongarch64-linux-gnu": "loongarch64",
    "powerpc64le-linux-gnu": "ppc64le",
    "riscv64-linux-gnu": "riscv64",
    "s390x-linux-gnu": "s390x",
    "x86-linux-gnu": "i686",
    "x86_64-linux-gnu": "x86_64",
}
# The packages for linux-64, osx-arm64 and win-64.
PYTHONS = {
    8: ("3.8.20-h4a871b0_2_cpython", "3.8.20-h7d35d02_2_cpython", "3.8.20-hfaddaf0_2_cpython"),
    9: ("3.9.23-hc30ae73_0_cpython", "3.9.23-h7139b31_0_cpython", "3.9.23-h8c5b53a_0_cpython"),
    10: ("3.10.22-h267e890_0_cpython", "3.10.21-hac0b6dc_0_cpython", "3.10.21-hc20f281_0_cpython"),
    11: ("3.11.17-h5f976f7_2_cpython", "3.11.16-hd05a0c4_2_cpython", "3.11.16-hb12b558_0_cpython"),
    12: ("3.12.15-h5f976f7_2_cpython", "3.12.14-hd05a0c4_3_cpython", "3.12.14-hb12b558_0_cpython"),
    13: ("3.13.16-hf47f18c_102_cp313", "3.13.13-h20e6be0_100_cp313", "3.13.15-h254dcb4_101_cp313"),
    14: ("3.14.8-hcd007b5_102_cp314", "3.14.7-h0ae1c2c_106_cp314", "3.14.7-h53f6dd8_101_cp314"),
}
FREE_THREADED = {
    13: ("3.13.15-hfd86b49_3_cp313t", "3.13.15-h5457bc6_3_cp313t", "3.13.13-ha261ea0_0_cp313t"),
    14: ("3.14.7-h1945688_4_cp314t", "3.14.7-h6f66cd8_6_cp314t", "3.14.6-hb4b0029_2_cp314t"),
}
# conda-forge has this version only for linux-64, and only with the GIL.
NEWEST, NEWEST_BUILD = 15, "3.15.1-h6e52b48_100_cp315"
# What zig defines as it builds musl's stub for each CPU.
MUSL_MACROS = {
    "aarch64": "ARCH_aarch64 FAMILY_aarch64 PTR64",
    "armv7l": "ARCH_arm FAMILY_arm TIME32",
    "i686": "ARCH_i386 FAMILY_x86 TIME32",
    "loongarch64": "ARCH_loongarch64 FAMILY_loongarch PTR64",
    "ppc64le": "ARCH_powerpc64 FAMILY_powerpc PTR64",
    "riscv64": "ARCH_riscv64 FAMILY_riscv PTR64",
    "s390x": "ARCH_s390x FAMILY_s390x PTR64",
    "x86_64": "ARCH_x86_64 FAMILY_x86 PTR64",
}
LAST = 0x80

# For each name, the minor versions under each key.
Table = Mapping[str, Mapping[str, Iterable[int]]]


def glibc_symbols(abilists: bytes) -> Table:
    """The format is described in the README of ziglang/libc-abi-tools."""
    cursor = Cursor(abilists, "abilists")
    for _ in range(cursor.byte()):
        cursor.string()
    minors = [(cursor.byte(), cursor.byte(), cursor.byte())[1] for _ in range(cursor.byte())]
    targets = [cursor.string() for _ in range(cursor.byte())]
    assert set(CPUS) <= set(targets), targets
    table: dict[str, dict[str, list[int]]] = defaultdict(dict)
    for sized in (False, True):
        name = None
        for _ in range(cursor.byte() | cursor.byte() << 8):
            name, mask = name or cursor.string(), cursor.number()
            if sized:
                cursor.number()
            library, versions = cursor.byte(), [cursor.byte()]
            while not versions[-1] & LAST:
                versions.append(cursor.byte())
            for index, target in enumerate(targets):
                if mask >> index & 1 and (cpu := CPUS.get(target)):
                    table[name][cpu] = [min(*table[name].get(cpu, [99]), *(minors[v & ~LAST] for v in versions))]
            if library & LAST:
                name = None
    return table


def musl_symbols(zig: Path, stub: Path) -> Table:
    table: dict[str, dict[str, list[int]]] = defaultdict(dict)
    for cpu, macros in MUSL_MACROS.items():
        command = [str(zig), "clang", "-E", "-P", *(f"-D{macro}" for macro in macros.split()), str(stub)]
        for name in re.findall(r"(?m)^(\w+):", subprocess.check_output(command, text=True)):
            table[name][cpu] = []
    return table


def libsystem_symbols(tbd: str) -> Table:
    lists = re.findall(r"symbols: *\[([^\]]*)\]", tbd)
    names = (word.strip("' \n") for words in lists for word in words.split(","))
    return {name.removeprefix("_"): {} for name in names if not name.startswith("$ld$")}


def exports_of(path: Path) -> Iterator[str]:
    facts = read_binary(io.BytesIO(path.read_bytes()))
    assert facts, path
    yield from facts.elf.exports if facts.elf else facts.pe.exports if facts.pe else ()
    for each in facts.slices:
        assert isinstance(each.exports, ExportTrie)
        yield from (name[1:] for name in each.exports.with_prefix("_"))


def python_exports(path: Path) -> list[str]:
    # Which modules are built in differs between builds.
    names = [name for name in exports_of(path) if re.match(r"_*(Py(?!Init_)|PY_)", name)]
    assert len(names) > 700, path
    return names


@asynccontextmanager
async def unpacked(subdir: str, build: str) -> AsyncIterator[Path]:
    client, channel = rattler.Client.default_client(), rattler.Channel("conda-forge").base_url.rstrip("/")
    with tempfile.TemporaryDirectory() as folder:
        await download_and_extract(client, f"{channel}/{subdir}/python-{build}.conda", Path(folder))
        yield Path(folder)


async def python_symbols() -> Table:
    table: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
    for pins, flag, kind in ((PYTHONS, "", ""), (FREE_THREADED, "t", "-t")):
        for minor, builds in pins.items():
            unix = {f"unix{kind}": f"bin/python3.{minor}{flag}"}
            windows = {f"windows{kind}": f"python3{minor}{flag}.dll"} | ({} if flag else {"python3.dll": "python3.dll"})
            for build, (subdir, files) in zip(
                builds, [("linux-64", unix), ("osx-arm64", unix), ("win-64", windows)], strict=True
            ):
                async with unpacked(subdir, build) as folder:
                    for key, file in files.items():
                        for name in python_exports(folder / file):
                            table[name][key].add(minor)
    async with unpacked("linux-64", NEWEST_BUILD) as folder:
        add_newest(table, folder)
    return table


def add_newest(table: dict[str, dict[str, set[int]]], folder: Path) -> None:
    """The other builds are given all that the headers declare, and what was theirs alone in the version before."""
    exported = set(python_exports(folder / f"bin/python3.{NEWEST}"))
    headers = "\n".join(path.read_text() for path in (folder / f"include/python3.{NEWEST}").rglob("*.h"))
    declared = set(re.findall(r"PyAPI_(?:FUNC|DATA)\([^;]*?\b(_?Py(?!API_)\w+)\s*(?:[(\[;]|\)\s*\()", headers))
    stable = {
        each.symbol.name
        for each in (*abi3info.FUNCTIONS.values(), *abi3info.DATAS.values())
        if each.added.minor <= NEWEST
    }
    for key in ("unix-t", "windows", "windows-t"):
        alone = {name for name, keys in table.items() if NEWEST - 1 in keys.get(key, set()) - keys.get("unix", set())}
        for name in exported | declared | alone:
            table[name][key].add(NEWEST)
    for name in stable:
        table[name]["python3.dll"].add(NEWEST)
    for name in exported:
        table[name]["unix"].add(NEWEST)


def write(name: str, about: str, table: Table) -> None:
    groups = defaultdict(list)
    for symbol, keys in sorted(table.items()):
        words = (f"{key}={','.join(map(str, sorted(keys[key])))}".rstrip("=") for key in sorted(keys))
        groups[" ".join(words)].append(symbol)
    lines = [
        "# Written by tools/generate_symbols.py.",
        *textwrap.wrap(about, 120, initial_indent="# ", subsequent_indent="# "),
    ]
    for heading, symbols in sorted(groups.items()):
        lines += [
            f"[{heading}]",
            *textwrap.wrap(" ".join(symbols), 120, break_long_words=False, break_on_hyphens=False),
        ]
    write_text(PACKAGE / "audit/policy/exports" / f"{name}.txt", "\n".join(lines) + "\n")


def main() -> None:
    with open_workspace("symbols") as workspace:
        zig = provision_wheel(workspace, ZIG)
        libc = zig / "lib/libc"
        musl = musl_symbols(zig / "zig", libc / "musl/libc.S")
        glibc = {name: cpus for name, cpus in glibc_symbols((libc / "glibc/abilists").read_bytes()).items() if cpus}
        libsystem = libsystem_symbols((libc / "darwin/libSystem.tbd").read_text())
    source = f"as zig {ZIG.version} lists them"
    write("glibc", f"glibc's symbols, {source}. With x86_64=30, they came with 2.30 on that CPU.", glibc)
    write("musl", f"musl's symbols, {source}, under the CPUs that have them.", musl)
    write("libsystem", f"The symbols of macOS's libSystem, {source}, less their first underscore.", libsystem)
    about = "What conda-forge's CPythons export. With unix=9,10, 3.9 and 3.10 do on Linux or macOS."
    about += f" For 3.{NEWEST}, only unix is of a real build: the rest are derived from that and from its headers."
    write("python", about, asyncio.run(python_symbols()))


if __name__ == "__main__":
    main()
