"""What a kit runs on, and whether it is emulated. Python 3.10's standard library only."""

from __future__ import annotations

import ctypes
import os
import platform
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

_USER_MODE_EMULATORS = {"qemu": "QEMU", "rosetta": "Rosetta", "box64": "Box64", "fex": "FEX"}
_WINDOWS_ARM64 = 0xAA64


def describe_hardware() -> dict[str, str | None]:
    if sys.platform == "win32":
        # platform.machine() names the CPU there, and not what this Python was built for.
        machine = sysconfig.get_platform().removeprefix("win-").upper()
        release, emulator = platform.version(), _windows_emulator()
    elif sys.platform == "darwin":
        machine, release, emulator = platform.machine(), platform.release(), _macos_emulator()
    else:
        machine, release = platform.machine(), platform.release()
        emulator = linux_emulator(machine, Path("/proc"))
    return {"system": platform.system(), "release": release, "machine": machine, "emulator": emulator}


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
    if kernel_machine not in ("", machine):
        return f"an emulator on {kernel_machine}"
    if machine != "x86_64" and ("GenuineIntel" in cpus or "AuthenticAMD" in cpus):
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
