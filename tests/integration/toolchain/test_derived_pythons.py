"""Derived headers and settings, beside every real Python that can be had."""

import re
import subprocess
from dataclasses import replace

import pytest

from support.projects import members
from wheelyard.errors import CannotRunError
from wheelyard.platforms.cpus import ARMV7L
from wheelyard.platforms.interpreter import PYTHONS, find_python
from wheelyard.platforms.systems import GLIBC, LINUX, WINDOWS
from wheelyard.platforms.targets import BUILD_MACHINE, TARGETS, find_target, target_of_wheel
from wheelyard.progress import Progress
from wheelyard.resolver.configured import configured_indexes
from wheelyard.toolchain.compilers.provision import provision_toolchain
from wheelyard.toolchain.pythons.derived import linux
from wheelyard.toolchain.pythons.derived.provision import derive, provision_headers
from wheelyard.toolchain.pythons.derived.windows import exports_of
from wheelyard.toolchain.pythons.provision import conda_has, provision_python
from wheelyard.toolchain.pythons.runnable import choose_runnable
from wheelyard.workspace import open_workspace

FOREIGN_LINUX = [target for target in TARGETS if target.system == LINUX and target != BUILD_MACHINE]
NAMES = ("SOABI", "EXT_SUFFIX", "MULTIARCH", "ABIFLAGS", "VERSION", "LDVERSION", "SIZEOF_VOID_P")
# Each is its builder's choice, and no type's layout depends on it.
CHOICES = {"Py_ENABLE_SHARED", "WITH_DTRACE", "PY_SUPPORT_TIER", "PTHREAD_SYSTEM_SCHED_SUPPORTED"}
# A Python that was itself cross-built has a guess, so the compiler is asked.
CHOICES.add("HAVE_USABLE_WCHAR_T")
# Python.h does not include the second, which is about the machine's curses.
UNREAD = ("pyconfig.h", "py_curses.h")
IN_CI = {("linux-aarch64", "3.11"), ("linux-ppc64le", "3.11"), ("linux-armv7l", "3.11")}


@pytest.fixture
def workspace():
    with open_workspace("tests") as opened:
        yield opened


def macros_in(header):
    return dict(re.findall(r"(?m)^#define (\w+) (.*)", header.read_text()))


def differences(derived, real_macros):
    """In the macros that Python's own public headers read, and those that describe the CPU."""
    public = [*derived.include.glob("*.h"), *derived.include.glob("cpython/*.h")]
    read = {word for path in public if path.name not in UNREAD for word in re.findall(r"\w+", path.read_text())}
    ours = macros_in(derived.include / "pyconfig.h")
    of_cpu = {
        name for name in ours | real_macros if re.search("SIZEOF|ALIGNOF|ENDIAN|X87|_ASM_|INT128|LARGEFILE", name)
    }
    return {
        name: (ours.get(name), real_macros.get(name))
        for name in (read | of_cpu) - CHOICES
        if ours.get(name) != real_macros.get(name)
    }


def names_of(python):
    settings = python.build_settings()
    return {name: settings.get(name) for name in NAMES} | {"free": bool(settings.get("Py_GIL_DISABLED"))}


def real_pythons():
    for target in (BUILD_MACHINE, *FOREIGN_LINUX):
        for python in PYTHONS:
            try:
                choose_runnable(target, [python], "bookworm")
            except CannotRunError:
                continue
            if target != BUILD_MACHINE or python.free_threaded:
                marks = () if (target.name, str(python)) in IN_CI else pytest.mark.slow
                yield pytest.param(target, python, id=f"{target.name}-{python}", marks=marks)


@pytest.mark.parametrize(("target", "python"), list(real_pythons()))
def test_linux_is_as_the_real_one(workspace, target, python):
    derived = derive(workspace, target, python, BUILD_MACHINE, python.with_gil)
    try:
        if conda_has(target, python):
            real = provision_python(workspace, target, python)
        else:
            real = choose_runnable(target, [python], "bookworm").provision(workspace)
    except CannotRunError as error:
        pytest.skip(error.cause)
    # Debian's headers are in another package, and its settings have every macro that is a number.
    known = set(re.findall(r"# *(?:define|undef) (\w+)", (derived.include / "pyconfig.h").read_text()))
    if (header := real.include / "pyconfig.h").exists():
        theirs = macros_in(header)
    else:
        ours, settings = macros_in(derived.include / "pyconfig.h"), real.build_settings()
        theirs = {name: value for name, value in ours.items() if not value.isdecimal() or name not in settings}
        theirs |= {name: str(value) for name in known if isinstance(value := settings.get(name), int) and value}
    has_long_time = target.cpu == ARMV7L and target.libc == GLIBC and python.minor > 11
    assert differences(derived, theirs) == ({"SIZEOF_TIME_T": ("4", "8")} if has_long_time else {})
    assert names_of(derived) == names_of(real)


@pytest.mark.parametrize("target", FOREIGN_LINUX, ids=lambda target: target.name)
def test_sizes_are_the_compilers(workspace, target):
    types = {"VOID_P": "void *", "LONG_DOUBLE": "long double"}
    lines = [f"#include <{name}.h>" for name in ("stddef", "stdint", "time", "pthread")]
    for name, value in linux.macros(target).items():
        # There GCC's has a member that Clang's lacks. Debian's Python is the reference for it.
        if (target.name, name) == ("linux-i686", "ALIGNOF_MAX_ALIGN_T"):
            continue
        if match := re.fullmatch(r"(SIZE|ALIGN)OF_(\w+)", name):
            asked = f"{'sizeof' if match[1] == 'SIZE' else '_Alignof'}({types.get(match[2], match[2].lower())})"
            lines.append(f'_Static_assert({asked} == {value}, "{name}");')
    lines.append(f'_Static_assert(((wchar_t)-1 > 0) == {linux.macros(target)["HAVE_USABLE_WCHAR_T"] or 0}, "wchar");')
    order = "BIG" if linux.macros(target)["WORDS_BIGENDIAN"] else "LITTLE"
    lines.append(f'_Static_assert(__BYTE_ORDER__ == __ORDER_{order}_ENDIAN__, "order");')
    (workspace.root / "sizes.c").write_text("\n".join(lines))
    toolchain = provision_toolchain(workspace, target)
    command = [toolchain.program("cc"), "-c", "sizes.c", "-o", "sizes.o"]
    done = subprocess.run(
        command, env=toolchain.environment(workspace), cwd=workspace.root, capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.slow
@pytest.mark.parametrize("version", ["3.14", "3.14t"])
@pytest.mark.parametrize("name", ["macos-arm64", "macos-x86_64"])
def test_macos_from_the_version_before_is_as_the_real_one(workspace, name, version):
    target, python = find_target(name), find_python(version)
    derived = derive(workspace, target, python, target, replace(python, minor=13))
    real = provision_python(workspace, target, python)
    assert differences(derived, macros_in(real.include / "pyconfig.h")) == {}
    assert names_of(derived) == names_of(real)


@pytest.mark.slow
@pytest.mark.parametrize("version", ["3.14", "3.14t"])
@pytest.mark.parametrize(("name", "start"), [("windows-amd64", 13), ("windows-arm64", 14)])
def test_windows_has_the_real_ones_exports(workspace, name, start, version):
    target, python = find_target(name), find_python(version)
    derived = derive(workspace, target, python, find_target("windows"), replace(python, minor=start))
    real, stem = provision_python(workspace, target, python), f"python{python.abi[2:]}"
    ours = set((derived.prefix / f"libs/{stem}.def").read_text().splitlines()[2:])
    # Private names differ between patch releases. No module calls a built-in one's start, or MSVC's stack check.
    differing = ours ^ exports_of(real.prefix / f"{stem}.dll")
    assert {name for name in differing if not name.startswith(("_Py", "PyInit_"))} <= {"PyOS_CheckStack"}
    assert len(differing) < 10 < len(ours)


@pytest.mark.slow
def test_every_module_name_is_that_of_a_published_wheel(workspace):
    """markupsafe has a wheel for most pairs of a target and a Python, and so for those that no Python here shows."""
    checked = 0
    for file, index in configured_indexes(Progress()).files("markupsafe").items():
        if not file.wheel or str(file.version) != "3.0.4":
            continue
        target = target_of_wheel(file.wheel.platform_tags)
        python = next((each for each in PYTHONS if each.abi in file.wheel.abi_tags), None)
        if target and python and target.system != WINDOWS:
            suffix = provision_headers(workspace, target, python).build_settings()["EXT_SUFFIX"]
            assert f"markupsafe/_speedups{suffix}" in members(index.download(file))
            checked += 1
    assert checked == 96
