"""Running Python for a CPU for which conda-forge lacks the libraries that Python needs: Debian has them."""

from __future__ import annotations

import platform
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from wheelyard.cache import gather_lacking
from wheelyard.errors import CannotRunError
from wheelyard.platforms.interpreter import Interpreter
from wheelyard.platforms.targets import Target
from wheelyard.toolchain.fetch import debian
from wheelyard.toolchain.pythons.power8 import use_plain_mffs
from wheelyard.toolchain.pythons.provision import precompile, provision_python, pythons_of
from wheelyard.toolchain.pythons.source import PythonSource
from wheelyard.workspace import Workspace

# So that a plan needs no download. On any other release, conda-forge's Pythons run on Debian's libraries.
_PYTHON_OF_RELEASE = {"12": Interpreter(11), "13": Interpreter(13)}


def this_release() -> str | None:
    """Debian's number, which is empty for one that is not yet released. None on another system."""
    return platform.freedesktop_os_release().get("VERSION_ID", "") if debian.is_available() else None


def describe_on_debian(target: Target, acceptable: Sequence[Interpreter], release: str) -> str:
    if (own := _PYTHON_OF_RELEASE.get(release)) in acceptable:
        return f"Debian's Python {own}"
    return f"Python {pythons_of(target).choose(acceptable)}, on Debian's libraries,"


def provision_on_debian(workspace: Workspace, target: Target, acceptable: Sequence[Interpreter]) -> PythonSource:
    """Debian's own Python if it will do, as it is whole. Otherwise conda-forge's, on Debian's libraries."""
    own = _PYTHON_OF_RELEASE.get(this_release() or "")
    if own and own in acceptable:
        tree = _provision_tree(workspace, target, own)
        version = tree.versions[f"python{own}"]
        return PythonSource(
            interpreter=own,
            full_version=version,
            prefix=tree.root / "usr",
            sysroot=tree.root,
            tools={f"python ({target.name})": version, f"libc6 ({target.name})": tree.versions["libc6"]},
        )
    with gather_lacking() as attempt:
        with attempt():
            tree = _provision_tree(workspace, target, own)
        with attempt():
            python = provision_python(workspace, target, acceptable)
    return replace(python, sysroot=tree.root, tools={**python.tools, f"libc6 ({target.name})": tree.versions["libc6"]})


def _provision_tree(workspace: Workspace, target: Target, python: Interpreter | None) -> debian.Unpacked:
    def finish(root: Path) -> None:
        for folder in ("lib", "lib64"):
            # Debian 13 keeps everything under /usr, and the links to it are in a package that is not unpacked.
            if not (root / folder).exists():
                (root / folder).symlink_to(f"usr/{folder}")
        use_plain_mffs(root)
        if not python:
            return
        if not (root / f"usr/bin/python{python}").exists():
            raise CannotRunError(
                f"The python3 in this machine's apt sources is not {python}, which this Debian release has.",
                "Take the sources of other releases out of apt's list.",
            )
        precompile(workspace, root / f"usr/lib/python{python}", python)

    return debian.provision_packages(
        workspace,
        f"python3-{target.cpu.debian}-2",
        ["python3", "libstdc++6"],
        architecture=target.cpu.debian,
        what=f"Debian's Python for {target.name}",
        finish=finish,
    )
