"""The call of GCC that stands for a call of `cc`, `c++` or `fc`. Projects are written for its flags."""

import os

from wheelyard.toolchain.compilers.wrapper.arguments import grouped, inputs, is_fortran_source, precompiles, values
from wheelyard.toolchain.compilers.wrapper.common import (
    SYMBOLS_FLAGS,
    adapt_for_any,
    folders,
    is_question,
    is_the_machines,
    stops_before_linking,
    without_machine_libraries,
)
from wheelyard.toolchain.compilers.wrapper.requests import fetched


def gcc_call(driver: str, arguments: list[str]) -> list[str]:
    old_strings = ["-D_GLIBCXX_USE_CXX11_ABI=0"] if os.environ.get("WHEELYARD_GCC_OLD_STRINGS") else []
    if any("_GLIBCXX_USE_CXX11_ABI" in argument for argument in arguments):
        old_strings = []
    if any(is_fortran_source(argument) for argument in inputs(arguments)):
        # The C compiler's driver takes Fortran too.
        return gfortran_call(arguments)
    # Assembly that says nothing of the stack makes it executable, and glibc 2.41 then refuses the library.
    stack = ["-Wa,--noexecstack"] if any(each.endswith((".s", ".S")) for each in inputs(arguments)) else []
    # What is only preprocessed may be no C at all.
    headers = [] if ["-E"] in grouped(arguments) or is_question(arguments) else folders("WHEELYARD_GCC_HEADER")
    return _call([driver, *old_strings, *stack], [*arguments, *(f"-include{header}" for header in headers)])


def gfortran_call(arguments: list[str]) -> list[str]:
    # It writes a source's path into its error messages, whatever -ffile-prefix-map says.
    sources = {each for each in inputs(arguments) if is_fortran_source(each) and each.startswith("/")}
    arguments = [os.path.relpath(os.path.realpath(each)) if each in sources else each for each in arguments]
    # The C compiler may be another release, which could not read this one's LTO objects.
    no_lto = ["-fno-lto"] if stops_before_linking(arguments) else []
    return [*_call([f"{fetched('fortran')}/gfortran"], arguments), *no_lto]


def show_link_in_quotes(call: list[str]) -> None:
    """CMake learns OpenMP's and Fortran's libraries from what `-v` prints, which quotes no path. `-###` does."""
    if " " in call[0] and "-v" in call and "-o" in call and not stops_before_linking(call):
        os.waitpid(os.posix_spawn(call[0], [*call, "-###"], os.environ), 0)


def _call(start: list[str], arguments: list[str]) -> list[str]:
    arguments = _without_the_machine(without_machine_libraries(arguments))
    arguments = [each for each in arguments if each not in folders("WHEELYARD_GCC_NEEDLESS")]
    start += folders("WHEELYARD_GCC_FLAGS")
    links = not (is_question(arguments) or stops_before_linking(arguments) or precompiles(arguments))
    if any((links and each == "-lgfortran") or "-print-file-name=libgfortran" in each for each in arguments):
        start.append(f"-B{fetched('fortran')}/")
    if not links:
        return [*start, *(each for each in adapt_for_any(arguments) if each not in folders(SYMBOLS_FLAGS))]
    if "-fno-lto" not in arguments and not set(start[0]).isdisjoint(" '\"$#%&();:"):
        # For LTO in parallel, GCC writes its own path into a makefile with no quotes. The result is the same.
        arguments = [*arguments, "-flto=1"]
    arguments = adapt_for_any(arguments)
    arguments += _indirect_library_flags(arguments)
    return [*start, *folders("WHEELYARD_GCC_LINK_FLAGS"), *arguments]


def _indirect_library_flags(arguments: list[str]) -> list[str]:
    """A program's link reads the libraries that its libraries need, and a cross linker looks only in its sysroot."""
    if "-shared" in arguments:
        return []
    for_linker = [word for each in arguments if each.startswith("-Wl,") for word in each.split(",")[1:]]
    rpaths = [each.removeprefix("=") for each in values(for_linker, "-rpath") if not each.startswith("-link")]
    places = (place for each in (*values(arguments, "-L"), *rpaths) for place in each.split(":"))
    own = (place for place in dict.fromkeys(places) if place and not is_the_machines(place))
    return [word for place in own for word in ("-Xlinker", f"-rpath-link={place}")]


def _without_the_machine(arguments: list[str]) -> list[str]:
    """The machine's headers come after the target's. Only the machine has other linkers."""
    kept: list[str] = []
    for words in grouped(arguments):
        flag = next((flag for flag in ("-I", "-isystem") if words[0].startswith(flag)), "")
        folder = "".join(words).removeprefix(flag)
        if flag and folder.rstrip("/").removesuffix("/x86_64-linux-gnu") == "/usr/include":
            kept += ["-idirafter", folder]
        elif not words[0].startswith("-fuse-ld="):
            kept += words
    return kept
