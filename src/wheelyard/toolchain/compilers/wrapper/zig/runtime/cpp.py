"""What a shared library needs because zig links a C++ runtime of its own into each."""

from pathlib import Path

from wheelyard.toolchain.compilers.wrapper.zig.runtime.making import Zig
from wheelyard.toolchain.compilers.wrapper.zig.triples import platform_flags


def typeinfo(zig: Zig) -> str:
    """The runtime compares types by address, so one library could not catch another's std::exception.

    Its own source is compiled again to compare names, and that object takes the original's place.
    """

    def fill(made: Path) -> None:
        sources = zig.library / "libcxxabi"
        flags = ["-O2", "-g0", "-fPIC", "-w", "-std=c++23", "-DNDEBUG", "-fvisibility=hidden"]
        flags += ["-D_LIBCPP_TYPEINFO_COMPARISON_IMPLEMENTATION=2", "-D_LIBCXXABI_BUILDING_LIBRARY"]
        flags += ["-D_LIBCPP_BUILDING_LIBRARY", "-D_LIBCXXABI_DISABLE_VISIBILITY_ANNOTATIONS"]
        flags += platform_flags(zig.triple)
        flags.append(f"-ffile-prefix-map={sources}=.")
        zig.run(
            made, "c++", "-target", zig.triple, *flags, "-c", sources / "src/private_typeinfo.cpp", "-o", "typeinfo.o"
        )

    return str(zig.made_once("typeinfo", fill) / "typeinfo.o")


def for_old_macos(zig: Zig) -> list[str]:
    """Without it the import is weak, so the library would load and then crash."""
    if not zig.triple.endswith(("-macos.10.13", "-macos.10.14")):
        return []
    # zig would prefer the system's to a weak definition, or to one in an archive.
    folder = zig.made_once("old-macos", lambda made: zig.compile_c(made, zig.sources / "aligned_alloc.c", "alloc.o"))
    return [str(folder / "alloc.o")]
