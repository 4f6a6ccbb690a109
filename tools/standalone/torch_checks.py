"""The GPU check's part for PyTorch: an extension and its splits, and a split copy of the machine's own torch.

tools/gpu_check.py copies this file beside run.py. It needs the standard library alone, and starts Pythons that have
torch. `python torch_checks.py --split WHEEL OUTPUT GPU...` and `--work DEVICE` are those processes.
"""

from __future__ import annotations

import base64
import hashlib
import importlib.metadata
import json
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

# Passed, failed, or not run; and what was seen.
Check = tuple[bool | None, str]
_TIME_LIMIT = 300
_NO_KERNEL = "no kernel image"


def _python(first_on_path: Path, arguments: Sequence[str | Path], env: Mapping[str, str]) -> tuple[bool, str]:
    """Whether it ended well, and its last line or the one that names a lacking kernel."""
    try:
        done = subprocess.run(
            [sys.executable, *arguments],
            env={**env, "PYTHONPATH": str(first_on_path)},
            cwd=first_on_path,
            capture_output=True,
            text=True,
            timeout=_TIME_LIMIT,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return False, f"no answer in {_TIME_LIMIT} s"
    lines = (done.stderr if done.returncode else done.stdout).splitlines() or [f"exit status {done.returncode}"]
    return done.returncode == 0, next((line for line in lines if _NO_KERNEL in line), lines[-1])


def torch_checks(
    folder: Path, plan: Mapping[str, Any] | None, gpu: int, env: Mapping[str, str], device: str = "cuda"
) -> Iterator[Check]:
    python = "{}.{}".format(*sys.version_info)
    try:
        version = importlib.metadata.version("torch").partition("+")[0]
    except importlib.metadata.PackageNotFoundError:
        yield None, "PyTorch: this Python has none"
        return
    if not plan or (plan["version"], plan["python"]) != (version, python):
        yield None, f"PyTorch: prepare the folder with --torch {version} --python {python}"
        return
    # No GPU runs machine code for another major version, and these splits keep no PTX.
    other = 80 if gpu // 10 != 8 else 90
    for form, wheel in {"split": plan["extension"][str(gpu)], "control": plan["extension"][str(other)]}.items():
        with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(folder / wheel) as archive:
            archive.extractall(scratch)
            passed, said = _python(Path(scratch), ["-m", "softclip", device], env)
        yield _NO_KERNEL in said if form == "control" else passed, f"extension, {Path(wheel).name}: {said}"
    yield from _split_torch(folder, gpu, other, env, device)


def _split_torch(folder: Path, gpu: int, other: int, env: Mapping[str, str], device: str) -> Iterator[Check]:
    installed = Path(str(importlib.metadata.distribution("torch").locate_file("torch")))
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        wheel = _pack(sorted(installed.glob("lib/libtorch_cuda*.so")), scratch)
        passed, said = _python(folder / "tools", [__file__, "--split", wheel, scratch, str(gpu), str(other)], env)
        if not passed:
            yield False, f"splitting {installed}: {said}"
            return
        copy = shutil.copytree(installed, scratch / "site/torch").parent
        # Its libraries look for NVIDIA's beside it.
        (copy / "nvidia").symlink_to(installed.with_name("nvidia"))
        ran, whole = _python(copy, [__file__, "--work", device], env)
        for sm in (gpu, other):
            with zipfile.ZipFile(next(scratch.glob(f"sm{sm}/*.whl"))) as archive:
                archive.extractall(copy, [member for member in archive.namelist() if member.startswith("torch/")])
            _, said = _python(copy, [__file__, "--work", device], env)
            agrees = said == whole if sm == gpu else _NO_KERNEL in said
            yield ran and agrees, f"torch, whole: {whole}; split for sm_{sm}: {said}"


def _pack(libraries: Sequence[Path], folder: Path) -> Path:
    """A wheel of these alone, which is all that a split changes."""
    path, dist_info = folder / "torch-0-py3-none-linux_x86_64.whl", "torch-0.dist-info"
    members = {f"torch/lib/{library.name}": library.read_bytes() for library in libraries}
    members[f"{dist_info}/METADATA"] = b"Metadata-Version: 2.1\nName: torch\nVersion: 0\n"
    members[f"{dist_info}/WHEEL"] = b"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-linux_x86_64\n"
    record = []
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content)
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
            record.append(f"{member},sha256={digest},{len(content)}\n")
        archive.writestr(f"{dist_info}/RECORD", "".join([*record, f"{dist_info}/RECORD,,\n"]))
    return path


def _work(device: str) -> str:
    """A digest of what kernels of many kinds compute, once it is shown to be near the CPU's result."""
    torch = importlib.import_module("torch")
    functional = torch.nn.functional
    assert Path(str(torch.__file__)).parents[1] == Path.cwd(), "another torch was imported"
    torch.manual_seed(0)
    start = torch.randn(2, 4, 128, 64)

    def results(x: Any) -> list[Any]:
        attention = functional.scaled_dot_product_attention
        return [
            *(x.tanh() * x, x.sum(-1), x.softmax(-1), x.sort().values, x.topk(3).values, x @ x.mT / 8),
            *(functional.layer_norm(x, [64]), functional.max_pool2d(x, 2), attention(x, x, x)),
            attention(x.half(), x.half(), x.half()).float(),
        ]

    digest = hashlib.sha256()
    for got, expected in zip(results(start.to(device)), results(start), strict=True):
        torch.testing.assert_close(got.cpu(), expected, rtol=2e-2, atol=2e-2)
        digest.update(json.dumps(got.tolist()).encode())
    return f"{device} gave {digest.hexdigest()[:16]}"


if __name__ == "__main__":
    if sys.argv[1] == "--work":
        print(_work(sys.argv[2]))
    else:
        from wheelyard.gpu.split.run import split_wheels

        split_wheels([sys.argv[2]], sys.argv[3], architectures=sys.argv[4:])
