"""Starting a build's commands with a /usr/local and a /tmp of their own, and with the target's programs able to run."""

from __future__ import annotations

import functools
import glob
import json
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from wheelyard.cache.store import remove_tree
from wheelyard.installation import PACKAGE
from wheelyard.platforms.systems import WINDOWS
from wheelyard.platforms.targets import Target
from wheelyard.process import Command, CommandFailedError
from wheelyard.toolchain.host import running_python
from wheelyard.toolchain.private_root import is_mount_point
from wheelyard.workspace import Workspace

USR_LOCAL, TMP = Path("/usr/local"), Path("/tmp")
# In /usr/local, and in its `share`.
_INSTALLED_INTO = (
    *("bin", "sbin", "etc", "include", "lib", "lib64", "libexec", "man", "share", "src", "var"),
    *("aclocal", "cmake", "doc", "info", "locale", "pkgconfig"),
)


@functools.cache
def has_namespaces() -> bool:
    """Docker's default and Ubuntu 24.04 forbid them. In one, root also loses the right to read others' files."""
    reads_itself: Command = [sys.executable, "-S", "-c", "import sys; open(sys.argv[1])", PACKAGE / "__init__.py"]
    return subprocess.run([*_launcher({}), *reads_itself], capture_output=True, check=False).returncode == 0


def in_namespace(
    target: Target,
    emulator: str | None,
    private: Mapping[Path, Path],
    writable: Sequence[Path] = (),
    *,
    offline: bool = False,
) -> Command:
    """What goes before a command; nothing where namespaces are forbidden. `private` has a folder for each place."""
    if not has_namespaces():
        return []
    settings: dict[str, object] = {"writable": list(map(str, writable)), "offline": offline}
    settings["private"] = {str(place): {"folder": str(each), "keep": _kept(place)} for place, each in private.items()}
    # A rule for x86_64 would catch the machine's own programs too.
    if emulator and target.runs_by not in ("native", "loader") and "|" not in emulator:
        settings["emulated"] = f"|wheelyard|M||{_magic(target)}|{emulator}|"
    return _launcher(settings)


def run_behind(workspace: Workspace, launcher: Command, command: Command, env: Mapping[str, str], cwd: Path) -> None:
    """A failure shows the command without its launcher."""
    try:
        workspace.run([*launcher, *command], env=env, cwd=cwd)
    except CommandFailedError as error:
        raise CommandFailedError(command, error.outcome, error.output) from None


def remove_mount_points(private: Mapping[Path, Path]) -> None:
    for place, folder in private.items():
        for path in filter(is_mount_point, [path for pattern in _kept(place) for path in folder.glob(pattern)]):
            remove_tree(path)


def _kept(place: Path) -> list[str]:
    """Of /usr/local, the machine's programs stay in sight, and its headers and libraries do not."""
    if place == TMP:
        return ["*"]
    others = [each.name for each in place.iterdir() if each.name not in _INSTALLED_INTO]
    own = [str(path.relative_to(place)) for path in _own_files_in_usr_local()]
    others += [f"share/{each.name}" for each in place.glob("share/*") if each.name not in _INSTALLED_INTO]
    return ["bin/*", *map(glob.escape, [*others, *own])]


def _own_files_in_usr_local() -> list[Path]:
    """wheelyard and its Python may be installed there, as in Python's Docker images."""
    found = []
    for path in (running_python(), Path(sys.executable), Path(sys.prefix), Path(sys.base_prefix), PACKAGE):
        if path == USR_LOCAL:
            found += [*path.glob("lib*/python3*"), *path.glob("lib*/libpython3*"), *path.glob("bin/python3*")]
        elif path.is_relative_to(USR_LOCAL):
            found.append(path)
    return sorted({path for path in found if not any(path != other and path.is_relative_to(other) for other in found)})


def _magic(target: Target) -> str:
    """And its mask. An ELF program has the type 2 or 3, and then its CPU."""
    if target.system == WINDOWS:
        return "MZ|"
    order = target.cpu.byte_order
    start = b"\x7fELF".ljust(16, b"\0") + (2).to_bytes(2, order) + target.cpu.elf_machine.to_bytes(2, order)
    mask = (b"\xff" * 4).ljust(16, b"\0") + 0xFFFE.to_bytes(2, order) + b"\xff\xff"
    return "|".join("".join(f"\\x{byte:02x}" for byte in each) for each in (start, mask))


def _launcher(settings: dict[str, object]) -> Command:
    return [running_python(), "-I", "-S", Path(__file__).with_name("private_root.py"), json.dumps(settings)]
