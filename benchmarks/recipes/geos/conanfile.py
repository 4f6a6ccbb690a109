"""GEOS, from the tarball that lies beside this file."""

from pathlib import Path
from typing import Any

from conan import ConanFile
from conan.tools.cmake import CMake, CMakeToolchain, cmake_layout
from conan.tools.files import copy, unzip


class Geos(ConanFile):
    name = "geos"
    version = "3.11.1"
    license = "LGPL-2.1-or-later"
    package_type = "shared-library"
    settings: Any = "os", "arch", "compiler", "build_type"
    exports_sources = "*.tar.*"

    def layout(self) -> None:
        cmake_layout(self)

    def source(self) -> None:
        unzip(self, str(next(Path().glob("*.tar.*"))), strip_root=True)

    def generate(self) -> None:
        toolchain = CMakeToolchain(self)
        off = ("BUILD_TESTING", "BUILD_DOCUMENTATION", "BUILD_BENCHMARKS", "GEOS_BUILD_DEVELOPER")
        toolchain.cache_variables.update({"BUILD_SHARED_LIBS": True, **dict.fromkeys(off, False)})
        toolchain.cache_variables["CMAKE_POLICY_VERSION_MINIMUM"] = "3.5"
        # This version counts on other headers to bring it in.
        toolchain.extra_cxxflags = ["-include", "cstdint"]
        toolchain.generate()

    def build(self) -> None:
        cmake = CMake(self)
        cmake.configure()
        cmake.build()

    def package(self) -> None:
        CMake(self).install()
        copy(self, "COPYING", self.source_folder, Path(self.package_folder, "licenses"))

    def package_info(self) -> None:
        self.cpp_info.set_property("cmake_target_name", "GEOS::geos_c")
        self.cpp_info.libs = ["geos_c"]
