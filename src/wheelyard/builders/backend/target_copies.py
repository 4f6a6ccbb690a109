"""The target's copies of build requirements that ship headers or libraries, as NumPy does."""

from __future__ import annotations

import importlib.metadata
from collections.abc import Iterator
from pathlib import Path

from wheelyard.cache import fingerprint
from wheelyard.platforms.machine import newer_macos_platforms, oldest_platforms
from wheelyard.platforms.targets import BUILD_MACHINE, Target, find_target
from wheelyard.resolver.clients import pip
from wheelyard.workspace import Workspace


def target_copies(workspace: Workspace, build_python: Path, target: Target) -> dict[Path, Path | str]:
    """For each such package's folder, the folder of the target's copy; or "", if it has no wheel for the target.

    The compiler then takes the build machine's headers, and refuses its libraries.
    """
    if target == BUILD_MACHINE:
        return {}
    (site_packages,) = build_python.parents[1].glob("lib/*/site-packages")
    version = site_packages.parent.name.removeprefix("python")
    swaps: dict[Path, Path | str] = {}
    for pin, folders in _native_packages(site_packages):
        copy = _fetch(workspace, pin, target, version)
        swaps |= {site_packages / name: copy / name if (copy / name).is_dir() else "" for name in folders}
    return swaps


def _native_packages(site_packages: Path) -> Iterator[tuple[str, set[str]]]:
    for record in sorted(site_packages.glob("*.dist-info/RECORD")):
        if "-none-any" in record.with_name("WHEEL").read_text(encoding="utf-8"):
            continue
        paths = [line.partition(",")[0] for line in record.read_text(encoding="utf-8").splitlines()]
        if folders := {path.partition("/")[0] for path in paths if _is_for_compilers(path)} - {".."}:
            distribution = importlib.metadata.Distribution.at(record.parent)
            yield f"{distribution.name}=={distribution.version}", folders


def _is_for_compilers(path: str) -> bool:
    top, *folders, name = path.split("/") if "/" in path else ("", "")
    is_library = name.startswith("lib") and (name.endswith((".a", ".so")) or ".so." in name)
    return (is_library and not top.endswith(".libs")) or ("include" in folders and name.endswith((".h", ".hpp")))


def _fetch(workspace: Workspace, pin: str, target: Target, version: str) -> Path:
    """An empty folder stands for "no wheel"."""

    def fill(folder: Path) -> None:
        # At the default floor, as few have a wheel for an older one. The audit checks what is linked from them.
        platforms = [*oldest_platforms(find_target(target.name)), *newer_macos_platforms(target)]
        pip.unpack_if_published(workspace, pin, folder, python_version=version, platforms=platforms)

    name = f"target-requirements/{fingerprint(pin, target.name, version)}"
    folder = workspace.downloaded(name, f"{pin} for {target.name}", fill)
    if not any(folder.glob("*.dist-info")):
        workspace.say(f"{pin} has no wheel for {target.name}, so its headers are those of {BUILD_MACHINE.name}")
    return folder
