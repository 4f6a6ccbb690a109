import pytest

from wheelyard.toolchain.compiler_wrapper import RefusedFlagError, adapt

ARM, X86, POWER = (f"{cpu}-linux-gnu.2.28" for cpu in ("aarch64", "x86_64", "powerpc64le"))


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
    ],
)
def test_flags_mean_what_they_mean_to_gcc(zig, tmp_path, triple, flag, condition):
    source, output = tmp_path / "a.c", tmp_path / "a.o"
    source.write_text(f'#if {condition}\nconst char word[] = "as expected";\n#endif\n')
    zig("cc", *adapt([flag, "-c", str(source), "-o", str(output)], triple))
    assert b"as expected" in output.read_bytes()


def test_only_links_are_stripped_and_get_library_folders(monkeypatch):
    monkeypatch.setenv("WHEELYARD_LIBRARY_FOLDERS", "/a b\n/c")
    added = {"-s", "-L/a b", "-L/c"}
    assert added <= set(adapt(["-shared", "a.o"], ARM))
    assert not added & set(adapt(["-c", "a.c"], ARM))


def test_the_hosts_headers_are_swapped(monkeypatch):
    monkeypatch.setenv("WHEELYARD_SWAP_FOLDERS", "/host/include\n/target/include")
    assert adapt(["-c", "-I/host/include"], ARM)[-1] == "-I/target/include"


def test_questions_pass_unchanged():
    assert adapt(["--version"], ARM) == ["-target", ARM, "--version"]
