"""Moving the symbols out of what was just linked, so that the build goes on with a stripped file, as it always does.

A linker's identity for a file depends on the paths and times in its debug information. So each file gets a new one,
from its stripped bytes and the project's sources, and the wheel stays reproducible.
"""

import hashlib
import subprocess
import sys
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

from wheelyard.toolchain.compilers.wrapper.common import SYMBOLS, folders
from wheelyard.toolchain.compilers.wrapper.symbols.identity import Identity, find_identity

# What the user's folder gets, by format.
FOLDERS = {"elf": ".build-id", "macho": "dSYMs", "pe": "PDBs"}


def link_and_split(words: list[str], env: dict[str, str]) -> int:
    """Returns the exit status."""
    # A jobserver's descriptors must reach a link with LTO.
    if status := subprocess.run(words, env=env, check=False, close_fds=False).returncode:
        return status
    outputs = [words[at + 1] for at, word in enumerate(words[:-1]) if word == "-o"]
    if outputs and Path(outputs[-1]).is_file():
        try:
            _split(Path(outputs[-1]), *folders(SYMBOLS))
        except subprocess.CalledProcessError as error:
            print(f"wheelyard: error: {error.cmd[0]} cannot take the symbols from {outputs[-1]}.", file=sys.stderr)
            return 1
    return 0


def _split(binary: Path, store: str, sources: str, objcopy: str, dsymutil: str) -> None:
    whole = bytearray(binary.read_bytes())
    if not (linked := find_identity(whole)):
        return
    old = bytes(whole[linked.place])

    def rewrite(identity: bytes) -> None:
        binary.write_bytes(_with_identity(bytearray(binary.read_bytes()), identity))
        # A PE file has its symbols beside it. A Mach-O file is signed again as it is written.
        if linked.format != "pe":
            how = ["--strip-debug", "--discard-all"] if linked.format == "macho" else ["--strip-all-gnu"]
            subprocess.run([objcopy, *how, binary.absolute()], check=True)

    rewrite(bytes(len(old)))
    new = hashlib.shake_256(sources.encode() + binary.read_bytes()).digest(len(old))
    rewrite(new)
    with tempfile.TemporaryDirectory(dir=store, prefix=".") as scratch:
        unstripped, made = Path(scratch, "linked", binary.name), Path(scratch, "made")
        symbols = made / FOLDERS[linked.format] / _name(linked, new, binary.name)
        for each in (unstripped, symbols):
            each.parent.mkdir(parents=True)
        unstripped.write_bytes(_with_identity(whole, new))
        if linked.format == "elf":
            subprocess.run([objcopy, "--only-keep-debug", unstripped, symbols], check=True)
        elif linked.format == "macho":
            # Only now are the object files, which hold the debug information, sure to be there.
            subprocess.run([dsymutil, "--quiet", unstripped, "-o", symbols], check=True)
        elif linked.pdb and (beside := binary.with_name(linked.pdb)).is_file():
            symbols.write_bytes(beside.read_bytes().replace(old, new))
            # setuptools would put it in the wheel.
            beside.unlink()
        else:
            return
        # The same file may have been linked before.
        with suppress(OSError):
            made.rename(Path(store, new.hex()))


def _with_identity(data: bytearray, identity: bytes) -> bytearray:
    if found := find_identity(data):
        data[found.place] = identity
        for at in found.stamps:
            data[at : at + 4] = identity[:4]
    return data


def _name(linked: Identity, identity: bytes, file_name: str) -> str:
    """Where gdb looks, and where a symbol server has it. A dSYM is found by its UUID wherever it is."""
    if linked.format == "elf":
        return f"{identity[:1].hex()}/{identity[1:].hex()}.debug"
    if linked.format == "macho":
        return f"{str(uuid.UUID(bytes=identity)).upper()}/{file_name}.dSYM"
    return f"{linked.pdb}/{uuid.UUID(bytes_le=identity).hex.upper()}{linked.age:X}/{linked.pdb}"
