"""What follows -Wl,. LLD takes GNU ld's flags for Linux as they are; for the other systems zig reads them first."""

from wheelyard.toolchain.compilers.wrapper.common import RefusedFlagError
from wheelyard.toolchain.compilers.wrapper.zig.notes import note

# The wrapper decides what is stripped.
_STRIPPING = ("-s", "-S", "--strip-all", "--strip-debug", "-strip-all", "-strip-debug")
# PE and Mach-O bind a library's calls to its own functions anyway.
_HINTS = (
    "-O1", "-O2", "--sort-common", "--relax", "-Bsymbolic", "-Bsymbolic-functions", "-ld_classic",
    "-no_compact_unwind",
)  # fmt: skip
_HINTS_WITH_VALUE = ("--exclude-libs", "-exclude-libs", "-rpath-link", "--rpath-link", "-object_path_lto")
# zig takes these, and does nothing.
_EXPORT_LISTS = ("-exported_symbols_list", "-unexported_symbols_list")
_WITH_VALUE = ("-o", "-h", "-rpath", "--rpath", "-soname", "--soname", "-install_name", "--out-implib", "-out-implib")


def translate_linker_flags(arguments: list[str], triple: str) -> list[str]:
    """A value may be in the next -Wl, argument."""
    dropped = _STRIPPING if "-linux" in triple else _STRIPPING + _HINTS
    dropped_with_value = () if "-linux" in triple else _HINTS_WITH_VALUE + _EXPORT_LISTS
    kept, previous = [], ""
    for argument in arguments:
        if not argument.startswith("-Wl,"):
            kept.append(argument)
            continue
        words = []
        for word in argument.split(",")[1:]:
            if previous in ("-framework", "-weak_framework"):
                refuse_framework(word)
            if word in _EXPORT_LISTS:
                note("export-list")
            if previous in _WITH_VALUE:
                words.append(word)
            elif word not in dropped and {previous, word.partition("=")[0]}.isdisjoint(dropped_with_value):
                words.append(_with_two_dashes(word) if "-windows" in triple else word)
            previous = word
        kept += [",".join(["-Wl", *words])] if words else []
    return kept


def refuse_framework(name: str) -> None:
    raise RefusedFlagError(f"-framework {name} is refused: Apple's frameworks are only on a Mac.", "frameworks")


def _with_two_dashes(word: str) -> str:
    """GNU ld takes a long option with one dash too."""
    name = word.partition("=")[0]
    is_long = name.startswith("-") and "-" in name[2:] and name[1].islower() and name[1] != "l"
    return f"-{word}" if is_long else word
