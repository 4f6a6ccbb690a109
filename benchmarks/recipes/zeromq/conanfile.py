"""ZeroMQ with its own CURVE, from the tarball that lies beside this file."""

from pathlib import Path
from typing import Any

from conan import ConanFile
from conan.tools.cmake import CMake, CMakeToolchain, cmake_layout
from conan.tools.files import copy, replace_in_file, unzip


class ZeroMq(ConanFile):
    name = "zeromq"
    version = "4.3.4"
    license = "LGPL-3.0-or-later"
    package_type = "shared-library"
    settings: Any = "os", "arch", "compiler", "build_type"
    exports_sources = "*.tar.*"

    def layout(self) -> None:
        cmake_layout(self)

    def source(self) -> None:
        unzip(self, str(next(Path().glob("*.tar.*"))), strip_root=True)
        # Since GCC 13, an allocator must rebind to its own kind.
        replace_in_file(
            self,
            "src/secure_allocator.hpp",
            "struct secure_allocator_t : std::allocator<T>\n{",
            "struct secure_allocator_t : std::allocator<T>\n{\n"
            "template <typename U> struct rebind { typedef secure_allocator_t<U> other; };",
        )

    def generate(self) -> None:
        toolchain = CMakeToolchain(self)
        off = ("BUILD_STATIC", "BUILD_TESTS", "WITH_PERF_TOOL", "WITH_DOCS", "WITH_LIBSODIUM", "WITH_TLS", "ENABLE_WS")
        toolchain.cache_variables.update({"CMAKE_POLICY_VERSION_MINIMUM": "3.5", **dict.fromkeys(off, False)})
        toolchain.cache_variables["ENABLE_CURVE"] = True
        toolchain.cache_variables["ZMQ_WIN32_WINNT"] = "0x0A00"
        toolchain.generate()

    def build(self) -> None:
        cmake = CMake(self)
        cmake.configure()
        cmake.build()

    def package(self) -> None:
        CMake(self).install()
        copy(self, "COPYING*", self.source_folder, Path(self.package_folder, "licenses"))

    def package_info(self) -> None:
        self.cpp_info.set_property("cmake_file_name", "ZeroMQ")
        self.cpp_info.set_property("cmake_target_name", "libzmq")
        self.cpp_info.set_property("pkg_config_name", "libzmq")
        self.cpp_info.libs = ["zmq"]
