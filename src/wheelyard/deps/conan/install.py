"""Conan 2 in a private home, with profiles made from the target and no remote but the user's."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from wheelyard.cache import OfflineError, fingerprint
from wheelyard.cache.contents import damage_to_conan
from wheelyard.cache.store import DamagedCacheError
from wheelyard.config import ConanConfig
from wheelyard.deps.package import NativeDependencies, NativePackage
from wheelyard.errors import BadInputError
from wheelyard.files import write_text
from wheelyard.installation import packaged_folder
from wheelyard.platforms.targets import BUILD_MACHINE, Target
from wheelyard.process import Command, CommandFailedError
from wheelyard.project.sources.listing import files_sha256, plain_files
from wheelyard.toolchain.compilers.model import Toolchain
from wheelyard.toolchain.compilers.provision import provision_toolchain
from wheelyard.workspace import Workspace

CONAN = (sys.executable, "-I", "-m", "conans.conan")


def bundled_recipes() -> list[Path]:
    return [packaged_folder("recipes") / "openblas"]


def recipes_for(config: ConanConfig, project: Path) -> list[Path]:
    return bundled_recipes() + [recipe for name in config.recipes for recipe in _recipes_in(project / name)]


def install_dependencies(
    workspace: Workspace, toolchain: Toolchain, config: ConanConfig, project: Path
) -> NativeDependencies:
    """Conan takes seconds to start, so its answer is kept for as long as its inputs stay the same."""
    if not config.requires:
        return NativeDependencies()
    recipes = recipes_for(config, project)
    contents = [files_sha256(recipe, plain_files(recipe)) for recipe in recipes]
    key = fingerprint(config.requires, config.options, config.remotes, contents, toolchain.folder, _own_source())

    def fill(folder: Path) -> None:
        with conan_home(workspace, toolchain, recipes) as env:
            for name, location in config.remotes.items():
                workspace.run([*CONAN, "remote", "add", "--force", name, location], env=env, cwd=project)
            remotes = [] if workspace.cache.offline else [f"--remote={name}" for name in config.remotes]
            install: Command = [
                *(*CONAN, "install", "--build=missing", *(remotes or ["--no-remote"])),
                *(f"--requires={reference}" for reference in config.requires),
                *(f"--options={option}" for option in config.options),
                *("--generator=CMakeDeps", "--generator=PkgConfigDeps", "--output-folder", folder),
                *("--format=json", "--out-file", folder / "graph.json"),
            ]
            try:
                workspace.run(install, env=env, cwd=folder)
            except CommandFailedError as error:
                if workspace.cache.offline and "No matching distribution" in error.output:
                    raise _lacking(toolchain.target, config) from error
                if "not resolved" in error.output:
                    error.mend = "Name its recipe's folder in tool.wheelyard.conan.recipes, or a remote in .remotes."
                raise

    # A build might do without a missing header or licence, and not say so.
    if damage := damage_to_conan(workspace.cache.folder("conan")):
        raise DamagedCacheError("conan", damage)
    folder = workspace.cached(f"conan/installs/{toolchain.target.name}-{key}", fill)
    return NativeDependencies(packages=tuple(_read_graph(folder / "graph.json")), generators=folder)


def require_cached_dependencies(workspace: Workspace, target: Target, config: ConanConfig) -> None:
    """A quick look, before the toolchain exists. The user's own recipes may need no download."""
    installed = any(workspace.cache.root.glob(f"conan/installs/{target.name}-*"))
    if config.requires and not config.recipes and not installed:
        raise _lacking(target, config)


def _lacking(target: Target, config: ConanConfig) -> OfflineError:
    return OfflineError(f"Conan's {', '.join(config.requires)} for {target.name}")


@contextmanager
def conan_home(
    workspace: Workspace, toolchain: Toolchain, recipes: Sequence[Path], *, emulator: Path | None = None
) -> Iterator[dict[str, str]]:
    """The environment in which Conan builds for the target. Conan's home bears only one user at a time."""
    home = workspace.cache.folder("conan/home")
    build_toolchain = provision_toolchain(workspace, BUILD_MACHINE)
    env = {
        **toolchain.environment(workspace),
        "CONAN_HOME": str(home),
        "CONAN_DEFAULT_PROFILE": str(_write_profile(workspace, "host", toolchain, emulator)),
        "CONAN_DEFAULT_BUILD_PROFILE": str(_write_profile(workspace, "build", build_toolchain, None)),
    }
    # The profiles choose these, apart for the target's packages and for build tools.
    for name in ("CC", "CXX", "CMAKE_TOOLCHAIN_FILE"):
        del env[name]
    env["PATH"] += os.pathsep + str(build_toolchain.search_path[0])
    if workspace.cache.offline:
        env["PIP_NO_INDEX"] = "1"
    with workspace.lock("conan"):
        write_text(home / "remotes.json", '{"remotes": []}')
        write_text(home / "global.conf", "core:non_interactive=True\n")
        for recipe in recipes:
            workspace.run([*CONAN, "export", "--no-remote", recipe], env=env)
        yield env


def _own_source() -> str:
    return Path(__file__).read_text()


def _recipes_in(folder: Path) -> list[Path]:
    recipes = [path.parent for path in [*folder.glob("conanfile.py")] or sorted(folder.glob("*/conanfile.py"))]
    if not recipes:
        raise BadInputError(
            f"tool.wheelyard.conan.recipes names {folder}, which has no conanfile.py.",
            "Name a recipe's folder, or a folder of such folders.",
        )
    return [recipe.resolve() for recipe in recipes]


def _write_profile(workspace: Workspace, name: str, toolchain: Toolchain, emulator: Path | None) -> Path:
    target, identity = toolchain.target, toolchain.compiler.identity
    conf = {
        "tools.build:compiler_executables": {
            "c": toolchain.program("cc"),
            "cpp": toolchain.program("c++"),
        },
        "tools.cmake.cmaketoolchain:generator": "Ninja",
        "tools.cmake.cmaketoolchain:user_toolchain": [str(toolchain.cmake_toolchain_file)],
        **({"user.wheelyard:emulator": str(emulator)} if emulator else {}),
    }
    lines = [
        "{% raw %}[settings]",
        *target.conan_settings,
        "build_type=Release",
        f"compiler={identity.family}",
        f"compiler.version={identity.version}",
        f"compiler.libcxx={identity.cxx_library}",
        "compiler.cppstd=gnu17",
        "[conf]",
        # Conan evaluates lists and dicts, but would keep the quotes of a string.
        *(f"{key}={value}" for key, value in conf.items()),
        "{% endraw %}",
    ]
    path = workspace.root / f"{name}.profile"
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


def _read_graph(path: Path) -> Iterator[NativePackage]:
    for node in json.loads(path.read_text(encoding="utf-8"))["graph"]["nodes"].values():
        if node["context"] != "host" or not node["package_folder"]:
            continue
        folders = {
            kind: tuple(Path(folder) for part in node["cpp_info"].values() for folder in part[kind] or ())
            for kind in ("libdirs", "bindirs", "includedirs")
        }
        yield replace(
            conan_package(node, Path(node["package_folder"])),
            # DLLs live with the programs.
            library_folders=tuple(filter(Path.is_dir, folders["libdirs"] + folders["bindirs"])),
            include_folders=folders["includedirs"],
        )


def conan_package(node: Mapping[str, Any], prefix: Path) -> NativePackage:
    """From a node of Conan's graph."""
    licenses = node["license"] or ()
    return NativePackage(
        origin="conan",
        name=node["name"],
        version=node["version"],
        qualifiers={"rrev": node["rrev"]},
        reference=f"{node['name']}/{node['version']}#{node['rrev']}",
        licenses=(licenses,) if isinstance(licenses, str) else tuple(licenses),
        prefix=prefix,
    )
