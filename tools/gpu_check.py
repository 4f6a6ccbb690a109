"""Prepare a folder that checks splits and felloe on a real GPU, then run it. See docs/status.md."""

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

from wheelyard.errors import BadInputError, CheckFailedError, MissingPrerequisiteError, WheelyardError
from wheelyard.gpu.split.run import split_wheels
from wheelyard.pipeline.run import build_wheels
from wheelyard.toolchain.cuda.tools import provision_nvcc
from wheelyard.wheel.writer import WheelWriter
from wheelyard.workspace import Workspace, open_workspace

TOOLS = Path(__file__).resolve().parent
GPUS = (75, 80, 86, 89, 90, 100, 103, 120, 121)
VARIANTS = ("cu11", "cu12", "cu13")
_DIST_INFO = "gpu_check-1.0.dist-info"
_TAG = "py3-none-linux_x86_64"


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
    results = build_wheels(TOOLS.parent / "engine", targets=["linux-x86_64"], cuda=VARIANTS, output=folder, test=False)
    for result in results:
        if result.error:
            raise result.error
    return folder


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


def prepare(folder: Path, felloe_wheels: Path | None) -> None:
    """A folder that was prepared before is written over."""
    if folder.exists() and not (folder.is_dir() and ((folder / "plan.json").exists() or not any(folder.iterdir()))):
        raise BadInputError(f"{folder} is not a prepared folder, and it is not empty.", "Name a new folder.")
    with open_workspace("gpu-check") as workspace:
        staged = workspace.folder("prepared")
        plan = add_felloe(felloe_wheels or build_felloe(workspace.folder("felloe")), staged)
        whole = build_whole_wheel(workspace, staged)
        plan |= {"whole": whole.name, "control": _CONTROL}
        plan["libraries"] = {
            member: {name: kernel.gpus for name, kernel in kernels.items()}
            for member, (_, kernels) in LIBRARIES.items()
        }
        for form in ("split", "shrunk"):
            made = split_wheels([whole], staged / form, architectures=map(str, GPUS), shrink=form == "shrunk")
            paths = {wheel.path.parent.name.removeprefix("sm"): wheel.path for wheel in made.wheels}
            for path in paths.values():
                require_edited(whole, path, shrunk=form == "shrunk")
            plan[form] = {gpu: path.relative_to(staged).as_posix() for gpu, path in paths.items()}
        (staged / "plan.json").write_text(json.dumps(plan, indent=2) + "\n")
        shutil.copyfile(TOOLS / "standalone/run_gpu_checks.py", staged / "run.py")
        shutil.copytree(staged, folder, dirs_exist_ok=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=TOOLS.parent / "dist/gpu-check")
    parser.add_argument("--prepare", action="store_true", help="only prepare the folder, which needs no GPU")
    parser.add_argument("--felloe", type=Path, metavar="DIR", help="take felloe's wheel and parts from this folder")
    arguments = parser.parse_args()
    try:
        prepare(arguments.folder, arguments.felloe)
    except WheelyardError as error:
        print(error, file=sys.stderr)
        return error.exit_status
    script = arguments.folder / "run.py"
    print(f"Prepared. On a machine with a GPU and a copy of the folder: python3 {script}", flush=True)
    return 0 if arguments.prepare else subprocess.call([sys.executable, "-I", script])


if __name__ == "__main__":
    sys.exit(main())
