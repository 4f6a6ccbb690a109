"""`python -m felloe` lists the devices, and `python -m felloe check` tests them."""

import argparse
import io
import sys

import felloe
from felloe import _check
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
    calls = 2 * len(_check.CASES)
    for device in dict.fromkeys(chosen):
        # Flushed first, so that a driver that crashes is named.
        print(f"{device.name} ({device.description}): ", end="", flush=True)
        faults = list(_check.faults(device))
        print(f"FAILED {len(faults)} of {calls} checks" if faults else f"passed {calls} checks", *faults, sep="\n  ")
        failed |= bool(faults)
    if not names:
        for name, reason in unavailable():
            print(f"{name} was not checked: {reason}")
    return int(failed)


def _main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m felloe", description="List felloe's devices, and why any is unavailable."
    )
    summary = "run every operation, forward and backward, and compare it with a reference"
    check = parser.add_subparsers(dest="command").add_parser("check", help=summary, description=summary)
    check.add_argument("devices", nargs="*", metavar="DEVICE", help="a name like cuda:1, or a kind; by default, all")
    arguments = parser.parse_args()
    # Reasons hold paths, which the output's encoding may lack.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    return _check_devices(arguments.devices) if arguments.command else _list_devices()


if __name__ == "__main__":
    sys.exit(_main())
