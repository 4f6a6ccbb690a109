"""The operating systems and C libraries that targets have, as each tool spells them.

A spelling is a template. It may have {cpu}, {triple} and {machine}, the CPU as Linux, a compiler and the system itself
name it; {lower}, the last in lower case; {zig} and {abi}, the two ends of zig's triple; and {major} and {minor},
the target's floor.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from wheelyard.platforms.cpus import AARCH64, I686, X86_64, Cpu

Templates = tuple[tuple[str, str], ...]


@dataclass(frozen=True, kw_only=True)
class System:
    # As `platform.system()` says it.
    name: Literal["Linux", "Darwin", "Windows", "Android", "iOS", "Emscripten"]
    # As people and cibuildwheel say it.
    label: Literal["linux", "macos", "windows", "android", "ios", "pyodide"]
    sys_platform: str
    os_name: Literal["posix", "nt"] = "posix"
    # What `platform.machine()` says, where that is not Linux's name of the CPU.
    machines: tuple[tuple[Cpu, str], ...] = ()
    # Spellings that their templates get wrong, each with the right one.
    irregular: Templates = ()
    sysconfig_platform: str
    # One of them is in the triple of any compiler for it.
    triple_words: tuple[str, ...]
    binary_format: Literal["elf", "macho", "pe", "wasm"]
    repair_tool: Literal["auditwheel", "delocate", "delvewheel"]
    # What runs its code on the build machine.
    emulator: Literal["qemu", "wine"] | None
    conan_settings: Templates
    # What builds for it expect to find in their environment.
    build_variables: Templates = ()
    # What makes a shared library an extension module, and the endings of one for any Python version.
    module_link_flags: str = "-shared"
    module_suffixes: tuple[str, ...] = (".abi3.so", ".so")
    no_cuda_because: str | None = None


@dataclass(frozen=True, kw_only=True)
class Libc:
    """It decides the platform tag. A target's floor is the oldest version of it that a wheel runs on."""

    name: str
    target_name: str
    platform_tag: str
    # The tag without its floor, as in cibuildwheel's identifiers.
    family_tag: str
    zig_triple: str
    # After the CPU, in the triples of autoconf and of Rust.
    gnu_system: str
    rust_system: str
    uv_platform: str
    no_cuda_because: str | None = None


LINUX = System(
    name="Linux",
    label="linux",
    sys_platform="linux",
    sysconfig_platform="linux-{machine}",
    triple_words=("linux",),
    binary_format="elf",
    repair_tool="auditwheel",
    emulator="qemu",
    conan_settings=(("os", "Linux"),),
    # As the Pythons of the manylinux images link. Before glibc 2.34, threads are a library of their own.
    module_link_flags="-pthread -shared",
)
MACOS = System(
    name="Darwin",
    label="macos",
    sys_platform="darwin",
    machines=((AARCH64, "arm64"),),
    sysconfig_platform="macosx-{major}.{minor}-{machine}",
    triple_words=("darwin", "macos"),
    binary_format="macho",
    repair_tool="delocate",
    emulator=None,
    conan_settings=(("os", "Macos"), ("os.version", "{major}.{minor}")),
    build_variables=(("MACOSX_DEPLOYMENT_TARGET", "{major}.{minor}"),),
    module_link_flags="-shared -undefined dynamic_lookup",
    no_cuda_because="NVIDIA's last toolkit for macOS was 10.2, and macOS 11 has no driver",
)
WINDOWS = System(
    name="Windows",
    label="windows",
    sys_platform="win32",
    os_name="nt",
    machines=((X86_64, "AMD64"), (AARCH64, "ARM64"), (I686, "x86")),
    irregular=(("win_x86", "win32"), ("win-x86", "win32")),
    sysconfig_platform="win-{lower}",
    triple_words=("mingw", "windows"),
    binary_format="pe",
    repair_tool="delvewheel",
    emulator="wine",
    conan_settings=(("os", "Windows"),),
    module_suffixes=(".pyd",),
)

GLIBC = Libc(
    name="glibc",
    target_name="linux-{machine}",
    platform_tag="manylinux_{major}_{minor}_{machine}",
    family_tag="manylinux_{machine}",
    zig_triple="{zig}-linux-gnu{abi}.{major}.{minor}",
    gnu_system="unknown-linux-gnu{abi}",
    rust_system="unknown-linux-gnu{abi}",
    uv_platform="{cpu}-manylinux_{major}_{minor}",
)
MUSL = Libc(
    name="musl",
    target_name="musllinux-{machine}",
    platform_tag="musllinux_{major}_{minor}_{machine}",
    family_tag="musllinux_{machine}",
    zig_triple="{zig}-linux-musl{abi}",
    gnu_system="unknown-linux-musl{abi}",
    rust_system="unknown-linux-musl{abi}",
    uv_platform="{cpu}-unknown-linux-musl",
    no_cuda_because="NVIDIA's driver needs glibc",
)
LIBSYSTEM = Libc(
    name="libSystem",
    target_name="macos-{machine}",
    platform_tag="macosx_{major}_{minor}_{machine}",
    family_tag="macosx_{machine}",
    zig_triple="{zig}-macos.{major}.{minor}",
    gnu_system="apple-darwin20",
    rust_system="apple-darwin",
    uv_platform="{cpu}-apple-darwin",
)
UCRT = Libc(
    name="ucrt",
    target_name="windows-{lower}",
    platform_tag="win_{lower}",
    family_tag="win_{lower}",
    zig_triple="{zig}-windows-gnu",
    gnu_system="w64-mingw32",
    # conda-forge has no standard library for MinGW, so Rust's code is for Microsoft's ABI.
    rust_system="pc-windows-msvc",
    uv_platform="{cpu}-pc-windows-msvc",
)
