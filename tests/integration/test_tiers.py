"""Every test file is in a tier."""

import os
import re
import subprocess
import sys
import sysconfig

from support.machine import CHECKOUT
from support.tree import files_with_tests

# It runs the engine's Python and C tests, and fails if one of their files did not run.
RUNS_THE_ENGINES = "tests/integration/engine/test_from_source.py"


def collected_by(session):
    """The tests that the session's own command of pytest collects."""
    command = [sys.executable, "-m", "nox", "--no-venv", "--no-install", "-s", session, "--"]
    command += ["--collect-only", "--quiet", "--assert=plain"]
    env = os.environ | {"PATH": f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}", "PYTEST_ADDOPTS": ""}
    output = subprocess.check_output(command, cwd=CHECKOUT, env=env, text=True)
    return set(re.findall(r"(?m)^(\S+\.py)::(\w+)", output))


def test_every_test_file_is_collected_by_a_session():
    in_ci = collected_by("tests")
    collected = {file for file, _ in in_ci | collected_by("tests-slow")}
    assert collected == {name for name in files_with_tests() if not name.startswith("engine/")}
    for name in ("test_pip_install_passes_the_engines_tests", "test_c_abi_under_sanitizers"):
        assert (RUNS_THE_ENGINES, name) in in_ci
