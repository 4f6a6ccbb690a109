"""Conan 2 in a private home, with profiles made from the target and no remote but the user's."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from wheelyard.cache import OfflineError, fingerprint
from wheelyard.cache.contents import damage_to_conan
from wheelyard.cache.store import DamagedCacheError
from wheelyard.config import ConanConfig
from wheelyard.deps.conan.standalone import conan_calls
from wheelyard.deps.package import NativeDependencies
from wheelyard.errors import BadInputError
from wheelyard.installation import packaged_folder
from wheelyard.platforms.targets import BUILD_MACHINE, Target
from wheelyard.process import CommandFailedError
from wheelyard.project.sources.listing import files_sha256, plain_files
from wheelyard.toolchain.compilers.model import Toolchain
from wheelyard.toolchain.compilers.provision import provision_toolchain
from wheelyard.toolchain.package import NativePackage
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
    own_code = [Path(name).read_text() for name in (__file__, conan_calls.__file__)]
    key = fingerprint(config.requires, config.options, config.remotes, contents, toolchain.folder, own_code)

    def fill(folder: Path) -> None:
        with conan_home(workspace, toolchain, recipes) as env:
            conan = _conan_in(workspace, env)
            conan_calls.add_remotes(conan, config.remotes, project)
            remotes = () if workspace.cache.offline else config.remotes
            arguments = conan_calls.install_arguments(config.requires, options=config.options, remotes=remotes)
            try:
                conan_calls.install(conan, arguments, folder, cwd=folder)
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
    packages = tuple(map(native_package, conan_calls.installed_packages(folder)))
    return NativeDependencies(packages=packages, generators=folder)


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
    is_native = toolchain.target.name == BUILD_MACHINE.name
    build_toolchain = toolchain if is_native else provision_toolchain(workspace, BUILD_MACHINE, toolchain.compiler.name)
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
        conan_calls.set_up_home(_conan_in(workspace, env), home, recipes)
        yield env


def _conan_in(workspace: Workspace, env: Mapping[str, str]) -> conan_calls.RunConan:
    return lambda arguments, folder: workspace.run([*CONAN, *arguments], env=env, cwd=folder)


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
            "fortran": toolchain.program("fc"),
        },
        "tools.cmake.cmaketoolchain:generator": "Ninja",
        "tools.cmake.cmaketoolchain:user_toolchain": [str(toolchain.cmake_toolchain_file)],
        # Conan's settings know neither the glibc nor who set the compiler up, and no package must stand for another.
        "user.wheelyard:built_for": f"{toolchain.compiler.name or 'own'}-{target.platform_tag}",
        "tools.info.package_id:confs": ["user.wheelyard:built_for"],
        **({"user.wheelyard:emulator": str(emulator)} if emulator else {}),
    }
    lines = [
        "{% raw %}[settings]",
        *target.conan_settings,
        "build_type=Release",
        f"compiler={identity.family}",
        f"compiler.version={identity.version.partition('.')[0]}",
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


def native_package(package: conan_calls.Package) -> NativePackage:
    return NativePackage(
        origin="conan",
        name=package["name"],
        version=package["version"],
        qualifiers={"rrev": package["revision"]},
        reference=f"{package['name']}/{package['version']}#{package['revision']}",
        licenses=tuple(package["licenses"]),
        prefix=Path(package["folder"]),
        # DLLs live with the programs.
        library_folders=tuple(filter(Path.is_dir, map(Path, package["libdirs"] + package["bindirs"]))),
        include_folders=tuple(map(Path, package["includedirs"])),
    )
