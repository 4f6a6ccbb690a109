"""What wheelyard's steps said from inside the build."""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from wheelyard.audit import audit_wheel
from wheelyard.builders.cibuildwheel.in_build.steps import MARK
from wheelyard.deps.conan.install import native_package
from wheelyard.errors import CheckFailedError
from wheelyard.report import Evidence, Trial
from wheelyard.testing.load import plan_loading
from wheelyard.toolchain.package import NativePackage
from wheelyard.workspace import Workspace


class Answers:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._facts: dict[str, Any] = {}

    def hear(self, line: str) -> None:
        if line.startswith(MARK):
            said = json.loads(line.removeprefix(MARK))
            # A universal wheel is tested twice, and the second run must not hide the first's errors.
            self._facts |= said | {"load_errors": self._facts.get("load_errors", {}) | said.get("load_errors", {})}
            self._workspace.failed_step = self._facts.get("step", "build")

    def packages(self) -> Iterator[NativePackage]:
        """Of their files, only the licences are here, and empty files that have their libraries' names."""
        for package in self._facts.get("packages", ()):
            folder = self._workspace.folder(f"packages/{package['name']}")
            for name, packed in package["texts"].items():
                path = folder / "licenses" / name
                if path.resolve().is_relative_to(folder.resolve()):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(zlib.decompress(base64.b64decode(packed)))
            names = self._workspace.folder(f"packages/{package['name']}/lib")
            for name in package["library_names"]:
                (names / Path(name).name).touch()
            yield replace(native_package(package), prefix=folder, library_folders=(names,), include_folders=())

    def trial(self, wheel: Path, *, evidence: Evidence, ran_on: str, command: str | None) -> Trial:
        """Raises CheckFailedError unless the tests ended well, and each binary that could load did."""
        if "python" not in self._facts:
            raise CheckFailedError("The wheel's tests did not run to their end.", "The log says why.")
        self._workspace.failed_step = "load"
        audit = audit_wheel(wheel)
        plan = plan_loading(audit.binaries, audit.excluded)
        tried, errors = self._facts["tried"], self._facts["load_errors"]
        loaded = (*plan.modules, *plan.libraries)
        for member in loaded:
            if member in errors:
                raise CheckFailedError(f"{member} does not load: {errors[member]}")
            if member not in tried or (member in plan.modules and tried[member] != plan.modules[member]):
                raise CheckFailedError(
                    f"{member} was not tried: the steps inside the build did not know it for what it is.",
                    "Build with --no-test, and then run `wheelyard test` on the wheel.",
                )
        return Trial(
            evidence=evidence,
            runner=ran_on,
            python=self._facts["python"],
            loaded=loaded,
            not_loaded=plan.not_loaded,
            command=command,
        )
