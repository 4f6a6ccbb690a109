"""Prepare a folder that checks splits, felloe and a PyTorch extension on a GPU, then run it. See docs/status.md."""

from __future__ import annotations

import argparse
import json
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wheelyard.errors import BadInputError, CheckFailedError, MissingPrerequisiteError, WheelyardError
from wheelyard.gpu.split.delivery import SplitWheel
from wheelyard.gpu.split.run import split_wheels
from wheelyard.installation import PACKAGE, installed_version
from wheelyard.pipeline.run import build_wheels
from wheelyard.platforms.interpreter import RUNNING_PYTHON, find_python
from wheelyard.platforms.targets import BUILD_MACHINE
from wheelyard.resolver.clients.uv import ForeignFolder, JobUv
from wheelyard.toolchain.cuda.tools import provision_nvcc
from wheelyard.wheel.writer import WheelWriter
from wheelyard.workspace import Workspace, open_workspace

TOOLS = Path(__file__).resolve().parent
GPUS = (75, 80, 86, 89, 90, 100, 103, 120, 121)
VARIANTS = ("cu11", "cu12", "cu13")
_DIST_INFO = "gpu_check-1.0.dist-info"
_TAG = "py3-none-linux_x86_64"
# All that splitting imports.
_FOR_SPLITTING = ("filelock", "lz4", "packaging", "platformdirs", "pyelftools", "zlib-ng", "zstandard")
_EXTENSION_CONFIG = """\
[tool.wheelyard.cuda.check]
toolkit = "13.0"
architectures = {architectures}
build-requires = ["torch=={version}"]
environment = {{ FORCE_CUDA = "1" }}
"""


@dataclass(frozen=True)
class Kernel:
    codes: Sequence[str]
    # The GPUs that run it: stated, so that wheelyard's own rule is not its judge.
    gpus: Sequence[int] = GPUS


_GENERAL = Kernel([*(f"sm_{gpu}" for gpu in GPUS), "compute_121"])
_CONTROL = "gpu_check/libzstd.so"
# Each library's flags, and its kernels by the function that launches them.
LIBRARIES = {
    _CONTROL: (["--compress-mode=size", "-Xfatbin=-compress-all"], {"general": _GENERAL}),
    "gpu_check/librdc.so": (["-rdc=true", "--compress-mode=speed", "-Xfatbin=-compress-all"], {"general": _GENERAL}),
    "gpu_check/libptx.so": ([], {"general": Kernel(["compute_75", "compute_80", "compute_90"])}),
    # Every GPU finds nothing in one of these containers at least. `general` comes last, to run after that failure.
    "gpu_check/libpartial.so": (
        ["--compress-mode=none"],
        {
            "older": Kernel(["sm_75", "sm_90a"], (75, 90)),
            "newer": Kernel(["sm_100f", "sm_120f"], (100, 103, 120, 121)),
            "general": _GENERAL,
        },
    ),
}


def compile_library(workspace: Workspace, nvcc: Path, member: str) -> bytes:
    flags, kernels = LIBRARIES[member]
    folder = workspace.folder(Path(member).stem)
    common: list[str | Path] = [nvcc, "-std=c++17", "-Xcompiler=-fPIC", *flags]
    targets: list[str] = []
    for name, kernel in kernels.items():
        # nvcc names a container's symbols after its source file.
        source = shutil.copyfile(TOOLS / "gpu_check.cu", folder / f"{name}.cu")
        targets = [f"-gencode=arch=compute_{code.partition('_')[2]},code={code}" for code in kernel.codes]
        workspace.run([*common, *targets, "--threads=0", f"-DENTRY={name}", "-c", source, "-o", folder / f"{name}.o"])
    objects = [folder / f"{name}.o" for name in kernels]
    device_link = targets if "-rdc=true" in flags else ["--no-device-link"]
    workspace.run([*common, *device_link, "-shared", *objects, "-o", folder / "library.so"])
    return (folder / "library.so").read_bytes()


def build_whole_wheel(workspace: Workspace, folder: Path) -> Path:
    if not (shutil.which("gcc") and shutil.which("g++")):
        raise MissingPrerequisiteError("nvcc needs gcc and g++.", "Install them: sudo apt-get install g++")
    nvcc = provision_nvcc(workspace)
    path = folder / f"gpu_check-1.0-{_TAG}.whl"
    with WheelWriter(path, dist_info=_DIST_INFO, epoch=0) as writer:
        for member in LIBRARIES:
            writer.write(member, compile_library(workspace, nvcc, member), executable=True)
        writer.write(f"{_DIST_INFO}/METADATA", b"Metadata-Version: 2.1\nName: gpu-check\nVersion: 1.0\n")
        writer.write(f"{_DIST_INFO}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {_TAG}\n".encode())
    return path


def require_edited(whole: Path, edited: Path, *, shrunk: bool) -> None:
    """A library that a split left alone would pass on the GPU and prove nothing."""
    with zipfile.ZipFile(whole) as before, zipfile.ZipFile(edited) as after:
        for member in LIBRARIES:
            old, new = before.getinfo(member), after.getinfo(member)
            if old.CRC == new.CRC or (shrunk and new.file_size >= old.file_size):
                raise CheckFailedError(
                    f"{member} in {edited.name} was not {'shrunk' if shrunk else 'split'}, so it would prove nothing.",
                    f"Run `wheelyard split{' --shrink' * shrunk}` on {whole} to see why.",
                )


def build_felloe(folder: Path) -> Path:
    print(f"Building felloe with {', '.join(VARIANTS)}.", flush=True)
    _build(TOOLS.parent / "engine", folder, cuda=VARIANTS)
    return folder


def _build(project: Path, folder: Path, **options: Any) -> list[Path]:
    results = build_wheels(project, targets=["linux-x86_64"], output=folder, test=False, **options)
    for result in results:
        if result.error:
            raise result.error
    return [result.wheel for result in results if result.wheel]


def add_torch(workspace: Workspace, staged: Path, version: str, python: str) -> dict[str, object]:
    """The example extension for that torch, and wheelyard itself, to split the machine's copy of it."""
    print(f"Building the extension for torch {version} and Python {python}.", flush=True)
    project = shutil.copytree(TOOLS.parent / "examples/torch-softclip", workspace.root / "extension")
    common = (project / "pyproject.toml").read_text().partition("[tool.wheelyard.cuda")[0]
    variant = _EXTENSION_CONFIG.format(architectures=json.dumps(list(map(str, GPUS))), version=version)
    (project / "pyproject.toml").write_text(common + variant)
    wheels = _build(project, staged / "extension", cuda=["check"], layout="drop-in", pythons=[python])
    tools = ForeignFolder(staged / "tools", BUILD_MACHINE, find_python(python))
    JobUv(workspace, "what splitting needs").install(Path(sys.executable), _FOR_SPLITTING, folder=tools, copy=True)
    # Half of the bytes: a second backend, for PyPy.
    for unused in tools.path.glob("zstandard/_cffi*.so"):
        unused.unlink()
    shutil.copytree(PACKAGE, tools.path / "wheelyard", ignore=shutil.ignore_patterns("__pycache__"))
    # A split's report names wheelyard's version.
    metadata = workspace.folder("prepared/tools/wheelyard.dist-info") / "METADATA"
    metadata.write_text(f"Name: wheelyard\nVersion: {installed_version('wheelyard')}\n")
    places = {wheel.parent.name.removeprefix("sm"): wheel.relative_to(staged).as_posix() for wheel in wheels}
    return {"version": version, "python": python, "extension": places}


def require_stub(split: SplitWheel) -> None:
    if not any("stub" in each.why for each in split.kept_for_others):
        raise CheckFailedError(f"{split.path.name} has no stub in place of other GPUs' code, so none would be tried.")


def add_felloe(wheels: Path, staged: Path) -> dict[str, object]:
    """Copy the common wheel and its parts, and give their places for the plan."""
    common = sorted(wheels.rglob("felloe-*linux*_x86_64.whl"))
    parts = sorted(wheels.rglob("felloe_cu*_sm*linux*_x86_64.whl"))
    if len(common) != 1 or not parts:
        raise BadInputError(
            f"{wheels} must hold one felloe wheel for linux-x86_64, and its CUDA parts.",
            "Build them into a new folder: wheelyard build engine --target linux-x86_64 --cuda cu12 -o FOLDER",
        )
    (staged / "felloe").mkdir()
    for wheel in (*common, *parts):
        shutil.copyfile(wheel, staged / "felloe" / wheel.name)
    variants: dict[str, dict[str, str]] = {}
    for part in parts:
        _, variant, architecture = part.name.partition("-")[0].split("_", 2)
        variants.setdefault(variant, {})[architecture.removeprefix("sm")] = f"felloe/{part.name}"
    return {"felloe": f"felloe/{common[0].name}", "parts": variants}


def prepare(folder: Path, felloe_wheels: Path | None, torch: str | None, python: str) -> None:
    """A folder that was prepared before is written over."""
    if folder.exists() and not (folder.is_dir() and ((folder / "plan.json").exists() or not any(folder.iterdir()))):
        raise BadInputError(f"{folder} is not a prepared folder, and it is not empty.", "Name a new folder.")
    with open_workspace("gpu-check") as workspace:
        staged = workspace.folder("prepared")
        plan = add_felloe(felloe_wheels or build_felloe(workspace.folder("felloe")), staged)
        plan["torch"] = add_torch(workspace, staged, torch, python) if torch else None
        whole = build_whole_wheel(workspace, staged)
        plan |= {"whole": whole.name, "control": _CONTROL}
        plan["libraries"] = {
            member: {name: kernel.gpus for name, kernel in kernels.items()}
            for member, (_, kernels) in LIBRARIES.items()
        }
        for form in ("split", "shrunk"):
            made = split_wheels([whole], staged / form, architectures=map(str, GPUS), shrink=form == "shrunk")
            paths = {wheel.path.parent.name.removeprefix("sm"): wheel.path for wheel in made.wheels}
            for wheel in made.wheels:
                require_edited(whole, wheel.path, shrunk=form == "shrunk")
                require_stub(wheel)
            plan[form] = {gpu: path.relative_to(staged).as_posix() for gpu, path in paths.items()}
        (staged / "plan.json").write_text(json.dumps(plan, indent=2) + "\n")
        shutil.copyfile(TOOLS / "standalone/run_gpu_checks.py", staged / "run.py")
        shutil.copy(TOOLS / "standalone/torch_checks.py", staged)
        shutil.copytree(staged, folder, dirs_exist_ok=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=TOOLS.parent / "dist/gpu-check")
    parser.add_argument("--prepare", action="store_true", help="only prepare the folder, which needs no GPU")
    parser.add_argument("--felloe", type=Path, metavar="DIR", help="take felloe's wheel and parts from this folder")
    parser.add_argument("--torch", default="2.14.1", help="the GPU machine's torch, built for CUDA 13; or `none`")
    parser.add_argument("--python", default=str(RUNNING_PYTHON), help="the version of the Python that has that torch")
    arguments = parser.parse_args()
    try:
        prepare(
            arguments.folder, arguments.felloe, None if arguments.torch == "none" else arguments.torch, arguments.python
        )
    except WheelyardError as error:
        print(error, file=sys.stderr)
        return error.exit_status
    script = arguments.folder / "run.py"
    print(f"Prepared. On a machine with a GPU and a copy of the folder: python3 {script}", flush=True)
    return 0 if arguments.prepare else subprocess.call([sys.executable, "-I", script])


if __name__ == "__main__":
    sys.exit(main())
