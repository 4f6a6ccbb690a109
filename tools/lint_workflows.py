"""Run actionlint and zizmor on this repository's workflows, and on those that `wheelyard init` writes."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from pathlib import Path

from wheelyard import WheelyardError, init_project
from wheelyard.platforms.targets import host_target
from wheelyard.toolchain.fetch.conda import pinned_environments, provision_environment
from wheelyard.workspace import open_workspace

CHECKOUT = Path(__file__).resolve().parents[1]


def provision_actionlint() -> Path:
    """The folder of actionlint, and of the shellcheck that it runs on each script."""
    host = host_target()
    subdir = (host and host.conda_subdir) or "this machine"
    if f"actionlint-{subdir}" not in pinned_environments():
        sys.exit(f"actionlint is not pinned for {subdir}. Add it in tools/pin_conda.py.")
    with open_workspace("lint") as workspace:
        return provision_environment(workspace, f"actionlint-{subdir}", subdir=subdir, what="actionlint") / "bin"


def written_by_init(folder: Path, wheelyard_source: str | None) -> Path:
    (folder / ".git").mkdir(parents=True)
    (folder / "setup.py").touch()
    return init_project(folder, wheelyard_source=wheelyard_source)[-1].path


def main() -> int:
    programs = provision_actionlint()
    with tempfile.TemporaryDirectory() as scratch:
        workflows = [
            *sorted(CHECKOUT.glob(".github/workflows/*.y*ml")),
            written_by_init(Path(scratch, "variable"), None),
            written_by_init(Path(scratch, "option"), "git+https://git.example/wheelyard@v1"),
        ]
        commands: list[list[str | Path]] = [
            [programs / "actionlint", "-shellcheck", programs / "shellcheck"],
            [Path(sys.executable).with_name("zizmor"), "--offline", "--strict-collection", "--quiet"],
        ]
        return max(abs(subprocess.run([*command, *workflows], check=False).returncode) for command in commands)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except WheelyardError as error:
        sys.exit(str(error))
