import json
import os
import subprocess
import sys

import pytest

from support.fatbins import container, entry, gpu_library, gpu_source
from support.wheels import MANYLINUX, library, make_wheel
from wheelyard import BadInputError, inspect_wheel, split_wheels


def run(*arguments, **environment):
    command = [sys.executable, "-m", "wheelyard", "inspect", *map(str, arguments)]
    environment = os.environ | {"COLUMNS": "80", "PYTHONIOENCODING": "utf-8"} | environment
    return subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", check=False)


@pytest.fixture(scope="module")
def kernels():
    general = container(entry("sm_80", 20_000), entry("sm_90", 40_000), entry("compute_90", 10_000))
    return gpu_library(general, container("sm_90a"), needs=["libcuda.so.1"])


@pytest.fixture
def wheel(tmp_path, kernels):
    return make_wheel(tmp_path, {"demo/libg.so": kernels, "demo/libh.so": library()}, tag=MANYLINUX)


def test_binaries_are_listed_without_gpu_code(tmp_path):
    files = {"demo/lib.data": library(needs=["libm.so.6"]), "demo/cut.so": library()[:100], "demo/a.py": ""}
    result = inspect_wheel(make_wheel(tmp_path, files, tag=MANYLINUX))
    assert [(each.member, each.cpu, each.needs) for each in result.binaries] == [
        ("demo/lib.data", "x86_64", ("libm.so.6",))
    ]
    assert (result.gpu, result.libraries, result.splits) == (None, (), {})
    assert result.notes[0].startswith("demo/cut.so is not listed")


def test_a_pure_wheel(tmp_path):
    done = run(make_wheel(tmp_path))
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "No binaries.")


def test_sizes_gpus_and_drivers(wheel):
    (each,) = inspect_wheel(wheel).libraries
    sizes = {size.architecture: size.size // 1000 for size in each.code.architectures}
    assert sizes == {"sm_80": 20, "sm_90": 40, "sm_90a": 0, "compute_90": 10}
    assert (each.code.toolkits, each.code.containers) == (("12.9",), 2)
    found = {gpu: (fit.how, fit.containers, fit.lowest_driver) for gpu, fit in each.code.gpus.items()}
    assert [found[gpu] for gpu in ("7.5", "8.6", "8.7", "9.0", "12.0")] == [
        ("not at all", 0, None),
        ("machine code", 1, "525.60.13"),
        ("doubtful", 1, "525.60.13"),
        ("machine code", 2, "525.60.13"),
        ("PTX", 1, "575"),
    ]


def test_predictions_are_near_real_splits_and_count_licensed_libraries_whole(tmp_path, kernels):
    path = make_wheel(tmp_path, {"demo/libg.so": kernels, "demo/libcublas.so": kernels}, tag=MANYLINUX)
    result = inspect_wheel(path)
    real = {each.gpu.architectures[0]: each.size for each in split_wheels([path], tmp_path / "out").wheels}
    assert result.splits == pytest.approx(real, rel=0.15)
    assert [bool(each.left_whole) for each in result.libraries] == [False, True]


def test_no_split_is_predicted_where_all_is_left_whole(tmp_path, kernels):
    result = inspect_wheel(make_wheel(tmp_path, {"demo/libcublas.so": kernels}, tag=MANYLINUX))
    assert (len(result.libraries), result.splits) == (1, {})


@pytest.mark.parametrize(("encoding", "bar"), [("utf-8", "████"), ("cp1252", "####"), ("cp437", "####")])
def test_the_page(wheel, encoding, bar):
    lines = run(wheel, PYTHONIOENCODING=encoding).stdout.splitlines()
    assert any(line.startswith("sm_90 ") and line.endswith(bar) for line in lines)
    assert {
        "  machine code   8.0, 8.6, 8.9, 9.0",
        "  PTX            10.0-12.1",
        "  only in part   1 of 2 containers on 8.0-8.9, 10.0-12.1",
    } <= set(lines)


def test_hundreds_of_libraries_fit_a_page(tmp_path):
    code = gpu_library(container("sm_80", "sm_90"))
    names = [f"demo/[bold]operators/{'long_' * 8}name_{index}.so" for index in range(200)]
    path = make_wheel(tmp_path, dict.fromkeys(names, code), tag=MANYLINUX)
    lines = run(path).stdout.splitlines()
    assert len(lines) < 80
    assert max(map(len, lines)) <= 80
    assert "and 197 more like these" in lines
    everything = run(path, "--all").stdout.splitlines()
    assert {everything.count(name) for name in names} == {2}


def test_json(wheel):
    data = json.loads(run(wheel, "--json").stdout)
    assert data["binaries"][0]["needs"] == ["libcuda.so.1"]
    assert data["gpu"]["gpus"]["12.0"]["how"] == "PTX"
    assert list(data["splits"]) == ["8.0", "9.0"]


def test_a_truncated_wheel_is_bad_input(wheel):
    wheel.write_bytes(wheel.read_bytes()[:1000])
    with pytest.raises(BadInputError, match=wheel.name):
        inspect_wheel(wheel)


def runs_on(folder, files, gpu):
    return inspect_wheel(make_wheel(folder, files, tag=MANYLINUX)).gpu.gpus[gpu].how


def test_a_library_that_picks_its_kernels_is_not_judged_by_counting(tmp_path):
    for_others = [container("sm_90a", f"sm_{gpu}") for gpu in (75, 100, 103, 110, 120, 121)]
    general = container("sm_80", "sm_90")
    assert runs_on(tmp_path, {"demo/liba.so": gpu_library(*for_others, general)}, "8.6") == "machine code"
    assert runs_on(tmp_path, {"demo/liba.so": gpu_library(*for_others[:2], general)}, "8.6") == "not at all"


def test_a_small_library_without_the_gpu_does_not_condemn_the_wheel(tmp_path):
    main = gpu_library(container("sm_75", "sm_80", size=10_000))
    for size, how in {500: "machine code", 10_000: "not at all"}.items():
        feature = gpu_library(container("sm_80", "sm_90", size=size))
        assert runs_on(tmp_path, {"demo/libmain.so": main, "demo/libfeature.so": feature}, "7.5") == how


def test_code_that_cannot_be_seen_is_unknown(tmp_path):
    hidden = gpu_source([container("sm_86", size=50_000)], section=".own", wrappers=".other")
    hidden = hidden.replace("wrapper", "other").replace("c0", "d0").replace("fatbin(", "hidden(")
    source = f"{gpu_source([container('sm_75', 'sm_90')])}\n{hidden}"
    assert runs_on(tmp_path, {"demo/liba.so": library(source=source)}, "8.6") == "unknown"
