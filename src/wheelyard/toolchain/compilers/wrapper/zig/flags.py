"""The flags of GCC, Apple's Clang and MSVC, as zig takes them. It runs for each compiler call, so it imports little.

A flag is dropped only if it steers optimisation, warnings or the choice of a runtime. One that asks for a feature is
translated or refused.
"""

import os

from wheelyard.toolchain.compilers.wrapper.common import RefusedFlagError

# GCC's names that LLVM spells otherwise.
_ARM_FEATURES = {"simd": "neon", "fp": "fp_armv8", "fp16": "fullfp16", "rdma": "rdm", "rng": "rand", "memtag": "mte"}
_GCC_OPTIMISATIONS = ("tree-", "ipa-", "graphite", "loop-", "sched", "gcse", "peel-", "var-tracking", "fat-lto", "lto")
# zig has no LTO for Mach-O, and elsewhere compiles its C++ library again for it.
_DROPPED = (
    *(f"-f{no}{name}" for no in ("", "no-") for name in _GCC_OPTIMISATIONS),
    *("-fuse-linker-plugin", "-fuse-ld=", "-fno-gnu-unique", "-static-libgcc", "-static-libstdc++", "-stdlib="),
    *("-Wa,-mbig-obj", "-mthreads"),
)
_LINKER_HINTS = ("-O1", "-O2", "--sort-common", "--relax", "-Bsymbolic-functions", "-ld_classic", "-no_compact_unwind")
_LINKER_HINTS_WITH_VALUE = ("--exclude-libs", "-rpath-link", "--rpath-link", "-object_path_lto")
_OPENMP_LIBRARIES = ("-lgomp", "-lomp", "-liomp5")
_MSVC = {
    "o1": ["-Os"],
    "o2": ["-O2"],
    "ox": ["-O2"],
    "od": ["-O0"],
    "fp:fast": ["-ffast-math"],
    "gr-": ["-fno-rtti"],
    "arch:avx": ["-mavx"],
    "arch:avx2": ["-mavx2", "-mfma"],
    "arch:sse2": [],
    "j": ["-funsigned-char"],
    "std:c++latest": ["-std=c++23"],
    "tp": ["-xc++"],
    "tc": ["-xc"],
    "fp:precise": [],
}
_MSVC_DROPPED = (
    *("eh", "md", "mt", "mp", "w", "ob", "oi", "ot", "oy", "gl", "gs", "gy", "gf", "gw", "zc:", "zi", "z7", "bigobj"),
    *("utf-8", "nologo", "permissive", "ltcg", "opt:", "debug", "incremental", "manifest", "nodefaultlib", "d2"),
)
_MSVC_RUNTIMES = ("ucrt.lib", "vcruntime.lib", "msvcrt.lib", "libcmt.lib", "libucrt.lib", "libvcruntime.lib")


def translate(arguments: list[str], triple: str) -> list[str]:
    translated: list[str] = []
    remaining = iter(arguments)
    for argument in remaining:
        if argument.startswith(("-I", "-isystem")):
            words = [argument, next(remaining, "")] if argument in ("-I", "-isystem") else [argument]
            is_the_machines = "".join(words).rstrip("/") in ("-I/usr/include", "-isystem/usr/include")
            # GCC too keeps it last. Here it would hide the target's C library.
            translated += ["-idirafter", "/usr/include"] if is_the_machines else words
        elif argument in ("-o", "-MF", "-MT", "-MQ", "-L", "-include", "-install_name"):
            translated += [argument, next(remaining, "")]
        elif argument == "-Xlinker":
            translated.append(f"-Wl,{next(remaining, '')}")
        elif argument in ("-framework", "-weak_framework"):
            _refuse_framework(next(remaining, ""))
        elif argument == "-arch":
            _check_arch(next(remaining, ""), triple)
        elif argument == "-isysroot" and "-macos" in triple:
            # It names Apple's SDK. zig has the C library's part of that.
            next(remaining, "")
        else:
            translated += _translate_one(argument, triple)
    is_strict = any(argument.startswith("-std=c") for argument in translated)
    if "-windows" in triple and is_strict and not any("_USE_MATH_DEFINES" in argument for argument in translated):
        # Microsoft's math.h gives M_PI whenever this is defined; MinGW's only before it is first included.
        translated.append("-D_USE_MATH_DEFINES=")
    return _without_linker_hints(translated)


def zig_cpu(cpu: str) -> str:
    """zig's spelling of a value of -march or -mcpu. To zig, a dash takes a feature away."""
    name, *features = cpu.split("+")
    if name.startswith("armv") and name.endswith("-a"):
        name = f"generic+{name.removeprefix('arm').removesuffix('-a').replace('.', '_')}a"
    elif name.removeprefix("power").isdecimal():
        name = name.replace("power", "pwr")
    for feature in features:
        bare = feature.removeprefix("no")
        name += ("+" if bare == feature else " ") + _ARM_FEATURES.get(bare, bare)
    return name.replace("-", "_").replace(" ", "-")


def pragma_features(source: bytes, triple: str) -> list[str]:
    """Flags for a `#pragma GCC target` that holds for a whole file, which Clang would ignore."""
    if b"GCC target" not in source or b"pop_options" in source or b"reset_options" in source:
        return []
    import re

    before_code = re.sub(rb"(?s)/\*.*?\*/|//[^\n]*", b"", source).partition(b"{")[0]
    features = []
    for value in re.findall(rb'(?m)^\s*#\s*pragma\s+GCC\s+target\s*\(?\s*"([^"]*)"', before_code):
        text = value.decode(errors="replace").replace(" ", "")
        if triple.startswith("aarch64") and text.startswith("+"):
            names = text.replace("+crypto", "+aes+sha2").split("+")[1:]
            features += [_ARM_FEATURES.get(name, name) for name in names if not name.startswith("no")]
        elif triple.startswith("x86_64") and "+" not in text and "=" not in text:
            features += text.split(",")
    return [flag for name in features for flag in ("-Xclang", "-target-feature", "-Xclang", f"+{name}")]


def _translate_one(argument: str, triple: str) -> list[str]:
    flag, _, value = argument.partition("=")
    if (flag in ("-fopenmp", "-qopenmp", "-fopenacc") or argument in _OPENMP_LIBRARIES) or (
        "-windows" in triple and argument.startswith(("/openmp", "-openmp"))
    ):
        raise RefusedFlagError(f"{argument} is refused: this cross compiler has no OpenMP.", "openmp")
    if flag in ("-march", "-mcpu"):
        return [f"-mcpu={zig_cpu(value)}"]
    if flag in ("-mmacosx-version-min", "-mmacos-version-min"):
        _check_macos_version(argument, value, triple)
        return []
    # zig would read -mtune as -mcpu, and so use instructions that were not asked for.
    if flag == "-mtune" or argument.startswith(_DROPPED):
        return []
    if "-macos" in triple:
        return _from_apple(argument)
    return _from_msvc(argument) if "-windows" in triple else [argument]


def _without_linker_hints(arguments: list[str]) -> list[str]:
    """A value may be in the next -Wl, argument."""
    kept, is_value, previous = [], False, ""
    for argument in arguments:
        if not argument.startswith("-Wl,"):
            kept.append(argument)
            continue
        words = []
        for word in argument.split(",")[1:]:
            if previous in ("-framework", "-weak_framework"):
                _refuse_framework(word)
            if not (is_value or word in _LINKER_HINTS or word.partition("=")[0] in _LINKER_HINTS_WITH_VALUE):
                words.append(word)
            is_value, previous = word in _LINKER_HINTS_WITH_VALUE, word
        kept += [",".join(["-Wl", *words])] if words else []
    return kept


def _refuse_framework(name: str) -> None:
    raise RefusedFlagError(f"-framework {name} is refused: Apple's frameworks are only on a Mac.", "frameworks")


def _check_arch(name: str, triple: str) -> None:
    if not triple.startswith(name.replace("arm64", "aarch64")):
        raise RefusedFlagError(f"-arch {name} is refused: this build is for {triple}. Each CPU is a target of its own.")


def _check_macos_version(argument: str, version: str, triple: str) -> None:
    oldest = triple.partition("-macos.")[2]
    major = version.partition(".")[0]
    if oldest and major.isdecimal() and int(major) > int(oldest.partition(".")[0]):
        raise RefusedFlagError(f"{argument} is refused: the wheel's tag promises macOS {oldest}.", "newer-macos")


def _from_apple(argument: str) -> list[str]:
    if argument in ("-bundle", "-Wl,-bundle"):
        # zig has no bundles, and dyld loads a dylib just as well.
        return ["-shared"]
    words = argument.split(",")[1:] if argument.startswith("-Wl,") else []
    if len(words) == 1 and words[0].startswith("@") and _exists(words[0][1:]):
        with open(words[0][1:], encoding="utf-8") as file:  # noqa: PTH123
            words = file.read().split()
    # zig cannot allow undefined symbols one by one.
    return ["-undefined", "dynamic_lookup"] if set(words[::2]) == {"-U"} else [argument]


def _from_msvc(argument: str) -> list[str]:
    """A build script that sees Windows takes the compiler to be Microsoft's."""
    lower = argument.lower()
    if lower in _MSVC_RUNTIMES:
        return []
    if argument.startswith("-l") or (lower.endswith(".lib") and "/" not in argument and not _exists(argument)):
        name = argument.removeprefix("-l") if argument.startswith("-l") else argument[: -len(".lib")]
        # Windows ignores letter case, and MinGW's own libraries are in lower case.
        return [f"-l{name.lower() if _is_system_library(name.lower()) else name}"]
    if not argument.startswith("/") or _exists(argument):
        return [argument]
    if argument.startswith(("/D", "/I", "/U")) and not lower.startswith(("/debug", "/def:", "/incremental")):
        return [f"-{argument[1:]}"]
    if lower.startswith("/libpath:"):
        return [f"-L{argument.partition(':')[2]}"]
    if "/" in argument[1:]:
        return [argument]
    if lower[1:] in _MSVC:
        return _MSVC[lower[1:]]
    if lower.startswith("/std:"):
        return [f"-std={lower.removeprefix('/std:')}"]
    if lower[1:].startswith(_MSVC_DROPPED) and not lower.startswith("/wholearchive"):
        return []
    raise RefusedFlagError(f"{argument} is refused: only MSVC has it.", "msvc")


def _exists(path: str) -> bool:
    return os.access(path, os.F_OK)


def _is_system_library(name: str) -> bool:
    folder = os.environ.get("WHEELYARD_WINDOWS_LIBRARIES", "")
    return any(_exists(f"{folder}/{kind}/{name}.def{end}") for kind in ("lib-common", "lib64") for end in ("", ".in"))
