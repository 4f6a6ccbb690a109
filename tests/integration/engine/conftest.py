import shutil

import pytest

from support.machine import needs
from wheelyard.platforms.cpus import X86_64
from wheelyard.toolchain.fetch import debian
from wheelyard.toolchain.runners.qemu import provision_qemu
from wheelyard.workspace import open_workspace


@pytest.fixture(scope="module")
def qemu():
    needs(debian.is_available() or shutil.which("qemu-x86_64-static"), "qemu-user-static")
    with open_workspace("tests") as workspace:
        return provision_qemu(workspace, X86_64).program
