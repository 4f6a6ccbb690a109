"""What tests need of the machine, and the CLI as users run it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
WHEELYARD = (sys.executable, "-m", "wheelyard")


def needs(present, package):
    """Skip a test whose system package is missing; in CI, fail it."""
    if not present:
        message = f"needs Debian's {package}: apt-get install {package}"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(message)


def wheelyard(*arguments, env=None, cwd=None, status=0):
    """Run the CLI, and check its exit status. `env` adds to the environment."""
    result = subprocess.run(
        [*WHEELYARD, *map(str, arguments)],
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        cwd=cwd,
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == status, result.stdout + result.stderr
    assert "Traceback (most recent call last)" not in result.stderr.replace("  Traceback", ""), result.stderr
    return result
