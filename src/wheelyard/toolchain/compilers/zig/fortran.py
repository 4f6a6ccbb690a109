"""gfortran for Intel Macs and Windows, with its runtime. It only compiles: zig links."""

from __future__ import annotations

import shlex
import shutil
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from wheelyard.cache import fingerprint
from wheelyard.files import write_script
from wheelyard.platforms.systems import WINDOWS
from wheelyard.platforms.targets import Target
from wheelyard.process import Command
from wheelyard.toolchain.compilers.on_demand import Addition, Offer
from wheelyard.toolchain.compilers.zig.runtimes import llvm_strip, runtime_package, set_apart
from wheelyard.toolchain.fetch import conda, debian
from wheelyard.toolchain.package import NativePackage
from wheelyard.workspace import Workspace

_FOR_MACOS = "gfortran-for-osx-64"
_MODULES = "libgfortran-devel_osx-64 12.3.*"
_FOR_WINDOWS = "gfortran-mingw-w64-x86-64-posix"
# Each package's libraries. Debian's for Windows use msvcrt, where Python uses the Universal C Runtime.
_RUNTIMES: Mapping[str, Mapping[str, tuple[str, ...]]] = {
    "osx-64": {"libgfortran5": ("libgfortran.5.dylib",), "libgcc": ("libquadmath.0.dylib", "libgcc_s.1.1.dylib")},
    "win-64": {
        "libgfortran5": ("libgfortran-5.dll",),
        "libgcc": ("libquadmath-0.dll", "libgcc_s_seh-1.dll"),
        "libgomp": ("libgomp-1.dll",),
        "libwinpthread": ("libwinpthread-1.dll",),
    },
}
CONDA_ENVIRONMENTS = {
    _FOR_MACOS: [
        # It depends on Clang and Apple's tools, whose work zig does here.
        conda.Wanted("linux-64", ("gfortran_impl_osx-64 15.2.*",), alone=True),
        # The modules that come with the compiler, like omp_lib. It reads this older format too.
        conda.Wanted("linux-64", (_MODULES,), alone=True),
        conda.Wanted("linux-64", ("gmp", "isl 0.26.*", "mpc", "mpfr", "libiconv", "libzlib")),
    ],
    **{
        f"libgfortran-{subdir}": [
            conda.Wanted(subdir, tuple(name if "pthread" in name else f"{name} 15.2.*" for name in names), alone=True),
            # Only for their copies of the GPL and LGPL, which the runtimes' packages lack.
            conda.Wanted("linux-64", (_MODULES, "libiconv"), alone=True),
        ]
        for subdir, names in _RUNTIMES.items()
    },
}


def fortran_offer(target: Target) -> Offer | None:
    runtimes = _RUNTIMES.get(str(target.conda_subdir))
    if not runtimes or (target.system == WINDOWS and not debian.is_available()):
        return None
    return Offer(fetch=partial(_fetch, target=target), libraries=sum(runtimes.values(), ()))


def _fetch(workspace: Workspace, target: Target) -> Addition:
    subdir = str(target.conda_subdir)
    if target.system == WINDOWS:
        root, version = _compiler_for_windows(workspace)
        programs = root / "usr/bin"
        strip: Command = [programs / "x86_64-w64-mingw32-strip", "--strip-unneeded", "--preserve-dates"]
        gfortran, libraries = programs / "x86_64-w64-mingw32-gfortran-posix", root / "libraries"
        assembler = shlex.quote(str(programs / "x86_64-w64-mingw32-as"))
    else:
        version = conda.pinned_version(_FOR_MACOS, "gfortran_impl_osx-64")
        root = conda.provision_environment(
            workspace, _FOR_MACOS, subdir="linux-64", what=f"gfortran {version}", finish=_move_modules
        )
        strip = llvm_strip(workspace, target)
        gfortran, libraries = root / "bin/x86_64-apple-darwin13.4.0-gfortran", root / "lib"
        assembler = '"$WHEELYARD_ZIG_PROGRAM" clang --target=x86_64-apple-macos -Qunused-arguments -c -x assembler'
    finish = partial(_finish_runtimes, workspace, root, subdir, strip)
    prefix = conda.provision_environment(
        workspace, f"libgfortran-{subdir}", subdir=subdir, what="Fortran's runtime", finish=finish
    )
    start = f"LD_LIBRARY_PATH={shlex.quote(str(libraries))} exec {shlex.quote(str(gfortran))}"
    # It finds its assembler beside this script.
    scripts = {"gfortran": start + ' -B"${0%/*}" "$@"', "as": f'exec {assembler} "$@"'}

    def fill(folder: Path) -> None:
        for name, body in scripts.items():
            write_script(folder / name, body)
        (folder / "link").symlink_to(f"../../{prefix.relative_to(workspace.cache.root)}/link")

    return Addition(
        folder=workspace.cached(f"tools/gfortran-{fingerprint(scripts, prefix.name)}", fill),
        tools={"gfortran": version},
        runtimes=tuple(_with_true_licenses(runtime_package(prefix, package)) for package in _RUNTIMES[subdir]),
    )


def _with_true_licenses(package: NativePackage) -> NativePackage:
    """conda-forge gives one licence for all of a package's parts, and libquadmath has its own."""
    return replace(package, licenses=(*package.licenses, "LGPL-2.1-or-later")) if package.name == "libgcc" else package


def _move_modules(prefix: Path) -> None:
    (modules,) = prefix.glob("lib/gcc/*/*/finclude")
    own = modules.parents[1] / conda.pinned_version(_FOR_MACOS, "gfortran_impl_osx-64")
    # Meson looks for OpenMP's header with the preprocessor.
    shutil.copy(modules.rename(own / modules.name) / "omp_lib.h", own / "include")


def _compiler_for_windows(workspace: Workspace) -> tuple[Path, str]:
    def finish(root: Path) -> None:
        # The compiler runs on this machine's C library, and Debian's code for Windows must reach no link.
        (root / "libraries").mkdir()
        for name in ("gmp", "isl", "mpc", "mpfr", "z", "zstd"):
            for library in list(root.glob(f"**/x86_64-linux-gnu/lib{name}.so.*")):
                library.rename(root / "libraries" / library.name)
        for unused in [path for pattern in ("*.a", "*.dll", "lto1") for path in root.rglob(pattern)]:
            unused.unlink()

    unpacked = debian.provision_packages(
        workspace, _FOR_WINDOWS, [_FOR_WINDOWS], architecture="amd64", what="gfortran for Windows", finish=finish
    )
    return unpacked.root, unpacked.versions[_FOR_WINDOWS]


def _finish_runtimes(workspace: Workspace, compiler: Path, subdir: str, strip: Command, prefix: Path) -> None:
    is_windows = subdir.startswith("win")
    top = prefix / "Library" if is_windows else prefix
    (prefix / "link").mkdir()
    for package, names in _RUNTIMES[subdir].items():
        libraries = [top / ("bin" if is_windows else "lib") / name for name in names]
        for library in set_apart(workspace, prefix, package, libraries, strip):
            if not is_windows:
                shutil.copyfile(library, prefix / f"link/{library.name.partition('.')[0]}.dylib")
        if not (texts := runtime_package(prefix, package).prefix / "licenses").exists():
            shutil.copytree(top / "share/licenses/libgfortran", texts)
            for name in ("COPYING3", *(["COPYING.LIB"] if package == "libgcc" else [])):
                shutil.copy(conda.license_files(prefix, name)[0], texts)
    for library in top.glob("lib/*.dll.a"):
        library.rename(prefix / "link" / library.name)
    if is_windows:
        # For thread-local variables. The package has no import library for this DLL.
        (prefix / "tls.def").write_text("LIBRARY libgcc_s_seh-1.dll\nEXPORTS\n__emutls_get_address\n")
        programs = compiler / "usr/bin/x86_64-w64-mingw32-"
        command: Command = [f"{programs}dlltool", "-S", f"{programs}as", "-t", "tls", "-d", "tls.def"]
        workspace.run([*command, "-l", "link/libgcc_s.dll.a"], cwd=prefix)
    shutil.rmtree(top / "lib")
