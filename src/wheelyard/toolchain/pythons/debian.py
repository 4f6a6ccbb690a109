"""Debian's Pythons, and its libraries under conda-forge's, to test with where conda-forge has too little."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from wheelyard.cache import gather_lacking
from wheelyard.errors import CannotRunError
from wheelyard.platforms.cpus import RISCV64
from wheelyard.platforms.interpreter import Interpreter
from wheelyard.platforms.targets import Target
from wheelyard.toolchain.fetch import debian
from wheelyard.toolchain.pythons.power8 import use_plain_mffs
from wheelyard.toolchain.pythons.provision import precompile, provision_python
from wheelyard.toolchain.pythons.source import PythonSource
from wheelyard.workspace import Workspace

# So that a plan needs no download. The first release of each is the one whose `python3` it is, if there is one.
_SUITES = {11: ("bookworm",), 13: ("trixie", "forky"), 14: ("forky",), 15: ("forky",)}
_PYTHON3 = {"bookworm": Interpreter(11), "trixie": Interpreter(13)}
# What the wheels of a manylinux tag may take from the system, and Python does not bring.
_LIBRARIES = ("libstdc++6", "libatomic1")


def suites_with(python: Interpreter, target: Target) -> tuple[str, ...]:
    lacking = "bookworm" if target.cpu == RISCV64 else None
    return () if python.free_threaded else tuple(suite for suite in _SUITES.get(python.minor, ()) if suite != lacking)


def suite_with_sources(python: Interpreter) -> str | None:
    """Only a released one, whose sources no longer change."""
    return next((suite for suite, own in _PYTHON3.items() if own == python.with_gil), None)


def python3_of(suite: str) -> Interpreter | None:
    return _PYTHON3.get(suite)


def provision_debians_python(workspace: Workspace, target: Target, python: Interpreter) -> PythonSource:
    for suite in suites_with(python, target):
        try:
            tree = _provision_tree(workspace, target, python, suite)
        except debian.NotServedError as error:
            if suite == debian.own_suite():
                raise
            # A mirror may have only the machine's own release.
            lacking = error
            continue
        version = tree.versions[f"python{python}"]
        return PythonSource(
            interpreter=python,
            full_version=version,
            prefix=tree.root / "usr",
            sysroot=tree.root,
            tools={f"python ({target.name})": version, f"libc6 ({target.name})": tree.versions["libc6"]},
        )
    raise CannotRunError(lacking.cause, lacking.mend) from lacking


def provision_on_debians_libraries(workspace: Workspace, target: Target, python: Interpreter) -> PythonSource:
    """conda-forge's, which came alone."""
    with gather_lacking() as attempt:
        with attempt():
            tree = _provision_tree(workspace, target, python3_of(debian.own_suite()), debian.own_suite())
        with attempt():
            alone = provision_python(workspace, target, python)
    return replace(alone, sysroot=tree.root, tools={**alone.tools, f"libc6 ({target.name})": tree.versions["libc6"]})


def _provision_tree(workspace: Workspace, target: Target, python: Interpreter | None, suite: str) -> debian.Unpacked:
    def finish(root: Path) -> None:
        for folder in ("lib", "lib64"):
            # Debian 13 keeps everything under /usr, and the links to it are in a package that is not unpacked.
            if not (root / folder).exists() and (root / "usr" / folder).exists():
                (root / folder).symlink_to(f"usr/{folder}")
        # QEMU falls back to the machine's files, and an i386 loader would follow its list to them.
        (root / "etc").mkdir(exist_ok=True)
        (root / "etc/ld.so.cache").touch()
        use_plain_mffs(root)
        if not python:
            return
        if not (root / f"usr/bin/python{python}").exists():
            raise CannotRunError(
                f"The python3 in this machine's apt sources is not {python}, which this Debian release has.",
                "Take the sources of other releases out of apt's list.",
            )
        precompile(workspace, root / f"usr/lib/python{python}", python)

    package = "python3" if python == python3_of(suite) else f"python{python}"
    return debian.provision_packages(
        workspace,
        f"{package}-{target.cpu.debian}-2",
        [package, *_LIBRARIES],
        architecture=target.cpu.debian,
        suite=suite,
        what=f"Debian's Python {python} for {target.name}"
        if package != "python3"
        else f"Debian's Python for {target.name}",
        finish=finish,
    )
