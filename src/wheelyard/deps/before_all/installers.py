"""Stand-ins for system package managers. They install nothing, and note what they are asked for."""

from __future__ import annotations

import os
import re
import shlex
import signal
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelyard.deps.known import library_called
from wheelyard.files import write_script
from wheelyard.process import quote_command

_MANAGERS = ("yum", "dnf", "microdnf", "apt-get", "apt", "apk", "brew")
_INSTALLS = ("install", "add", "reinstall")
_WITH_VALUE = ("-t", "--virtual", "-o", "--repository", "-X", "--enablerepo", "--disablerepo")
# The build has these, for the target.
_PROVIDED = re.compile(
    r"(gcc|g\+\+|clang|llvm|gfortran|gcc-toolset|devtoolset|python3?|glibc|libc6?|musl)([-@].*)?|cmake3?|ninja(-build)?"
    r"|pkg-?conf(ig)?|build-(essential|base)|epel-release|lib(omp|gomp)(-dev(el)?)?|ccache|rust(c|up)?|cargo|binutils"
)


@dataclass(frozen=True, kw_only=True)
class Requests:
    # As `libraries` names them.
    libraries: tuple[str, ...]
    others: tuple[str, ...]


def write_installers(folder: Path, notes: Path, prefix: Path, had: Sequence[str]) -> None:
    """A question for a package's place, as in `brew --prefix openssl`, gets `prefix`.

    A request for a library that the command has not `had` ends the command.
    """
    check = quote_command(
        ["env", "-u", "_PYTHON_SYSCONFIGDATA_NAME", sys.executable, "-I", "-m", __name__, notes, *had]
    )
    lines = [
        f'[ "$1" != --prefix ] || exec echo {shlex.quote(str(prefix))}',
        f'echo "$*" >> {shlex.quote(str(notes))}',
        f"exec {check}",
    ]
    for name in _MANAGERS:
        write_script(folder / name, "\n".join(lines))
    write_script(folder / "sudo", 'while [ "${1#-}" != "$1" ]; do shift; done\nexec env "$@"')
    write_script(folder / "ldconfig", "true")


def read_requests(notes: Path) -> Requests:
    names = []
    for line in notes.read_text(encoding="utf-8", errors="replace").splitlines() if notes.exists() else ():
        words = line.split()
        plain = [
            each
            for before, each in zip(["", *words], words, strict=False)
            if before not in _WITH_VALUE and each[0] != "-"
        ]
        names += [name.partition("=")[0] for name in plain[1:]] if plain and plain[0] in _INSTALLS else []
    known = {name: library_called(name) for name in names}
    return Requests(
        libraries=tuple(dict.fromkeys(each.name for each in known.values() if each)),
        others=tuple(name for name, each in known.items() if not each and not _PROVIDED.fullmatch(name)),
    )


# Each of a job's commands has a process group of its own.
if __name__ == "__main__" and {*read_requests(Path(sys.argv[1])).libraries} - {*sys.argv[2:]}:
    os.killpg(0, signal.SIGKILL)
