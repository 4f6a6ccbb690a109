import ast
import sys
from itertools import combinations
from pathlib import Path

import pytest

from support.fatbins import container, entry
from wheelyard.binary import fatbin
from wheelyard.binary.gpu_sections import GpuLayout
from wheelyard.gpu import compatibility
from wheelyard.gpu.arch import GpuSet
from wheelyard.gpu.compatibility import KNOWN_GPUS, Code, Fit, cuda_of_driver, driver_for, fit, needed_codes
from wheelyard.gpu.library import GpuLibrary, fit_of_all, lowest_cuda_of_all, sample_toolkits


def library(*containers, member="libg.so"):
    data = b"".join(containers)

    def read_at(offset, size):
        return data[offset : offset + size]

    found = tuple(fatbin.read_containers(read_at, 0, len(data)))
    return GpuLibrary(
        member=member,
        size=len(data),
        layout=GpuLayout(format="elf", sections=()),
        containers=found,
        toolkits=sample_toolkits(found, read_at),
        packing=[(0, 0), (len(data), len(data))],
    )


def kept(each, *gpus):
    return [str(code) for code in each.codes(each.kept_entries(each.containers[0], GpuSet(gpus)))]


def test_the_rule_imports_only_the_standard_library():
    nodes = list(ast.walk(ast.parse(Path(compatibility.__file__).read_text(encoding="utf-8"))))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += ["." * node.level + (node.module or "") for node in nodes if isinstance(node, ast.ImportFrom)]
    assert names
    assert {name.partition(".")[0] for name in names} <= sys.stdlib_module_names


@pytest.mark.parametrize(
    ("name", "runs", "doubtful"),
    [
        ("sm_50", [50, 52], [53]),
        ("sm_60", [60, 61], [62]),
        ("sm_70", [70, 75], [72]),
        ("sm_80", [80, 86, 89], [87, 88]),
        ("sm_86", [86, 89], [87, 88]),
        ("sm_72", [72], []),
        ("sm_87", [87], []),
        ("sm_101", [101], [110]),
        ("sm_90", [90], []),
        ("sm_100", [100, 103], [101, 107]),
        ("sm_120", [120, 121], []),
        ("sm_90a", [90], []),
        ("sm_100a", [100], []),
        ("sm_120a", [120], []),
        ("sm_100f", [100, 103], [107]),
        ("sm_103f", [103], [107]),
        ("sm_120f", [120, 121], []),
        ("compute_90a", [90], []),
        ("compute_100f", [100, 103, 107], []),
        ("compute_90", [90, 100, 101, 103, 107, 110, 120, 121], []),
        ("lto_80", [], []),
    ],
)
def test_where_each_kind_of_code_runs(name, runs, doubtful):
    how = Fit.PTX if name.startswith("compute") else Fit.MACHINE_CODE
    each = library(container(name))
    found = {gpu: each.fit(gpu) for gpu in KNOWN_GPUS if each.fit(gpu) > Fit.NO}
    assert found == dict.fromkeys(runs, how) | dict.fromkeys(doubtful, Fit.DOUBTFUL)


def test_a_wheel_is_judged_by_library_not_by_its_union():
    special = library(container("sm_90a", "compute_90a"), member="libflash.so")
    general = library(container("sm_90", "sm_100", "sm_120"))
    assert [gpu for gpu in KNOWN_GPUS if fit_of_all([special, general], gpu) > Fit.NO] == [90]


def test_one_of_several_alternatives_is_enough():
    old = library(container("sm_60", "sm_80", toolkit=(11, 8)), member="libx_cuda118.so")
    new = library(container("sm_80", "sm_120", toolkit=(13, 0)), member="libx_cuda130.so")
    assert [fit_of_all([old, new], gpu) for gpu in (60, 120, 90)] == [Fit.MACHINE_CODE, Fit.MACHINE_CODE, Fit.NO]
    assert [lowest_cuda_of_all([old, new], gpu) for gpu in (80, 120)] == [(11, 0), (13, 0)]


def test_a_special_container_neither_adds_nor_removes_a_gpu():
    each = library(container("sm_80", "sm_86"), container("sm_90a"))
    assert (each.fit(86), each.fit(90)) == (Fit.MACHINE_CODE, Fit.NO)


def test_a_doubtful_gpu_keeps_every_candidate_and_the_ptx():
    each = library(container("sm_75", "sm_80", "sm_86", "sm_90", "compute_80"))
    assert kept(each, 87) == ["sm_80", "sm_86", "compute_80"]
    assert kept(each, 86) == ["sm_86"]


def test_tegra_code_never_stands_in_for_desktop_code():
    each = library(container("sm_80", "sm_87"))
    assert (kept(each, 89), kept(each, 87)) == (["sm_80"], ["sm_87"])


@pytest.mark.parametrize(
    ("toolkit", "ptx_version", "driver", "machine_code", "ptx"),
    [
        ((13, 2), (9, 2), 580, True, False),
        ((13, 2), (9, 2), 595, True, True),
        ((13, 0), (9, 0), 575, False, False),
        ((12, 9), (8, 8), 525, True, False),
        ((12, 9), (8, 8), 580, True, True),
        ((11, 8), (7, 8), 450, True, False),
        ((10, 2), (6, 5), 418, False, False),
    ],
)
def test_a_driver_older_than_the_toolkit(toolkit, ptx_version, driver, machine_code, ptx):
    libraries = (library(container(name, toolkit=toolkit, ptx_version=ptx_version)) for name in ("sm_75", "compute_75"))
    assert [each.fit(75, cuda_of_driver(driver)) > Fit.NO for each in libraries] == [machine_code, ptx]


@pytest.mark.parametrize("name", ["sm_86", "compute_86"])
def test_zstd_needs_driver_550(name):
    each = library(container(entry(name, ptx_version=(8, 0), flags=fatbin.ZSTD_FLAG)))
    assert [each.fit(86, cuda_of_driver(branch)) > Fit.NO for branch in (535, 545, 550)] == [False, False, True]
    assert driver_for(each.lowest_cuda(86)) == "550"


def test_zstd_never_lowers_the_driver():
    assert fit(Code("cubin", 86, toolkit=(13, 0), zstd=True), 86, cuda_of_driver(550)) == Fit.NO


def test_a_split_for_two_cards_serves_each_as_the_whole_did():
    each = library(container("sm_60", "sm_75", "sm_80", "sm_87", "sm_90", "sm_90a", "sm_100f", "sm_120", "compute_80"))
    assert kept(each, 75, 120) == kept(each, 120, 75) == ["sm_75", "sm_120"]
    for cards in combinations(KNOWN_GPUS, 2):
        after = each.codes(each.kept_entries(each.containers[0], GpuSet(cards)))
        for gpu in cards:
            assert compatibility.container_fit(after, gpu) == each.fit(gpu)
            assert needed_codes(each.container_codes[0], gpu) <= set(after)
