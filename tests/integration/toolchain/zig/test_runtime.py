"""zig's own runtime must not stand in for the platform's, and a link does what its flags say."""

import ctypes
import re
import subprocess
import sys

import macholib.MachO
import pefile
import pytest
from elftools.elf.elffile import ELFFile

from wheelyard.binary import read_binary
from wheelyard.platforms.interpreter import find_pythons
from wheelyard.platforms.targets import find_target
from wheelyard.toolchain.compilers.wrapper.zig.runtime.making import Zig
from wheelyard.toolchain.runners.provision import provision_runner

CALLED = {"sin", "exp", "log", "fmod", "powf", "memcpy", "memset", "memcmp", "strlen"}
# The division brings in the library of builtins.
CALLER = """\
#include <math.h>
#include <string.h>
double f(double x, char *a, char *b, size_t n, __int128 big) {
    memcpy(a, b, n);
    memset(b, 0, n);
    return sin(x) + exp(x) + log(x) + fmod(x, 3.3) + powf(x, n) + strlen(a) + memcmp(a, b, n) + (long)(big / n);
}
"""
X86_FEATURES = """cmov mmx popcnt sse sse2 sse3 ssse3 sse4.1 sse4.2 avx avx2 sse4a fma4 xop fma avx512f bmi bmi2 aes
pclmul avx512vl avx512bw avx512dq avx512cd avx512vbmi avx512ifma avx512vpopcntdq avx512vbmi2 gfni vpclmulqdq avx512vnni
avx512bitalg avx512bf16 adx clflushopt clwb f16c fsgsbase lzcnt movbe rdpid rdrnd rdseed sha vaes xsave xsavec avxvnni
x86-64 x86-64-v2 x86-64-v3 x86-64-v4"""
ASKING_THE_CPU = "".join(
    [
        "#include <stdio.h>\n",
        '__attribute__((target_clones("avx2", "default"))) int cloned(int a) { return a + 1; }\n',
        'int main(void) { printf("%d", cloned(1));',
        *(f'if (__builtin_cpu_supports("{name}")) printf(" {name}");' for name in X86_FEATURES.split()),
        *(f'if (__builtin_cpu_is("{name}")) printf(" {name}");' for name in ("intel", "amd")),
        "}",
    ]
)


def printed(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def elf_imports(path):
    with path.open("rb") as file:
        symbols = ELFFile(file).get_section_by_name(".dynsym").iter_symbols()
        return {symbol.name for symbol in symbols if symbol["st_shndx"] == "SHN_UNDEF"}


def test_linux_calls_glibc(tools, tmp_path):
    tools("x86_64")("cc", "-O2 -shared a.c -o a.so", a_c=CALLER)
    assert elf_imports(tmp_path / "a.so") - {"", "__cxa_finalize"} == CALLED


def test_windows_calls_the_universal_runtime(tools, tmp_path):
    tools("windows")("cc", "-O2 -shared a.c -o a.dll -Wl,--out-implib,a.lib -Wl,-strip-all", a_c=CALLER)
    library = pefile.PE(data=(tmp_path / "a.dll").read_bytes(), fast_load=False)
    assert {each.name.decode() for dll in library.DIRECTORY_ENTRY_IMPORT for each in dll.imports} >= CALLED
    assert b"__divti3" not in {each.name for each in library.DIRECTORY_ENTRY_EXPORT.symbols}
    assert b"a.dll" in (tmp_path / "a.lib").read_bytes()


@pytest.mark.parametrize("target", ["macos-arm64", "macos-x86_64"])
def test_macos_calls_libsystem(tools, tmp_path, target):
    feature = "dotprod" if "arm" in target else "avx2"
    source = f'{CALLER}int g(void) {{ return __builtin_cpu_supports("{feature}"); }}'
    source += '__attribute__((section("__DATA,__own"), visibility("hidden"))) char text[] = "in a section";'
    zig = tools(target)
    zig("cc", "-O2 -shared a.c -o a.dylib -Wl,-exported_symbols_list,list.txt", a_c=source, list_txt="_f")
    with (tmp_path / "a.dylib").open("rb") as file:
        (code,) = read_binary(file).slices
    assert {each.name.removeprefix("_") for each in code.imports} >= CALLED - {"memset"}
    commands = macholib.MachO.MachO(tmp_path / "a.dylib").headers[0].commands
    sections = {section.sectname.rstrip(b"\0") for load, _, data in commands if load.cmd == 0x19 for section in data}
    assert b"__own" in sections
    assert sections & {b"__mod_init_func", b"__init_offsets"}
    assert zig.notes() == ["export-list"]


def test_x86_features_are_those_that_gcc_finds(tools, gcc, tmp_path):
    tools("x86_64")("cc", "-O2 a.c -o by-zig", a_c=ASKING_THE_CPU)
    subprocess.run(["gcc", "a.c", "-o", "by-gcc"], cwd=tmp_path, check=True)
    assert printed(tmp_path / "by-zig") == printed(tmp_path / "by-gcc")
    assert " sse2 " in printed(tmp_path / "by-zig")
    assert (tmp_path / "by-zig").stat().st_size < 50_000


@pytest.mark.slow
def test_aarch64_features_follow_the_cpu(tools, tmp_path):
    names = ["simd", "crc", "aes", "lse", "dotprod", "fp16", "rcpc", "sve", "sve2", "i8mm", "bf16"]
    asked = "".join(f'if (__builtin_cpu_supports("{name}")) printf(" {name}");' for name in names)
    zig = tools("aarch64")
    zig("cc", "-O2 a.c -o a", a_c=f"#include <stdio.h>\nint main(void) {{ {asked} }}")
    emulator = provision_runner(zig.workspace, find_target("aarch64"), find_pythons(["3.11"])).emulator()
    assert [
        printed("env", f"QEMU_CPU={cpu}", emulator, tmp_path / "a") for cpu in ("cortex-a53", "neoverse-n1", "max")
    ] == [
        " simd crc aes",
        " simd crc aes lse dotprod fp16 rcpc",
        f" {' '.join(names)}",
    ]


@pytest.mark.parametrize(
    ("line", "expected"),
    [("own.a -Wl,--exclude-libs,ALL", -7), ("own.o -Wl,-Bsymbolic-functions", -7), ("own.o", 5), ("own.a", 5)],
)
def test_binding_flags_decide_which_function_is_called(tools, tmp_path, line, expected):
    zig = tools("x86_64")
    zig("cc", "-c own.c -o own.o", own_c="int toascii(int c) { return -7; }")
    zig("ar", "rcs own.a own.o")
    zig("cc", f"-shared a.c {line} -o a.so", a_c="int toascii(int); int f(void) { return toascii(5); }")
    assert ctypes.CDLL(tmp_path / "a.so").f() == expected


def test_a_section_in_a_static_library_is_kept(tools, tmp_path):
    zig = tools("x86_64")
    source = '__attribute__((section(".own"), used)) static char text[] = "in a section"; int g(void) { return 1; }'
    zig("cc", "-c own.c -o own.o", own_c=source)
    zig("ar", "rcs libown.a own.o")
    zig("cc", "-shared a.c -L. -lown -o a.so", a_c="int g(void); int f(void) { return g(); }")
    assert b"in a section" in (tmp_path / "a.so").read_bytes()


def test_a_link_does_nothing_unasked(tools, tmp_path):
    source = """\
        #include <stdlib.h>
        #include <unistd.h>
        __attribute__((section(".own"), used)) static char text[] = "in a section";
        void nowhere(void); void never(void) { nowhere(); }
        static void leave(void) { write(1, "left ", 5); }
        int f(void) { return atexit(leave); }"""
    script = "{ global: f; never; absent; local: *; };"
    tools("x86_64")("cc", "-O2 -shared a.c -o a.so -Wl,--version-script=a.map", a_c=source, a_map=script)
    assert b"in a section" in (tmp_path / "a.so").read_bytes()
    # It binds lazily, and runs its destructors as it is unloaded.
    program = "import ctypes as c; l = c.CDLL(None); l.dlopen.restype = l.dlsym.restype = c.c_void_p\n"
    program += f"h = c.c_void_p(l.dlopen(b'{tmp_path}/a.so', 1)); c.CFUNCTYPE(None)(l.dlsym(h, b'f'))()\n"
    assert printed(sys.executable, "-c", f"{program}l.dlclose(h); print('closed')") == "left closed\n"


@pytest.mark.parametrize("line", ["a.h", "-c a.h", "-Xclang -emit-pch -x c-header -c a.h"])
def test_a_precompiled_header(tools, tmp_path, line):
    zig = tools("x86_64")
    zig("cc", f"-O3 -Werror {line} -o a.pch", a_h="#define ANSWER 42")
    zig("cc", "-O3 -Xclang -include-pch -Xclang a.pch -shared a.c -o a.so", a_c="int f(void) { return ANSWER; }")
    assert ctypes.CDLL(tmp_path / "a.so").f() == 42


def test_a_runtime_is_announced_made_once_and_mended(tmp_path, monkeypatch):
    for name in ("WHEELYARD_REQUESTS", "ZIG_GLOBAL_CACHE_DIR", "WHEELYARD_ZIG_SOURCES"):
        monkeypatch.setenv(name, str(tmp_path))
    texts = iter(["first", "second"])

    def library():
        return Zig("zig", "triple").made_once("part", lambda made: (made / "a").write_text(next(texts)), "a part") / "a"

    assert [library().read_text(), library().read_text()] == ["first", "first"]
    assert [path.read_text() for path in tmp_path.glob("*.say")] == [
        "the first link for this target: zig is building a part"
    ]
    library().unlink()
    assert library().read_text() == "second"


@pytest.mark.parametrize(
    ("source", "noted"),
    [('#include "a.h"', True), ('#include <math.h>\n/* long double */ char *s = "long double";', False)],
)
def test_long_double_is_noted_for_windows(tools, source, noted):
    zig = tools("windows")
    zig("cc", "-c a.c", a_c=source, a_h="typedef long double real;")
    assert zig.notes() == ["long-double"] * noted


# Lines that Cython 3 writes for any module with a memoryview, or with `cimport numpy`.
CYTHONS_OWN = """\
/* Generated by Cython 3.3.2 */
typedef long double _Complex __pyx_t_long_double_complex;
typedef struct { char c; long double x; } __Pyx_st_longdouble;
"""


@pytest.mark.parametrize(("declared", "noted"), [("double __pyx_v_x;", False), ("long double __pyx_v_x;", True)])
def test_cythons_own_long_double_is_not_noted(tools, declared, noted):
    zig = tools("windows")
    zig("cc", "-c a.c", a_c=CYTHONS_OWN + declared)
    assert zig.notes() == ["long-double"] * noted


@pytest.mark.parametrize("line", ["-shared -o out/m.pyd", "-o out/m.exe"])
def test_no_import_library_is_left_beside_a_module_or_a_program(tools, tmp_path, line):
    (tmp_path / "out").mkdir()
    tools("windows")("cc", f"a.c {line}", a_c="__declspec(dllexport) int f(void) { return 1; } int main(void) {}")
    assert [path.name for path in (tmp_path / "out").iterdir()] == [line.rpartition("/")[2]]


@pytest.mark.parametrize(
    ("target", "condition", "noted"),
    [("aarch64", "1", True), ("macos-arm64", "1", True), ("aarch64", "defined __x86_64__", False)],
)
def test_clones_that_aarch64_does_not_get_are_noted(tools, target, condition, noted):
    source = (
        f'#if {condition}\n__attribute__((target_clones("dotprod", "default")))\n#endif\nint f(void) {{ return 1; }}'
    )
    zig = tools(target)
    zig("cc", "-O2 -c a.c -o a.o", a_c=source)
    assert zig.notes() == ["clones"] * noted


@pytest.mark.parametrize("ending", ["s", "S"])
def test_assembly_passes_werror(tools, tmp_path, ending):
    tools("x86_64")("cc", f"-Werror -O2 -c a.{ending} -o a.o", **{f"a_{ending}": ".globl answer\nanswer: ret\n"})
    assert b"answer" in (tmp_path / "a.o").read_bytes()


THREAD_EXIT = """\
#include <pthread.h>
#include <stdexcept>
#include <cstdio>
struct Guard { ~Guard() { std::printf("unwound "); } };
extern "C" void *work(void *) {
    Guard guard;
    try { throw std::runtime_error("caught "); } catch (std::exception &error) { std::printf("%s", error.what()); }
    pthread_exit(nullptr);
}
"""
JOINING = """\
#include <pthread.h>
#include <stdio.h>
void *work(void *);
int main(void) { pthread_t thread; pthread_create(&thread, 0, work, 0); pthread_join(thread, 0); puts("joined"); }
"""


@pytest.mark.slow
@pytest.mark.parametrize("target", ["x86_64", "ppc64le"])
def test_a_thread_ends_through_a_cpp_frame(tools, tmp_path, target):
    zig = tools(target)
    zig("c++", "-O2 -shared a.cpp -o liba.so", a_cpp=THREAD_EXIT)
    zig("cc", "-O2 b.c -L. -la -Wl,-rpath,$ORIGIN -pthread -o b", b_c=JOINING)
    emulator = provision_runner(zig.workspace, find_target(target), find_pythons(["3.11"])).emulator()
    assert printed(*filter(None, [emulator]), tmp_path / "b") == "caught unwound joined\n"
    assert b"_Znwm" not in (tmp_path / "liba.so").read_bytes()


IBM_IN_C = """\
#include <complex.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
int main(void) {
    volatile long double one = 1, three = 3, big = 0x1p100L;
    volatile __int128 whole = big + one;
    volatile unsigned __int128 positive = big;
    volatile long small = three; volatile unsigned long tiny = three;
    long double complex z = (one + three * I) * (three + one * I) / (one + one * I);
    printf("%d %.30Lf %.30Lf", LDBL_MANT_DIG, one / three * 2 - one + three, sinl(one));
    printf(" %.0Lf %.0Lf", (long double)whole - positive + small + tiny, creall(z) * __builtin_powil(three, small));
}
"""
IBM_IN_CPP = """\
#include <iomanip>
#include <iostream>
#include <string>
int main() { std::cout << std::setprecision(30) << std::stold("1") / 3 << " " << std::to_string(1.5L); }
"""
IBM = {
    "cc": ("a.c", IBM_IN_C, "106 2.666666666666666666666666666667 0.841470984807896506652502321630 7 135"),
    "c++": ("a.cpp", IBM_IN_CPP, "0.333333333333333333333333333333 1.500000"),
}


@pytest.mark.slow
@pytest.mark.parametrize("language", IBM)
def test_ppc64le_has_ibms_long_double(tools, tmp_path, language):
    name, source, expected = IBM[language]
    zig = tools("ppc64le")
    zig(language, f"-O2 {name} -o a", **{name.replace(".", "_"): source})
    emulator = provision_runner(zig.workspace, find_target("ppc64le"), find_pythons(["3.11"])).emulator()
    assert printed(emulator, tmp_path / "a") == expected
    assert not [name for name in elf_imports(tmp_path / "a") if "ieee128" in name]
    assert max(map(int, re.findall(rb"GLIBC_2\.(\d+)", (tmp_path / "a").read_bytes()))) <= 28


def test_apples_list_of_objects_is_linked_and_a_flat_namespace_is_noted(tools, tmp_path):
    zig = tools("macos-arm64")
    zig("cc", "-c a.c -o a.o", a_c="int listed(void) { return 1; }")
    zig("cc", "-shared -filelist list.txt -flat_namespace -o a.dylib", list_txt="a.o\n")
    assert b"_listed" in (tmp_path / "a.dylib").read_bytes()
    assert zig.notes() == ["flat-namespace"]
