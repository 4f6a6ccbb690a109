import shutil
import subprocess
from contextlib import ExitStack

import pytest

from support.machine import needs
from wheelyard.platforms.targets import find_target
from wheelyard.toolchain.compilers.model import refusals_file
from wheelyard.toolchain.compilers.provision import provision_toolchain
from wheelyard.workspace import open_workspace


class Tools:
    """A target's zig, as a build calls it."""

    def __init__(self, workspace, target, folder):
        self.workspace, self.folder = workspace, folder
        self.toolchain = provision_toolchain(workspace, target, "zig")
        self.env = self.toolchain.environment(workspace)

    def __call__(self, job, line, **sources):
        """`a_c="..."` writes a.c."""
        for name, text in sources.items():
            (self.folder / ".".join(name.rsplit("_", 1))).write_text(text)
        command = [self.toolchain.program(job), *line.split()]
        done = subprocess.run(command, env=self.env, cwd=self.folder, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr

    def notes(self):
        return refusals_file(self.workspace).read_text().split() if refusals_file(self.workspace).exists() else []


@pytest.fixture
def tools(tmp_path):
    with ExitStack() as stack:

        def for_target(target):
            target = find_target(target) if isinstance(target, str) else target
            return Tools(stack.enter_context(open_workspace("tests")), target, tmp_path)

        yield for_target


@pytest.fixture
def wine():
    needs(shutil.which("wine"), "wine wine64")


@pytest.fixture
def gcc():
    needs(shutil.which("gcc"), "gcc")
