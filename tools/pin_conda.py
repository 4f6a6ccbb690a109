"""Solve the conda environments that wheelyard provisions, and pin each package by file name and SHA-256.

Run `python tools/pin_conda.py` to add missing environments, or name the ones to solve again.
"""

from __future__ import annotations

import asyncio
import importlib
import sys
import tomllib

import rattler
from rattler.exceptions import SolverError

from wheelyard.files import write_text
from wheelyard.installation import PACKAGE
from wheelyard.toolchain.fetch.conda import PINS_FILE, Wanted

MACHINES = {
    "linux": {"__glibc": "2.28", "__linux": "4.18", "__unix": "0"},
    "osx": {"__osx": "11.0", "__unix": "0"},
    "win": {"__win": "10"},
}

# For the other tools, and the tests.
FOR_DEVELOPERS = {
    "actionlint-linux-64": [Wanted("linux-64", ("actionlint", "shellcheck"))],
    "libstdcxx-8-x86_64": [Wanted("linux-64", ("libstdcxx-devel_linux-64 8.5.*", "libstdcxx-ng 8.5.*"), alone=True)],
    "libstdcxx-8-aarch64": [Wanted("linux-64", ("libstdcxx-devel_linux-aarch64 8.5.*",), alone=True)],
    "libstdcxx-8-ppc64le": [Wanted("linux-64", ("libstdcxx-devel_linux-ppc64le 8.4.*",), alone=True)],
    # Without the libraries that only a JDK's windows and sound need.
    "jdk-linux-64": [Wanted("linux-64", ("openjdk 17.*", "libgcc 15.*", "libstdcxx 15.*", "libzlib 1.*"), alone=True)],
    "jdk-win-64": [Wanted("win-64", ("openjdk 17.*",), alone=True)],
    "maven": [Wanted("linux-64", ("maven 3.9.*",), alone=True)],
    "gradle": [Wanted("linux-64", ("gradle ==9.3.1 h707e725_0",), alone=True)],
    "seaweedfs-linux-64": [Wanted("linux-64", ("seaweedfs",), alone=True)],
}


def environments() -> dict[str, list[Wanted]]:
    found = dict(FOR_DEVELOPERS)
    for path in PACKAGE.rglob("*.py"):
        if b"\nCONDA_ENVIRONMENTS" in path.read_bytes():
            module = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
            found |= importlib.import_module(module).CONDA_ENVIRONMENTS
    return found


async def solve(wanted: Wanted) -> list[rattler.RepoDataRecord]:
    platforms = [rattler.Subdir(wanted.subdir), rattler.Subdir("noarch")]
    if wanted.alone:
        return [await newest(platforms, spec) for spec in wanted.specs]
    machine = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in MACHINES[wanted.subdir.partition("-")[0]].items()
    ]
    return await rattler.solve(["conda-forge"], wanted.specs, platforms=platforms, virtual_packages=machine)


async def newest(platforms: list[rattler.Subdir], spec: str) -> rattler.RepoDataRecord:
    found = await rattler.Gateway().query(["conda-forge"], platforms, [spec], recursive=False)
    if not (records := [record for records in found for record in records]):
        raise SolverError(f"nothing matches {spec}")
    return max(records, key=lambda record: (record.version, record.build_number, record.file_name))


def main() -> None:
    known = tomllib.loads(PINS_FILE.read_text()) if PINS_FILE.exists() else {}
    pins = {}
    for name, parts in environments().items():
        if name in known and name not in sys.argv[1:]:
            pins[name] = known[name]
            continue
        try:
            records = [record for wanted in parts for record in asyncio.run(solve(wanted))]
            pins[name] = {f"{each.subdir}/{each.file_name}": (each.sha256 or b"").hex() for each in records}
        except SolverError as error:
            print(f"{name} is left out: {str(error).splitlines()[0]}", file=sys.stderr)
    lines = ["# Written by tools/pin_conda.py."]
    for name, packages in sorted(pins.items()):
        lines += ["", f'["{name}"]', *(f'"{file}" = "{sha256}"' for file, sha256 in sorted(packages.items()))]
    write_text(PINS_FILE, "\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
