"""What a kit runs on, whether that is emulated, and whether the kit is for it. Python 3.10's standard library only."""

from __future__ import annotations

import ctypes
import os
import platform
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path
from typing import Any

_USER_MODE_EMULATORS = {"qemu": "QEMU", "rosetta": "Rosetta", "box64": "Box64", "fex": "FEX"}
_WINDOWS_ARM64 = 0xAA64
# What a kernel may call itself, and the target of a 32-bit Python that it runs with no emulator.
_32_BIT = {"x86_64": "i686", "i386": "i686", "i586": "i686", "aarch64": "armv7l", "armv8l": "armv7l"}


def describe_hardware() -> dict[str, str | None]:
    if sys.platform == "win32":
        # platform.machine() names the CPU there, and not what this Python was built for.
        machine = sysconfig.get_platform().removeprefix("win-").upper().replace("WIN32", "x86")
        release, emulator = platform.version(), _windows_emulator()
    elif sys.platform == "darwin":
        machine, release, emulator = platform.machine(), platform.release(), _macos_emulator()
    else:
        machine, release = platform.machine(), platform.release()
        machine = _32_BIT.get(machine, machine) if sys.maxsize < 2**32 else machine
        emulator = linux_emulator(machine, Path("/proc"))
    return {"system": platform.system(), "release": release, "machine": machine, "emulator": emulator}


def packages_for(kit: dict[str, Any], machine: dict[str, str | None]) -> list[str]:
    """What a kit installs beside its wheel on this machine and Python. Raises LookupError if it is not for them."""
    by_machine = kit.get("slices") or {kit["machine"]: kit["packages"]}
    here, wanted = str(machine["system"]), kit["system"]
    if here == wanted == "Linux" and _has_glibc() == kit["target"].startswith("musllinux"):
        here, wanted = ("Linux (glibc)", "Linux (musl)") if _has_glibc() else ("Linux (musl)", "Linux (glibc)")
    if here != wanted or machine["machine"] not in by_machine:
        raise LookupError(
            f"The kit is for {kit['target']}, and this Python is for {here} {machine['machine']}.\n"
            f"Run it with a Python for {wanted} {' or '.join(by_machine)}."
        )
    packages = by_machine[machine["machine"]]
    flag = "t" if sysconfig.get_config_var("Py_GIL_DISABLED") else ""
    version = f"{sys.version_info.major}.{sys.version_info.minor}{flag}"
    if version not in packages or sys.implementation.name != "cpython":
        raise LookupError(
            f"The kit has no packages for {platform.python_implementation()} {version}.\n"
            f"Run it with CPython {' or '.join(packages)}."
        )
    return list(packages[version])


def _has_glibc() -> bool:
    try:
        return bool(os.confstr("CS_GNU_LIBC_VERSION"))
    except (OSError, ValueError):
        return False


def linux_emulator(machine: str, proc: Path) -> str | None:
    """QEMU's user mode fakes uname and /proc/self, and passes on these files as the kernel gives them."""
    with suppress(OSError):
        program = (proc / f"self/task/{os.getpid()}/exe").readlink().name.lower()
        for start, name in _USER_MODE_EMULATORS.items():
            if program.startswith(start):
                return name
    kernel_machine = _read(proc / "sys/kernel/arch").strip()
    cpus = _read(proc / "cpuinfo")
    if "QEMU TCG" in cpus:
        return "QEMU"
    if "VirtualApple" in cpus:
        return "Rosetta"
    if kernel_machine and machine not in (kernel_machine, _32_BIT.get(kernel_machine)):
        return f"an emulator on {kernel_machine}"
    if machine not in ("x86_64", "i686") and ("GenuineIntel" in cpus or "AuthenticAMD" in cpus):
        return "an emulator on x86_64"
    return None


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


def _macos_emulator() -> str | None:
    translated, size = ctypes.c_int(0), ctypes.c_size_t(ctypes.sizeof(ctypes.c_int))
    # A Mac with an Intel CPU has no such name, and leaves the 0.
    ctypes.CDLL(None).sysctlbyname(
        b"sysctl.proc_translated", ctypes.byref(translated), ctypes.byref(size), None, ctypes.c_size_t(0)
    )
    return "Rosetta" if translated.value else None


def _windows_emulator() -> str | None:
    with suppress(AttributeError):
        version = ctypes.CDLL("ntdll").wine_get_version
        version.restype = ctypes.c_char_p
        return f"Wine {version().decode()}"
    process, native = ctypes.c_ushort(0), ctypes.c_ushort(0)
    # A Windows that lacks the function is too old to emulate x86-64.
    with suppress(AttributeError):
        ctypes.CDLL("kernel32").IsWow64Process2(ctypes.c_void_p(-1), ctypes.byref(process), ctypes.byref(native))
    return "Windows on Arm" if native.value == _WINDOWS_ARM64 and sysconfig.get_platform() != "win-arm64" else None
