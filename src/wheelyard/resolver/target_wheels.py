"""Downloading wheels for another platform. uv resolves, as pip would read markers for the machine that it runs on."""

from __future__ import annotations

import importlib.util
import re
import sys
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

from wheelyard.cache import fingerprint
from wheelyard.errors import CheckFailedError, MissingPrerequisiteError
from wheelyard.platforms.interpreter import (
    Interpreter,
)
from wheelyard.platforms.systems import MACOS
from wheelyard.platforms.targets import Target
from wheelyard.process import Command, CommandFailedError
from wheelyard.resolver.clients.uv import JobUv, describe_requirements
from wheelyard.workspace import Workspace

_OLD_MANYLINUX_NAMES = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}
# uv resolves for a newer macOS than the targets' tags name, so pip must take what it chose.
_NEWER_MACOS = (12, 13, 14)


class NoWheelsError(CheckFailedError):
    """No set of wheels meets the requirements on this target and Python."""


def require_downloaders() -> None:
    if sys.platform != "linux":
        raise MissingPrerequisiteError("Downloading wheels for a target works only on Linux.")
    if missing := [name for name in ("pip", "uv") if not importlib.util.find_spec(name)]:
        raise MissingPrerequisiteError(
            f"Downloading wheels for a target needs {' and '.join(missing)}.",
            f"In wheelyard's environment, install: {' '.join(missing)}",
        )


def download_wheels(
    workspace: Workspace,
    requirements: Sequence[str],
    target: Target,
    python: Interpreter,
    *,
    leave_out: Collection[str] = (),
    at_hand: Iterable[Path] = (),
) -> list[Path]:
    """The wheels of `requirements` and of all that they need, on the target's Python `python`.

    The files are in the cache: copy them. Projects named in `leave_out` are resolved and not fetched. A pure wheel
    in `at_hand`, from an earlier call, is not fetched again. Raises NoWheelsError if nothing fits.
    """
    pure = {tag for tag in python.tags(["any"]) if tag.abi == "none"}
    reusable = {}
    for path in at_hand:
        name, version, _build, tags = parse_wheel_filename(path.name)
        if tags & pure:
            reusable[f"{name}=={version}"] = path
    pins = resolve_pins(workspace, requirements, target, python, leave_out)
    wheels = [reusable[pin] for pin in pins if pin in reusable]
    if lacking := {pin: hashes for pin, hashes in pins.items() if pin not in reusable}:
        wheels += _download(workspace, lacking, target, python)
    return sorted(wheels, key=lambda path: path.name)


def platform_tags(target: Target) -> list[str]:
    """For pip's `--platform`, best first. pip expands macOS tags by itself, and not manylinux tags."""
    if target.system == MACOS:
        return [target.platform_tag, *(f"macosx_{major}_0_{target.machine}" for major in _NEWER_MACOS)]
    glibc = re.match(r"manylinux_2_(\d+)_", target.platform_tag)
    if not glibc:
        return [target.platform_tag]
    names = (
        name
        for minor in range(int(glibc[1]), 4, -1)
        for name in (f"manylinux_2_{minor}", _OLD_MANYLINUX_NAMES.get(minor))
    )
    return [f"{name}_{target.machine}" for name in names if name]


def resolve_pins(
    workspace: Workspace, requirements: Sequence[str], target: Target, python: Interpreter, leave_out: Collection[str]
) -> dict[str, str]:
    """Each pinned requirement, and its `--hash` options."""
    wanted, resolved = workspace.root / "wanted.in", workspace.root / "resolved.txt"
    wanted.write_text("\n".join(requirements), encoding="utf-8")
    # uv would prefer the versions that it finds there.
    resolved.unlink(missing_ok=True)
    # Where uv does not know the platform, it resolves for all, and the markers that it leaves are read here.
    platform = ["--python-platform", target.uv_platform] if target.uv_platform else ["--universal"]
    options = ["--only-binary=:all:", "--generate-hashes", "--no-header", "--no-annotate", "--quiet"]
    options += [f"--no-emit-package={name}" for name in leave_out]
    interpreter = ["--python", sys.executable, "--python-version", python.version]
    try:
        uv = JobUv(workspace, describe_requirements(requirements))
        uv.run(["pip", "compile"], [*interpreter, *platform, *options, "--output-file", resolved.name, wanted.name])
    except CommandFailedError as error:
        if "No solution found" not in error.output:
            raise
        raise _no_wheels(target, python, error.output) from error
    pins = {}
    for line in resolved.read_text(encoding="utf-8").replace("\\\n", "").splitlines():
        text, option, hashes = line.partition("--hash")
        if text.strip() and not text.lstrip().startswith(("#", "-")):
            pin = Requirement(text.strip())
            if not pin.marker or pin.marker.evaluate(target.markers | python.markers):
                version = f" @ {pin.url}" if pin.url else str(pin.specifier)
                pins[canonicalize_name(pin.name) + version] = " ".join((option + hashes).split())
    return pins


def _download(workspace: Workspace, pins: dict[str, str], target: Target, python: Interpreter) -> list[Path]:
    platforms = platform_tags(target)

    def fill(folder: Path) -> None:
        listing = workspace.root / "pins.txt"
        listing.write_text("".join(f"{pin} {hashes}\n" for pin, hashes in pins.items()), encoding="utf-8")
        pip: Command = [sys.executable, "-I", "-m", "pip", "download", "--disable-pip-version-check", "--no-input"]
        options = ["--no-cache-dir", "--no-deps", "--only-binary=:all:", "--progress-bar=off"]
        machine = [
            "--implementation=cp",
            f"--python-version={python.version}",
            *(f"--platform={tag}" for tag in platforms),
        ]
        try:
            workspace.run([*pip, *options, *machine, "--dest", folder, "--requirement", listing])
        except CommandFailedError as error:
            # pip says the same when it cannot reach the index, but then it has tried again first.
            if "No matching distribution" not in error.output or "Retrying" in error.output:
                raise
            raise _no_wheels(target, python, error.output.strip().splitlines()[-1]) from error

    # The hashes are in the name, so other bytes under the same version are fetched again.
    entry = f"target-wheels/{fingerprint(pins, platforms, str(python))}"
    names = ", ".join(pin.partition(" @ ")[0] for pin in pins)
    return list(workspace.downloaded(entry, f"wheels for {target.name} ({names})", fill).glob("*.whl"))


def _no_wheels(target: Target, python: Interpreter, output: str) -> NoWheelsError:
    detail = "".join(f"\n  {line.strip()}" for line in output.splitlines() if line.strip())
    return NoWheelsError(
        f"No wheels meet the requirements on {target.name} with Python {python}:{detail}",
        "Loosen the requirement, give it a marker that leaves this target out, or put its wheel on your index.",
    )
