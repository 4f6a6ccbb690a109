"""What differs between the Pythons of Linux machines: the values of pyconfig.h, and the triplet in names."""

from __future__ import annotations

from wheelyard.platforms.cpus import AARCH64, ARMV7L, I686, PPC64LE, S390X, X86_64
from wheelyard.platforms.interpreter import Interpreter
from wheelyard.platforms.systems import MUSL
from wheelyard.platforms.targets import Target

# None is for a macro that is not defined.
Macros = dict[str, int | None]

_LIKE_POINTERS = ("SIZEOF_VOID_P", "SIZEOF_LONG", "SIZEOF_SIZE_T", "SIZEOF_UINTPTR_T", "SIZEOF_PTHREAD_T")
_ONLY_IN_GLIBC = (
    "HAVE_CLOSE_RANGE HAVE_CLOSEFROM HAVE_CTERMID_R HAVE_TMPNAM_R HAVE_SEM_CLOCKWAIT HAVE_DECL_RTLD_DEEPBIND "
    "HAVE_EXECINFO_H HAVE_BACKTRACE HAVE_DLADDR1 HAVE_GETWD HAVE_RPC_RPC_H HAVE_STROPTS_H"
)


def triplet(target: Target, python: Interpreter) -> str:
    """Until 3.11, CPython took musl for glibc."""
    libc = "musl" if target.libc == MUSL and python.minor >= 11 else "gnu"
    return f"{target.cpu.multiarch or target.cpu.triple}-linux-{libc}{target.cpu.abi}"


def macros(target: Target) -> Macros:
    """Those that may differ from x86_64's with glibc."""
    cpu, is_musl = target.cpu, target.libc == MUSL
    word, is_big = cpu.bits // 8, cpu.byte_order == "big"
    has_short_long_double = cpu == ARMV7L or (cpu == PPC64LE and is_musl)
    flags = {
        "WORDS_BIGENDIAN": is_big,
        "FLOAT_WORDS_BIGENDIAN": is_big,
        "DOUBLE_IS_BIG_ENDIAN_IEEE754": is_big,
        "DOUBLE_IS_LITTLE_ENDIAN_IEEE754": not is_big,
        "HAVE_GCC_ASM_FOR_X64": cpu == X86_64,
        "HAVE_GCC_ASM_FOR_X87": cpu in (X86_64, I686),
        "X87_DOUBLE_ROUNDING": cpu == I686,
        "HAVE_GCC_UINT128_T": word == 8,
        "HAVE___UINT128_T": word == 8,
        # It is unsigned.
        "HAVE_USABLE_WCHAR_T": cpu in (AARCH64, ARMV7L),
        "HAVE_LARGEFILE_SUPPORT": word == 4,
        "PY_HAVE_PERF_TRAMPOLINE": cpu in (X86_64, AARCH64) and not is_musl,
    }
    return {
        **dict.fromkeys((*_LIKE_POINTERS, "ALIGNOF_LONG", "ALIGNOF_SIZE_T"), word),
        # The manylinux images keep the short time_t, which Debian 13 has given up on Arm.
        "SIZEOF_TIME_T": 8 if is_musl else word,
        "SIZEOF_LONG_DOUBLE": 8 if has_short_long_double else 12 if cpu == I686 else 16,
        "ALIGNOF_MAX_ALIGN_T": 8 if has_short_long_double or cpu == S390X or (cpu == I686 and is_musl) else 16,
        **{name: 1 if is_set else None for name, is_set in flags.items()},
        **dict.fromkeys(_ONLY_IN_GLIBC.split() if is_musl else ()),
    }
