"""The files of the checkout, and those that hold tests, found without pytest's help."""

import re
import subprocess

from support.machine import CHECKOUT


def checkout_files(folder=CHECKOUT):
    """Relative to `folder`: all that git does not ignore."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(command, cwd=folder, text=True).split("\0")
    return [name for name in names if (folder / name).is_file()]


def files_with_tests(folder=CHECKOUT):
    """Relative to `folder`: those that are named as tests, and those among the tests that define one."""
    return {name for name in checkout_files(folder) if _holds_tests(folder / name)}


def _holds_tests(path):
    if re.fullmatch(r"(test_.*|.*_test)\.(py|c|cpp|cu)", path.name):
        return True
    among_tests = path.suffix == ".py" and "tests" in path.relative_to(CHECKOUT).parts
    return among_tests and bool(re.search(rb"(?m)^(def test_|class Test)", path.read_bytes()))
