"""Telling a call's flags from their values and its inputs, so that none is read as another."""

import os

_WITH_VALUE = frozenset((
    "-o", "-MF", "-MT", "-MQ", "-I", "-D", "-U", "-L", "-l", "-F", "-B", "-J", "-T", "-e", "-u", "-x", "-z", "-arch",
    "-include", "-imacros", "-isystem", "-idirafter", "-iquote", "-isysroot", "-iframework", "-include-pch",
    "-Xlinker", "-Xclang", "-Xpreprocessor", "-Xassembler", "-mllvm", "--param", "-target", "-rpath", "-undefined",
    "-framework", "-weak_framework", "-install_name", "-current_version", "-compatibility_version", "-bundle_loader",
    "-exported_symbols_list", "-unexported_symbols_list", "-force_load", "-filelist", "--sysroot",
    "-Xcuda-ptxas", "-Xcuda-fatbinary", "-Xarch_device", "-Xarch_host",
))  # fmt: skip
_C_SOURCES = (".c", ".cc", ".cp", ".cpp", ".cxx", ".c++", ".C", ".i", ".ii", ".m", ".mm", ".s", ".S", ".sx")
_FORTRAN_SOURCES = (".f", ".for", ".ftn", ".fpp", ".f77", ".f90", ".f95", ".f03", ".f08")
_FOR_LINKING = (
    *("-o", "-l", "-L", "-T", "-z", "-Wl,", "-Xlinker", "-shared", "-static", "-dynamiclib", "-rdynamic", "-rpath"),
    *("-pie", "-no-pie", "-nostdlib", "-nodefaultlibs", "-nostartfiles", "-undefined", "-install_name", "-force_load"),
    *("-current_version", "-compatibility_version", "-headerpad", "-exported_", "-unexported_", "-bundle"),
    "-dead_strip",
)
_FOR_COMPILING = (*(f"-{letter}" for letter in "OgfmDUIJiMWXx"), "-std", "-cpp", "--param")
_FOR_BOTH = ("-fsanitize", "-fprofile", "-municode", "-mwindows", "-mconsole", "-mdll")

Group = list[str]


def grouped(arguments: list[str]) -> list[Group]:
    """Each flag with its value."""
    remaining = iter(arguments)
    return [[argument, next(remaining, "")] if argument in _WITH_VALUE else [argument] for argument in remaining]


def flat(groups: list[Group]) -> list[str]:
    return [word for group in groups for word in group]


def values(arguments: list[str], flag: str) -> list[str]:
    """Of a flag like -I, whether they are joined to it or not."""
    return ["".join(group).removeprefix(flag) for group in grouped(arguments) if group[0].startswith(flag)]


def inputs(arguments: list[str]) -> list[str]:
    return [word for word, *_ in grouped(arguments) if not word.startswith("-")]


def is_c_source(word: str) -> bool:
    return word.endswith(_C_SOURCES)


def is_fortran_source(word: str) -> bool:
    return word.lower().endswith(_FORTRAN_SOURCES)


def precompiles(arguments: list[str]) -> bool:
    """A header is compiled with no -c too."""
    is_named = any(language.endswith("-header") for language in values(arguments, "-x"))
    return is_named or any(word.endswith((".h", ".hh", ".hpp", ".hxx")) for word in inputs(arguments)[-1:])


def exists(path: str) -> bool:
    return os.access(path, os.F_OK)


def split_link(arguments: list[str]) -> tuple[list[str], list[str | Group]]:
    """The flags that a link's sources are compiled with, and the link, in which each source is a list of words."""
    compiling: list[str] = []
    linking: list[str | Group] = []
    language: Group = []
    for group in grouped(arguments):
        word = group[0]
        if word.startswith("-x"):
            language = [] if "".join(group) == "-xnone" else group
        elif word == "-" or not word.startswith("-"):
            is_source = language or is_c_source(word) or is_fortran_source(word)
            linking.append([*language, word] if is_source else word)
        elif word.startswith(_FOR_LINKING) or word in ("-s", "-r", "-e", "-u"):
            linking += group
        else:
            compiling += group
            if word.startswith(_FOR_BOTH) or not word.startswith(_FOR_COMPILING):
                linking += group
    return compiling, linking
