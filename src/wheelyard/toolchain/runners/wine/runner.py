"""A real Windows CPython under Wine, in a prefix that only one job sees."""

from __future__ import annotations

import functools
import importlib.metadata
import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, cast

from wheelyard.cache import fingerprint, gather_lacking
from wheelyard.platforms.cpus import AARCH64
from wheelyard.platforms.targets import Target
from wheelyard.report import Evidence
from wheelyard.resolver.clients.uv import ForeignFolder
from wheelyard.toolchain.host import running_python
from wheelyard.toolchain.pythons.built.libraries import provision_libraries
from wheelyard.toolchain.pythons.provision import precompile
from wheelyard.toolchain.pythons.runnable import Runnable
from wheelyard.toolchain.pythons.source import PythonSource
from wheelyard.toolchain.runners.environment import TargetEnvironment, install_foreign
from wheelyard.toolchain.runners.wine.lacks import add_missing_dll
from wheelyard.toolchain.runners.wine.programs import ARM_CPU, Wine, find_wine, provision_arm_wine
from wheelyard.workspace import Workspace

if TYPE_CHECKING:
    from installer.scripts import LauncherKind

_SETTINGS = {
    "WINEARCH": "win64",
    "WINEDEBUG": "-all",
    # No offer to download Mono or Gecko, no debugger and no menu entries. NumPy crashes with Wine's own ucrtbase,
    # and pip with its wbemprox.
    "WINEDLLOVERRIDES": "mscoree,mshtml=;winedbg.exe,winemenubuilder.exe,wbemprox=d;ucrtbase=n,b",
    # Wine reads file names in the locale's encoding.
    "LC_ALL": "C.UTF-8",
    "PYTHONIOENCODING": "utf-8",
}
# Debian keeps the server off PATH, and its launcher needs this much of one.
_SYSTEM_PATH = os.pathsep.join(("/usr/bin", "/bin"))


class WineRunner:
    evidence: Evidence = "emulated"

    def __init__(
        self, workspace: Workspace, target: Target, wine: Wine, python: PythonSource, dlls: Sequence[Path] = ()
    ) -> None:
        """`dlls` are those that the Python came without."""
        self._dlls = dlls
        self.workspace = workspace
        self.python = python
        self.target = target
        self._wine = wine
        self._loader = (running_python(), "-I", "-S", Path(__file__).with_name("launcher.py"), wine.loader)
        version = workspace.run([wine.loader, "--version"], env=self._variables(workspace.root)).split("\n")[-2]
        self.description = version.replace("wine-", "Wine ")
        self.tools: Mapping[str, str] = {**python.tools, **wine.tools, "wine": self.description}
        if wine.tools:
            version = self.description = f"{self.description} under QEMU ({ARM_CPU})"
        self._template = workspace.cached(f"wine/prefix-{fingerprint(version, _SETTINGS)}", self._create_prefix)

    def install(self, requirements: Sequence[str]) -> TargetEnvironment:
        root = self.workspace.root / "environment"
        shutil.copytree(self.python.prefix, root, symlinks=True, copy_function=os.link)
        for dll in self._dlls:
            os.link(dll, root / dll.name)
        site_packages = root / "Lib/site-packages"
        folder = ForeignFolder(site_packages, self.target, self.python.interpreter)
        install_foreign(self.workspace, requirements, folder)
        precompile(self.workspace, site_packages, self.python.interpreter)
        environment = TargetEnvironment(
            python=(*self._loader, root / "python.exe"),
            variables=dict(self._own_prefix),
            # With --target, scripts and data land beside the packages.
            root=site_packages,
            site_packages=site_packages,
            windows=True,
        )
        scripts = _write_launchers(environment, root, self.target)
        environment.variables["WINEPATH"] = ";".join(map(environment.spell, (root, scripts)))
        return environment

    def emulator(self, libraries: Sequence[Path] = ()) -> Path | None:
        return None

    def _variables(self, prefix: Path) -> dict[str, str]:
        """Nothing of the caller's, so that no toolchain, library or display is in reach."""
        return {
            **_SETTINGS,
            **self._wine.variables,
            "WINEPREFIX": str(prefix),
            "HOME": str(self.workspace.folder("home")),
            "PATH": _SYSTEM_PATH,
        }

    def _create_prefix(self, prefix: Path) -> None:
        self.workspace.say("making a Wine prefix, once")
        with self._server(prefix) as variables:
            self.workspace.run([*self._loader, "wineboot", "--init"], env=variables)
            self.workspace.run([*self._loader, "winecfg", "-v", "win10"], env=variables)

    @functools.cached_property
    def _own_prefix(self) -> dict[str, str]:
        """A prefix has one server for all its users, so each job takes a copy that it can stop alone."""
        prefix = self.workspace.root / "wine"

        def copy(source: str, destination: str) -> None:
            # Windows' own 700 MB of programs are shared; the registry, which changes, is not.
            (os.link if "/drive_c/windows/" in source else shutil.copy2)(source, destination)

        shutil.copytree(self._template, prefix, symlinks=True, copy_function=copy)
        add_missing_dll(prefix)
        return self.workspace.at_end.enter_context(self._server(prefix))

    @contextmanager
    def _server(self, prefix: Path) -> Iterator[dict[str, str]]:
        """The server and Windows' services are daemons, so they are started and ended here and not by a command."""
        variables = self._variables(prefix)

        def call(*command: str | Path) -> None:
            quiet = subprocess.DEVNULL
            with suppress(subprocess.TimeoutExpired):
                subprocess.run(command, env=variables, stdin=quiet, stdout=quiet, stderr=quiet, timeout=60, check=False)

        try:
            # Should wheelyard be killed, the server ends by itself after this many idle seconds.
            call(self._wine.server, "--persistent=60")
            if (prefix / "system.reg").exists():
                call(*self._loader, "cmd", "/c", "exit")
            yield variables
        finally:
            call(self._wine.server, "--kill")
            call(self._wine.server, "--wait")


def provision_wine_runner(workspace: Workspace, target: Target, runnable: Runnable) -> WineRunner:
    if target.cpu != AARCH64:
        return WineRunner(workspace, target, find_wine(), runnable.provision(workspace))
    with gather_lacking() as attempt:
        with attempt():
            wine = provision_arm_wine(workspace)
        with attempt():
            python = runnable.provision(workspace)
        with attempt():
            dlls = sorted(provision_libraries(workspace, target).glob("*.dll"))
    return WineRunner(workspace, target, wine, python, dlls)


def _write_launchers(environment: TargetEnvironment, root: Path, target: Target) -> Path:
    """The .exe of each console script: uv on Linux writes shell scripts. Returns their folder."""
    from installer.scripts import Script

    folder = root / "Scripts"
    folder.mkdir(exist_ok=True)
    for distribution in importlib.metadata.distributions(path=[str(environment.site_packages)]):
        for entry in distribution.entry_points.select(group="console_scripts"):
            script = Script(entry.name, entry.module, entry.attr, section="console")
            name, program = script.generate(
                f'"{environment.spell(root / "python.exe")}"', cast("LauncherKind", target.sysconfig_platform)
            )
            (folder / Path(name).name).write_bytes(program)
    return folder
