import pytest

from wheelyard.toolchain.compilers.wrapper.common import RefusedFlagError
from wheelyard.toolchain.compilers.wrapper.main import command
from wheelyard.toolchain.compilers.wrapper.zig.call import adapt
from wheelyard.toolchain.compilers.wrapper.zig.flags import pragma_features, translate

ARM, X86, POWER = (f"{cpu}-linux-gnu.2.28" for cpu in ("aarch64", "x86_64", "powerpc64le"))
MAC, WINDOWS = "aarch64-macos.11.0", "x86_64-windows-gnu"


@pytest.mark.parametrize("flag", ["-march=native", "-mcpu=native", "-mtune=native", "-mcpu=native+crc"])
def test_native_is_refused(flag):
    with pytest.raises(RefusedFlagError) as raised:
        adapt(["-c", "a.c", flag], ARM)
    assert str(raised.value).startswith(f"{flag} is refused")


@pytest.mark.parametrize(
    ("triple", "flag", "condition"),
    [
        (ARM, "-O2", "!defined(NDEBUG)"),
        (ARM, "-DNDEBUG", "NDEBUG"),
        (ARM, "-march=armv8-a", "__ARM_NEON && !__ARM_FEATURE_CRC32"),
        (ARM, "-mcpu=cortex-a53+nocrc", "!__ARM_FEATURE_CRC32"),
        (ARM, "-march=armv8.2-a+dotprod+fp16", "__ARM_FEATURE_DOTPROD && __ARM_FEATURE_FP16_SCALAR_ARITHMETIC"),
        (ARM, "-mcpu=neoverse-n1", "__ARM_FEATURE_DOTPROD"),
        (X86, "-march=x86-64", "!__SSE4_2__"),
        (X86, "-march=x86-64-v3", "__AVX2__"),
        (X86, "-mtune=generic", "!__AVX__"),
        (X86, "-mtune=haswell", "!__AVX__"),
        (POWER, "-mcpu=power9", "_ARCH_PWR9"),
        (POWER, "-O2", "__LDBL_MANT_DIG__ == 106"),
        (X86, "-O0", "!defined(__OPTIMIZE__) && !defined(_DEBUG) && !defined(__SSP_STRONG__)"),
        (X86, "-Os", "__OPTIMIZE_SIZE__"),
        (X86, "-Ofast", "__FAST_MATH__ && __OPTIMIZE__"),
    ],
)
def test_flags_mean_what_they_mean_to_gcc(zig, tmp_path, triple, flag, condition):
    source, output = tmp_path / "a.c", tmp_path / "a.o"
    source.write_text(f'#if {condition}\nconst char word[] = "as expected";\n#endif\n')
    zig("cc", *adapt([flag, "-c", str(source), "-o", str(output)], triple))
    assert b"as expected" in output.read_bytes()


@pytest.mark.parametrize("flags", [["-I/usr/include"], ["-isystem", "/usr/include/"]])
def test_the_machines_headers_do_not_hide_the_targets(zig, tmp_path, flags):
    (tmp_path / "a.c").write_text("#include <stdio.h>\n#if __GLIBC_MINOR__ != 28\n#error\n#endif\nint answer = 42;\n")
    zig("cc", *adapt([*flags, "-c", str(tmp_path / "a.c"), "-o", str(tmp_path / "a.o")], ARM))
    assert b"answer" in (tmp_path / "a.o").read_bytes()


def test_only_links_are_stripped_and_get_library_folders(monkeypatch):
    monkeypatch.setenv("WHEELYARD_LIBRARY_FOLDERS", "/a b\n/c")
    added = {"-s", "-L/a b", "-L/c"}
    assert added <= set(adapt(["-shared", "a.o"], ARM))
    assert not added & set(adapt(["-c", "a.c"], ARM))


def assembly(zig, folder, triple, source, *flags):
    (folder / "a.c").write_text(source)
    zig("cc", *adapt([*flags, "-S", str(folder / "a.c"), "-o", str(folder / "a.s")], triple))
    return (folder / "a.s").read_text()


def test_each_level_runs_its_own_passes(zig, tmp_path):
    # LLVM moves a branch with code on both sides out of a loop only at -O3, and vectorises from -O2 on.
    source = "void a(int), b(int); void f(int c, int n) { for (int i = 0; i < n; i++) { a(i); if (c) b(i); a(i); } }"
    source += "void g(int *restrict p) { for (int i = 0; i < 4096; i++) p[i] += i; }"
    one, two, three = (assembly(zig, tmp_path, X86, source, f"-O{level}") for level in (1, 2, 3))
    assert ("paddd" in one, "paddd" in two) == (False, True)
    assert three.count("call") > two.count("call")


@pytest.mark.parametrize(
    ("triple", "flags", "kept"),
    [
        (X86, "-O2", False),
        (WINDOWS, "-O3", False),
        (X86, "-fno-omit-frame-pointer -O2", True),
        ("x86_64-macos.11.0", "-O3", True),
    ],
)
def test_frame_pointers(zig, tmp_path, triple, flags, kept):
    assert (
        "rbp" in assembly(zig, tmp_path, triple, "int g(void); int f(void) { return g() + 1; }", *flags.split())
    ) == kept


def test_the_hosts_headers_are_swapped(monkeypatch):
    monkeypatch.setenv("WHEELYARD_SWAP_FOLDERS", "/host/include\n/target/include")
    assert adapt(["-c", "-I/host/include"], ARM)[-1] == "-I/target/include"


def test_questions_pass_unchanged():
    assert adapt(["--version"], ARM) == ["-target", ARM, "--version"]


@pytest.mark.parametrize(
    ("triple", "given", "translated"),
    [
        (ARM, "-flto=auto -fno-fat-lto-objects -fno-tree-dominator-opts -ffast-math", "-ffast-math"),
        (WINDOWS, "-Wl,--exclude-libs,ALL,-z,now -Wl,--exclude-libs -Wl,ALL -Wl,--exclude-libs=ALL", "-Wl,-z,now"),
        (MAC, "-Xlinker --exclude-libs -Xlinker ALL -Xlinker -rpath -Xlinker x", "-Wl,-rpath -Wl,x"),
        (ARM, "-Wl,-strip-all,-soname,-s -Xlinker a,b", "-Wl,-soname,-s -Xlinker a,b"),
        (
            WINDOWS,
            "-Wl,-out-implib,m.lib,-lone-two -DX=a.lib -D /O2",
            "-Wl,--out-implib,m.lib,-lone-two -DX=a.lib -D /O2",
        ),
        (
            WINDOWS,
            "/IMPLIB:m.lib /DEF:m.def /DLL /IGNORE:4197 /DEBUG /DEBUGGY",
            "-Wl,--out-implib,m.lib m.def -shared -DEBUGGY",
        ),
        (WINDOWS, "/openmp -openmp:llvm /openmp- /DEFAULTLIB:own", "-fopenmp -fopenmp -fno-openmp -lown"),
        (MAC, "-Xpreprocessor -fopenmp -Xclang -fopenmp=libomp", "-fopenmp -fopenmp"),
        (ARM, "-fopenmp-simd -o -fopenmp /O2", "-fopenmp-simd -o -fopenmp /O2"),
        (MAC, "-arch arm64 -mmacosx-version-min=10.9 -isysroot /sdk -stdlib=libc++ -bundle", "-shared"),
        (WINDOWS, "/O2 /EHsc /W3 /DX=1 /arch:AVX2 /bigobj", "-O2 -DX=1 -mavx2 -mfma"),
        (WINDOWS, "/std:c++17", "-std=c++17 -D_USE_MATH_DEFINES="),
        (MAC, "-Wl,-U,_a,-U,_b", "-undefined dynamic_lookup"),
        (WINDOWS, "ucrt.lib /nodefaultlib:libucrt.lib own.lib /new/dir/a.obj", "-lown /new/dir/a.obj"),
    ],
)
def test_translations(triple, given, translated):
    assert translate(given.split(), triple) == translated.split()


@pytest.mark.parametrize(
    ("triple", "given", "obstacle"),
    [
        (ARM, "-c -fopenmp", "openmp"),
        (ARM, "-shared -lgomp", "openmp"),
        ("x86_64-macos.10.13", "-c -Xpreprocessor -fopenmp=libomp", "openmp-floor"),
        (X86, "-c -fopenacc", "openacc"),
        (MAC, "-c a.f90", "fortran"),
        (WINDOWS, "/INCLUDE:symbol", "msvc"),
        (WINDOWS, "/DELAYLOAD:a.dll", "msvc"),
        (MAC, "-framework Accelerate", "frameworks"),
        (MAC, "-Wl,-framework,IOKit", "frameworks"),
        (MAC, "-Wl,-framework -Wl,IOKit", "frameworks"),
        (MAC, "-mmacosx-version-min=13.3", "newer-macos"),
        (MAC, "-arch x86_64", ""),
        (WINDOWS, "/clr", "msvc"),
    ],
)
def test_a_feature_is_refused_and_never_dropped(triple, given, obstacle):
    with pytest.raises(RefusedFlagError) as raised:
        command("zig", "zig", "cc", triple, *given.split())
    assert raised.value.obstacle == obstacle


def test_flags_in_a_response_file_are_seen(tmp_path):
    (tmp_path / "flags").write_text("-O2 '-march=native'\n")
    with pytest.raises(RefusedFlagError):
        command("zig", "zig", "cc", ARM, f"@{tmp_path / 'flags'}")


@pytest.mark.parametrize(
    ("source", "triple", "features"),
    [
        ('/* { */\n# pragma GCC target ("+crc+simd")\nint f() {}', ARM, ["+crc", "+neon"]),
        ('#pragma GCC target("avx2,fma")\n#pragma GCC target("+crc")', X86, ["+avx2", "+fma"]),
        ('int dispatch() {}\n#pragma GCC target("avx2")', X86, []),
        ('#pragma GCC push_options\n#pragma GCC target("avx2")\n#pragma GCC pop_options', X86, []),
    ],
)
def test_only_a_pragma_for_the_whole_file_becomes_flags(source, triple, features):
    assert pragma_features(source.encode(), triple)[3::4] == features


def test_a_library_with_no_copy_for_the_target_is_named(monkeypatch):
    monkeypatch.setenv("WHEELYARD_SWAP_FOLDERS", "/site-packages/numpy\n\n")
    assert "-I/site-packages/numpy/include" in adapt(["-c", "-I/site-packages/numpy/include"], POWER)
    assert "-L/site-packages/numpy2/lib" in adapt(["-L/site-packages/numpy2/lib"], POWER)
    with pytest.raises(RefusedFlagError, match="numpy has no wheel for the target"):
        adapt(["-L/site-packages/numpy/lib", "-lnpymath"], POWER)


def test_a_function_for_sse42_has_crc32(zig, tmp_path):
    source, output = tmp_path / "a.c", tmp_path / "a.o"
    source.write_text('__attribute__((target("sse4.2"))) int f(int a) { return __builtin_ia32_crc32si(a, 1); }')
    zig("cc", *adapt(["-c", str(source), "-o", str(output)], X86))
    assert b"\x0f\x38\xf1" in output.read_bytes()
