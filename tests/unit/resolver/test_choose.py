"""The choice among GPU builds, read from real splits in a folder."""

import pytest
from packaging.requirements import Requirement

from support.fatbins import container
from support.splits import gpu_wheel
from support.wheels import MANYLINUX, make_wheel
from wheelyard import CheckFailedError, split_wheels
from wheelyard.index.client import Index
from wheelyard.platforms.machine import Driver, Gpu, Machine
from wheelyard.resolver.choose import Chooser

ZSTD = 0x8000
CUDA_13_2 = {"toolkit": (13, 2), "ptx_version": (9, 2)}


@pytest.fixture
def offer(tmp_path):
    """Put the splits of a wheel with these codes in the index."""

    def offer(*codes, arch=(), version="1.0", code=None, files=None, **options):
        wheel = gpu_wheel(tmp_path / "fat", container(*codes, **(code or {})), version=version, files=files)
        split_wheels([wheel], tmp_path / "index", architectures=arch, **options)

    return offer


@pytest.fixture
def choose(tmp_path):
    def choose(gpus, cuda="13.0", wanted="demo", hidden=(), **machine):
        cards = [Gpu(capability=each, visible=each not in hidden) for each in gpus.split()]
        described = Machine(
            tags=(MANYLINUX, "py3-none-any"),
            markers={"python_full_version": "3.11.7"},
            gpus=tuple(cards),
            driver=Driver(cuda=cuda),
            **machine,
        )
        requirement = Requirement(wanted)
        return Chooser(Index(tmp_path / "index"), described, [requirement]).newest("demo", requirement.specifier)

    return choose


def names(release):
    return [file.filename.removesuffix(f"-{MANYLINUX}.whl") for file in release.files]


def why_not(release):
    return {name.removesuffix(f"-{MANYLINUX}.whl"): why for name, why in release.passed_over}


def test_machine_code_then_the_closest_architecture(offer, choose):
    offer("compute_75", "sm_80", "sm_86", "sm_90", arch=["7.5,8.0,8.6,9.0"])
    release = choose("8.9")
    assert names(release) == ["demo-1.0-1sm86"]
    assert release.reason == "8.9 runs its machine code sm_86 from CUDA 12.9"
    assert why_not(release) == {
        "demo-1.0-1sm75": "it runs only through PTX",
        "demo-1.0-1sm80": "its architecture is further off",
        "demo-1.0-1sm90": "it does not run on 8.9; it has sm_90",
    }


def test_the_newest_version_that_runs(offer, choose):
    offer("sm_75", "sm_86", version="1.0")
    offer("compute_75", arch=["7.5"], version="2.0")
    offer("sm_120", version="3.0")
    release = choose("8.6")
    assert names(release) == ["demo-2.0-1sm75"]
    assert "demo-3.0-1sm120" in why_not(release)
    assert names(choose("8.6", wanted="demo<2")) == ["demo-1.0-1sm86"]


def test_of_two_with_the_same_code_the_one_made_for_the_gpu(offer, choose):
    offer("sm_80", arch=["8.0,8.6"])
    assert (names(choose("8.0")), names(choose("8.6"))) == (["demo-1.0-1sm80"], ["demo-1.0-1sm86"])


def test_the_smallest_of_equals(offer, choose):
    offer("sm_75", "sm_86", arch=["7.5/8.6", "8.6"])
    assert names(choose("8.6")) == ["demo-1.0-1sm86"]


@pytest.mark.parametrize(
    ("codes", "code", "gpu", "cuda", "words"),
    [
        (["sm_100"], {}, "12.0", "13.0", "does not run on 12.0; it has sm_100"),
        (["sm_90a", "compute_90a"], {}, "10.0", "13.0", "does not run on 10.0"),
        (["sm_90a", "compute_90a"], {}, "12.0", "13.0", "does not run on 12.0"),
        (["sm_80"], {}, "8.7", "13.0", "reports conflict .* pass --gpu 8.0"),
        (["sm_80", "compute_80"], CUDA_13_2, "9.0", "13.0", r"its PTX needs CUDA 13.2 \(driver 595"),
        (["sm_86"], {"flags": ZSTD}, "8.6", "12.2", r"needs CUDA 12.4 \(driver 550 or later\), .* supports 12.2"),
    ],
)
def test_nothing_fits(offer, choose, tmp_path, codes, code, gpu, cuda, words):
    offer(*codes, code=code, arch=[f"{codes[0].removeprefix('sm_')}+PTX"])
    make_wheel(tmp_path / "index", tag=MANYLINUX)
    with pytest.raises(CheckFailedError, match=f"(?s){words}.*--gpu none"):
        choose(gpu, cuda)


@pytest.mark.parametrize(
    ("codes", "code", "gpu"),
    [(["sm_90a"], {}, "9.0"), (["sm_80"], {}, "8.6"), (["sm_80"], CUDA_13_2, "8.0"), (["compute_120"], {}, "14.0")],
)
def test_it_fits(offer, choose, codes, code, gpu):
    offer(*codes, code=code, arch=[codes[0]])
    assert choose(gpu).wheel


def test_two_cards_need_one_wheel_for_both(offer, choose):
    offer("sm_75", "sm_120")
    with pytest.raises(CheckFailedError, match=r"split --arch 7.5/12.0"):
        choose("12.0 7.5")
    offer("sm_75", "sm_120", arch=["7.5/12.0"])
    assert names(choose("12.0 7.5")) == names(choose("7.5 12.0")) == ["demo-1.0-1sm75_sm120"]


def test_parts_that_install_side_by_side_serve_a_card_each(offer, choose):
    offer("sm_75", "sm_120", layout="named")
    with pytest.raises(CheckFailedError, match="Nothing of demo"):
        choose("7.5 12.0")
    offer("sm_75", "sm_120", layout="named", part_dir="demo/parts")
    assert names(choose("12.0 7.5")) == ["demo-1.0", "demo_sm75-1.0", "demo_sm120-1.0"]


def test_the_newest_toolkit_that_the_driver_supports(choose, tmp_path):
    builds = {"cu12": container("sm_86"), "cu13": container("sm_80", toolkit=(13, 0))}
    split_wheels(
        [gpu_wheel(tmp_path / name, code) for name, code in builds.items()], tmp_path / "index", layout="named"
    )
    assert names(choose("8.6")) == ["demo-1.0", "demo_cu13_sm80-1.0"]
    assert why_not(choose("8.6")) == {"demo_cu12_sm86-1.0": "its toolkit is older"}
    assert names(choose("8.6", "12.4")) == ["demo-1.0", "demo_cu12_sm86-1.0"]
    assert names(choose("7.5", wanted="demo[cu12_sm86]")) == ["demo-1.0", "demo_cu12_sm86-1.0"]
    next((tmp_path / "index").glob("demo_cu13*.whl")).unlink()
    assert names(choose("8.6")) == ["demo-1.0", "demo_cu12_sm86-1.0"]


def test_no_gpu_is_said(offer, choose, tmp_path):
    offer("sm_75", "sm_86")
    assert "there is no CPU wheel" in choose("").reason
    make_wheel(tmp_path / "index", tag=MANYLINUX)
    assert (names(choose("")), choose("").reason) == (["demo-1.0"], "no GPU is in use, so this is the CPU wheel")


def test_a_mask_that_changes_the_choice_is_said(offer, choose):
    offer("sm_80", "sm_86")
    assert "Without CUDA_VISIBLE_DEVICES, demo-1.0-1sm80-" in choose("8.0 8.6", hidden=["8.0"]).reason
    assert "CUDA_VISIBLE_DEVICES" not in choose("8.0 8.6", hidden=["8.6"]).reason


def test_a_broken_driver_matters_only_to_gpu_projects(offer, choose, tmp_path):
    make_wheel(tmp_path / "index")
    assert choose("", gpu_problem="The driver is broken.").wheel
    offer("sm_86")
    with pytest.raises(CheckFailedError, match=r"(?s)The driver is broken.*--gpu none"):
        choose("", gpu_problem="The driver is broken.")


def test_what_exists_is_listed(choose, tmp_path):
    make_wheel(tmp_path / "index", tag="py3-none-win_amd64")
    with pytest.raises(CheckFailedError, match=r"win_amd64\.whl: it is for another platform"):
        choose("")
    with pytest.raises(CheckFailedError, match=r"only these versions: 1\.0"):
        choose("", wanted="demo>1")
