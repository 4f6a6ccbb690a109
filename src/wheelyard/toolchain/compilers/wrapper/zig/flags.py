"""The flags of GCC, Apple's Clang and MSVC, as zig takes them. It runs for each compiler call, so it imports little.

A flag is dropped only if it steers optimisation, warnings or the choice of a runtime. One that asks for a feature is
translated or refused.
"""

import os

from wheelyard.toolchain.compilers.wrapper.arguments import exists, flat, grouped
from wheelyard.toolchain.compilers.wrapper.common import RefusedFlagError
from wheelyard.toolchain.compilers.wrapper.zig.linker_flags import refuse_framework, translate_linker_flags
from wheelyard.toolchain.compilers.wrapper.zig.msvc import from_msvc
from wheelyard.toolchain.compilers.wrapper.zig.notes import note
from wheelyard.toolchain.compilers.wrapper.zig.triples import cpu_of

# GCC's names that LLVM spells otherwise.
_ARM_FEATURES = {"simd": "neon", "fp": "fp_armv8", "fp16": "fullfp16", "rdma": "rdm", "rng": "rand", "memtag": "mte"}
_ARM32_FEATURES = {
    **dict.fromkeys(("neon", "simd"), "d32 vfp3 neon"),
    "vfpv4": "vfp4d16",
    "fp16": "fp16",
    "armv8": "fp-armv8",
    "crypto": "d32 vfp3 neon aes sha2",
    "crc": "crc",
}
_GCC_OPTIMISATIONS = ("tree-", "ipa-", "graphite", "loop-", "sched", "gcse", "peel-", "var-tracking", "fat-lto", "lto")
# zig has no LTO for Mach-O, and elsewhere compiles its C++ library again for it.
_DROPPED = (
    *(f"-f{no}{name}" for no in ("", "no-") for name in _GCC_OPTIMISATIONS),
    *("-fuse-linker-plugin", "-fuse-ld=", "-fno-gnu-unique", "-static-libgcc", "-static-libstdc++", "-stdlib="),
    *("-Wa,-mbig-obj", "-mthreads"),
)
_LEVELS = {"-O": "-O1", "-Ofast": "-O3", **{f"-O{level}": "-O3" for level in range(4, 10)}}


def translate(arguments: list[str], triple: str) -> list[str]:
    translated = flat([_translate_group(group, triple) for group in grouped(arguments)])
    is_strict = any(argument.startswith("-std=c") for argument in translated)
    if "-windows" in triple and is_strict and not any("_USE_MATH_DEFINES" in argument for argument in translated):
        # Microsoft's math.h gives M_PI whenever this is defined; MinGW's only before it is first included.
        translated.append("-D_USE_MATH_DEFINES=")
    return translate_linker_flags(translated, triple)


def with_true_optimisation(arguments: list[str], triple: str) -> list[str]:
    """zig has modes in place of levels, and most bring checks of their own. So Clang is told the level behind it."""
    groups = grouped(arguments)
    levels = [word for word, *_ in groups if word.startswith("-O") and not word.startswith("-ObjC")]
    level = _LEVELS.get(levels[-1], levels[-1]) if levels else "-O0"
    flags = ["-O2", "-Xclang", level]
    if level in ("-O1", "-Og", "-Oz"):
        flags += ["-fno-vectorize", "-fno-slp-vectorize"]
    if levels[-1:] == ["-Ofast"]:
        flags.append("-ffast-math")
    # As GCC and Clang do. Apple's ABI requires frame pointers.
    if level != "-O0" and "-macos" not in triple:
        flags.append("-fomit-frame-pointer")
    return flags + flat([group for group in groups if group[0] not in levels])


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
        elif triple.startswith("x86") and "+" not in text and "=" not in text:
            features += text.split(",")
    return [flag for name in features for flag in ("-Xclang", "-target-feature", "-Xclang", f"+{name}")]


def _translate_group(group: list[str], triple: str) -> list[str]:
    flag, value = group[0], group[-1]
    if "".join(group).rstrip("/") in ("-I/usr/include", "-isystem/usr/include"):
        # GCC too keeps it last. Here it would hide the target's C library.
        return ["-idirafter", "/usr/include"]
    if flag == "-Xlinker" and "," not in value:
        return [f"-Wl,{value}"]
    if flag in ("-framework", "-weak_framework"):
        refuse_framework(value)
    if flag == "-arch":
        _check_arch(value, triple)
        return []
    if flag == "-isysroot" and "-macos" in triple:
        # It names Apple's SDK. zig has the C library's part of that.
        return []
    if flag == "-flat_namespace":
        note("flat-namespace")
        return []
    if flag == "-filelist":
        # zig would link none of them.
        listing, _, folder = value.partition(",")
        with open(listing, "rb") as file:  # noqa: PTH123
            return [os.path.join(folder, os.fsdecode(name)) for name in file.read().splitlines() if name]  # noqa: PTH118
    if flag in ("-Xpreprocessor", "-Xclang") and value.partition("=")[0] == "-fopenmp":
        return ["-fopenmp"]
    if flag in ("-exported_symbols_list", "-unexported_symbols_list"):
        return [f"-Wl,{flag},{value}"]
    return _translate_one("".join(group), triple) if len(group) == 1 or flag == "-l" else group


def _translate_one(argument: str, triple: str) -> list[str]:
    flag, _, value = argument.partition("=")
    if flag == "-fopenmp" or argument == "-Wp,-fopenmp":
        return ["-fopenmp"]
    if flag == "-fopenacc":
        raise RefusedFlagError(f"{argument} is refused: zig has no OpenACC.", "openacc")
    if cpu_of(triple) == "arm" and flag in ("-march", "-mcpu", "-mfpu"):
        return _for_arm(flag, value)
    if flag in ("-march", "-mcpu"):
        return [f"-mcpu={zig_cpu(value)}"]
    if flag in ("-mmacosx-version-min", "-mmacos-version-min"):
        _check_macos_version(argument, value, triple)
        return []
    # zig would read -mtune as -mcpu, and so use instructions that were not asked for.
    # Rust's crates name their target to any Clang.
    if flag in ("-mtune", "--target") or argument.startswith(_DROPPED):
        return []
    if "-macos" in triple:
        return _from_apple(argument)
    return from_msvc(argument) if "-windows" in triple else [argument]


def _for_arm(flag: str, value: str) -> list[str]:
    """zig ignores -mfpu, and with a CPU's name it would forget the baseline's floating point."""
    name, *extensions = value.split("+")
    words = [*(name.split("-") if flag == "-mfpu" else []), *extensions]
    features = [each for word in words for each in _ARM32_FEATURES.get(word, "").split()]
    features += ["v8"] if flag == "-march" and name.startswith("armv8") else []
    cpu = [f"-mcpu={zig_cpu(name)}"] if flag == "-mcpu" else []
    return [*cpu, *(word for each in features for word in ("-Xclang", "-target-feature", "-Xclang", f"+{each}"))]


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
    if len(words) == 1 and words[0].startswith("@") and exists(words[0][1:]):
        with open(words[0][1:], encoding="utf-8") as file:  # noqa: PTH123
            words = file.read().split()
    # zig cannot allow undefined symbols one by one.
    return ["-undefined", "dynamic_lookup"] if set(words[::2]) == {"-U"} else [argument]
