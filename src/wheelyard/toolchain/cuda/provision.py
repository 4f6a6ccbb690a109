"""A job's CUDA toolkit: what is fetched for it, and the variables by which build systems find it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wheelyard.cache import gather_lacking
from wheelyard.platforms.systems import WINDOWS
from wheelyard.platforms.targets import BUILD_MACHINE, Target
from wheelyard.toolchain.compilers.gcc.installed import install_gcc
from wheelyard.toolchain.compilers.model import Toolchain
from wheelyard.toolchain.cuda import clang, folder
from wheelyard.toolchain.cuda.parts import HEADERS, RUNTIME, InstalledPart, pinned_parts, provision_part
from wheelyard.toolchain.cuda.toolkits import Toolkit
from wheelyard.toolchain.cuda.tools import provision_nvcc_of, provision_nvrtc
from wheelyard.toolchain.package import NativePackage
from wheelyard.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class InstalledToolkit:
    variables: Mapping[str, str] = field(default_factory=dict)
    tools: Mapping[str, str] = field(default_factory=dict)
    # The one part that a wheel may carry. It must require the others.
    runtime: NativePackage | None = None
    # Each is like a site-packages with one of NVIDIA's wheels.
    installed_in: tuple[Path, ...] = ()


@dataclass(frozen=True, kw_only=True)
class FetchedToolkit:
    major: int
    nvcc: Path
    parts: Mapping[str, InstalledPart]
    # nvcc takes no other compiler for host code. None where the job's own is GCC.
    gcc: Path | None
    # For Windows, where nvcc takes only Microsoft's.
    clang: Path | None
    tools: Mapping[str, str]


def nvrtc_toolkit(workspace: Workspace, toolkit: Toolkit) -> InstalledToolkit:
    tools = {pin.project: pin.version for pin in toolkit.libraries}
    return InstalledToolkit(variables=_locations(provision_nvrtc(workspace, toolkit)), tools=tools)


def fetch_toolkit(
    workspace: Workspace, toolkit: Toolkit, target: Target, libraries: Collection[str], *, has_gcc: bool
) -> FetchedToolkit:
    pins, parts = pinned_parts(str(toolkit), target), {}
    gcc = clang_program = None
    with gather_lacking() as attempt:
        with attempt():
            nvcc, tools = provision_nvcc_of(workspace, toolkit)
        for name in (RUNTIME, HEADERS, *map(str.lower, libraries)):
            with attempt():
                parts[name] = provision_part(workspace, pins[name], target)
        if not has_gcc:
            with attempt():
                gcc = install_gcc(workspace, BUILD_MACHINE if target.system == WINDOWS else target)
        if target.system == WINDOWS:
            with attempt():
                clang_program = clang.provision_clang(workspace)
    tools = {**tools, **{part.pin.project: part.pin.version for part in parts.values()}}
    tools |= {"gcc (for nvcc)": gcc.version} if gcc else {}
    tools |= clang.tools() if clang_program else {}
    return FetchedToolkit(
        major=toolkit.version[0],
        nvcc=nvcc,
        parts=parts,
        gcc=gcc.program("g++") if gcc else None,
        clang=clang_program,
        tools=tools,
    )


def lay_out_toolkit(
    workspace: Workspace, fetched: FetchedToolkit, toolchain: Toolchain, other_folders: Sequence[Path]
) -> InstalledToolkit:
    """`other_folders` are like nvidia/cu13, of the build requirements. They give what the fetched parts lack."""
    root = workspace.folder("cuda")
    own = [each for part in fetched.parts.values() for each in sorted(part.root.glob("nvidia/*/"))]
    folder.link_compiler(root, fetched.nvcc)
    folder.link_headers(root, [*own, *other_folders, fetched.nvcc, fetched.nvcc / "targets/x86_64-linux"])
    host = fetched.gcc or toolchain.folder / "bin" / toolchain.program("c++")
    variables = {**_locations(root), "CUDACXX": str(root / "bin/nvcc"), "NVCC_CCBIN": str(host)}
    if fetched.clang:
        folder.write_import_libraries(workspace, toolchain, root, own)
        variables["CUDACXX"] = str(clang.stand_in_for_nvcc(workspace, toolchain, root, fetched.clang, fetched.major))
    else:
        folder.link_libraries(root, [*own, *other_folders])
        folder.write_driver_stub(workspace, toolchain, root)
        variables["CUDAHOSTCXX"] = str(host)
    return InstalledToolkit(
        variables=variables,
        tools=fetched.tools,
        runtime=fetched.parts[RUNTIME].as_package(),
        installed_in=tuple(part.root for part in fetched.parts.values()),
    )


def _locations(root: Path) -> dict[str, str]:
    return dict.fromkeys(("CUDA_HOME", "CUDA_PATH", "CUDAToolkit_ROOT"), str(root))
