"""Running a Linux target's Python: as it is, with musl's loader, or under QEMU."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from wheelyard.files import write_script
from wheelyard.platforms.systems import MUSL
from wheelyard.platforms.targets import Target
from wheelyard.process import Command, quote_command
from wheelyard.report import Evidence
from wheelyard.resolver.clients.uv import ForeignFolder
from wheelyard.toolchain.compilers.model import exports
from wheelyard.toolchain.fetch.pypi import PATCHELF, provision_wheel
from wheelyard.toolchain.host import neutral_environment
from wheelyard.toolchain.pythons.musl import loader_of
from wheelyard.toolchain.pythons.provision import precompile
from wheelyard.toolchain.pythons.source import PythonSource
from wheelyard.toolchain.runners.environment import TargetEnvironment, install_foreign, install_wheels
from wheelyard.toolchain.runners.qemu import SAFE_FORKS, Qemu, describe_emulation
from wheelyard.workspace import Workspace


class NativeRunner:
    evidence: Evidence = "native"
    description = "this machine"

    def __init__(self, workspace: Workspace, target: Target, python: PythonSource) -> None:
        self.workspace = workspace
        self.target = target
        self.python = python
        self.tools = python.tools

    def install(self, requirements: Sequence[str]) -> TargetEnvironment:
        root = self.workspace.folder("environment")
        site_packages = self.workspace.folder(f"environment/lib/python{self.python.interpreter}/site-packages")
        executable = self.workspace.folder("environment/bin") / "python"
        (root / "pyvenv.cfg").write_text(
            f"home = {self.python.executable.parent}\ninclude-system-site-packages = false\n"
        )
        self._write_interpreter(executable)
        for alias in ("python3", f"python{self.python.interpreter}"):
            executable.with_name(alias).symlink_to(executable.name)
        self._install(executable, site_packages, requirements)
        if self.evidence == "emulated":
            precompile(self.workspace, site_packages, self.python.interpreter)
        variables = neutral_environment()
        # A library that the wheel fails to carry must not be found by luck.
        variables.pop("LD_LIBRARY_PATH", None)
        variables["PATH"] = os.pathsep.join([str(executable.parent), variables.get("PATH", os.defpath)])
        return TargetEnvironment(
            python=(executable,),
            variables={**variables, "VIRTUAL_ENV": str(root)},
            root=root,
            site_packages=site_packages,
        )

    def emulator(self, libraries: Sequence[Path] = ()) -> Path | None:
        return None

    def _write_interpreter(self, path: Path) -> None:
        path.symlink_to(self.python.executable)

    def _install(self, executable: Path, _site_packages: Path, requirements: Sequence[str]) -> None:
        install_wheels(self.workspace, executable, requirements)


class MuslRunner(NativeRunner):
    description = "this machine, with musl"

    def emulator(self, libraries: Sequence[Path] = ()) -> Path | None:
        path = self.workspace.root / "emulator"
        write_script(path, f'{_adding_libraries(libraries)}exec {quote_command([self._loader])} "$@"')
        return path

    @property
    def _loader(self) -> Path:
        return Path(str(self.python.sysroot), loader_of(self.target.cpu))

    def _write_interpreter(self, path: Path) -> None:
        """A copy that names the loader, as installers read the C library from the program itself."""
        shutil.copy(self.python.executable, path)
        folders = os.pathsep.join(map(str, [self.python.prefix / "lib", self._loader.parent]))
        patchelf = provision_wheel(self.workspace, PATCHELF) / "patchelf"
        for change in (["--set-interpreter", str(self._loader)], ["--set-rpath", folders]):
            self.workspace.run([patchelf, *change, path])


class QemuRunner(NativeRunner):
    evidence: Evidence = "emulated"

    def __init__(self, workspace: Workspace, target: Target, python: PythonSource, qemu: Qemu) -> None:
        super().__init__(workspace, target, python)
        self.description = describe_emulation(target.cpu)
        self.tools = {**python.tools, **qemu.tools}
        self._qemu: Command = [qemu.program, "-L", str(python.sysroot)]
        self._baseline_cpu = target.cpu.baseline

    def emulator(self, libraries: Sequence[Path] = ()) -> Path | None:
        path = self.workspace.root / "emulator"
        # conda-forge has libstdc++ beside Python, and not in the sysroot.
        self._write_script(path, '"$@"', _adding_libraries([*libraries, self.python.prefix / "lib"]))
        return path

    def _write_interpreter(self, path: Path) -> None:
        # With the script's own name as argv[0], Python finds pyvenv.cfg and can start itself again: no binfmt needed.
        self._write_script(path, f'-0 "$0" {shlex.quote(str(self.python.executable))} "$@"')

    def _write_script(self, path: Path, arguments: str, preamble: str = "") -> None:
        cpu = f'-cpu "${{QEMU_CPU:-{self._baseline_cpu}}}"'
        write_script(
            path, f"{preamble}{exports(SAFE_FORKS)}ulimit -c 0\nexec {quote_command(self._qemu)} {cpu} {arguments}"
        )

    def _install(self, executable: Path, site_packages: Path, requirements: Sequence[str]) -> None:
        if self.target.libc != MUSL:
            super()._install(executable, site_packages, requirements)
            return
        # uv would read the C library from the script that stands for Python.
        folder = ForeignFolder(site_packages, self.target, self.python.interpreter)
        chooser = install_foreign(self.workspace, requirements, folder)
        for script in site_packages.glob("bin/*"):
            script.write_bytes(script.read_bytes().replace(bytes(chooser), bytes(executable), 1))
            script.rename(executable.with_name(script.name))


def _adding_libraries(folders: Sequence[Path]) -> str:
    last = shlex.quote(os.pathsep.join(map(str, folders)))
    return f'export LD_LIBRARY_PATH="${{LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}}"{last}\n' if folders else ""
