import subprocess
import sys

import pytest

from wheelyard.toolchain.runners.wine import launcher


def test_addresses_are_not_random():
    """As with util-linux's `setarch -R`."""
    show = ["cat", "/proc/self/personality"]
    reference = subprocess.run(["setarch", "-R", *show], capture_output=True, check=False)
    if reference.returncode:
        pytest.skip("this machine forbids it")
    assert subprocess.check_output([sys.executable, launcher.__file__, *show]) == reference.stdout
