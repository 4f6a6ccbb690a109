"""The platforms that only cibuildwheel builds for: Android, iOS and Pyodide. No toolchain or runner takes these."""

from __future__ import annotations

from dataclasses import replace

from wheelyard.platforms.cpus import AARCH64, X86_64, Cpu
from wheelyard.platforms.floors import Floor
from wheelyard.platforms.systems import Libc, System
from wheelyard.platforms.targets import Target


class OtherTarget(Target):
    """cibuildwheel chooses its floor, so its tag has a `*` there."""

    @property
    def default_floor(self) -> Floor:
        return self.floor


ANDROID = System(
    name="Android",
    label="android",
    sys_platform="android",
    machines=((AARCH64, "arm64_v8a"),),
    sysconfig_platform="",
    triple_words=("android",),
    binary_format="elf",
    repair_tool="auditwheel",
    emulator=None,
    conan_settings=(),
    no_cuda_because="NVIDIA has no toolkit for it",
)
IOS = replace(
    ANDROID,
    name="iOS",
    label="ios",
    sys_platform="ios",
    machines=((AARCH64, "arm64"),),
    triple_words=("ios",),
    binary_format="macho",
    repair_tool="delocate",
)
PYODIDE = replace(
    ANDROID,
    name="Emscripten",
    label="pyodide",
    sys_platform="emscripten",
    triple_words=("emscripten",),
    binary_format="wasm",
)
_WASM32 = Cpu(
    name="wasm32", bits=32, triple="wasm32", conan="wasm", meson_family="wasm32", debian="", docker="", elf_machine=0
)


def _target(cpu: Cpu, system: System, libc: str, tag: str, ending: str = "") -> Target:
    spellings = Libc(
        name=libc,
        target_name=f"{system.label}-{{machine}}{ending}",
        platform_tag=f"{tag}_{{machine}}{ending}",
        family_tag=f"{system.label}_{{machine}}{ending}",
        zig_triple="",
        gnu_system="",
        rust_system="",
        uv_platform="",
    )
    return OtherTarget(cpu, system, spellings, (0, 0), None)


OTHER_TARGETS = (
    *(_target(cpu, ANDROID, "bionic", "android_*") for cpu in (AARCH64, X86_64)),
    _target(AARCH64, IOS, "libSystem", "ios_*", "_iphoneos"),
    *(_target(cpu, IOS, "libSystem", "ios_*", "_iphonesimulator") for cpu in (AARCH64, X86_64)),
    _target(_WASM32, PYODIDE, "emscripten", "py*"),
)
