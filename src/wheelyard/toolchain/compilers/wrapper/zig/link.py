"""The call that links. Clang drives LLD for Linux, as zig would change flags; for the other systems zig links."""

import os

from wheelyard.toolchain.compilers.wrapper.arguments import split_link, values
from wheelyard.toolchain.compilers.wrapper.common import RefusedFlagError, adapt_for_any, without_machine_libraries
from wheelyard.toolchain.compilers.wrapper.zig import fortran, openmp
from wheelyard.toolchain.compilers.wrapper.zig.contents import has_own_sections, linked_code, mentions, read
from wheelyard.toolchain.compilers.wrapper.zig.offers import is_offered
from wheelyard.toolchain.compilers.wrapper.zig.runtime import builtins, cpp, linux
from wheelyard.toolchain.compilers.wrapper.zig.runtime.making import Zig
from wheelyard.toolchain.compilers.wrapper.zig.triples import clang_triple

_CPP_LIBRARIES = ("-lstdc++", "-lc++", "-lc++abi", "-lsupc++")
_ROUTINES = rb"omp_(get_(thread_num|num_threads|max_threads|num_procs|wtime)|set_num_threads|in_parallel|init_lock)"
_ANY_OPENMP = rb"__kmpc_|GOMP_[a-z]|" + _ROUTINES + rb"_?\0"
_GFORTRANS_OPENMP = rb"GOMP_[a-z]|" + _ROUTINES + rb"_\0"


def link_call(program: str, language: str, triple: str, arguments: list[str], *, with_openmp: bool) -> list[str]:
    is_cpp = language == "c++" or any(library in arguments for library in _CPP_LIBRARIES)
    linking = [
        word for word in split_link(adapt_for_any(without_machine_libraries(arguments)))[1] if isinstance(word, str)
    ]
    if "-r" not in linking:
        linking = _with_language_runtimes(linking, language, triple, with_openmp=with_openmp)
    zig = Zig(program, triple)
    if "-linux" in triple:
        return _for_linux(zig, linking, is_cpp=is_cpp)
    # zig builds its runtime again for each mix of these, so every link gets the same.
    mix = ["-O2", "-rtlib=none", *(["-s"] if "-s" in linking else [])]
    additions = [] if "-r" in linking else builtins.libraries(zig)
    if "-windows" in triple and additions:
        zig.build_own_runtime("cc", [*mix, *additions])
    if is_cpp and additions:
        zig.build_own_runtime("c++", [*mix, *additions])
    if "-windows" in triple and additions:
        additions += _unasked_import_library(linking)
    if "-macos" in triple:
        # Repair needs room for longer install names.
        mix.append("-Wl,-headerpad_max_install_names")
        mix += ["-Wl,--no-gc-sections"] if has_own_sections(linking) else []
        additions += [cpp.typeinfo(zig)] if is_cpp and "-shared" in linking else []
        additions += cpp.for_old_macos(zig) if is_cpp and "-r" not in linking else []
    return [program, "c++" if language == "c++" else "cc", "-target", triple, *mix, *linking, *additions]


def _unasked_import_library(linking: list[str]) -> list[str]:
    """zig writes one beside the output, and setuptools would ship it. A later link may want a DLL's."""
    outputs, scratch = values(linking, "-o"), os.environ.get("WHEELYARD_SCRATCH")
    is_asked_for = any("-out-implib" in word or "-implib:" in word for word in linking)
    if is_asked_for or not scratch or not outputs or not outputs[-1].endswith((".pyd", ".exe")):
        return []
    return ["-Xlinker", "--out-implib", "-Xlinker", f"{scratch}/unused-{os.getpid()}.lib"]


def _for_linux(zig: Zig, linking: list[str], *, is_cpp: bool) -> list[str]:
    root = linux.sysroot(zig)
    call = [
        zig.program,
        "clang",
        "--no-default-config",
        f"--target={clang_triple(zig.triple)}",
        "-Qunused-arguments",
    ]
    call += [f"--sysroot={root}", f"--ld-path={root}/ld.lld"]
    if "-r" in linking:
        return [*call, *(word for word in linking if word != "-s")]
    # As GNU ld does.
    call.append("-Wl,--undefined-version,-z,nostart-stop-gc")
    # These take the place of shared libraries, so nothing of them is exported, and little is kept.
    call.append("-Wl,--exclude-libs=libgcc.a,--exclude-libs=libc++.a,--exclude-libs=libc++abi.a")
    call.append("-Wl,--exclude-libs=libunwind.a")
    call += [] if has_own_sections(linking) else ["-Wl,--gc-sections"]
    if not is_cpp:
        return [*call, *linking]
    # Before any -lstdc++, which would bring the object that this one replaces.
    first = [cpp.typeinfo(zig)] if "-shared" in linking else []
    return [*call, "--driver-mode=g++", f"-L{linux.cpp_libraries(zig)}", *first, *linking]


def _with_language_runtimes(linking: list[str], language: str, triple: str, *, with_openmp: bool) -> list[str]:
    """By what the code calls, too: build systems learn a compiler's libraries from output that zig does not give."""
    has_fortran = is_offered("fortran")
    code = [read(path) for path in linked_code(linking)] if has_fortran or is_offered("openmp") else []
    additions = []
    if language == "fc" or (has_fortran and mentions(code, rb"_gfortran_")):
        additions += fortran.runtimes(triple, "gfortran", "quadmath")
    if has_fortran:
        linking = [word for word in linking if word not in fortran.LIBRARIES]
        additions += fortran.runtimes(triple, "gcc_s") if mentions(code, rb"__emutls_get_address") else []
    if openmp.brings_a_runtime(linking):
        return [*linking, *additions]
    linking, named = openmp.without_runtimes(linking)
    # LLVM's runtime also serves gfortran's code, but not on Windows.
    if has_fortran and "-windows" in triple and mentions(code, _GFORTRANS_OPENMP):
        if mentions(code, rb"__kmpc_"):
            raise RefusedFlagError("OpenMP in both C and Fortran is refused: each has its own runtime.", "two-openmp")
        additions += fortran.runtimes(triple, "gomp")
    elif with_openmp or named or (is_offered("openmp") and mentions(code, _ANY_OPENMP)):
        additions.append(openmp.runtime(triple, named or "-fopenmp"))
    return [*linking, *additions]
