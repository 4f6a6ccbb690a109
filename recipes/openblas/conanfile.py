"""OpenBLAS as the SciPy project builds it: every CPU's kernels, chosen at run time, and no Fortran runtime."""

import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path
from typing import Any

from conan import ConanFile
from conan.errors import ConanInvalidConfiguration
from conan.tools.files import copy


class OpenBlas(ConanFile):
    name = "openblas"
    version = "0.3.34"
    description = "OpenBLAS, repackaged from the scipy-openblas32 wheels"
    # The library holds GCC's runtime too, or Flang's on Windows for Arm.
    license = "BSD-3-Clause AND (GPL-3.0-or-later WITH GCC-exception-3.1)"
    package_type = "shared-library"
    settings: Any = "os", "arch"

    @property
    def _platform(self) -> str:
        # Conan's settings do not name the C library. A profile that wheelyard did not write is for this machine's.
        built_for = self.conf.get("user.wheelyard:built_for") or sysconfig.get_config_var("HOST_GNU_TYPE") or ""
        is_musl = self.settings.os == "Linux" and "musl" in built_for
        return f"{self.settings.os}-{self.settings.arch}{'-musl' if is_musl else ''}"

    def configure(self) -> None:
        if self._platform == "Windows-armv8":
            self.license = "BSD-3-Clause AND (Apache-2.0 WITH LLVM-exception)"

    def validate(self) -> None:
        if self._platform not in self.conan_data["wheels"]:
            known = ", ".join(self.conan_data["wheels"])
            raise ConanInvalidConfiguration(f"There is no OpenBLAS for {self._platform}, only for {known}.")

    def build(self) -> None:
        data = self.conan_data
        wheel = data["wheels"][self._platform]
        Path("pin.txt").write_text(f"{data['project']}=={data['version']} --hash=sha256:{wheel['sha256']}\n")
        pip = [sys.executable, "-m", "pip", "download", "--disable-pip-version-check", "--no-cache-dir"]
        options = ["--no-deps", "--only-binary=:all:", "--require-hashes", "--platform", wheel["platform"]]
        subprocess.run([*pip, *options, "--requirement", "pin.txt"], check=True)
        with zipfile.ZipFile(next(Path().glob("*.whl"))) as archive:
            archive.extractall("wheel")

    def package(self) -> None:
        unpacked, package = Path(self.build_folder, "wheel"), Path(self.package_folder)
        copy(self, "*.h", unpacked / "scipy_openblas32/include", package / "include")
        for pattern, folder in {"*.so": "lib", "*.dylib": "lib", "*.lib": "lib", "*.dll": "bin"}.items():
            copy(self, pattern, unpacked / "scipy_openblas32/lib", package / folder)
        copy(self, "LICENSE*", next(unpacked.glob("*.dist-info/licenses")), package / "licenses")

    def package_info(self) -> None:
        self.cpp_info.set_property("cmake_file_name", "OpenBLAS")
        self.cpp_info.set_property("cmake_target_name", "OpenBLAS::OpenBLAS")
        self.cpp_info.libs = ["scipy_openblas"]
        # Each symbol has this prefix, as in scipy_cblas_sgemm.
        self.cpp_info.defines = ["BLAS_SYMBOL_PREFIX=scipy_"]
