"""Solve the conda environments that wheelyard provisions, and pin each package by file name and SHA-256.

Run `python tools/pin_conda.py` to add missing environments, or name the ones to solve again.
"""

from __future__ import annotations

import asyncio
import sys
import tomllib
from collections.abc import Iterator

import rattler
from rattler.exceptions import SolverError

from wheelyard.builders.repair.apple_tools import LLVM_TOOLS, LLVM_VERSION
from wheelyard.files import write_text
from wheelyard.platforms.interpreter import PYTHONS
from wheelyard.platforms.targets import TARGETS
from wheelyard.toolchain.compilers.compile_cache import CCACHE
from wheelyard.toolchain.cuda.toolkits import HOST_COMPILER, NVCC_12
from wheelyard.toolchain.fetch.conda import PINS_FILE
from wheelyard.toolchain.pythons.provision import CondaPythons, pythons_of

MACHINES = {
    "linux": {"__glibc": "2.28", "__linux": "4.18", "__unix": "0"},
    "osx": {"__osx": "11.0", "__unix": "0"},
    "win": {"__win": "10"},
}


def environments() -> Iterator[tuple[str, str, list[str]]]:
    """The name, conda platform and requirements of each environment."""
    yield LLVM_TOOLS, "linux-64", [f"llvm-tools-{LLVM_VERSION}"]
    yield CCACHE, "linux-64", ["ccache 4.14.*"]
    yield HOST_COMPILER, "linux-64", ["gxx_impl_linux-64 13.*", "sysroot_linux-64 2.28.*"]
    yield NVCC_12, "linux-64", ["cuda-nvcc-impl 12.9.*"]
    # For tools/lint_workflows.py.
    yield "actionlint-linux-64", "linux-64", ["actionlint", "shellcheck"]
    for target in TARGETS:
        if isinstance(pythons := pythons_of(target), CondaPythons):
            sysroot = [f"sysroot_{pythons.subdir} 2.28.*"] if target.runs_by == "qemu" else []
            for version in PYTHONS:
                name = pythons.environment_name(version)
                yield name, pythons.subdir, [f"python {version}.*", *sysroot]


async def solve(subdir: str, specs: list[str]) -> dict[str, str]:
    machine = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in MACHINES[subdir.partition("-")[0]].items()
    ]
    platforms = [rattler.Subdir(subdir), rattler.Subdir("noarch")]
    records = await rattler.solve(["conda-forge"], specs, platforms=platforms, virtual_packages=machine)
    return {f"{record.subdir}/{record.file_name}": (record.sha256 or b"").hex() for record in records}


def main() -> None:
    pins = tomllib.loads(PINS_FILE.read_text()) if PINS_FILE.exists() else {}
    for name, subdir, specs in environments():
        if name not in pins or name in sys.argv[1:]:
            try:
                pins[name] = asyncio.run(solve(subdir, specs))
            except SolverError as error:
                print(f"{name} is left out: {str(error).splitlines()[0]}", file=sys.stderr)
    lines = ["# Written by tools/pin_conda.py."]
    for name, packages in sorted(pins.items()):
        lines += ["", f'["{name}"]', *(f'"{file}" = "{sha256}"' for file, sha256 in sorted(packages.items()))]
    write_text(PINS_FILE, "\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
