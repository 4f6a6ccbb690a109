"""What `bundle` prunes and leaves out on request, and what it warns of."""

import pytest

from support.fatbins import container
from support.splits import LIBRARY, containers_in, gpu_wheel, members_of
from support.wheels import MANYLINUX, make_wheel
from wheelyard import BadInputError

WINDOWS = "py3-none-win_amd64"


def licensed(folder, name):
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\nLicense: NVIDIA Proprietary Software\n"
    return gpu_wheel(folder, name=name, files={f"{name}-1.0.dist-info/METADATA": metadata})


def projects(made):
    return [wheel.path.name.partition("-")[0] for wheel in made.wheels]


def test_licensed_wheels_stay_whole_with_one_warning_until_the_flag_is_given(bundle, public, tmp_path):
    wheels = [licensed(tmp_path / "fat", name) for name in ("one", "two")]
    for wheel in wheels:
        public.publish(wheel)
    made = bundle("one", "two", gpu="8.6", split=True)
    assert [each.path.read_bytes() for each in made.wheels] == [each.read_bytes() for each in wheels]
    (note,) = made.notes
    assert "left whole, in one, two" in note
    assert "--modify-licensed" in note
    made = bundle("one", "two", gpu="8.6", modify_licensed=True)
    assert made.notes == ()
    for wheel in made.wheels:
        (entries,) = containers_in(members_of(wheel.path)[LIBRARY]).values()
        assert [name for name, _ in entries] == ["sm_86"]


def test_shrink_cuts_the_installed_size(bundle, public, tmp_path):
    public.publish(gpu_wheel(tmp_path / "fat", container("sm_75", "sm_86", size=40_000)))
    split, shrunk = (
        len(members_of(bundle("demo", gpu="8.6", **{flag: True}).wheels[0].path)[LIBRARY])
        for flag in ("split", "shrink")
    )
    assert shrunk < split - 30_000


def test_an_excluded_project_goes_with_what_only_it_needs(bundle, public, tmp_path):
    for name, requires in {"app": ["Big_One", "shared"], "big_one": ["own", "shared"], "own": [], "shared": []}.items():
        public.publish(make_wheel(tmp_path / "in", name=name, requires=requires))
    assert projects(bundle("app", exclude=["big.one"])) == ["app", "shared"]
    (note,) = bundle("app", exclude=["bigone"]).notes
    assert "Nothing requires bigone" in note
    for text, words in {"app": "both asked for and excluded", "own==1": "Give no version"}.items():
        with pytest.raises(BadInputError, match=words):
            bundle("app", exclude=[text])


def test_two_wheels_that_overwrite_each_other_are_named_with_the_file(bundle, public, tmp_path):
    for name in ("nccl_cu12", "nccl_cu13"):
        files = {"nvidia/nccl/libnccl.so.2": name, "nvidia/__init__.py": ""}
        public.publish(make_wheel(tmp_path / "in", files, name=name))
    (note,) = bundle("nccl-cu12", "nccl-cu13").notes
    assert all(word in note for word in ("nccl_cu12-1.0", "nccl_cu13-1.0", "nvidia/nccl/libnccl.so.2,"))


def test_a_wheel_with_no_gpu_code_is_named_if_other_platforms_have_some(bundle, public, tmp_path):
    public.publish(make_wheel(tmp_path / "in", tag=MANYLINUX, requires=["nvidia-cublas; sys_platform == 'linux'"]))
    public.publish(make_wheel(tmp_path / "in", tag=WINDOWS))
    for tag in (MANYLINUX, WINDOWS):
        public.publish(make_wheel(tmp_path / "in", name="plain", tag=tag))
    (note,) = bundle("demo", "plain", target="windows", gpu="8.6").notes
    assert f"demo-1.0-{WINDOWS}.whl has no GPU code" in note
    assert "requires nvidia-cublas" in note
    assert bundle("demo", target="windows").notes == ()
