"""A sysroot for Clang to link in, made of zig's stubs of the C library, and its C++ library."""

import shutil
from pathlib import Path

from wheelyard.toolchain.compilers.wrapper.zig.runtime import builtins
from wheelyard.toolchain.compilers.wrapper.zig.runtime.making import Zig
from wheelyard.toolchain.compilers.wrapper.zig.triples import cpu_of, has_ibm_long_double, is_musl, musl_soname


def _unwinding(names: str) -> str:
    return " ".join(f"_Unwind_{name}" for name in names.split())


# glibc ends a thread with the system's libgcc_s, and a second unwinder cannot read that one's state.
_LIBGCC_S = {
    "GCC_3.0": _unwinding(
        "DeleteException Find_FDE ForcedUnwind GetDataRelBase GetGR GetIP GetLanguageSpecificData GetRegionStart "
        "GetTextRelBase RaiseException Resume SetGR SetIP"
    ),
    "GCC_3.3": _unwinding("Backtrace FindEnclosingFunction GetCFA Resume_or_Rethrow"),
    "GCC_3.3.1": "__gcc_personality_v0",
    "GCC_4.2.0": _unwinding("GetIPInfo"),
    # Their version differs between CPUs.
    "": "__register_frame __deregister_frame",
}
_ONLY_ON_POWER = {
    "GCC_3.0": "__fixtfdi __fixtfti __fixunstfdi __fixunstfti __floatditf __floattitf",
    "GCC_3.4.4": "__gcc_qadd __gcc_qsub __gcc_qmul __gcc_qdiv",
    "GCC_4.0.0": "__mulsc3 __divsc3 __muldc3 __divdc3 __multc3 __divtc3 __powitf2",
    "GCC_4.2.0": "__floatunditf __floatuntitf",
}
# Arm has a way of unwinding of its own.
_ON_ARM = {
    "GCC_3.0": _unwinding(
        "DeleteException ForcedUnwind GetDataRelBase GetLanguageSpecificData GetRegionStart GetTextRelBase "
        "RaiseException Resume"
    ),
    "GCC_3.3": _unwinding("GetCFA Resume_or_Rethrow"),
    "GCC_3.3.1": "__gcc_personality_v0",
    "GCC_3.5": _unwinding("Complete VRS_Get VRS_Pop VRS_Set")
    + " __aeabi_unwind_cpp_pr0 __aeabi_unwind_cpp_pr1 __aeabi_unwind_cpp_pr2 __gnu_unwind_frame",
    "GCC_4.3.0": _unwinding("Backtrace"),
}
# Builds name them, though musl and a newer glibc have them in the C library itself.
_PARTS = ("m", "pthread", "dl", "rt", "util", "resolv")
# What these would bring is in the libraries that every link gets.
_EMPTY = (
    "crti.o", "crtn.o", "crtend.o", "crtendS.o", "libatomic.a", "libgcc_eh.a", "libssp.a", "libunwind.a",
    "libstdc++fs.a", "libc++fs.a",
)  # fmt: skip


def sysroot(zig: Zig) -> Path:
    (libgcc,) = builtins.libraries(zig)

    def fill(made: Path) -> None:
        (folder := made / "lib").mkdir()
        for name in _EMPTY:
            (folder / name).write_text("!<arch>\n")
        for file in (
            *zig.own_libraries(made, "cc", libgcc, *(["-lunwind"] if is_musl(zig.triple) else [])),
            Path(libgcc),
        ):
            shutil.copyfile(file, folder / file.name)
        (_add_musl if is_musl(zig.triple) else _add_glibc)(zig, made)
        (start,) = folder.glob("*crt1.o")
        zig.compile_c(made, zig.sources / "crtbegin.c", "lib/crtbeginS.o")
        for name, original in {"crt1.o": start, "Scrt1.o": start, "crtbegin.o": folder / "crtbeginS.o"}.items():
            if not (folder / name).exists():
                shutil.copyfile(original, folder / name)
        (made / "ld.lld").write_text('#!/bin/sh\nexec "$WHEELYARD_ZIG_PROGRAM" ld.lld "$@"\n')
        (made / "ld.lld").chmod(0o755)

    return zig.made_once("sysroot", fill, "its C runtime, which takes some seconds")


def _add_glibc(zig: Zig, made: Path) -> None:
    folder = made / "lib"
    parts = sorted(path.name for path in folder.glob("*.so.*") if path.name != "libc.so.6")
    for part in parts:
        (folder / f"{part.partition('.')[0]}.so").write_text(f"INPUT({part})\n")
    for name in (name for name in _PARTS if not (folder / f"lib{name}.so").exists()):
        (folder / f"lib{name}.a").write_text("!<arch>\n")
    # Newer versions of glibc are one library, so builds forget to name the parts.
    (folder / "libc.so").write_text(f"GROUP(libc.so.6 libc_nonshared.a AS_NEEDED({' '.join(parts)}))\n")
    _stub_libgcc_s(zig, made)


def _add_musl(zig: Zig, made: Path) -> None:
    """zig's stub is made again under the name that Alpine's library has, and that repair knows."""
    cpu = cpu_of(zig.triple)
    family = {"x86_64": "x86", "riscv64": "riscv", "powerpc64le": "powerpc"}.get(cpu, cpu)
    arch = {"x86": "i386", "powerpc64le": "powerpc64"}.get(cpu, cpu)
    defines = [f"-DARCH_{arch}", f"-DFAMILY_{family}", "-DTIME32" if cpu in ("arm", "x86") else "-DPTR64"]
    zig.compile_c(made, zig.library / "libc/musl/libc.S", "../stub.o", *defines)
    zig.run(made, "ld.lld", "-shared", f"-soname={musl_soname(zig.triple)}", "../stub.o", "-o", "lib/libc.so")
    for name in (*_PARTS, "crypt"):
        (made / f"lib/lib{name}.a").write_text("!<arch>\n")
    # A musllinux system need not have libgcc_s.
    (made / "lib/libgcc_s.so").write_text("INPUT(libunwind.a)\n")


def cpp_libraries(zig: Zig) -> Path:
    def fill(made: Path) -> None:
        for file in zig.own_libraries(made, "c++", *builtins.libraries(zig)):
            if file.name in ("libc++.a", "libc++abi.a"):
                shutil.copyfile(file, made / file.name)
        for name in ("stdc++", "c++", "supc++"):
            (made / f"lib{name}.so").write_text("INPUT(libc++.a libc++abi.a)\n")

    return zig.made_once("c++", fill, "its C++ library, which takes a few minutes")


def _stub_libgcc_s(zig: Zig, made: Path) -> None:
    tables = [_ON_ARM if cpu_of(zig.triple) == "arm" else _LIBGCC_S]
    tables += [_ONLY_ON_POWER] if has_ibm_long_double(zig.triple) else []
    versions: dict[str, list[str]] = {}
    for table in tables:
        for version, names in table.items():
            versions.setdefault(version, []).extend(names.split())
    source, script = made.parent / "stub.c", made.parent / "stub.map"
    source.write_text("".join(f"void {name}(void) {{}}\n" for names in versions.values() for name in names))
    script.write_text(
        "".join(f"{version} {{ {'; '.join(names)}; }};\n" for version, names in versions.items() if version)
    )
    zig.compile_c(made, source, "../stub.o")
    zig.run(
        made,
        "ld.lld",
        "-shared",
        "-soname=libgcc_s.so.1",
        "--version-script",
        script,
        "../stub.o",
        "-o",
        "lib/libgcc_s.so",
    )
