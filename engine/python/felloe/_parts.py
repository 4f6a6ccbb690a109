"""The CUDA parts that felloe's extras offer, and which of them to install."""

import platform
import re
import sys
import sysconfig
from collections.abc import Iterable
from importlib import metadata
from typing import NamedTuple

from felloe import _abi
from felloe._nvidia import NoGpuError, ask_driver
from felloe._search import PACKAGE

_TEGRA_GPUS = frozenset({32, 53, 62, 72, 87, 88, 101, 110})
# NVIDIA's linker refuses older machine code for it.
_DISPUTED_GPU = 107
# Only the parts for this architecture keep PTX, which the driver compiles for any later GPU.
_WITH_PTX = 120


class Part(NamedTuple):
    """Ordered from worst to best: the newest toolkit, then the nearest architecture."""

    cuda: int
    sm: int

    def __str__(self) -> str:
        return f"cu{self.cuda}-sm{self.sm}"


def parts_in(requirements: Iterable[str], system: str, machine: str) -> list[Part]:
    """The parts that Requires-Dist lines offer to a platform, named as in environment markers."""
    parts = []
    for line in (requirement.replace("'", '"') for requirement in requirements):
        extra = re.search(r'extra == "cu(\d+)-sm(\d+)"', line)
        platforms = re.findall(r'sys_platform == "(\w+)" and platform_machine == "(\w+)"', line)
        if extra and (not platforms or (system, machine) in platforms):
            parts.append(Part(int(extra[1]), int(extra[2])))
    return parts


def best_part(parts: Iterable[Part], gpu: int, driver_cuda: int | None = None) -> Part | None:
    """The best part that runs on a GPU, with a driver for that major version of CUDA or with any."""

    def has_machine_code(part: Part) -> bool:
        exact_only = gpu in _TEGRA_GPUS or part.sm in _TEGRA_GPUS or gpu == _DISPUTED_GPU
        return part.sm == gpu or (not exact_only and part.sm < gpu and part.sm // 10 == gpu // 10)

    supported = [part for part in parts if driver_cuda is None or part.cuda <= driver_cuda]
    with_ptx = [part for part in supported if part.sm == _WITH_PTX <= gpu]
    return max(list(filter(has_machine_code, supported)) or with_ptx, default=None)


def install_command(extra: object, version: str = "") -> str:
    # cmd.exe knows only double quotes.
    quote = '"' if sys.platform == "win32" else "'"
    return f"pip install {quote}felloe[{extra}]{f'=={version}' if version else ''}{quote}"


def without_a_part() -> list[tuple[str, str]]:
    """Why there is no CUDA device, where no CUDA plug-in was found."""
    if sys.platform == "darwin":
        return [("cuda", "macOS has no CUDA; use another device")]
    if platform.machine() == "ppc64le":
        return [("cuda", "felloe has no CUDA part for ppc64le, which CUDA dropped in 12.5; use another device")]
    if system := _system_without_parts():
        return [("cuda", f"felloe has no CUDA part for {system}; use another device")]
    try:
        driver = ask_driver()
    except NoGpuError as error:
        return [("cuda", f"no CUDA part is installed, and {error}")]
    return [
        (f"cuda:{index}", f"this GPU is sm_{gpu} and no CUDA part is installed: {_mend(gpu, driver.cuda)}")
        for index, gpu in enumerate(driver.gpus)
    ]


def _system_without_parts() -> str | None:
    if sys.maxsize < 2**32:
        return "a 32-bit Python"
    # Windows tells an emulated x86-64 Python the real machine, and that Python does have parts.
    if sysconfig.get_platform() == "win-arm64":
        return "Windows on Arm"
    if "musl" in (sysconfig.get_config_var("HOST_GNU_TYPE") or ""):
        return "musl, as NVIDIA's driver needs glibc"
    return platform.machine() if platform.machine() in ("s390x", "riscv64") else None


def with_mends(problems: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """The CUDA plug-ins' complaints, with what to install. Those that miss the same GPU become one."""
    misfits: dict[tuple[str, str], list[str]] = {}
    others = []
    for name, reason in problems:
        ending = ""
        if misfit := re.fullmatch(r"(this GPU is sm_\d+) and the installed part is for (.+)", reason):
            misfits.setdefault((name, misfit[1]), []).append(misfit[2])
            continue
        if "the installed part needs CUDA" in reason:
            mend = _mend_for(name)
            ending = ": update the driver" + (f", or {mend}" if mend.startswith("pip") else "")
        elif stale := re.search(r"[\\/]parts[\\/](cu\d+-sm\d+)[\\/][^\\/]+ is for felloe ", reason):
            ending = f": {install_command(stale[1], (_abi.felloe_version() or b'').decode())}"
        others.append((name, reason + ending))
    return [
        (
            name,
            f"{gpu} and the installed {'parts are' if codes[1:] else 'part is'} for {' and '.join(codes)}: "
            + _mend_for(name),
        )
        for (name, gpu), codes in misfits.items()
    ] + others


def _mend_for(name: str) -> str:
    try:
        driver = ask_driver()
    except NoGpuError as error:
        return str(error)
    gpus = {f"cuda:{index}": gpu for index, gpu in enumerate(driver.gpus)}
    return _mend(gpus[name], driver.cuda) if name in gpus else "install the part for this GPU"


def _mend(gpu: int, cuda: tuple[int, int]) -> str:
    own = metadata.distributions(name="felloe", path=[str(PACKAGE.parent)])
    parts = parts_in((line for each in own for line in each.requires or []), sys.platform, platform.machine())
    if not parts:
        return "this build of felloe offers no parts for this platform; install a wheel that wheelyard built"
    if part := best_part(parts, gpu, cuda[0]):
        return install_command(part)
    for needed in sorted({part.cuda for part in parts}):
        if part := best_part(parts, gpu, needed):
            return (
                f"update the NVIDIA driver from CUDA {cuda[0]}.{cuda[1]} to {needed} or later, "
                f"then {install_command(part)}"
            )
    return f"felloe has no part for sm_{gpu} on this platform; use another device"
