"""A wheel's binaries, loaded with none of its dependencies, as those may rightly ask for more of a machine."""

from __future__ import annotations

import json
import shutil
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelyard.errors import CannotRunError
from wheelyard.process import Command, CommandFailedError, describe_status
from wheelyard.testing.standalone import alone
from wheelyard.toolchain.host import neutral_environment
from wheelyard.wheel import WheelReader, installed_path
from wheelyard.wheel.layout import SITE_PACKAGES
from wheelyard.workspace import Workspace

# "opened" is a module that the loader took, and whose import then raised. "unreached" comes after a crash.
_WORST_FIRST = ("crashed", "failed", "opened", "loaded", "unreached")
_NO_CORE_FILE = ("/bin/sh", "-c", 'ulimit -c 0; exec "$@"', "sh")
_LONGEST_REASON = 300


@dataclass(frozen=True)
class Outcome:
    state: str
    why: str = ""

    @property
    def illegal_instruction(self) -> bool:
        return self.state == "crashed" and describe_status(-signal.SIGILL) in self.why

    def worse_than(self, other: Outcome) -> bool:
        return other.state != "unreached" and _WORST_FIRST.index(self.state) < _WORST_FIRST.index(other.state)


class Unpacked:
    def __init__(
        self, workspace: Workspace, wheels: Sequence[Path], binaries: Mapping[str, str | None], timeout: float | None
    ) -> None:
        """`binaries` has each member to load, with its module's name if it has one."""
        self._workspace, self._members, self._timeout = workspace, list(binaries), timeout
        shutil.rmtree(workspace.root / "alone", ignore_errors=True)
        self._root = workspace.folder("alone")
        for wheel in wheels:
            with WheelReader(wheel) as reader:
                for member in reader.members:
                    self._path(member).parent.mkdir(parents=True, exist_ok=True)
                    with self._path(member).open("wb") as file:
                        file.writelines(reader.chunks(member))
        plan = {
            "site_packages": str(self._root / SITE_PACKAGES),
            "binaries": [(str(self._path(member)), module) for member, module in binaries.items()],
        }
        (workspace.root / "alone.json").write_text(json.dumps(plan), encoding="utf-8")

    def load(self, python: Command) -> dict[str, Outcome]:
        """Each binary's outcome on this Python. Raises CannotRunError if the Python itself does not start."""
        plan, results = self._workspace.root / "alone.json", self._workspace.root / "alone-results.json"
        results.unlink(missing_ok=True)
        variables = {name: value for name, value in neutral_environment().items() if not name.startswith("LD_")}
        command = [*_NO_CORE_FILE, *python, "-I", "-S", "-Xutf8", alone.__file__, plan, results]
        ending = "it ended the process"
        try:
            self._workspace.run(command, env=variables, cwd=self._root, timeout=self._timeout)
        except CommandFailedError as error:
            if not results.exists():
                raise CannotRunError(f"Python did not start there: {self._brief(error.output)}.") from error
            ending = error.cause.partition(":\n")[0].replace("This command", "the process", 1)
        lines = map(json.loads, results.read_text(encoding="utf-8").splitlines())
        outcomes = [*(Outcome(state, self._brief(why)) for state, why in lines), Outcome("crashed", ending)]
        outcomes += [Outcome("unreached", "it comes after one that crashed")] * len(self._members)
        return dict(zip(self._members, outcomes, strict=False))

    def _path(self, member: str) -> Path:
        return self._root / (installed_path(member) or member)

    def _brief(self, text: str) -> str:
        """On one line, and without this job's folders."""
        for folder in (self._root / SITE_PACKAGES, self._root, self._workspace.cache.root):
            text = text.replace(f"{folder}/", "")
        return " ".join(text.split())[:_LONGEST_REASON].rstrip(".")
