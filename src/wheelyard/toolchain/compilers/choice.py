"""Which compiler builds for a target."""

from __future__ import annotations

from wheelyard.config import TOOLCHAINS, ToolchainName
from wheelyard.errors import BadInputError, suggest
from wheelyard.platforms.systems import GLIBC
from wheelyard.platforms.targets import Target
from wheelyard.toolchain.compilers.gcc.installed import has_gcc


def find_toolchain(text: str) -> ToolchainName:
    for name in TOOLCHAINS:
        if name == text.strip().lower():
            return name
    raise BadInputError(f"Unknown toolchain {text!r}.", suggest(text, TOOLCHAINS))


def choose_toolchain(asked: ToolchainName | None, target: Target) -> ToolchainName:
    if target.libc == GLIBC and has_gcc(target.cpu):
        return asked or "gcc"
    if asked == "gcc":
        raise BadInputError(
            f"wheelyard has no GCC for {target.name}.",
            "Leave out --toolchain and the key toolchain: each target then gets GCC if it has one, or else zig.",
        )
    return "zig"
