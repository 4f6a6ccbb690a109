import importlib
import sys
import zipfile
from pathlib import Path

import pytest

from support.machine import needs


@pytest.fixture(scope="session")
def felloe_site(felloe_build, tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    zipfile.ZipFile(felloe_build("linux-x86_64")[0]).extractall(site)
    return site


@pytest.fixture(scope="session")
def felloe(felloe_site):
    """The wheel's package, in this process."""
    sys.path.insert(0, str(felloe_site))
    try:
        return importlib.import_module("felloe")
    finally:
        sys.path.remove(str(felloe_site))


@pytest.fixture(params=["cpu", "opencl"])
def device(request, felloe):
    needs(request.param == "cpu" or Path("/etc/OpenCL/vendors/pocl.icd").exists(), "pocl-opencl-icd")
    return felloe.device(request.param)


@pytest.fixture
def load(felloe, tmp_path):
    def loaded(model):
        (tmp_path / "model.onnx").write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
        return felloe.load_onnx(tmp_path / "model.onnx")

    return loaded
