"""The target's copies of build requirements that ship headers or libraries, as NumPy does."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from importlib.metadata import Distribution
from pathlib import Path

from packaging.version import Version

from wheelyard.builders.backend.installed import distributions_in, is_nvidias, paths_of, site_packages_of
from wheelyard.cache import fingerprint
from wheelyard.errors import CheckFailedError
from wheelyard.platforms.interpreter import Interpreter, find_python
from wheelyard.platforms.machine import newer_macos_platforms, oldest_platforms
from wheelyard.platforms.systems import LINUX
from wheelyard.platforms.targets import BUILD_MACHINE, Target, find_target
from wheelyard.resolver.clients import pip
from wheelyard.resolver.clients.uv import ForeignFolder, JobUv
from wheelyard.resolver.requirements import name_required_by
from wheelyard.workspace import Workspace


def target_copies(
    workspace: Workspace, build_python: Path, target: Target, requirements: Collection[str]
) -> dict[Path, Path | str]:
    """For each such package's folder, the folder of the target's copy; or "", if it has no wheel for the target.

    The compiler then takes the build machine's headers, and refuses its libraries.
    """
    if target == BUILD_MACHINE:
        return {}
    site_packages, asked_for = site_packages_of(build_python), set(map(name_required_by, requirements))
    pins: dict[str, list[str]] = {}
    for name, distribution, folders in _native_packages(site_packages):
        # Gigabytes of them come with PyTorch. A CUDA variant's toolkit has the target's.
        for folder in folders if name in asked_for or not is_nvidias(name) else ():
            pins.setdefault(folder, []).append(_pin(distribution, requirements))
    version = find_python(site_packages.parent.name)
    copies = {group: _fetch(workspace, group, target, version) for group in dict.fromkeys(map(tuple, pins.values()))}
    places = {folder: copies[tuple(group)] / folder for folder, group in pins.items()}
    return {site_packages / folder: place if place.is_dir() else "" for folder, place in places.items()}


def nvidia_folders(workspace: Workspace, build_python: Path, target: Target, cuda_major: int) -> list[Path]:
    """Those like nvidia/cu13 that the build requirements have brought, as the target has them."""
    folder = site_packages_of(build_python)
    wanted = [
        (distribution, paths)
        for name, distribution, _ in (_native_packages(folder) if target.system == LINUX else ())
        if is_nvidias(name, cuda_major) and (paths := paths_of(distribution))
    ]
    if wanted and target != BUILD_MACHINE:
        # By uv, as the tests then take the same files from its cache.
        python = find_python(folder.parent.name.removeprefix("python"))
        copy = ForeignFolder(workspace.folder("cuda-requirements"), target, python)
        pins = [_pin(distribution, ()) for distribution, _ in wanted]
        JobUv(workspace, f"NVIDIA's libraries for {target.name}").install(build_python, pins, folder=copy, no_deps=True)
        folder = copy.path
    names = {path.split("/")[1] for _, paths in wanted for path in paths if path.startswith("nvidia/")}
    return [folder / "nvidia" / name for name in sorted(names)]


def _pin(distribution: Distribution, requirements: Collection[str]) -> str:
    """A local version, like +cpu, may be this machine's alone, unless it was asked for."""
    version = Version(distribution.version)
    is_asked_for = any(f"+{version.local}" in text for text in requirements)
    return f"{distribution.name}=={distribution.version if is_asked_for or not version.local else version.public}"


def _native_packages(site_packages: Path) -> Iterator[tuple[str, Distribution, list[str]]]:
    for name, distribution in distributions_in(site_packages).items():
        if "-none-any" not in (distribution.read_text("WHEEL") or ""):
            tops = {path.partition("/")[0] for path in paths_of(distribution) if _is_for_compilers(path)}
            if folders := sorted(tops - {".."}):
                yield name, distribution, folders


def _is_for_compilers(path: str) -> bool:
    top, *folders, name = path.split("/") if "/" in path else ("", "")
    is_library = name.startswith("lib") and (name.endswith((".a", ".so")) or ".so." in name)
    return (is_library and not top.endswith(".libs")) or ("include" in folders and name.endswith((".h", ".hpp")))


def _fetch(workspace: Workspace, pins: tuple[str, ...], target: Target, version: Interpreter) -> Path:
    """Packages that share a folder come together. An empty folder stands for "no wheel"."""

    def fill(folder: Path) -> None:
        # At the default floor, as few have a wheel for an older one. The audit checks what is linked from them.
        platforms = [*oldest_platforms(find_target(target.name)), *newer_macos_platforms(target)]
        pip.unpack_if_published(workspace, pins, folder, python=version, platforms=platforms)

    name, what = f"target-requirements/{fingerprint(*pins, target.name, str(version))}", ", ".join(pins)
    folder = workspace.downloaded(name, f"{what} for {target.name}", fill)
    if not any(folder.glob("*.dist-info")):
        if target.cpu.bits != BUILD_MACHINE.cpu.bits:
            workspace.cache.discard(name)
            raise CheckFailedError(
                f"The build requirement {what} has no wheel for {target.name}, and its headers for a 64-bit machine "
                "would give wrong code.",
                "Build that wheel first, and put it on your index or in pip's find-links.",
            )
        workspace.say(f"{what} has no wheel for {target.name}, so its headers are those of {BUILD_MACHINE.name}")
    return folder
