"""Links a C and a C++ program against the package, and runs them where the target's code can run."""

import shlex
from pathlib import Path

from conan import ConanFile
from conan.tools.build import can_run
from conan.tools.cmake import CMake, cmake_layout


class FelloeUser(ConanFile):
    settings = "os", "arch", "compiler", "build_type"
    generators = "CMakeDeps", "CMakeToolchain"

    def requirements(self) -> None:
        self.requires(self.tested_reference_str)

    def layout(self) -> None:
        cmake_layout(self)

    def build(self) -> None:
        cmake = CMake(self)
        cmake.configure()
        cmake.build()

    def test(self) -> None:
        emulator = self.conf.get("user.wheelyard:emulator")
        if not emulator and not can_run(self):
            self.output.warning("The programs were linked but not run: this machine cannot run them.")
            return
        for program in ("from_c", "from_cpp"):
            path = str(Path(self.build_folder, program))
            self.run(shlex.join([emulator, path] if emulator else [path]), env="conanrun")
