"""This machine's NVIDIA GPUs and driver. Part of the probe script: standard library only, Python 3.8 or later."""

from __future__ import annotations

import csv
import json
import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

_MASK = "CUDA_VISIBLE_DEVICES"
_STUB_LIBRARY, _NO_DEVICE = 34, 100
_WSL = "/usr/lib/wsl/lib"
_MEND_DRIVER = "Restart the machine, or install NVIDIA's driver again."
# Runs in a child, as a broken driver may hang or crash its caller. 75 and 76 are the compute capability.
_ASK_LIBRARY = """
import ctypes, json, sys
found = {"gpus": []}
def finish():
    print("\\n" + json.dumps(found), flush=True)
    sys.exit()
def call(function, *arguments):
    error = getattr(cuda, function)(*arguments)
    if error:
        name = ctypes.c_char_p()
        cuda.cuGetErrorName(error, ctypes.byref(name))
        found.update(error=error, failure="%s gave error %d %s" % (function, error, (name.value or b"").decode()))
        finish()
def number(function, *arguments):
    value = ctypes.c_int()
    call(function, ctypes.byref(value), *arguments)
    return value.value
for place in sys.argv[1:]:
    try:
        cuda = ctypes.CDLL(place)
        break
    except OSError:
        pass
else:
    finish()
version = number("cuDriverGetVersion")
found["cuda"] = "%d.%d" % (version // 1000, version % 1000 // 10)
call("cuInit", 0)
for index in range(number("cuDeviceGetCount")):
    device, name, uuid = number("cuDeviceGet", index), ctypes.create_string_buffer(256), ctypes.create_string_buffer(16)
    call("cuDeviceGetName", name, 255, device)
    call("cuDeviceGetUuid", uuid, device)
    capability = "%d.%d" % (number("cuDeviceGetAttribute", 75, device), number("cuDeviceGetAttribute", 76, device))
    found["gpus"].append({"capability": capability, "name": name.value.decode(errors="replace"), "id": uuid.raw.hex()})
finish()
"""


class _GpusUnknownError(Exception):
    """The cause and the mend."""


def _broken(symptom: str) -> _GpusUnknownError:
    symptom = re.sub(r"(GPU|MIG)-[0-9a-f-]{8,}", r"\1", " ".join(symptom.split()))[:300].rstrip(".")
    return _GpusUnknownError(f"The NVIDIA driver is broken: {symptom}. {_MEND_DRIVER}")


def find_gpus() -> dict[str, Any]:
    """The `gpus`, `driver` and `gpu_problem` of a profile."""
    try:
        found = _from_library()
        # The library also says "no device" when the kernel's module is not loaded, and nvidia-smi tells them apart.
        gpus, driver = found or _from_nvidia_smi()
    except _GpusUnknownError as error:
        return {"gpus": [], "driver": None, "gpu_problem": str(error)}
    return {"gpus": gpus, "driver": driver, "gpu_problem": None}


def _system32() -> Path:
    return Path(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32")


def _run(what: str, command: Sequence[str], env: Mapping[str, str] | None = None) -> tuple[int, str]:
    limit = os.environ.get("WHEELYARD_PROBE_TIMEOUT", "")
    seconds = int(limit) if limit.isdecimal() else 60
    # Not in the current folder, which an empty entry of LD_LIBRARY_PATH would have searched.
    folder = _system32() if os.name == "nt" else "/"
    try:
        child = subprocess.Popen(
            command, env=env, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
    except OSError as error:
        raise _GpusUnknownError(f"Cannot start {command[0]} to find the GPUs: {error.strerror}.") from error
    try:
        output = child.communicate(timeout=seconds)[0]
    except subprocess.TimeoutExpired:
        raise _broken(f"{what} gave no answer in {seconds} seconds (WHEELYARD_PROBE_TIMEOUT)") from None
    finally:
        # A child that is stuck in the kernel never ends, so the wait is short.
        child.kill()
        with suppress(subprocess.TimeoutExpired):
            child.wait(1)
    return child.returncode, output.decode(errors="replace")


def _ask_library(env: Mapping[str, str]) -> dict[str, Any]:
    places = [str(_system32() / "nvcuda.dll")] if os.name == "nt" else ["libcuda.so.1", f"{_WSL}/libcuda.so.1"]
    status, output = _run("its library", [sys.executable, "-I", "-S", "-c", _ASK_LIBRARY, *places], env)
    answers = [line for line in output.splitlines() if line.startswith('{"gpus"')]
    if not answers and "No module named '_ctypes'" in output:
        return {"gpus": []}
    if not answers:
        raise _broken(f"its library crashed with status {status}")
    answer: dict[str, Any] = json.loads(answers[-1])
    if answer.get("error") not in (None, _STUB_LIBRARY, _NO_DEVICE):
        raise _broken(answer["failure"])
    return answer


def _from_library() -> tuple[list[dict[str, Any]], dict[str, Any]] | None:
    everything = _ask_library({name: value for name, value in os.environ.items() if name != _MASK})
    # The driver reads the mask itself, so each of its forms means here what it means to a program.
    visible = _ask_library(os.environ) if _MASK in os.environ and "cuda" in everything else everything
    shown = {gpu["id"] for gpu in visible["gpus"]}
    by_id = {gpu["id"]: gpu for gpu in everything["gpus"] + visible["gpus"]}
    if not by_id:
        return None
    gpus = [
        {"capability": gpu["capability"], "name": gpu["name"], "visible": key in shown} for key, gpu in by_id.items()
    ]
    version = None
    with suppress(OSError):
        version = Path("/sys/module/nvidia/version").read_text(encoding="ascii").strip()
    return gpus, {"version": version, "cuda": everything["cuda"]}


def _find_nvidia_smi() -> str | None:
    folders = [Path(folder) for folder in os.get_exec_path()]
    if os.name == "nt":
        folders += [_system32(), Path(os.environ.get("PROGRAMFILES", ""), "NVIDIA Corporation", "NVSMI")]
    else:
        folders.append(Path(_WSL))
    name = "nvidia-smi.exe" if os.name == "nt" else "nvidia-smi"
    programs = (folder / name for folder in folders if folder.is_absolute())
    return next((str(program) for program in programs if os.access(program, os.X_OK)), None)


def _from_nvidia_smi() -> tuple[list[dict[str, Any]], dict[str, Any] | None]:
    program = _find_nvidia_smi()
    if not program:
        return [], None
    query = ["--query-gpu=uuid,compute_cap,driver_version,name", "--format=csv,noheader"]
    status, output = _run("nvidia-smi", [program, *query])
    if "No devices were found" in output:
        return [], None
    if status and "not a valid field" not in output:
        raise _broken(f"nvidia-smi says: {output}" if output.strip() else f"nvidia-smi ended with status {status}")
    lines = csv.reader(output.splitlines(), skipinitialspace=True)
    rows = [row for row in lines if len(row) >= 4 and row[0].startswith("GPU-")]
    if not rows or not all(re.fullmatch(r"\d+\.\d", row[1]) for row in rows):
        raise _GpusUnknownError(
            "The driver's library shows no GPU, and this nvidia-smi does not tell compute capabilities."
        )
    shown = _unmasked([row[0] for row in rows], alike=len({row[1] for row in rows}) == 1)
    gpus = [{"capability": row[1], "name": ", ".join(row[3:]), "visible": row[0] in shown} for row in rows]
    cuda = re.search(r"CUDA (?:UMD )?Version\s*: *(\d+\.\d+)", _run("nvidia-smi", [program])[1])
    return gpus, {"version": rows[0][2], "cuda": cuda[1] if cuda else None}


def _unmasked(uuids: Sequence[str], *, alike: bool) -> Sequence[str]:
    """Where it is not sure which GPUs the mask means, all count: a wheel for all of them is never wrong."""
    if _MASK not in os.environ:
        return uuids
    # CUDA numbers the fastest GPU first, and nvidia-smi goes by the bus.
    same_order = alike or os.environ.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"
    shown = []
    for item in map(str.strip, os.environ[_MASK].split(",")):
        is_index = item.isdecimal() and int(item) < len(uuids)
        if item.startswith("MIG-") or (is_index and not same_order):
            return uuids
        named = [uuids[int(item)]] if is_index else [uuid for uuid in uuids if item[4:] and uuid.startswith(item)]
        if len(named) != 1:
            break
        shown += named
    return shown
