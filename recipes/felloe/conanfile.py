"""The engine's C library, built from engine/ for C and C++ programs."""

import tomllib
from pathlib import Path
from typing import Any

from conan import ConanFile
from conan.tools.cmake import CMake, CMakeDeps, CMakeToolchain, cmake_layout
from conan.tools.files import copy

SOURCES = ("CMakeLists.txt", "LICENSE", "pyproject.toml", "cmake/*", "core/*", "devices/*", "include/*", "kernels/*")


class Felloe(ConanFile):
    name = "felloe"
    description = "A small neural-network library in C11"
    license = "Apache-2.0"
    package_type = "shared-library"
    languages = "C"
    settings = "os", "arch", "compiler", "build_type"
    # Where there is no OpenBLAS, as on 32-bit Arm: -o "felloe/*:blas=builtin"
    options: Any = {"blas": ["openblas", "builtin"]}  # noqa: RUF012
    default_options = {"blas": "openblas"}  # noqa: RUF012

    @property
    def _engine(self) -> Path:
        return Path(self.recipe_folder).parents[1] / "engine"

    def set_version(self) -> None:
        self.version = tomllib.loads((self._engine / "pyproject.toml").read_text())["project"]["version"]

    def export_sources(self) -> None:
        for pattern in SOURCES:
            copy(self, pattern, self._engine, self.export_sources_folder)

    def requirements(self) -> None:
        if self.options.blas == "openblas":
            self.requires("openblas/0.3.34")

    def layout(self) -> None:
        cmake_layout(self)

    def generate(self) -> None:
        toolchain = CMakeToolchain(self)
        toolchain.cache_variables["FELLOE_BLAS"] = str(self.options.blas)
        toolchain.generate()
        CMakeDeps(self).generate()

    def build(self) -> None:
        cmake = CMake(self)
        cmake.configure()
        cmake.build()

    def package(self) -> None:
        CMake(self).install()
        copy(self, "LICENSE", self.source_folder, Path(self.package_folder, "licenses"))

    def package_info(self) -> None:
        self.cpp_info.libs = ["felloe"]
