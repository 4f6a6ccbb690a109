"""Whether a GPU build runs on a machine, and which of several is best."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from wheelyard.gpu.arch import dotted
from wheelyard.gpu.compatibility import Code, Fit, Version, container_fit, driver_for, lowest_cuda, summed_up_fit
from wheelyard.gpu.manifest import GpuSupport


@dataclass(frozen=True, kw_only=True)
class Verdict:
    # How it runs, or why it does not.
    reason: str
    # None if it does not run. Higher is better: machine code, then the newest toolkit, then the closest architecture.
    rank: tuple[Fit, Version, tuple[int, int]] | None = None


def judge(support: GpuSupport, gpus: Iterable[int], driver_cuda: Version | None = None) -> Verdict:
    """It must run on every one of `gpus`. With no `driver_cuda`, any driver is assumed."""
    used: dict[int, Code] = {}
    for gpu in sorted(set(gpus)):
        running = [code for code in support.codes if _fit(support, code, gpu, driver_cuda) > Fit.DOUBTFUL]
        if not running:
            return Verdict(reason=_why_not(support, gpu, driver_cuda))
        used[gpu] = max(running, key=lambda code: (code.kind == "cubin", code.sm, code))
    hows = (
        f"{dotted(gpu)} runs its {'machine code' if code.kind == 'cubin' else 'PTX'} {code}"
        + (" from CUDA {}.{}".format(*code.toolkit) if any(code.toolkit) else "")
        for gpu, code in used.items()
    )
    rank = (
        min(Fit.MACHINE_CODE if code.kind == "cubin" else Fit.PTX for code in used.values()),
        min(code.toolkit for code in used.values()),
        # Of two with the same code, the one that was made for these GPUs.
        (-sum(gpu - code.sm for gpu, code in used.items()), sum(dotted(gpu) in support.architectures for gpu in used)),
    )
    return Verdict(reason="; ".join(hows), rank=rank)


def _fit(support: GpuSupport, code: Code, gpu: int, driver_cuda: Version | None) -> Fit:
    return summed_up_fit([code], support.runs_on, support.lowest_cuda, gpu, driver_cuda)


def _why_not(support: GpuSupport, gpu: int, driver_cuda: Version | None) -> str:
    usable = [code for code in support.codes if _fit(support, code, gpu, None) > Fit.DOUBTFUL]
    if usable and driver_cuda:
        code = min(usable, key=lowest_cuda)
        major, minor = map(int, (support.lowest_cuda or "0.0").split("."))
        needed = max(lowest_cuda(code), (major, minor))
        driver = f" (driver {found} or later)" if (found := driver_for(needed)) else ""
        what = "its PTX needs" if code.kind == "ptx" else "it needs"
        return "{} CUDA {}.{}{}, and the driver supports {}.{}".format(what, *needed, driver, *driver_cuda)
    doubtful = [code.sm for code in support.codes if container_fit([code], gpu) == Fit.DOUBTFUL]
    if doubtful:
        return (
            f"reports conflict on whether {dotted(gpu)} runs its code; to force it, pass --gpu {dotted(max(doubtful))}"
        )
    return f"it does not run on {dotted(gpu)}; it has {', '.join(map(str, support.codes)) or 'no code for a GPU'}"
