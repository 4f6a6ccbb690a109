"""The `libraries` of a build, from conda-forge, in one prefix for the target."""

from __future__ import annotations

import json
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from wheelyard.cache import fingerprint
from wheelyard.cache.store import remove_tree
from wheelyard.deps.known import conda_spec
from wheelyard.deps.package import NativeDependencies
from wheelyard.errors import BadInputError, CheckFailedError
from wheelyard.platforms.floors import dotted
from wheelyard.platforms.systems import LINUX, MACOS, WINDOWS
from wheelyard.platforms.targets import Target
from wheelyard.toolchain.fetch import conda
from wheelyard.toolchain.package import NativePackage
from wheelyard.toolchain.pythons.provision import conda_subdir
from wheelyard.workspace import Workspace

# Some libraries have their prefix compiled in. This one is the same on every machine, so wheels stay reproducible.
_COMPILED_IN = "/opt/wheelyard"
# The system has these. auditwheel copies none of them, so a library that needs newer ones fails the audit.
_THE_SYSTEMS = re.compile(r"libstdcxx(-ng)?|libgcc(-ng)?|ucrt|sysroot_.*|kernel-headers_.*|_.*|tzdata|ca-certificates")
# The compiler's own must be linked in their place.
_COMPILERS_OWN = ("lib/libc++.dylib", "lib/libc++.a", "lib/libgomp.so", "lib/libgfortran.so", "lib/libquadmath.so")
# libcurl and libxml2 have builds without ICU, which is 30 MB and needs a newer libstdc++ than any tag promises.
_AVOIDED = ("icu",)
THROUGH_CONAN = "Build it from source, with a recipe in tool.wheelyard.conan: see docs/guides/native-libraries.md."


def install_libraries(workspace: Workspace, target: Target, names: Sequence[str], *, anew: bool) -> NativeDependencies:
    """The versions that were chosen first are kept, unless they are chosen `anew`."""
    if not names:
        return NativeDependencies()
    wanted = dict(map(conda_spec, names))
    pins = _choose(workspace, target, sorted(wanted), anew)
    what, name = f"{', '.join(names)} for {target.name}", f"libraries/{target.name}-{fingerprint(pins)}"

    def fill(folder: Path) -> None:
        # For a Mac, the installer would call codesign on what it edits. Repair signs each library that it copies.
        subdir = "linux-64" if target.system == MACOS else str(conda_subdir(target))
        conda.install_pins(workspace, pins, folder, subdir=subdir, what=what, final=_COMPILED_IN)
        _finish(folder, workspace.cache.root / name)

    root = workspace.downloaded(name, what, fill)
    prefix = root / "Library" if target.system == WINDOWS else root
    packages = {each: _package(root, each) for each in map(conda.package_name, pins)}
    named = {spec.partition(" ")[0] for spec in wanted}
    return NativeDependencies(
        packages=tuple(package for each, package in packages.items() if each in named),
        indirect=tuple(package for each, package in packages.items() if each not in named),
        prefixes=(prefix,),
        variables={variable: str(prefix) for known in wanted.values() if known for variable in known.prefix.split()},
    )


def require_libraries(target: Target, names: Sequence[str]) -> None:
    if names:
        for each in target.slices:
            _subdir_with_libraries(each)


def _subdir_with_libraries(target: Target) -> str:
    if subdir := conda_subdir(target):
        return subdir
    raise BadInputError(
        f"conda-forge has no libraries for {target.name}.", f"Set libraries = [] for it in an override. {THROUGH_CONAN}"
    )


def _choose(workspace: Workspace, target: Target, specs: Sequence[str], anew: bool) -> dict[str, str]:
    floor = dotted(target.floor)
    machine = {
        LINUX: {"__glibc": floor, "__linux": "4.18", "__unix": "0"},
        MACOS: {"__osx": floor, "__unix": "0"},
        WINDOWS: {"__win": "10"},
    }[target.system]
    what = f"{', '.join(specs)} for {target.platform_tag}"
    try:
        pins = conda.solve(
            workspace,
            specs,
            subdir=_subdir_with_libraries(target),
            what=what,
            machine=machine,
            avoid=_AVOIDED,
            anew=anew,
        )
    except conda.UnsolvableError as error:
        raise CheckFailedError(
            error.cause, f"Check the name. If conda-forge lacks it there: {THROUGH_CONAN}"
        ) from error
    return {file: sha256 for file, sha256 in pins.items() if not _THE_SYSTEMS.fullmatch(conda.package_name(file))}


def _finish(folder: Path, final: Path) -> None:
    for record in folder.glob("conda-meta/*.json"):
        paths = json.loads(record.read_bytes())["paths_data"]["paths"]
        links = folder / conda.RECORDS / conda.package_name(record.stem) / "libraries"
        links.mkdir()
        # GCC's runtimes install theirs, and have none among their records.
        for text in (folder / each["_path"] for each in paths if each["_path"].startswith("share/licenses/")):
            links.with_name("licenses").mkdir(exist_ok=True)
            shutil.copyfile(text, links.with_name("licenses") / text.name)
        for path in (folder / each["_path"] for each in paths):
            if re.fullmatch(r"(Library/)?(lib/|bin/)?[^/]+\.(so(\.\w+)*|dylib|dll)", str(path.relative_to(folder))):
                # Microsoft's runtimes are there twice.
                (links / path.name).unlink(missing_ok=True)
                (links / path.name).symlink_to(Path("../../..") / path.relative_to(folder))
        # pkg-config's and CMake's files, and scripts, must lead to where the prefix really is.
        for path in (folder / each["_path"] for each in paths if each.get("file_mode") == "text"):
            if path.is_file() and not path.is_symlink() and not path.name.endswith(".h"):
                path.write_bytes(path.read_bytes().replace(_COMPILED_IN.encode(), bytes(final)))
    for unwanted in (folder / name for name in _COMPILERS_OWN):
        for path in (unwanted, *folder.glob(f"{conda.RECORDS}/*/libraries/{unwanted.name}")):
            if path.is_symlink() or path.exists():
                remove_tree(path)


def _package(root: Path, name: str) -> NativePackage:
    package = conda.installed_package(root, name)
    return replace(package, library_folders=(package.prefix / "libraries",))
