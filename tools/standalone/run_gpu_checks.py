"""Run the kernels of whole, split and shrunk libraries on this machine's GPU, felloe's operations, and PyTorch's.

tools/gpu_check.py copies this file, as run.py, into the folder of the wheels. It needs the standard library alone.
Exit status: 0 passed on a GPU, 1 failed, 2 the folder is incomplete, 3 no GPU that it can use.
"""

from __future__ import annotations

import ctypes
import itertools
import json
import os
import runpy
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

FOLDER = Path(__file__).resolve().parent
COUNT = 4096
NO_KERNEL_IMAGE = 209
_LOWEST_DRIVER_API = 13000
_CAPABILITY_ATTRIBUTES = (75, 76)
_TIME_LIMIT = 120


class CannotCheckError(Exception):
    def __init__(self, message: str, status: int = 3) -> None:
        super().__init__(message)
        self.status = status


class Outcome(NamedTuple):
    # A cudaError_t, or what ended the process.
    status: int | str
    right: bool = False
    # The architecture of the entry that ran.
    entry: int = 0

    def __str__(self) -> str:
        if self.status == 0:
            return f"{'right' if self.right else 'WRONG'} numbers from {self.entry}"
        if self.status == NO_KERNEL_IMAGE:
            return "no kernel image"
        return f"CUDA error {self.status}" if isinstance(self.status, int) else self.status


def expected_numbers() -> list[int]:
    numbers, state = [], 1
    for index in range(COUNT):
        state = (state * 1664525 + 1013904223) % 2**32
        numbers.append((state * 3 + index) % 2**32)
    return numbers


def find_gpu() -> tuple[int, str]:
    """The first GPU's compute capability, and its description."""
    mend = "Run this on Linux with an NVIDIA GPU and driver 580 or newer."
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        raise CannotCheckError(f"There is no GPU: NVIDIA's driver, libcuda.so.1, does not load.\n{mend}") from None

    def call(function: str, *arguments: object) -> None:
        if status := getattr(driver, function)(*arguments):
            raise CannotCheckError(f"There is no GPU: the driver's {function} gave error {status}.\n{mend}")

    def ask(function: str, *arguments: int) -> int:
        answer = ctypes.c_int()
        call(function, ctypes.byref(answer), *arguments)
        return answer.value

    call("cuInit", 0)
    device, version = ask("cuDeviceGet", 0), ask("cuDriverGetVersion")
    cuda = f"CUDA {version // 1000}.{version % 1000 // 10}"
    if version < _LOWEST_DRIVER_API:
        raise CannotCheckError(f"The driver supports {cuda}, and the libraries need CUDA 13.0.\n{mend}")
    major, minor = (ask("cuDeviceGetAttribute", attribute, device) for attribute in _CAPABILITY_ATTRIBUTES)
    name = ctypes.create_string_buffer(256)
    call("cuDeviceGetName", name, len(name), device)
    return major * 10 + minor, f"{name.value.decode()}, compute capability {major}.{minor}, driver for {cuda}"


def launch_here(library: str, kernels: list[str]) -> dict[str, Outcome]:
    loaded, outcomes = ctypes.CDLL(library), {}
    for kernel in kernels:
        results = (ctypes.c_uint32 * (COUNT + 1))()
        status = getattr(loaded, kernel)(results)
        outcomes[kernel] = Outcome(status, results[:COUNT] == expected_numbers(), results[COUNT])
    return outcomes


def plain_environment() -> dict[str, str]:
    """A setting like CUDA_FORCE_PTX_JIT or FELLOE_LIBRARY_PATH would change which code runs."""
    kept, dropped = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"), ("CUDA_", "FELLOE_")
    env = {name: value for name, value in os.environ.items() if name in kept or not name.startswith(dropped)}
    return env | {"CUDA_CACHE_DISABLE": "1"}


def launch(wheel: Path, member: str, kernels: list[str], loading: str) -> dict[str, Outcome]:
    """In a process of its own, so that no other library's code can stand in."""
    env = plain_environment() | {"CUDA_MODULE_LOADING": loading}
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(wheel) as archive:
        command = [sys.executable, "-I", __file__, "--launch", archive.extract(member, folder), *kernels]
        try:
            result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=_TIME_LIMIT, check=False)
        except subprocess.TimeoutExpired:
            return dict.fromkeys(kernels, Outcome(f"no answer in {_TIME_LIMIT} s"))
    if result.returncode:
        last_line = result.stderr.strip().rpartition("\n")[2]
        return dict.fromkeys(kernels, Outcome(f"exit status {result.returncode} {last_line}".strip()))
    return {kernel: Outcome(*fields) for kernel, fields in json.loads(result.stdout).items()}


def agree(whole: Outcome, split: Outcome, shrunk: Outcome, *, has_code: bool) -> bool:
    """Failing alike is not enough: where the library has code for the GPU, it must give the right numbers."""
    sound = whole.status == 0 and whole.right if has_code else whole.status == NO_KERNEL_IMAGE
    return sound and whole == split == shrunk


def checks(plan: Mapping[str, Any], gpu: int) -> Iterator[tuple[bool, str]]:
    wheels = {"whole": plan["whole"], "split": plan["split"][str(gpu)], "shrunk": plan["shrunk"][str(gpu)]}
    other = next(sm for sm in plan["split"] if int(sm) // 10 != gpu // 10)
    for loading in ("LAZY", "EAGER"):
        for member, kernels in plan["libraries"].items():
            runs = {form: launch(FOLDER / wheel, member, list(kernels), loading) for form, wheel in wheels.items()}
            for kernel, gpus in kernels.items():
                passed = agree(*(run[kernel] for run in runs.values()), has_code=gpu in gpus)
                said = "; ".join(f"{form}: {run[kernel]}" for form, run in runs.items())
                yield passed, f"{loading} {member} {kernel}: {said}"
        for form in ("split", "shrunk"):
            outcome = launch(FOLDER / plan[form][other], plan["control"], ["general"], loading)["general"]
            yield outcome.status == NO_KERNEL_IMAGE, f"{loading} {plan['control']}, {form} for sm_{other}: {outcome}"


def check_felloe(wheels: list[str]) -> tuple[bool, str]:
    with tempfile.TemporaryDirectory() as folder:
        for wheel in wheels:
            with zipfile.ZipFile(FOLDER / wheel) as archive:
                archive.extractall(folder)
        # The first GPU is named too, so that another cannot pass in its place.
        command = [sys.executable, "-E", "-S", "-m", "felloe", "check", "cuda:0", "cuda"]
        env = plain_environment()
        try:
            result = subprocess.run(
                command, cwd=folder, env=env, capture_output=True, text=True, timeout=_TIME_LIMIT, check=False
            )
        except subprocess.TimeoutExpired:
            return False, f"no answer in {_TIME_LIMIT} s"
    return result.returncode == 0, (result.stdout + result.stderr).strip() or f"exit status {result.returncode}"


def felloe_checks(plan: Mapping[str, Any], gpu: int) -> Iterator[tuple[bool, str]]:
    """Each variant that has machine code for the GPU, with all its parts side by side."""
    fitting = {
        variant: parts
        for variant, parts in plan["parts"].items()
        if any(int(sm) <= gpu and int(sm) // 10 == gpu // 10 for sm in parts)
    }
    if not fitting:
        yield False, f"felloe: the folder has no part for sm_{gpu}"
    for variant, parts in fitting.items():
        passed, said = check_felloe([plan["felloe"], *parts.values()])
        yield passed, f"felloe {variant}: {said}"


def read_plan() -> Mapping[str, Any]:
    mend = "Make the folder with `python tools/gpu_check.py --prepare`, and copy all of it."
    try:
        plan: dict[str, Any] = json.loads((FOLDER / "plan.json").read_text())
    except (OSError, ValueError):
        raise CannotCheckError(f"{FOLDER} has no readable plan.json.\n{mend}", 2) from None
    parts = (part for variant in plan["parts"].values() for part in variant.values())
    extensions = plan["torch"]["extension"].values() if plan["torch"] else ()
    for wheel in (
        *extensions,
        plan["whole"],
        *plan["split"].values(),
        *plan["shrunk"].values(),
        plan["felloe"],
        *parts,
    ):
        if not zipfile.is_zipfile(FOLDER / wheel):
            raise CannotCheckError(f"{FOLDER / wheel} is missing or cut short.\n{mend}", 2)
    return plan


def main() -> int:
    if sys.argv[1:2] == ["--launch"]:
        print(json.dumps(launch_here(sys.argv[2], sys.argv[3:])))
        return 0
    try:
        plan = read_plan()
        gpu, description = find_gpu()
        if str(gpu) not in plan["split"]:
            raise CannotCheckError(f"No split is for {description}.\nUse one of: sm_{', sm_'.join(plan['split'])}.")
    except CannotCheckError as error:
        print(f"NOT RUN. {error}", file=sys.stderr)
        return error.status
    results = []
    with_torch = runpy.run_path(str(FOLDER / "torch_checks.py"))["torch_checks"]
    left_out = ""
    every = checks(plan, gpu), felloe_checks(plan, gpu), with_torch(FOLDER, plan["torch"], gpu, plain_environment())
    for passed, line in itertools.chain(*every):
        print({True: "ok  ", False: "FAIL", None: "NOT RUN."}[passed], line, flush=True)
        if passed is None:
            left_out = " PyTorch's were not run."
        else:
            results.append(passed)
    verdict = "PASSED" if all(results) else "FAILED"
    print(f"{verdict}: {sum(results)} of {len(results)} checks on {description}.{left_out}")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
