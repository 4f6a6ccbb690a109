"""The tutorial works as it is written: its files, commands and outputs are taken from the page."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.machine import CHECKOUT
from support.tutorial import tutorial_blocks

END_OF_BLOCK = "--- end of a block of commands ---"


def script_and_outputs():
    """One script, as the reader has one shell; and for each block of commands, the lines that the page shows."""
    script, outputs = [], []
    for block in tutorial_blocks():
        if block.saved_as:
            script.append(f"cat > {block.saved_as} <<'END_OF_FILE'\n{block.text}END_OF_FILE")
        elif block.language == "sh":
            script += [block.text.replace("path/to/wheelyard", str(CHECKOUT)), f"echo '{END_OF_BLOCK}'"]
            outputs.append([])
        else:
            assert block.language == "text", f"This block would not be tested:\n{block.text}"
            outputs[-1] += block.text.replace("cp311", f"cp3{sys.version_info.minor}").splitlines()
    return "\n".join(script), outputs


def pattern(shown):
    """`...` stands for any text, and columns may have any width."""
    return ".*".join(r"\s+".join(map(re.escape, piece.split())) for piece in shown.split("..."))


@pytest.mark.slow
def test_the_tutorials_commands_print_what_it_shows(tmp_path):
    script, outputs = script_and_outputs()
    assert any(outputs)
    # python3 is this Python, and wheelyard is only what the tutorial installs.
    programs = tmp_path / "programs"
    programs.mkdir()
    (programs / "python3").symlink_to(Path(sys.executable).resolve())
    others = [folder for folder in os.get_exec_path() if not Path(folder, "wheelyard").exists()]
    start = tmp_path / "start"
    start.mkdir()

    run = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=start,
        env=os.environ | {"PATH": os.pathsep.join([str(programs), *others])},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )

    assert run.returncode == 0, run.stdout
    for shown, printed in zip(outputs, run.stdout.split(END_OF_BLOCK)[:-1], strict=True):
        for line in shown:
            assert re.search(rf"(?m)^{pattern(line)}\s*$", printed), f"{line!r} is not in:\n{printed}"
