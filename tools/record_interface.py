"""Record a release's interface in tests/samples/interface/, where the tests hold every later commit to it."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", help="a commit or a tag, which also names the file")
    release = parser.parse_args().release
    with tempfile.TemporaryDirectory() as scratch:
        clone = Path(scratch).resolve()
        commands: list[list[str | Path]] = [
            ["git", "clone", "--quiet", "--no-checkout", CHECKOUT, clone],
            ["git", "-C", clone, "checkout", "--quiet", "--detach", release, "--"],
            [sys.executable, "-m", "support.interface.parts", clone, f"samples/interface/{release}.json"],
        ]
        # The release's code, described by this checkout's.
        env = os.environ | {"PYTHONPATH": str(clone / "src")}
        for command in commands:
            if status := subprocess.run(command, cwd=CHECKOUT / "tests", env=env, check=False).returncode:
                return status
    return 0


if __name__ == "__main__":
    sys.exit(main())
