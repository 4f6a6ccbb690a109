"""musl's loader, and the musl Pythons that the user has."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from wheelyard.errors import BadInputError, CannotRunError
from wheelyard.platforms.cpus import ARMV7L, Cpu
from wheelyard.platforms.interpreter import Interpreter
from wheelyard.platforms.targets import Target
from wheelyard.toolchain.fetch import debian
from wheelyard.toolchain.pythons.source import PythonSource
from wheelyard.workspace import Workspace

OWN_PYTHONS = "WHEELYARD_MUSL_PYTHONS"
# With musl 1.2.5, as the musllinux_1_2 images have.
_SUITE = "trixie"


def loader_of(cpu: Cpu) -> str:
    return f"lib/ld-musl-{'armhf' if cpu == ARMV7L else cpu.multiarch or cpu.triple}.so.1"


def provision_musl(workspace: Workspace, cpu: Cpu) -> debian.Unpacked:
    """A root with the loader, which is the C library too."""
    if not debian.is_available():
        raise CannotRunError(
            "musl comes from Debian's apt sources, which this machine lacks.",
            f"Name a Python in an unpacked Alpine system in {OWN_PYTHONS}, or pass --builder docker.",
        )

    def finish(root: Path) -> None:
        (library,) = root.glob("usr/lib/*/libc.so")
        library = library.rename(root / library.name)
        for folder in filter(Path.is_dir, [*root.iterdir()]):
            shutil.rmtree(folder)
        loader = root / loader_of(cpu)
        loader.parent.mkdir()
        library.rename(loader)
        # With no folder in its list, it takes no library of the machine's.
        (root / "etc").mkdir()
        (root / "etc" / loader.name.replace(".so.1", ".path")).touch()

    try:
        return debian.provision_packages(
            workspace,
            f"musl-{cpu.debian}",
            ["musl"],
            architecture=cpu.debian,
            suite=_SUITE,
            alone=True,
            what=f"musl for {cpu.name}",
            finish=finish,
        )
    except debian.NotServedError as error:
        raise CannotRunError(error.cause, error.mend) from error


def own_pythons(target: Target) -> Iterator[PythonSource]:
    """Those of the user's that are for this target."""
    for text in filter(None, os.environ.get(OWN_PYTHONS, "").split(os.pathsep)):
        program = Path(text).expanduser().resolve()
        prefix, name = program.parent.parent, re.fullmatch(r"python3\.(\d+)(t?)", program.name)
        loader = _loader_named_by(program)
        if not name or "ld-musl-" not in loader or not (prefix / "lib" / program.name).is_dir():
            raise BadInputError(
                f"{OWN_PYTHONS} names {text}, which is not the program of a CPython that is linked to musl.",
                "Give paths like PREFIX/bin/python3.12, with colons between.",
            )
        if loader == f"/{loader_of(target.cpu)}":
            python = Interpreter(int(name[1]), bool(name[2]))
            yield PythonSource(
                interpreter=python,
                full_version=str(python),
                prefix=prefix,
                sysroot=prefix.parent if (prefix.parent / loader_of(target.cpu)).exists() else None,
                tools={f"python ({target.name})": f"{python}, the user's own"},
            )


def _loader_named_by(program: Path) -> str:
    try:
        with program.open("rb") as file:
            return "".join(segment.get_interp_name() for segment in ELFFile(file).iter_segments("PT_INTERP"))  # type: ignore[attr-defined]
    except (OSError, ELFError):
        return ""
