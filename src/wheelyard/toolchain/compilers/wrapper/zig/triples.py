"""What follows from zig's name of a target."""

# Alpine's names of the CPUs, and Clang's, where they are not zig's.
_ALPINE = {"arm": "armv7", "powerpc64le": "ppc64le"}
_CLANG = {"arm": "armv7", "x86": "i686"}
# The manylinux images' compilers promise no more. zig would take NEON for granted, and a z14.
_BASELINES = {"arm": "generic+v7a+vfp3d16+thumb2-neon-d32", "s390x": "z196"}
# The headers of a free-threaded Python call it, and MinGW's lack it.
_GET_REGISTER = '-D__getReg(n)=__extension__({ unsigned long long x; __asm__("mov %0, x" #n : "=r"(x)); x; })'


def cpu_of(triple: str) -> str:
    return triple.partition("-")[0]


def is_musl(triple: str) -> bool:
    return "-musl" in triple


def has_ibm_long_double(triple: str) -> bool:
    """zig's default is IEEE's, whose functions came with glibc 2.32. musl's is a plain double."""
    return triple.startswith("powerpc64le") and not is_musl(triple)


def baseline(triple: str) -> list[str]:
    return [f"-mcpu={_BASELINES[cpu_of(triple)]}"] if cpu_of(triple) in _BASELINES else []


def platform_flags(triple: str) -> list[str]:
    """A project's own come later, and win."""
    flags = [*baseline(triple), *(["-mabi=ibmlongdouble"] if has_ibm_long_double(triple) else [])]
    flags += [_GET_REGISTER] if triple.startswith("aarch64-windows") else []
    # zig takes musl for static linking, and would make code that fits no program or module.
    return [*flags, "-fPIC"] if is_musl(triple) else flags


def clang_triple(triple: str) -> str:
    cpu, _, rest = triple.partition(".")[0].partition("-")
    return f"{_CLANG.get(cpu, cpu)}-{rest}"


def musl_soname(triple: str) -> str:
    return f"libc.musl-{_ALPINE.get(cpu_of(triple), cpu_of(triple))}.so.1"


def dlltool_machine(triple: str) -> str:
    return {"x86_64": "i386:x86-64", "aarch64": "arm64", "x86": "i386"}[cpu_of(triple)]
