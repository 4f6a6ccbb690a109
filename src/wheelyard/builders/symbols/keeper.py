"""A build's side of --debug-symbols. The compiler wrapper stores each link's symbols under the file's identity."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from wheelyard.binary import MAGIC_SIZE, may_be_binary, read_binary
from wheelyard.platforms.targets import Target
from wheelyard.report import ReportedFinding
from wheelyard.toolchain.compilers.wrapper.common import SYMBOLS, SYMBOLS_FLAGS
from wheelyard.toolchain.compilers.wrapper.symbols.identity import find_identity
from wheelyard.toolchain.llvm import LLVM_VERSION, provision_llvm_tools
from wheelyard.wheel import WheelReader, repack
from wheelyard.wheel.writer import source_date_epoch
from wheelyard.workspace import Workspace

_ARCHIVE = b"!<arch>\n"
_DEBUG_SECTION = re.compile(rb"\.debug_info|__debug_info|\.debug\$S")


class SymbolKeeper:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._store = workspace, workspace.folder("symbols")
        programs, self.tools = provision_llvm_tools(workspace)
        self._objcopy, self._dsymutil = (programs / f"{name}-{LLVM_VERSION}" for name in ("llvm-objcopy", "dsymutil"))

    def variables(self, target: Target, source_sha256: str) -> dict[str, str]:
        return {
            SYMBOLS: "\n".join(map(str, [self._store, source_sha256, self._objcopy, self._dsymutil])),
            SYMBOLS_FLAGS: "-Wl,--build-id=sha1" if target.system.binary_format == "elf" else "",
        }

    def strip_the_rest(self, wheel: Path, project: Path) -> None:
        """Static libraries, and what was linked past the wrapper, have the debug information of their objects."""
        edited, copy = {}, self._workspace.folder("tmp") / "stripped-binary"
        for member, data in _binaries(wheel):
            if _has_debug_information(data) and not _is_prebuilt(member, data, project):
                copy.write_bytes(data)
                self._workspace.run([self._objcopy, "--strip-debug", copy])
                edited[member] = copy.read_bytes()
        if edited:
            repack(wheel, wheel, epoch=source_date_epoch(), add=edited)

    def pack(self, wheel: Path) -> tuple[Path, list[ReportedFinding]]:
        """An archive of the symbols that the finished wheel's binaries name, and a finding for each without any."""
        packed, findings = self._workspace.root / "symbols.zip", []
        files: dict[str, Path] = {}
        for member, data in _binaries(wheel):
            identity = find_identity(data)
            value = data[identity.place].hex() if identity else ""
            if 0 < len(value) <= 64 and (folder := self._store / value).is_dir():
                files |= {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
            elif (facts := read_binary(io.BytesIO(data))) and facts.kind != "object":
                message = f"{member} has no debug symbols: it is vendored, prebuilt, or linked by another compiler."
                findings.append(ReportedFinding(rule="no-symbols", severity="warning", member=member, message=message))
        with zipfile.ZipFile(packed, "w", strict_timestamps=False) as archive:
            for name, path in sorted(files.items()):
                archive.write(path, name)
        return packed, findings


def _binaries(wheel: Path) -> Iterator[tuple[str, bytes]]:
    with WheelReader(wheel) as reader:
        for member in reader.members:
            with reader.open(member) as file:
                start = file.read(MAGIC_SIZE)
            if may_be_binary(start):
                yield member, b"".join(reader.chunks(member))


def _has_debug_information(data: bytes) -> bool:
    if not _DEBUG_SECTION.search(data):
        return False
    with suppress(ELFError):
        return ELFFile(io.BytesIO(data)).has_section(".debug_info")
    # MinGW's GCC writes DWARF into a DLL, and no PDB.
    return data.startswith(_ARCHIVE) or (data.startswith(b"MZ") and b"\0.debug_info\0" in data)


def _is_prebuilt(member: str, data: bytes, project: Path) -> bool:
    """What the project holds as it is, like a test's sample, is shipped as it is."""
    name = PurePosixPath(member).name
    return any(path.name == name and path.is_file() and path.read_bytes() == data for path in project.rglob("*"))
