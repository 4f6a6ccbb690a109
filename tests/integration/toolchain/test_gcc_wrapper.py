"""Calls of the pinned GCC that need more than their own flags."""

import subprocess

import pytest
from elftools.elf.elffile import ELFFile

from support.machine import needs
from support.projects import write_files
from wheelyard.files import write_script
from wheelyard.platforms.targets import BUILD_MACHINE, find_target
from wheelyard.toolchain.compilers.provision import provision_toolchain
from wheelyard.toolchain.fetch import debian
from wheelyard.toolchain.runners.qemu import provision_qemu
from wheelyard.workspace import open_workspace


@pytest.fixture(scope="module")
def toolchain():
    with open_workspace("tests") as workspace:
        provisioned = provision_toolchain(workspace, BUILD_MACHINE, "gcc")
        yield provisioned, provisioned.environment(workspace)


@pytest.fixture
def call(toolchain, tmp_path):
    provisioned, env = toolchain
    return lambda job, line: subprocess.run(
        [provisioned.program(job), *line.split()], env=env, cwd=tmp_path, check=True
    )


def test_assembly_does_not_make_the_stack_executable(call, tmp_path):
    (tmp_path / "a.S").write_text(".globl f\nf: ret\n")
    call("cc", "-c a.S -o a.o")
    call("cc", "-shared a.o -o a.so")
    with (tmp_path / "a.so").open("rb") as file:
        assert [segment["p_flags"] for segment in ELFFile(file).iter_segments("PT_GNU_STACK")] == [6]


@pytest.mark.parametrize("language", ["", "-x c++-header"])
def test_a_header_is_precompiled_and_not_linked(call, tmp_path, language):
    (tmp_path / "a.hpp").write_text("int f();\n")
    call("c++", f"{language} a.hpp -o a.hpp.gch")
    assert (tmp_path / "a.hpp.gch").read_bytes().startswith(b"gpch")


def test_a_section_that_nothing_names_is_kept(call, tmp_path):
    source = '#include <filesystem>\n[[gnu::used, gnu::section("mine")]] static const char mark[] = "the mark";\n'
    (tmp_path / "a.cpp").write_text(f'{source}bool f() {{ return std::filesystem::exists("."); }}\n')
    call("c++", "-shared -fPIC -fuse-ld=gold a.cpp -o a.so")
    assert b"the mark" in (tmp_path / "a.so").read_bytes()


@pytest.mark.parametrize(("job", "standard"), [("cc", "c89"), ("c++", "c++98")])
def test_powers_features_are_those_of_the_cpu(tmp_path, job, standard):
    needs(debian.is_available(), "apt")
    features = ("vsx", "arch_2_05", "arch_2_07", "arch_3_00", "darn", "mma", "booke")
    answers = "".join(f'putchar(48 + __builtin_cpu_supports("{name}"));' for name in features)
    (tmp_path / "a.c").write_text(f"#include <stdio.h>\n#include <sys/auxv.h>\nint main() {{ {answers} return 0; }}\n")
    target = find_target("ppc64le")
    with open_workspace("tests") as workspace:
        gcc, qemu = provision_toolchain(workspace, target), provision_qemu(workspace, target.cpu).program
        flags = [f"-std={standard}", "-pedantic", "-Wall", "-Wextra", "-Werror", "-static"]
        workspace.run([gcc.program(job), *flags, "a.c"], env=gcc.environment(workspace), cwd=tmp_path)
        said = [workspace.run([qemu, "-cpu", f"power{cpu}", tmp_path / "a.out"]).strip() for cpu in (8, 9, 10)]
    assert said == ["1110000", "1111100", "1111110"]


def test_the_shells_settings_for_its_own_gcc_stay_out(tmp_path, monkeypatch):
    """Environment modules and conda set these."""
    write_script(tmp_path / "site/cc1", "exit 1")
    monkeypatch.setenv("COMPILER_PATH", str(tmp_path / "site"))
    monkeypatch.setenv("LD_RUN_PATH", "/opt/site/lib")
    monkeypatch.setenv("FFLAGS", "-march=haswell")
    (tmp_path / "a.c").write_text("int f(void) { return 1; }\n")
    with open_workspace("tests") as workspace:
        env = provision_toolchain(workspace, BUILD_MACHINE, "gcc").environment(workspace)
        subprocess.run([env["CC"], "-shared", "a.c", "-o", "a.so"], env=env, cwd=tmp_path, check=True)
    assert b"/opt/site/lib" not in (tmp_path / "a.so").read_bytes()
    assert "FFLAGS" not in env


def test_a_linkers_flag_is_not_read_as_the_compilers(call, tmp_path):
    (tmp_path / "a.c").write_text("int f(void) { return 1; }\n")
    call("cc", "-shared a.c -Xlinker -E -o a.so")
    with (tmp_path / "a.so").open("rb") as file:
        assert not ELFFile(file).has_section(".symtab")
        assert ELFFile(file).has_section(".note.gnu.build-id")


@pytest.mark.parametrize("where", ["-Llib", "-Wl,-rpath,{lib}", "-Wl,-rpath={lib}", "-Wl,-rpath -Wl,{lib}"])
def test_a_program_links_a_library_that_needs_another(call, tmp_path, where):
    (tmp_path / "lib").mkdir()
    sources = {"a": "int a(void) { return 0; }", "b": "int a(void); int b(void) { return a(); }"}
    write_files(tmp_path, {f"{name}.c": text for name, text in sources.items()})
    (tmp_path / "main.c").write_text("int b(void); int main(void) { return b(); }")
    call("cc", "-shared -fPIC a.c -o lib/liba.so")
    call("cc", "-shared -fPIC b.c -Llib -la -o libb.so")
    call("cc", f"main.c ./libb.so {where.format(lib=tmp_path / 'lib')} -o main")
    subprocess.run(["./main"], cwd=tmp_path, env={"LD_LIBRARY_PATH": "lib"}, check=True)
