"""The obstacles that a project's files show, so that `plan` and `build` refuse a job before anything is downloaded."""

from __future__ import annotations

import re

from wheelyard.builders.backend.installed import brought_in_by
from wheelyard.builders.cross.obstacles import refusal
from wheelyard.builders.cross.provisions import uses_rust
from wheelyard.deps.conda import require_libraries
from wheelyard.errors import BadInputError
from wheelyard.gpu.arch import dotted
from wheelyard.platforms.cpus import I686
from wheelyard.platforms.systems import LINUX, WINDOWS
from wheelyard.project.job import Job
from wheelyard.project.model import Project
from wheelyard.project.variants import Variant
from wheelyard.resolver.requirements import name_required_by
from wheelyard.toolchain.cuda.parts import library_names

# In each file, outside a comment: how a build asks for libtorch, whose interface is C++.
_LIBTORCH = {
    "setup.py": rb"(?m)^[^#\n]*\b(Cpp|CUDA)Extension\b",
    "CMakeLists.txt": rb"(?mi)^[^#\n]*find_package\s*\(\s*Torch\b",
}


def refuse_known_obstacles(project: Project, job: Job) -> None:
    if job.config.toolchain == "zig" and job.target.system in (WINDOWS, LINUX) and _links_libtorch(project, job):
        raise refusal("microsoft-abi" if job.target.system == WINDOWS else "libstdc++", job.target)
    require_libraries(job.target, job.config.libraries)
    if (job.target.system, job.target.cpu) == (WINDOWS, I686) and uses_rust(project, job):
        raise BadInputError(
            f"The cross builder cannot link Rust for {job.target.name}.", "Pass --builder cibuildwheel, on Windows."
        )
    if job.variant and job.variant.settings.compiler == "nvcc":
        _check_variant(job.variant)
        if job.target.system == WINDOWS and job.config.compiler_for(job.target):
            raise BadInputError(
                f"CUDA for {job.target.name} needs zig, and the project names a compiler of its own.",
                'Pass --toolchain zig, or compile the kernels with compiler = "nvrtc".',
            )


def _links_libtorch(project: Project, job: Job) -> bool:
    """Without it among the build requirements, such lines are an option that is off."""
    requirements = job.config.over_build_requirements(project.build_requirements)
    own = [text for text in requirements if name_required_by(text) == "torch"]
    markers = job.target.markers | job.test_pythons[0].markers
    is_installed = "torch" in brought_in_by(own, {}, markers) or "torch" in re.split(
        r"[\s=<>~\"']", job.config.before_build or ""
    )
    files = {project.folder / name: sign for name, sign in _LIBTORCH.items()}
    return is_installed and any(path.is_file() and re.search(sign, path.read_bytes()) for path, sign in files.items())


def _check_variant(variant: Variant) -> None:
    target = variant.target
    for name in sorted({*map(str.lower, variant.settings.libraries)} - {*library_names(str(variant.toolkit), target)}):
        raise BadInputError(
            f"NVIDIA publishes no {name} for {target.name}, which the variant {variant.name} names.",
            "Give that target a variant of its own, without it.",
        )
    for arch in (each for each in variant.archs if each.suffix == "f" and target.system == WINDOWS):
        raise BadInputError(
            f"Clang, which compiles CUDA for {target.name}, has no {dotted(arch.sm)}f.",
            f'Write "{dotted(arch.sm)}" in the variant {variant.name}, or use --builder cibuildwheel on Windows.',
        )
