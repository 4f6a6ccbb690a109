import subprocess
import sys

import psutil
import pytest

from wheelyard import BadInputError
from wheelyard.builders.choice import choose_builder
from wheelyard.platforms.targets import find_target
from wheelyard.process import _end_tree


@pytest.mark.parametrize(
    ("system", "machine", "target", "builder"),
    [
        ("Linux", "x86_64", "x86_64", "cross"),
        ("Linux", "x86_64", "macos-arm64", "cross"),
        ("Darwin", "arm64", "macos-arm64", "cibuildwheel"),
        ("Darwin", "arm64", "aarch64", "docker"),
        ("Windows", "AMD64", "windows", "cibuildwheel"),
        ("Windows", "ARM64", "windows", "docker"),
        ("Linux", "aarch64", "aarch64", "cibuildwheel"),
        ("Linux", "aarch64", "x86_64", "docker"),
    ],
)
def test_the_default_follows_the_host(monkeypatch, system, machine, target, builder):
    monkeypatch.setattr("platform.system", lambda: system)
    monkeypatch.setattr("platform.machine", lambda: machine)
    assert choose_builder(None, find_target(target)) == builder
    assert choose_builder("Cross", find_target(target)) == "cross"


def test_a_mistyped_builder():
    with pytest.raises(BadInputError, match="Did you mean 'cibuildwheel'"):
        choose_builder("cibuildwheels", find_target("x86_64"))


def test_children_are_ended_as_on_macos_and_windows():
    stubborn = "import signal, time; signal.signal(15, signal.SIG_IGN); print(flush=True); time.sleep(600)"
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {stubborn!r}])"
    with subprocess.Popen([sys.executable, "-c", parent], stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        assert psutil.Process(child.pid).children()
        _end_tree(child)
        # The pipe ends only when the grandchild has too.
        assert child.stdout.read() == b""
