from support.fatbins import container, gpu_library
from support.wheels import make_wheel
from wheelyard import inspect_wheel, split_wheels


def test_stray_entries_of_a_split_are_no_support_for_other_gpus(tmp_path):
    library = gpu_library(container("sm_80", "sm_90"), container("sm_90a"))
    wheel = make_wheel(tmp_path, {"demo/libgpu.so": library}, tag="py3-none-manylinux_2_28_x86_64")
    (split,) = split_wheels([wheel], tmp_path / "out", architectures=["8.0"]).wheels
    found = inspect_wheel(split.path)
    assert "sm_90a" in [each.architecture for each in found.gpu.architectures]
    assert (found.gpu.gpus["8.6"].how, found.gpu.gpus["9.0"].how) == ("machine code", "not at all")
    assert list(found.splits) == ["8.0"]
