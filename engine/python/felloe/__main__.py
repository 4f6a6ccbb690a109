"""`python -m felloe` lists the devices, `check` tests them, and `run` runs a model."""

import argparse
import io
import json
import sys
import warnings
from pathlib import Path

import felloe
from felloe import _npy
from felloe._check import run as _check
from felloe._devices import unavailable
from felloe._registry import kind_of


def _list_devices() -> int:
    sections = {
        "Devices, best first:": [(device.name, device.description) for device in felloe.devices()],
        "Unavailable:": unavailable(),
    }
    width = max(len(name) for rows in sections.values() for name, _ in rows)
    print(f"felloe {felloe.__version__}")
    for heading, rows in sections.items():
        if rows:
            print(f"\n{heading}")
        for name, text in rows:
            print(f"  {name:<{width}}  {text}")
    return 0


def _named(name: str) -> list[felloe.Device]:
    best = felloe.device(name)
    if best.name == name or ":" in name:
        return [best]
    return [device for device in felloe.devices() if kind_of(device.name) == name]


def _check_devices(names: list[str]) -> int:
    chosen = [] if names else felloe.devices()
    failed = False
    for name in names:
        try:
            chosen += _named(name)
        except felloe.DeviceError as error:
            print(error, file=sys.stderr)
            failed = True
    calls = 2 * len(_check.CASES) + len(_check.FORWARD_CASES)
    for device in dict.fromkeys(chosen):
        # Flushed first, so that a driver that crashes is named.
        print(f"{device.name} ({device.description}): ", end="", flush=True)
        lacking: list[str] = []
        faults = list(_check.faults(device, lacking))
        made = calls - len(lacking)
        notes = [f"not checked, as its plug-in lacks them: {', '.join(dict.fromkeys(lacking))}"] if lacking else []
        verdict = f"FAILED {len(faults)} of {made} checks" if faults else f"passed {made} checks"
        print(verdict, *faults, *notes, sep="\n  ")
        failed |= bool(faults)
    if not names:
        for name, reason in unavailable():
            print(f"{name} was not checked: {reason}")
    return int(failed)


def _run_model(path: Path, files: list[Path], device: str | None) -> int:
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    try:
        model = felloe.load_onnx(path)
        if len(files) != len(model.inputs):
            wanted = ", ".join(model.inputs) or "none"
            raise felloe.ArgumentError(f"give one .npy file for each of the model's inputs, in this order: {wanted}")
        outputs = model.run(dict(zip(model.inputs, map(_npy.read, files), strict=True)), device)
        print(json.dumps({name: value.tolist() for name, value in outputs.items()}))
    except felloe.FelloeError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


def _main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m felloe", description="List felloe's devices, and why any is unavailable."
    )
    summary = "run every operation, forward and backward, and compare it with a reference"
    commands = parser.add_subparsers(dest="command")
    check = commands.add_parser("check", help=summary, description=summary)
    check.add_argument("devices", nargs="*", metavar="DEVICE", help="a name like cuda:1, or a kind; by default, all")
    summary = "run an ONNX model, and print its outputs as JSON"
    run = commands.add_parser("run", help=summary, description=summary)
    run.add_argument("model", type=Path, metavar="MODEL", help="an .onnx file")
    run.add_argument("inputs", nargs="*", type=Path, metavar="INPUT.npy", help="one for each of its inputs, in order")
    run.add_argument("--device", help="a name like cuda:1, or a kind; by default, the best")
    arguments = parser.parse_args()
    # Reasons hold paths, which the output's encoding may lack.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if arguments.command == "run":
        return _run_model(arguments.model, arguments.inputs, arguments.device)
    return _check_devices(arguments.devices) if arguments.command else _list_devices()


if __name__ == "__main__":
    sys.exit(_main())
