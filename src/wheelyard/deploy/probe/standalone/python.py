"""What the running Python can install. Part of the probe script: standard library only, Python 3.8 or later."""

from __future__ import annotations

import os
import platform
import re
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from wheelyard.platforms.standalone.platform_tags import glibc_platforms, macos_platforms, musl_platforms


def wheel_tags(minor: int, platforms: Sequence[str], abis: Sequence[str] = (), implementation: str = "cp") -> list[str]:
    """The tags of Python 3.`minor`, best first. By default it is a usual CPython."""
    own = f"{implementation}3{minor}"
    pairs = [f"{own}-{abi}" for abi in abis or [own]]
    if implementation == "cp":
        stable = "abi3t" if pairs[-1].endswith("t") else "abi3"
        pairs += [f"{own}-{stable}", f"{own}-none", *(f"cp3{older}-{stable}" for older in range(minor - 1, 1, -1))]
    else:
        pairs.append(f"{own}-none")
    generic = [f"py3{minor}", "py3", *(f"py3{older}" for older in range(minor - 1, -1, -1))]
    pure = {"cp": [own], "pp": ["pp3"]}.get(implementation, []) + generic
    pairs += [f"{name}-none" for name in generic]
    return [f"{pair}-{each}" for pair in pairs for each in platforms] + [f"{name}-none-any" for name in pure]


def running_libc() -> str | None:
    """Like "glibc 2.28" or "musl 1.2"; None off Linux."""
    if platform.system() != "Linux":
        return None
    try:
        return os.confstr("CS_GNU_LIBC_VERSION") or _musl()
    except (OSError, ValueError):
        return _musl()


def _musl() -> str | None:
    """The loader is the C library too. This Python's own may lie outside /lib."""
    mapped: list[str] = []
    with suppress(OSError):
        maps = Path("/proc/self/maps").read_text(errors="replace")
        mapped = re.findall(r"(?m) (/.*/(?:ld-musl-\w+\.so\.1|libc\.so))$", maps)
    for loader in [*map(Path, mapped[:1]), *Path("/lib").glob("ld-musl-*.so.1")]:
        with suppress(OSError):
            said = subprocess.run([loader], capture_output=True, text=True, check=False).stderr
            if version := re.search(r"Version (\d+\.\d+)", said):
                return f"musl {version[1]}"
        # Under an emulator it may not start.
        with suppress(OSError):
            if held := re.search(rb"\0(1\.\d+)\.\d+\0", loader.read_bytes()):
                return f"musl {held[1].decode()}"
    return None


def _macos_version() -> list[int]:
    version = platform.mac_ver()[0]
    if version.startswith("10.16"):
        # What macOS 11 and later tell a Python that was built before them.
        ask = ["/usr/bin/sw_vers", "-productVersion"]
        version = subprocess.check_output(ask, env={"SYSTEM_VERSION_COMPAT": "0"}, text=True)
    return [int(number) for number in f"{version.strip()}.0".split(".")[:2]]


def _running_platforms() -> list[str]:
    if platform.system() == "Darwin":
        return macos_platforms(platform.machine(), *_macos_version())
    own = re.sub(r"[-. ]", "_", sysconfig.get_platform())
    libc = re.match(r"(glibc|musl) \d+\.(\d+)", running_libc() or "")
    if not libc:
        return [own]
    return linux_platforms(own.partition("_")[2], libc[1], int(libc[2]), sysconfig.get_config_var("EXT_SUFFIX"))


def linux_platforms(cpu: str, libc: str, libc_minor: int, module_suffix: str) -> list[str]:
    """`cpu` is the kernel's. A 32-bit Python may run on a 64-bit one, as on a Raspberry Pi."""
    if sys.maxsize < 2**32:
        cpu = {"x86_64": "i686", "aarch64": "armv8l"}.get(cpu, cpu)
    cpus = [cpu, "armv7l"] if cpu == "armv8l" else [cpu]
    plain = [f"linux_{each}" for each in cpus]
    if libc == "glibc" and "armv7l" in cpus and module_suffix.endswith("eabi.so"):
        # manylinux is for hard-float systems.
        return plain
    of_cpu = glibc_platforms if libc == "glibc" else musl_platforms
    return plain + [tag for each in cpus for tag in of_cpu(each, libc_minor) if tag not in plain]


def running_tags() -> list[str]:
    minor, name = sys.version_info[1], sys.implementation.name
    if name != "cpython":
        words = sysconfig.get_config_var("EXT_SUFFIX").split(".")[1].split("-")
        abi = "_".join(words[: 2 if name == "pypy" else 3])
        return wheel_tags(minor, _running_platforms(), [abi], "pp" if name == "pypy" else name)
    abi = f"cp3{minor}{'t' if sysconfig.get_config_var('Py_GIL_DISABLED') else ''}"
    return wheel_tags(minor, _running_platforms(), [f"{abi}d", abi] if hasattr(sys, "gettotalrefcount") else [abi])


def running_markers() -> dict[str, str]:
    major, minor, micro, level, serial = sys.implementation.version
    return {
        "implementation_name": sys.implementation.name,
        "implementation_version": f"{major}.{minor}.{micro}" + ("" if level == "final" else f"{level[0]}{serial}"),
        "os_name": os.name,
        "platform_machine": platform.machine(),
        "platform_python_implementation": platform.python_implementation(),
        "platform_release": platform.release(),
        "platform_system": platform.system(),
        "platform_version": platform.version(),
        "python_full_version": platform.python_version(),
        "python_version": "{}.{}".format(*sys.version_info),
        "sys_platform": sys.platform,
    }
