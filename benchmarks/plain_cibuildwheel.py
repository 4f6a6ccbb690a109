"""cibuildwheel with nothing of wheelyard around it, on the tests' private Docker engine and in their images."""

from __future__ import annotations

import importlib
import os
import shlex
import shutil
import sys
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from uv import find_uv_bin

from benchmarks.measure import CHECKOUT, run
from wheelyard.cache import Cache, fingerprint
from wheelyard.platforms.targets import find_target
from wheelyard.toolchain.containers.engine import dockerfile_folder
from wheelyard.toolchain.containers.settings import CERTIFICATE_VARIABLES, certificate_bundle, network_variables

# With Conan's name for each.
MACHINES = {"x86_64": "Linux-x86_64", "aarch64": "Linux-armv8"}
_OPENBLAS = "/opt/openblas"
# What the Conan recipe tells CMake.
_OPENBLAS_CONFIG = f"""\
add_library(OpenBLAS::OpenBLAS SHARED IMPORTED)
set_target_properties(OpenBLAS::OpenBLAS PROPERTIES
  IMPORTED_LOCATION {_OPENBLAS}/lib/libscipy_openblas.so
  INTERFACE_INCLUDE_DIRECTORIES {_OPENBLAS}/include
  INTERFACE_COMPILE_DEFINITIONS BLAS_SYMBOL_PREFIX=scipy_)
"""


@dataclass(frozen=True)
class Cibuildwheel:
    images: dict[str, str]
    openblas: dict[str, Path]
    scratch: Path

    def build(self, project: Path, machine: str, output: Path, *, with_openblas: bool) -> None:
        network = network_variables()
        arguments = ["--network=host", "--pull=never", *(f"--env={name}" for name in network)]
        if machine == "x86_64":
            # The manylinux images have it, for projects that ask for it.
            arguments += [f"--volume={find_uv_bin()}:/usr/local/bin/uv:ro"]
        if bundle := certificate_bundle():
            (self.scratch / "ca.crt").write_bytes(bundle)
            arguments += [f"--volume={self.scratch}/ca.crt:/ca.crt:ro"]
            arguments += [f"--env={name}=/ca.crt" for name in CERTIFICATE_VARIABLES]
        options = {f"MANYLINUX_{machine.upper()}_IMAGE": self.images[machine], "TEST_SKIP": "*"}
        if with_openblas:
            arguments += [f"--volume={self.openblas[machine]}:{_OPENBLAS}:ro", f"--env=LD_LIBRARY_PATH={_OPENBLAS}/lib"]
            options["CONFIG_SETTINGS"] = f"cmake.define.FELLOE_BLAS=openblas cmake.define.OpenBLAS_DIR={_OPENBLAS}"
        options["CONTAINER_ENGINE"] = f"docker; disable_host_mount: true; create_args: {shlex.join(arguments)}"
        env = {name: value for name, value in os.environ.items() if not name.startswith("CIBW_")}
        env |= network | {f"CIBW_{name}": value for name, value in options.items()}
        only = f"--only=cp311-manylinux_{machine}"
        run(sys.executable, "-I", "-m", "cibuildwheel", only, "--output-dir", output, cwd=project, env=env)


@contextmanager
def ready_cibuildwheel(scratch: Path, machines: Collection[str]) -> Iterator[Cibuildwheel]:
    """The engine and QEMU's binfmt entry last only as long as this."""
    if os.geteuid() != 0 or not all(map(shutil.which, ("docker", "dockerd", "mmdebstrap"))):
        sys.exit("The comparison starts a Docker engine: run it as root, with Debian's docker.io and mmdebstrap.")
    engine = _support("docker_engine")
    openblas = {machine: _openblas(machine) for machine in machines}
    emulation = engine.binfmt_entry(find_target("aarch64")) if "aarch64" in machines else nullcontext()
    with engine.private_engine() as client, emulation:
        yield Cibuildwheel({machine: _image(client, machine) for machine in machines}, openblas, scratch)


def _support(name: str) -> Any:
    if (tests := str(CHECKOUT / "tests")) not in sys.path:
        sys.path.append(tests)
    return importlib.import_module(f"support.{name}")


def _image(client: Any, machine: str) -> str:
    """Each engine starts empty, and building an image under QEMU is slow, so the cache keeps it."""
    images, tag = _support("cibuildwheel_images"), f"wheelyard-comparison:{machine}"

    def fill(folder: Path) -> None:
        client.images.get(images.builder_image(client, machine)).tag(tag)
        run("docker", "save", "--output", folder / "image.tar", tag)

    recipe = (images.toolchain_archive(machine).parent.name, (dockerfile_folder("aarch64") / "Dockerfile").read_text())
    saved = Cache.from_environment().entry(f"test-images/comparison-{machine}-{fingerprint(*recipe)[:8]}", fill)
    if not client.images.list(tag):
        run("docker", "load", "--input", saved / "image.tar")
    return tag


def _openblas(machine: str) -> Path:
    """The library that felloe's Conan recipe pins, unpacked."""
    data = yaml.safe_load((CHECKOUT / "recipes/openblas/conandata.yml").read_text(encoding="utf-8"))
    wheel = data["wheels"][MACHINES[machine]]

    def fill(folder: Path) -> None:
        (folder / "pin.txt").write_text(f"{data['project']}=={data['version']} --hash=sha256:{wheel['sha256']}\n")
        options = ["--no-deps", "--only-binary=:all:", "--require-hashes", "--platform", wheel["platform"]]
        run(sys.executable, "-m", "pip", "download", *options, "--requirement", "pin.txt", cwd=folder)
        (downloaded,) = folder.glob("*.whl")
        with zipfile.ZipFile(downloaded) as archive:
            archive.extractall(folder)
        downloaded.unlink()
        (folder / "scipy_openblas32/OpenBLASConfig.cmake").write_text(_OPENBLAS_CONFIG)

    name = f"benchmarks/openblas-{fingerprint(wheel, _OPENBLAS_CONFIG)[:8]}"
    return Cache.from_environment().entry(name, fill) / "scipy_openblas32"
