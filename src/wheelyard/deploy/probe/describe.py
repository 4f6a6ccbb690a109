"""The machine that a command is about: this one, one that a profile describes, or one that options describe."""

from __future__ import annotations

import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from packaging.markers import default_environment

from wheelyard.deploy.probe.script import probe_script
from wheelyard.deploy.probe.standalone.main import probe
from wheelyard.errors import BadInputError
from wheelyard.files import read_text
from wheelyard.gpu.arch import dotted, parse_arch, parse_gpu_sets
from wheelyard.gpu.compatibility import DRIVER_BRANCHES, cuda_of_driver
from wheelyard.platforms.interpreter import Interpreter, find_pythons
from wheelyard.platforms.machine import FORMAT_VERSION, Driver, Gpu, Machine, oldest_machine, with_python
from wheelyard.platforms.targets import find_target, require_one_cpu
from wheelyard.records import decode
from wheelyard.report import parse_versioned_json

_EXACT_PYTHON = re.compile(r"(3\.\d+)\.\d+")
_PROBE_AGAIN = "Make the profile again with `wheelyard probe`, or with the script from `wheelyard probe --script`."


def describe_machine(
    *,
    profile: str | Path | None = None,
    target: str | None = None,
    python_version: str | None = None,
    gpu: str | None = None,
    driver: str | None = None,
    python: Path | None = None,
) -> Machine:
    """With no `profile` or `target` it is this machine, as the program `python` or the running Python sees it.

    `gpu` (like "8.6,12.0" or "none") and `driver` (like "580") override the rest. A `target` has no GPU of its own.
    """
    if profile is not None and (target is not None or python_version is not None):
        raise BadInputError("A profile names its own platform and Python.", "Leave out --target and --python-version.")
    gpus = None if gpu is None else _parse_gpus(str(gpu))
    given_driver = None if driver is None else _parse_driver(str(driver))
    if profile is not None:
        machine = _parse_profile(read_text(Path(profile)), str(profile))
    elif target is not None:
        known_target = find_target(target)
        require_one_cpu(known_target, "a Mac has one CPU, and what it needs depends on which")
        machine = oldest_machine(known_target, _one_python(python_version or "{}.{}".format(*sys.version_info)))
    else:
        # With `--gpu none` a driver that hangs is never asked.
        machine = _of_this_machine(python, with_gpus=gpus is None or bool(gpus and not given_driver))
        if python_version is not None:
            platforms = (tag.rpartition("-")[2] for tag in machine.tags if not tag.endswith("-any"))
            machine = with_python(machine, _one_python(python_version), platforms)
    if exact := _EXACT_PYTHON.fullmatch((python_version or "").strip()):
        full = dict.fromkeys(("implementation_version", "python_full_version"), exact[0])
        machine = replace(machine, markers={**machine.markers, **full})
    if gpus is not None:
        machine = replace(machine, gpus=gpus, gpu_problem=None)
    return replace(machine, driver=given_driver) if given_driver else machine


def _parse_gpus(text: str) -> tuple[Gpu, ...]:
    if text.strip().lower() == "none":
        return ()
    try:
        numbers = {number for each in parse_gpu_sets([text]) for number in each.gpus}
    except BadInputError as error:
        if error.cause.startswith("No GPU has"):
            raise
        raise BadInputError(error.cause, "Give --gpu compute capabilities, like 8.6,12.0, or `none`.") from error
    return tuple(Gpu(capability=dotted(number)) for number in sorted(numbers))


def _parse_driver(text: str) -> Driver:
    match = re.fullmatch(r"[rv]?((\d{3,4})(?:\.\d+){0,2})", text.strip().lower())
    oldest = min(DRIVER_BRANCHES.values())
    if not match or int(match[2]) < oldest:
        raise BadInputError(
            f"{text!r} is not the version of an NVIDIA driver, {oldest} or later.",
            "Give what nvidia-smi calls Driver Version, like 580 or 535.104.05, and not its CUDA Version.",
        )
    cuda = cuda_of_driver(int(match[2]))
    return Driver(version=match[1], cuda="{}.{}".format(*cuda) if cuda else None)


def _parse_profile(text: str, where: str) -> Machine:
    try:
        data = parse_versioned_json(text, where, "profile", FORMAT_VERSION)
    except BadInputError as error:
        raise BadInputError(error.cause, error.mend or _PROBE_AGAIN) from error
    return _checked(data, where)


def _checked(data: object, where: str) -> Machine:
    machine = decode(Machine, data, where)
    if not machine.tags or not all(re.fullmatch(r"\w+-\w+-\w+", tag) for tag in machine.tags):
        raise BadInputError(f"{where}.tags must list wheel tags, like py3-none-any.", _PROBE_AGAIN)
    if lacking := sorted(default_environment().keys() - machine.markers.keys()):
        raise BadInputError(f"{where}.markers lacks {', '.join(lacking)}.", _PROBE_AGAIN)
    for name, pattern in (("python_version", r"3\.\d+"), ("python_full_version", r"3\.\d+\.\d+((a|b|rc)\d+)?\+?")):
        if not re.fullmatch(pattern, machine.markers[name]):
            raise BadInputError(f"{where}.markers.{name} cannot be {machine.markers[name]!r}.", _PROBE_AGAIN)
    try:
        gpus = tuple(replace(gpu, capability=dotted(parse_arch(gpu.capability).sm)) for gpu in machine.gpus)
        driver = machine.driver
        if driver and driver.version and not driver.cuda:
            driver = _parse_driver(driver.version)
    except BadInputError as error:
        raise BadInputError(f"{where}: {error.cause}", _PROBE_AGAIN) from error
    if driver and driver.cuda and not re.fullmatch(r"\d+\.\d+", driver.cuda):
        raise BadInputError(f"{where}.driver.cuda must be like 13.0, not {driver.cuda!r}.", _PROBE_AGAIN)
    return replace(machine, gpus=gpus, driver=driver)


def _of_this_machine(python: Path | None, *, with_gpus: bool) -> Machine:
    if python is None:
        return _checked(probe(with_gpus=with_gpus), "this machine")
    command = [str(python), "-I", "-", *([] if with_gpus else ["--no-gpus"])]
    mend = "Name a Python program, 3.8 or later."
    try:
        answer = subprocess.run(command, input=probe_script().encode(), capture_output=True, check=False)
    except OSError as error:
        raise BadInputError(f"Cannot run {python}: {error.strerror}.", mend) from error
    # A .pth file may print something first.
    _, start, rest = answer.stdout.decode(errors="replace").replace("\r", "").rpartition('{\n  "format_version"')
    if answer.returncode or not start:
        last = answer.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise BadInputError(f"{python} could not describe itself: {last or 'it printed no profile'}", mend)
    return _parse_profile(start + rest, str(python))


def _one_python(text: str) -> Interpreter:
    exact = _EXACT_PYTHON.fullmatch(text.strip())
    versions = find_pythons([exact[1] if exact else text])
    if len(versions) != 1:
        raise BadInputError(f"A machine has one Python version, not {text!r}.", "Give one, like 3.11.")
    return versions[0]
