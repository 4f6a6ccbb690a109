"""Splits of libraries that nvcc made, judged by cuobjdump and nvJitLink."""

import functools
import re
import subprocess
import sys
import zipfile

import pytest

from support.cuda import (
    ACCEPTED,
    cuobjdump,
    extracted_codes,
    linker_answer,
    listed_codes,
    nvcc,
    nvjitlink,
    relocatable_fatbin,
)
from support.fatbins import container, gpu_library
from support.wheels import MANYLINUX, make_wheel
from wheelyard import split_wheels
from wheelyard.binary import fatbin
from wheelyard.gpu.compatibility import Code, Fit, fit
from wheelyard.gpu.manifest import read_manifest
from wheelyard.gpu.scan import scan_wheel
from wheelyard.gpu.workers import Workers
from wheelyard.toolchain.cuda.tools import NVCC
from wheelyard.wheel import WheelReader

MEMBER = "demo/libdemo.so"
WIDE = "sm_75 sm_80 sm_86 sm_90 sm_90a sm_100f sm_120 compute_80"
NARROW = "sm_80 sm_90 compute_90"
RDC = "-rdc=true"
COMPRESS_ALL = "-Xfatbin=-compress-all"
LIBRARIES = {
    "none": (WIDE, "--compress-mode=none"),
    "lz4": (NARROW, "--compress-mode=speed", COMPRESS_ALL),
    "zstd": (NARROW, "--compress-mode=size", COMPRESS_ALL),
    "rdc": (WIDE, RDC),
    "rdc-ptx": ("sm_80 compute_75 compute_86 compute_90a compute_100f compute_120", RDC),
    "rdc-lto": ("sm_80 sm_90 lto_80 lto_90", RDC),
    "rdc-family": ("sm_100f sm_103 sm_120f sm_121a compute_90", RDC),
    "rdc-tegra": ("sm_80 sm_87", RDC),
}


class Built:
    """A library in a wheel. Each split is made once."""

    def __init__(self, folder, content):
        self.folder = folder
        self.wheel = make_wheel(folder, {"demo/__init__.py": "", MEMBER: content}, tag=MANYLINUX)
        self.whole = self.unpack(self.wheel)
        self.split_wheel = functools.cache(self._split_wheel)

    def _split_wheel(self, arch, shrink=False):
        output = self.folder / f"{arch.replace('/', '-')}-{shrink}"
        (wheel,) = split_wheels([self.wheel], output, architectures=[arch], shrink=shrink).wheels
        return wheel.path

    def split(self, arch, shrink=False):
        return self.unpack(self.split_wheel(arch, shrink))

    @staticmethod
    def unpack(wheel):
        with zipfile.ZipFile(wheel) as archive:
            archive.extract(MEMBER, wheel.parent)
        return wheel.parent / MEMBER


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    return functools.cache(lambda name: Built(tmp_path_factory.mktemp(name), nvcc(*LIBRARIES[name], table_size=4096)))


def read_library(wheel):
    with Workers() as workers, scan_wheel(wheel, workers) as scanned:
        (library,) = scanned.libraries
        return library


@pytest.mark.parametrize("name", LIBRARIES)
def test_the_parser_finds_what_cuobjdump_lists(built, name):
    listed = [code for code, _ in extracted_codes(built(name).whole)]
    assert set(listed) == set(LIBRARIES[name][0].split())
    assert [str(code) for codes in read_library(built(name).wheel).container_codes for code in codes] == listed


@pytest.mark.parametrize("shrink", [False, True], ids=["split", "shrunk"])
@pytest.mark.parametrize(
    ("name", "arch", "kept"),
    [
        ("none", "7.5", "sm_75"),
        ("none", "8.9", "sm_86"),
        ("none", "8.6+PTX", "sm_86 compute_80"),
        ("none", "9.0", "sm_90 sm_90a"),
        ("none", "10.3", "sm_100f"),
        ("none", "10.7", "sm_100f compute_80"),
        ("none", "7.5/12.1", "sm_75 sm_120"),
        ("lz4", "8.6", "sm_80"),
        ("lz4", "9.0+PTX", "sm_90 compute_90"),
        ("zstd", "8.6", "sm_80"),
        ("zstd", "9.0+PTX", "sm_90 compute_90"),
        ("rdc", "8.6", "sm_86"),
        ("rdc", "9.0+PTX", "sm_90 sm_90a compute_80"),
        ("rdc-lto", "8.0", "sm_80 lto_80"),
        ("rdc-tegra", "8.9", "sm_80"),
    ],
)
def test_cuobjdump_extracts_the_same_bytes(built, name, arch, kept, shrink):
    expected = [entry for entry in extracted_codes(built(name).whole) if entry[0] in kept.split()]
    assert {code for code, _ in expected} == set(kept.split())
    assert extracted_codes(built(name).split(arch, shrink)) == expected


@pytest.mark.parametrize("name", ["none", "rdc"])
def test_a_shrunk_library_is_smaller_and_loads(built, name):
    whole, split, shrunk = built(name).whole, built(name).split("8.6"), built(name).split("8.6", True)
    assert shrunk.stat().st_size < split.stat().st_size == whole.stat().st_size
    # Loading hands each container to the CUDA runtime.
    load = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).answer())"
    for library in (split, shrunk):
        assert subprocess.check_output([sys.executable, "-c", load, library], text=True) == "42\n"


@pytest.mark.parametrize(
    ("name", "target"),
    [
        *(("rdc", target) for target in ["75", "80", "86", "89", "90", "90a", "100", "103", "120", "121"]),
        # PTX alone, but for 8.6 and 8.9: there a cubin of a lower minor stands against nearer PTX.
        *(("rdc-ptx", target) for target in ["75", "86", "89", "90a", "103", "107", "110", "121"]),
        *(("rdc-family", target) for target in ["100", "103", "110", "120", "121a"]),
        ("rdc-tegra", "87"),
    ],
)
def test_nvjitlink_links_whole_and_pruned_code_alike(built, name, target):
    whole = relocatable_fatbin(built(name).whole)
    linked = nvjitlink(whole, target)
    assert linked is not None
    for shrink in (False, True):
        pruned = relocatable_fatbin(built(name).split(target, shrink))
        assert pruned != whole
        assert nvjitlink(pruned, target) == linked


@pytest.mark.parametrize("target", ["80", "86"])
def test_link_time_optimisation_gives_the_same_bytes(built, target):
    whole, pruned = (relocatable_fatbin(path) for path in (built("rdc-lto").whole, built("rdc-lto").split(target)))
    assert pruned != whole
    assert nvjitlink(pruned, target, "-lto") == nvjitlink(whole, target, "-lto") is not None


def test_nvjitlink_finds_nothing_in_a_split_for_another_gpu(built):
    assert nvjitlink(relocatable_fatbin(built("rdc").whole), "90") is not None
    assert nvjitlink(relocatable_fatbin(built("rdc").split("8.6")), "90") is None


@pytest.mark.parametrize(("name", "code"), [("rdc", Code("cubin", 100, "f")), ("rdc-family", Code("cubin", 103))])
def test_machine_code_that_nvjitlink_refuses_for_10_7_is_doubtful(built, name, code):
    assert nvjitlink(relocatable_fatbin(built(name).whole), "107") is None
    assert fit(code, 107) == Fit.DOUBTFUL


def test_nvjitlink_agrees_on_what_runs_where(built):
    targets = {75: "75", 80: "80", 86: "86", 87: "87", 89: "89", 90: "90a", 100: "100a", 103: "103a", 107: "107"}
    targets |= {110: "110", 120: "120", 121: "121a"}
    alone = {}
    for name in ("rdc", "rdc-ptx", "rdc-family", "rdc-tegra"):
        content, library = built(name).whole.read_bytes(), read_library(built(name).wheel)
        # The last container is the relocatable one.
        for entry in library.containers[-1].entries:
            alone[str(library.code(entry))] = fatbin.container_header(entry.size) + content[entry.offset : entry.end]
    assert len(alone) == 18
    differences = set()
    for text, packed in alone.items():
        prefix, sm, suffix = re.fullmatch(r"(\w+)_(\d+)([af]?)", text).groups()
        for gpu, target in targets.items():
            ours = fit(Code("cubin" if prefix == "sm" else "ptx", int(sm), suffix), gpu)
            if ours != Fit.DOUBTFUL and (ours > Fit.NO) != (nvjitlink(packed, target) is not None):
                differences.add((text, gpu, ours))
    # The linker does not know that a Tegra's machine code runs only there.
    assert differences == {("sm_87", 89, Fit.NO)}


@pytest.mark.parametrize(("name", "flag"), [("none", 0), ("lz4", fatbin.LZ4_FLAG), ("zstd", fatbin.ZSTD_FLAG)])
def test_the_toolkit_and_the_lowest_driver_are_read(built, name, flag):
    library = read_library(built(name).wheel)
    assert {entry.flags & (fatbin.LZ4_FLAG | fatbin.ZSTD_FLAG) for entry in library.entries()} == {flag}
    toolkit = tuple(map(int, NVCC.version.split(".")[:2]))
    assert {(code.kind, code.toolkit) for code in library.codes(library.entries())} == {
        ("cubin", toolkit),
        ("ptx", toolkit),
    }
    with WheelReader(built(name).split_wheel("8.6")) as reader:
        support = read_manifest(reader).gpu
    assert (support.lowest_cuda, support.lowest_driver) == ("13.0", "580")


@pytest.mark.parametrize("codes", ["sm_90a", "sm_100f", "sm_110 sm_120a", "sm_75", "compute_90"])
@pytest.mark.parametrize("shrink", [False, True], ids=["split", "shrunk"])
def test_a_stub_gets_the_answers_of_the_entry_that_it_replaces(tmp_path, codes, shrink):
    general = gpu_library(container("sm_80", "sm_86", size=200_000))
    files = {
        MEMBER: nvcc(codes, RDC, "--no-device-link", "-Xlinker=-z,undefs", table_size=4096),
        "demo/libgeneral.so": general,
    }
    wheel = make_wheel(tmp_path, files, tag=MANYLINUX)
    whole = Built.unpack(wheel)
    (made,) = split_wheels([wheel], tmp_path / "out", architectures=["8.6"], shrink=shrink).wheels
    split = Built.unpack(made.path)
    ((code, content),) = extracted_codes(split)
    assert code in listed_codes(whole)
    assert len(content) < 1200
    assert "the_kernel" not in cuobjdump(split, "-all", "-elf", "-ptx", "-res-usage", folder=tmp_path)
    before, after = relocatable_fatbin(whole), relocatable_fatbin(split)
    for target in ("86", "89", own := code.partition("_")[2]):
        assert linker_answer(after, target)[0] == linker_answer(before, target)[0]
    assert linker_answer(after, own)[0] == ACCEPTED != linker_answer(after, "86")[0]
    assert made.gpu.runs_on == ("8.6", "8.9")
    assert [(each.member, each.why.split(",")[0]) for each in made.kept_for_others] == [
        (MEMBER, "stubs with no kernel")
    ]
