"""What wheelyard asks of Conan, here or inside cibuildwheel's build. Python 3.10's standard library only."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

# Runs Conan with these arguments, in this folder, and raises if it fails.
RunConan = Callable[[Sequence[str | Path], Path], object]


class Package(TypedDict):
    """Plain JSON, so that it can leave a container."""

    name: str
    version: str
    revision: str
    licenses: list[str]
    folder: str
    includedirs: list[str]
    libdirs: list[str]
    bindirs: list[str]


def set_up_home(conan: RunConan, home: Path, recipes: Iterable[Path]) -> None:
    """It has these recipes and no remote, and asks no questions."""
    (home / "remotes.json").write_text('{"remotes": []}')
    (home / "global.conf").write_text("core:non_interactive=True\n")
    for recipe in recipes:
        conan(["export", "--no-remote", recipe], home)


def add_remotes(conan: RunConan, remotes: Mapping[str, str], project: Path) -> None:
    """A remote may be a folder, named from the project's."""
    for name, location in remotes.items():
        conan(["remote", "add", "--force", name, location], project)


def install_arguments(
    requires: Iterable[str], *, options: Iterable[str], remotes: Iterable[str], settings: Iterable[str] = ()
) -> list[str]:
    return [
        *([f"--remote={name}" for name in remotes] or ["--no-remote"]),
        *(f"--settings={setting}" for setting in settings),
        *(f"--requires={reference}" for reference in requires),
        *(f"--options={option}" for option in options),
    ]


def install(conan: RunConan, arguments: Iterable[str], folder: Path, *, cwd: Path) -> None:
    """`folder` gets the packages' graph, and their CMake and pkg-config files. A conan.lock in `cwd` applies."""
    generators = ("--generator=CMakeDeps", "--generator=PkgConfigDeps", f"--output-folder={folder}")
    graph = ("--format=json", f"--out-file={folder / 'graph.json'}")
    conan(["install", "--build=missing", *arguments, *generators, *graph], cwd)


def installed_packages(folder: Path) -> Iterator[Package]:
    """Those for the target, without the build tools."""
    for node in json.loads((folder / "graph.json").read_bytes())["graph"]["nodes"].values():
        if node["context"] == "host" and node["package_folder"]:
            licenses = node["license"] or []
            yield Package(
                name=node["name"],
                version=node["version"],
                revision=node["rrev"],
                licenses=[licenses] if isinstance(licenses, str) else licenses,
                folder=node["package_folder"],
                includedirs=_folders(node, "includedirs"),
                libdirs=_folders(node, "libdirs"),
                bindirs=_folders(node, "bindirs"),
            )


def _folders(node: Mapping[str, Any], kind: str) -> list[str]:
    return [folder for component in node["cpp_info"].values() for folder in component[kind] or ()]
