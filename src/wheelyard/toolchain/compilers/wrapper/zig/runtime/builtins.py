"""The functions that compiled code calls unasked, like 128-bit division.

zig's library of them also has its own `memcpy`, `sin` and more, which would win over the platform's, and says that no
CPU has any feature. So it is built again without those.
"""

import shutil
from pathlib import Path

from wheelyard.toolchain.compilers.wrapper.zig.runtime.making import Zig
from wheelyard.toolchain.compilers.wrapper.zig.triples import cpu_of, dlltool_machine, is_musl

_STRINGS = ("memcpy", "memmove", "memset", "memcmp", "strlen")
_MATHS = (
    "ceil", "cos", "exp", "exp2", "fabs", "floor", "fma", "fmax", "fmin", "fmod", "log", "log10", "log2",
    "round", "sin", "sqrt", "tan", "trunc",
)  # fmt: skip
_CHECKS = (
    "__stack_chk_fail", "__stack_chk_guard", "__memcpy_chk", "__memmove_chk", "__memset_chk",
    "__strcpy_chk", "__strncpy_chk", "__strcat_chk", "__strncat_chk",
)  # fmt: skip
# MinGW has its own of these, though the Universal C Runtime has them.
_UCRT = ("asinf", "atan2f", "powf", "sinhf", "hypotf == _hypotf")
_EXPORT = "if (!builtin.is_test) @export("
# The last two would bring in the tables of every kind of CPU, which take 500 kB.
_DETECTION_EDITS = {
    "\nfn cpuid(": "\npub fn cpuid(",
    "Target.Cpu.Model.generic(arch)": "&Target.x86.cpu.generic",
    "cpu.features.populateDependencies(cpu.arch.allFeaturesList());": "",
}
_FILTER = """
fn belongsToPlatform(comptime name: []const u8) bool {{
    @setEvalBranchQuota(1_000_000);
    for ([_][]const u8{{ {names} }}) |each| if (std.mem.eql(u8, each, name)) return true;
    // zig means IEEE's long double by these. IBM's are in libgcc_s.
    const is_long = std.mem.indexOf(u8, name, "tf") != null;
    // So are those for complex numbers, which zig returns in the wrong registers.
    return (is_long or std.mem.endsWith(u8, name, "c3")) and builtin.cpu.arch.isPowerPC() and builtin.abi.isGnu();
}}
"""


def libraries(zig: Zig) -> list[str]:
    folder = zig.made_once("builtins", lambda made: _build(zig, made), "its basic runtime, which takes some seconds")
    return sorted(map(str, folder.glob("*.a")))


def _platforms_own(triple: str) -> list[str]:
    def in_each(endings: str, names: tuple[str, ...] = _MATHS) -> list[str]:
        return [name + ending for name in names for ending in ("", *endings.split())]

    if "-windows" in triple:
        in_mingw = ("expl", "exp2l", "logl", "log10l", "log2l", "fmal")
        # windows_long_double.c has these.
        mended = ("floorl", "ceill", "roundl", "sinl", "cosl", "tanl", "sincosl")
        return [*_STRINGS, *in_mingw, *mended, *(name for name in in_each("f") if name != "fabsf")]
    if "-macos" in triple:
        return [*_STRINGS, "bcmp", *_CHECKS, *in_each("f l")]
    endings = "f l" if is_musl(triple) or cpu_of(triple) == "arm" else "f l f128"
    return [*_STRINGS, "bcmp", *_CHECKS, "__chk_fail", *_mended_complex(triple), *in_each(endings, (*_MATHS, "sincos"))]


def _mended_complex(triple: str) -> tuple[str, ...]:
    """Those of complex.c. With glibc, POWER's come from libgcc_s."""
    if triple.startswith("x86-linux"):
        return ("__mulsc3", "__divsc3")
    return ("__mulsc3", "__divsc3", "__muldc3", "__divdc3") if triple == "powerpc64le-linux-musl" else ()


def _build(zig: Zig, made: Path) -> None:
    copy = made.parent / "sources"
    shutil.copytree(zig.library / "compiler_rt", copy / "compiler_rt", copy_function=shutil.copyfile)
    (copy / "compiler_rt/fmv.zig").write_text("")
    before, after = (zig.library / "compiler_rt.zig").read_text(encoding="utf-8").split(_EXPORT)
    after += _FILTER.format(names=", ".join(f'"{name}"' for name in _platforms_own(zig.triple)))
    (copy / "compiler_rt.zig").write_text(f"{before}if (comptime !belongsToPlatform(name)) @export({after}", "utf-8")

    def build_object(source: Path, output: str) -> None:
        flags = ["-OReleaseFast", "-fPIC", "-fstrip", "-fno-builtin", "-fno-compiler-rt", "-fno-stack-check"]
        flags += ["-fno-stack-protector", "-ffunction-sections", "-fdata-sections", "-funwind-tables", "-lc"]
        zig.run(copy, "build-obj", *zig.target_flags, *flags, source, f"-femit-bin={output}")

    build_object(copy / "compiler_rt.zig", "builtins.o")
    if zig.triple.startswith("x86"):
        detection = (zig.library / "std/zig/system/x86.zig").read_text(encoding="utf-8")
        for old, new in _DETECTION_EDITS.items():
            detection = detection.replace(old, new)
        (copy / "detection.zig").write_text(detection, encoding="utf-8")
        build_object(Path(shutil.copyfile(zig.sources / "x86_detection.zig", copy / "x86.zig")), "detection.o")
        zig.compile_c(copy, zig.sources / "x86_model.c", "model.o")
    elif zig.triple.startswith("aarch64"):
        zig.compile_c(copy, zig.sources / "aarch64_features.c", "features.o")
    if zig.triple.startswith("x86") and "-windows" in zig.triple:
        zig.compile_c(copy, zig.sources / "windows_long_double.c", "long_double.o", "-fno-builtin")
    if _mended_complex(zig.triple):
        zig.compile_c(copy, zig.sources / "complex.c", "complex.o")
    if zig.triple.startswith("x86-windows"):
        zig.compile_c(copy, zig.sources / "windows_32_floats.c", "floats.o", "-fno-builtin")
    if zig.triple.startswith("aarch64-windows"):
        zig.compile_c(copy, zig.sources / "windows_clear_cache.c", "clear_cache.o")
    # Under this name, a DLL that exports all of its symbols leaves these out.
    zig.run(copy, "ar", "rcs", made / "libgcc.a", *sorted(path.name for path in copy.glob("*.o")))
    # The 32-bit runtime has no functions for floats.
    if "-windows" in zig.triple and cpu_of(zig.triple) != "x86":
        (copy / "math.def").write_text("\n".join(["LIBRARY api-ms-win-crt-math-l1-1-0.dll", "EXPORTS", *_UCRT, ""]))
        zig.run(copy, "dlltool", "-m", dlltool_machine(zig.triple), "-d", "math.def", "-l", made / "libucrt.a")
