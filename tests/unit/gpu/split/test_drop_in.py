import hashlib
import json
import struct
import zipfile

import pefile
import pytest
from click.testing import CliRunner
from packaging.utils import parse_wheel_filename

from support.fatbins import container, entry, gpu_library
from support.machine import CHECKOUT
from support.splits import (
    LIBRARY,
    USUAL,
    contents,
    cross_library,
    dist_info_file,
    gpu_wheel,
    kept,
    manifest_of,
    members_of,
    wheels_in,
)
from support.wheels import DIST_INFO, MANYLINUX, findings_of, library, make_wheel, patch_bytes
from wheelyard import BadInputError, CheckFailedError, audit_wheel, cli, read_report, split_wheels
from wheelyard.gpu.manifest import read_manifest
from wheelyard.wheel import WheelReader

DLL = "demo/gpu.dll"


def split_one(wheel, arch, **options):
    result = split_wheels([wheel], wheel.parent / "out", architectures=[arch], **options)
    (only,) = result.wheels
    return only.path, "\n".join(result.notes)


def kept_in(wheel, split, member=LIBRARY):
    return kept(members_of(wheel)[member], members_of(split)[member])


def test_by_default_each_architecture_with_machine_code_gets_a_wheel_and_a_report(tmp_path):
    wheel = gpu_wheel(tmp_path)
    original = wheel.read_bytes()
    result = split_wheels([wheel], tmp_path / "out")
    for sm, split in zip((75, 80, 86, 90, 120), result.wheels, strict=True):
        name = f"demo-1.0-1sm{sm}-{MANYLINUX}.whl"
        assert split.path == tmp_path / f"out/sm{sm}" / name
        assert contents(split.path.parent) == [name, f"{name}.report.json"]
        assert kept_in(wheel, split.path) == [f"sm_{sm}"]
        assert dist_info_file(split.path, "WHEEL") == dist_info_file(wheel, "WHEEL") + b"Build: 1sm%d\n" % sm
        assert read_report(split.path).split_from.sha256 == hashlib.sha256(original).hexdigest()
        assert set(findings_of(audit_wheel(split.path))) <= set(findings_of(audit_wheel(wheel)))
    assert (wheel.read_bytes(), result.notes) == (original, ())


@pytest.mark.parametrize(
    ("entries", "arch", "expected"),
    [
        (USUAL, "7.5/12.0", "sm_75 sm_120"),
        (USUAL, "8.9", "sm_86"),
        (USUAL, "10.0", "compute_75"),
        (USUAL, "8.6+PTX", "sm_86 compute_75"),
        (("sm_80", "sm_87"), "8.9", "sm_80"),
        (("sm_80", "sm_90", "sm_90a"), "9.0", "sm_90 sm_90a"),
        (("sm_90", "sm_100a", "sm_100f"), "10.3", "sm_100f"),
        (("sm_80", "sm_90a", "compute_80", "compute_90a"), "9.0+PTX", "sm_90a compute_80 compute_90a"),
        (("sm_80", "unknown_90", "sm_90", "lto_80", "lto_90"), "8.0", "sm_80 unknown_90 lto_80"),
    ],
)
def test_what_is_kept(tmp_path, entries, arch, expected):
    wheel = gpu_wheel(tmp_path, entries)
    assert kept_in(wheel, split_one(wheel, arch)[0]) == [expected]


def test_each_container_has_its_own_choice_and_none_is_emptied(tmp_path):
    special = container(entry("sm_90a", 512), entry("sm_100a", 64))
    wheel = gpu_wheel(tmp_path, USUAL, ("sm_80", "sm_90"), ("sm_75", "compute_75"), special)
    assert sorted(kept_in(wheel, split_one(wheel, "8.6")[0])) == ["compute_75", "sm_100a", "sm_80", "sm_86"]


def test_a_doubtful_gpu_keeps_every_candidate_and_is_told(tmp_path):
    wheel = gpu_wheel(tmp_path, ("sm_80", "sm_86", "sm_90"))
    split, notes = split_one(wheel, "8.7")
    assert kept_in(wheel, split) == ["sm_80 sm_86"]
    assert "Reports conflict on whether 8.7" in notes
    assert "8.7" not in manifest_of(split)["gpu"]["runs_on"]


def test_asking_for_ptx_that_is_not_there_is_told(tmp_path):
    _, notes = split_one(gpu_wheel(tmp_path, ("sm_86", "sm_90", "compute_90")), "8.6+PTX")
    assert "no PTX for 8.6 or lower" in notes


def test_only_known_containers_in_the_standard_sections_are_pruned(tmp_path):
    future = patch_bytes(container("sm_80", "sm_90", seed=1), 4, b"\2")
    files = {
        "demo/libother.so": gpu_library(container(*USUAL), section=".cask_resource"),
        "demo/kernels.fatbin": container(*USUAL),
        "demo/librdc.so": gpu_library(container("sm_80", "compute_75", "compute_90"), section="__nv_relfatbin"),
    }
    wheel = gpu_wheel(tmp_path, future, USUAL, files=files)
    split, _ = split_one(wheel, "7.5")
    assert future in members_of(split)[LIBRARY]
    assert (kept_in(wheel, split), kept_in(wheel, split, "demo/librdc.so")) == (["sm_75"], ["compute_75"])
    assert all(members_of(split)[name] == files[name] for name in ("demo/libother.so", "demo/kernels.fatbin"))


def test_the_manifest_and_the_name_of_a_split_for_two(tmp_path):
    wheel = gpu_wheel(tmp_path)
    split, _ = split_one(wheel, "12.0/7.5")
    assert split == tmp_path / f"out/sm75-sm120/demo-1.0-1sm75_sm120-{MANYLINUX}.whl"
    assert manifest_of(split) == {
        "format_version": 1,
        "role": "drop-in",
        "source": wheel.name,
        "source_sha256": hashlib.sha256(wheel.read_bytes()).hexdigest(),
        "gpu": {
            "architectures": ["7.5", "12.0"],
            "runs_on": ["7.5", "12.0", "12.1"],
            "lowest_cuda": "12.0",
            "lowest_driver": "525.60.13",
            "codes": [{"kind": "cubin", "sm": sm, "suffix": "", "toolkit": [12, 9], "zstd": False} for sm in (75, 120)],
        },
        "parts": [],
        "elsewhere": [],
    }


def test_a_manifest_of_version_1_opens_and_a_newer_one_is_refused(tmp_path):
    sample = (CHECKOUT / "tests/samples/wheelyard-v1.json").read_text()
    with WheelReader(make_wheel(tmp_path, {f"{DIST_INFO}/wheelyard.json": sample})) as reader:
        manifest = read_manifest(reader)
    assert (manifest.parts[0].gpu.runs_on, manifest.elsewhere) == (("8.6", "8.9"), (LIBRARY,))
    newer = json.dumps(json.loads(sample) | {"format_version": 2})
    with pytest.raises(BadInputError, match=r"wheelyard\.json"):
        split_one(gpu_wheel(tmp_path, files={f"{DIST_INFO}/wheelyard.json": newer}), "8.6")


@pytest.mark.parametrize(("build", "expected"), [("7", (7, "sm86")), ("2b", (2, "b_sm86"))])
def test_the_build_tag_outranks_the_inputs(tmp_path, build, expected):
    wheel = gpu_wheel(tmp_path).rename(tmp_path / f"demo-1.0-{build}-{MANYLINUX}.whl")
    assert parse_wheel_filename(split_one(wheel, "8.6")[0].name)[2] == expected > parse_wheel_filename(wheel.name)[2]


def test_an_unsupported_architecture_lists_the_supported(tmp_path):
    with pytest.raises(CheckFailedError, match=r"capability 7\.5\. It supports: 8\.0, 8\.6, 8\.9, 9\.0\."):
        split_one(gpu_wheel(tmp_path, ("sm_80", "sm_90")), "9.0,7.5")
    assert contents(tmp_path / "out") == []


def test_other_members_keep_their_bytes_and_modes_and_a_stale_signature_goes(tmp_path):
    tool, moved = "demo-1.0.data/scripts/tool", "demo-1.0.data/platlib/libmoved.so"
    files = {tool: "#!/bin/sh\n", moved: gpu_library(container(*USUAL)), "demo/é, b.txt": "", "demo/MZ": "MZ"}
    wheel = gpu_wheel(tmp_path, files=files | {f"{DIST_INFO}/RECORD.jws": "{}"}, executable=[tool, moved])
    split, _ = split_one(wheel, "9.0")
    before, after = members_of(wheel), members_of(split)
    changed = {name.rpartition("/")[2] for name in {*before, *after} if before.get(name) != after.get(name)}
    assert changed == {"libgpu.so", "libmoved.so", "WHEEL", "wheelyard.json", "RECORD.jws"}
    assert kept_in(wheel, split, moved) == ["sm_90"]
    with zipfile.ZipFile(split) as archive:
        assert {each.filename for each in archive.infolist() if each.external_attr >> 16 & 0o111} == {tool, moved}


def test_outputs_depend_on_neither_the_run_nor_the_order_nor_each_other(tmp_path):
    # Large enough for blocks that the outputs share.
    first = gpu_wheel(tmp_path / "12", container("sm_80", "sm_86", "sm_90", size=70_000))
    second = gpu_wheel(tmp_path / "13", container("sm_86", "sm_90", toolkit=(13, 0)))
    split_wheels([first, second], tmp_path / "a")
    split_wheels([second, first], tmp_path / "b")
    split_wheels([second, first], tmp_path / "c", architectures=["8.6"])
    alone, together = wheels_in(tmp_path / "c"), wheels_in(tmp_path / "a")
    assert together == wheels_in(tmp_path / "b")
    assert list(alone) == [f"cu{major}-sm86/demo-1.0-1cu{major}_sm86-{MANYLINUX}.whl" for major in (12, 13)]
    assert alone.items() < together.items()


def test_a_second_run_replaces_its_outputs_but_never_an_input(tmp_path):
    wheel = gpu_wheel(tmp_path)
    split, _ = split_one(wheel, "8.6")
    before = split.read_bytes(), contents(tmp_path)
    assert split_one(wheel, "8.6")[0] == split
    with pytest.raises(BadInputError, match="would replace its input"):
        split_wheels([wheel, split], tmp_path / "out", architectures=["8.6"])
    assert (split.read_bytes(), contents(tmp_path)) == before


def test_a_split_can_be_split_and_its_stray_code_is_no_support(tmp_path):
    wheel = gpu_wheel(tmp_path, USUAL, ("sm_90a",))
    both, _ = split_one(wheel, "7.5/8.6")
    again = split_wheels([both], tmp_path / "again").wheels
    assert [each.gpu.runs_on for each in again] == [("7.5",), ("8.6", "8.9")]
    assert members_of(again[1].path)[LIBRARY] == members_of(split_one(wheel, "8.6")[0])[LIBRARY]
    assert dist_info_file(again[1].path, "WHEEL").count(b"Build:") == 1
    with pytest.raises(CheckFailedError, match=r"It supports: 7\.5, 8\.6, 8\.9\."):
        split_one(again[1].source, "9.0")


@pytest.mark.parametrize(("limit", "mend"), [(20_000, r"should fit: --arch 8\.0$"), (3000, "No --arch would fit")])
def test_past_the_size_limit_nothing_is_written(tmp_path, limit, mend):
    wheel = gpu_wheel(tmp_path, container(entry("sm_80", 4000), entry("sm_90", 60_000)))
    with pytest.raises(CheckFailedError, match=rf"(?s)over the limit.*libgpu\.so.*sm_80.*sm_90.*{mend}"):
        split_wheels([wheel], tmp_path / "out", max_size=limit)
    assert contents(tmp_path / "out") == []


def test_an_aarch64_library(tmp_path, zig):
    files = {LIBRARY: cross_library(zig, "aarch64-linux-gnu", container(*USUAL))}
    wheel = gpu_wheel(tmp_path, files=files, tag="py3-none-manylinux_2_28_aarch64")
    assert kept_in(wheel, split_one(wheel, "9.0")[0]) == ["sm_90"]


@pytest.fixture(scope="module")
def dll(zig):
    return cross_library(zig, "x86_64-windows-gnu", container(*USUAL), container("sm_80", "sm_90"))


def windows_wheel(folder, dll):
    return make_wheel(folder, {DLL: dll}, tag="py3-none-win_amd64")


def signed(dll):
    """With a checksum, and a certificate table that holds no real signature."""
    table = struct.pack("<IHH", 64, 0x200, 2) + b"\x30" * 56
    headers = pefile.PE(data=dll, fast_load=True).OPTIONAL_HEADER
    dll = patch_bytes(dll, headers.DATA_DIRECTORY[4].get_file_offset(), struct.pack("<2I", len(dll), 64)) + table
    checksum = pefile.PE(data=dll, fast_load=True).generate_checksum()
    return patch_bytes(dll, headers.get_field_absolute_offset("CheckSum"), struct.pack("<I", checksum))


def test_a_dll(tmp_path, dll):
    wheel = windows_wheel(tmp_path, dll)
    split, _ = split_one(wheel, "8.6")
    assert kept_in(wheel, split, DLL) == ["sm_86", "sm_80"]
    assert manifest_of(split)["gpu"]["lowest_driver"] == "528.33"
    assert set(findings_of(audit_wheel(split))) <= set(findings_of(audit_wheel(wheel)))


def test_a_signed_dll_is_left_whole_until_the_flag_removes_its_signature(tmp_path, dll):
    wheel = windows_wheel(tmp_path, signed(dll))
    with pytest.raises(CheckFailedError, match=r"gpu\.dll .* left whole: it is signed .*--modify-signed"):
        split_one(wheel, "8.6", modify_licensed=True)
    pruned = members_of(split_one(wheel, "8.6", modify_signed=True)[0])[DLL]
    image = pefile.PE(data=pruned, fast_load=True)
    assert image.verify_checksum()
    unsealed = patch_bytes(pruned, image.OPTIONAL_HEADER.get_field_absolute_offset("CheckSum"), bytes(4))
    assert kept(dll, unsealed) == ["sm_86", "sm_80"]


@pytest.mark.parametrize(
    ("fields", "forbidden"),
    [
        ("License-Expression: LicenseRef-NVIDIA-Proprietary", True),
        ("License-Expression: LicenseRef-NVIDIA-SOFTWARE-LICENSE", True),
        ("License: NVIDIA Proprietary Software", True),
        ("Author: Nvidia CUDA Installer Team", True),
        ("Author: NVIDIA Corporation\nLicense-Expression: Apache-2.0", False),
        ("License: Proprietary", False),
    ],
)
def test_a_licence_that_forbids_changes_needs_the_flag(tmp_path, fields, forbidden):
    metadata = f"Metadata-Version: 2.4\nName: demo\nVersion: 1.0\n{fields}\n"
    wheel = gpu_wheel(tmp_path, files={f"{DIST_INFO}/METADATA": metadata})
    if forbidden:
        with pytest.raises(CheckFailedError, match=r"libgpu\.so .* left whole: its licence .*--modify-licensed"):
            split_one(wheel, "8.6", modify_signed=True)
    assert kept_in(wheel, split_one(wheel, "8.6", modify_licensed=forbidden)[0]) == ["sm_86"]


def test_the_command_prints_a_table_and_says_that_a_vendored_nvidia_library_is_whole(tmp_path):
    vendored = "demo.libs/libcublas-1a2b3c4d.so.12"
    wheel = gpu_wheel(tmp_path, files={vendored: gpu_library(container(*USUAL)), "demo/libhost.so": library()})
    command = ["split", str(wheel), "--arch", "8.6", "-o", str(tmp_path / "out")]
    result = CliRunner().invoke(cli.wheelyard, command, env={"COLUMNS": "300"})
    assert result.exit_code == 0, result.output
    assert "8.6 8.9" in result.stdout
    assert vendored in result.stderr
    (split,) = json.loads(CliRunner().invoke(cli.wheelyard, [*command, "--json"]).stdout)["wheels"]
    assert (kept_in(wheel, split["path"]), kept_in(wheel, split["path"], vendored)) == (["sm_86"], [" ".join(USUAL)])
