"""zig, which is Clang with every target's C library."""

from wheelyard.toolchain.compilers.zig.provision import provision_zig

__all__ = ["provision_zig"]
