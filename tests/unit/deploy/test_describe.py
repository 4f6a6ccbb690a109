import json
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from packaging import tags
from packaging.markers import Marker, default_environment

from support.machine import CHECKOUT
from wheelyard import BadInputError, describe_machine
from wheelyard.deploy.probe.standalone.python import linux_platforms, macos_platforms, wheel_tags
from wheelyard.platforms.machine import Driver, Gpu
from wheelyard.platforms.targets import TARGETS

SAMPLE = CHECKOUT / "tests/samples/profile-v1.json"


def changed_sample(folder, **changes):
    path = folder / "box.json"
    path.write_text(json.dumps(json.loads(SAMPLE.read_bytes()) | changes))
    return path


def test_a_profile_of_version_1_opens():
    machine = describe_machine(profile=SAMPLE)
    assert machine.tags[0] == "cp311-cp311-win_amd64"
    assert (machine.capabilities(), machine.capabilities(with_hidden=True)) == ((86,), (86, 120))
    assert (machine.driver_cuda, machine.markers["sys_platform"]) == ((13, 0), "win32")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig", "ascii"])
def test_a_profile_as_windows_saves_it_reads_as_the_clean_one(tmp_path, encoding):
    saved = tmp_path / "box é.json"
    saved.write_text(SAMPLE.read_text(), encoding=encoding, newline="\r\n")
    assert describe_machine(profile=saved) == describe_machine(profile=SAMPLE)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 2}, "Upgrade wheelyard"),
        ({"format_version": None}, "not a wheelyard profile"),
        ({"tags": []}, "must list wheel tags"),
        ({"tags": ["win_amd64"]}, "must list wheel tags"),
        ({"markers": {"os_name": "nt"}}, "lacks implementation_name"),
        ({"gpus": [{"capability": 8.6}]}, "in quotes"),
        ({"gpus": [{"capability": "RTX 3090"}]}, "not a GPU architecture"),
        ({"driver": {"cuda": "13"}}, "like 13.0"),
        ({"gpu": []}, "Did you mean 'gpus'"),
    ],
)
def test_a_bad_profile_is_refused(tmp_path, changes, message):
    with pytest.raises(BadInputError, match=message):
        describe_machine(profile=changed_sample(tmp_path, **changes))


def test_a_profile_that_was_cut_short_names_the_mend(tmp_path):
    (tmp_path / "box.json").write_bytes(SAMPLE.read_bytes()[:300])
    with pytest.raises(BadInputError, match=r"(?s)not valid JSON.*wheelyard probe"):
        describe_machine(profile=tmp_path / "box.json")


def test_options_override_a_profile(tmp_path):
    broken = changed_sample(tmp_path, gpus=[], driver=None, gpu_problem="Broken.")
    assert describe_machine(profile=broken).gpu_problem == "Broken."
    machine = describe_machine(profile=broken, gpu="7.5", driver="535.104.05")
    assert (machine.gpus, machine.gpu_problem) == ((Gpu(capability="7.5"),), None)
    assert machine.driver == Driver(version="535.104.05", cuda="12.2")


@pytest.mark.parametrize("text", ["8.6,12.0", "120 86", "SM86;sm_120", "8.6/12.0", "sm86-sm120", "12.0, 8.6, 8.6"])
def test_gpus_in_any_spelling(text):
    assert describe_machine(target="x86_64", gpu=text).capabilities() == (86, 120)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gpu": "a100"}, "or `none`"),
        ({"gpu": ""}, "or `none`"),
        ({"gpu": "12"}, "Did you mean 12.0"),
        ({"driver": "12.4"}, "not its CUDA Version"),
        ({"python_version": "2.7"}, "not supported"),
        ({"python_version": "3.11,3.12"}, "one Python"),
        ({"profile": SAMPLE}, "Leave out --target"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(BadInputError, match=message):
        describe_machine(target="x86_64", **options)


@pytest.mark.parametrize("target", [each for each in TARGETS if not each.cpu.slices], ids=lambda target: target.name)
def test_a_target_takes_its_own_wheels_and_no_other_targets(target):
    machine = describe_machine(target=target.name, python_version="3.12", gpu=" None ")
    assert [each for each in TARGETS if f"cp310-abi3-{each.platform_tag}" in machine.tags] == [
        each for each in TARGETS if target in (each, *each.slices)
    ]
    assert machine.markers.keys() == default_environment().keys()
    cpu = "AMD64" if target.name == "windows-x86" else target.machine
    marker = Marker(f"platform_machine == '{cpu}' and python_full_version == '3.12.0'")
    assert marker.evaluate(machine.markers)
    assert machine.gpus == ()


def test_no_mac_is_universal():
    with pytest.raises(BadInputError, match="macos-x86_64 or macos-arm64"):
        describe_machine(target="macos-universal2")


def test_a_free_threaded_python_takes_no_wheel_of_the_other_kind():
    abis = {tag.split("-")[1] for tag in describe_machine(target="musllinux-armv7l", python_version="3.15t").tags}
    assert abis == {"cp315t", "abi3t", "none"}


@pytest.mark.parametrize(
    ("kernel", "libc", "abi"),
    [
        *(("aarch64", "glibc", "eabihf"), ("armv7l", "glibc", "eabihf"), ("armv7l", "glibc", "eabi")),
        *(("armv8l", "musl", "eabihf"), ("x86_64", "musl", ""), ("x86_64", "glibc", "")),
    ],
)
def test_a_32_bit_pythons_tags_are_those_of_packaging(monkeypatch, kernel, libc, abi):
    """What packaging reads from the machine is replaced, and its rules are its own."""
    monkeypatch.setattr("sysconfig.get_platform", lambda: f"linux-{kernel}")
    monkeypatch.setattr("packaging._manylinux._is_linux_armhf", lambda program: abi == "eabihf")
    monkeypatch.setattr("packaging._manylinux._is_linux_i686", lambda program: True)
    monkeypatch.setattr("packaging._manylinux._get_glibc_version", lambda: (2, 36) if libc == "glibc" else (-1, -1))
    musl = SimpleNamespace(major=1, minor=2) if libc == "musl" else None
    monkeypatch.setattr("packaging._musllinux._get_musl_version", lambda program: musl)
    expected = list(tags._linux_platforms(is_32bit=True))
    with monkeypatch.context() as narrow:
        narrow.setattr("sys.maxsize", 2**31 - 1)
        ours = linux_platforms(kernel, libc, 2 if musl else 36, f".cpython-311-linux-gnu{abi}.so")
    assert ours == expected


def test_a_linux_target_takes_older_glibc_tags_only():
    platforms = {tag.split("-")[2] for tag in describe_machine(target="ppc64le").tags}
    assert {"manylinux_2_17_ppc64le", "manylinux2014_ppc64le"} <= platforms
    assert not {"manylinux_2_29_ppc64le", "manylinux1_ppc64le"} & platforms


@pytest.mark.parametrize(("cpu", "version"), [("arm64", (11, 0)), ("x86_64", (14, 2)), ("x86_64", (10, 15))])
def test_macos_tags_are_those_of_packaging(cpu, version):
    assert macos_platforms(cpu, *version) == list(tags.mac_platforms(version, cpu))


@pytest.mark.parametrize("abis", [["cp314"], ["cp314t"], ["cp314d", "cp314"]])
def test_abi_tags_are_those_of_packaging(abis):
    expected = [*tags.cpython_tags((3, 14), abis, ["a", "b"]), *tags.compatible_tags((3, 14), "cp314", ["a", "b"])]
    assert wheel_tags(14, ["a", "b"], abis) == list(map(str, expected))


def test_this_machine_with_another_python():
    here, other = describe_machine(gpu="none"), describe_machine(gpu="none", python_version="3.10.4")
    assert other.tags[0] == f"cp310-cp310-{here.tags[0].split('-')[2]}"
    assert other.markers["python_full_version"] == "3.10.4"
    assert describe_machine(python=Path(sys.executable), gpu="none") == here


def test_a_program_that_is_no_python_is_refused(tmp_path):
    with pytest.raises(BadInputError, match="Cannot run"):
        describe_machine(python=tmp_path / "python")


@pytest.mark.parametrize(("driver", "cuda"), [("595", (13, 2)), ("610", (13, 3)), ("900.10", None)])
def test_a_driver_past_the_table_is_not_taken_for_its_last_row(driver, cuda):
    assert describe_machine(target="linux-x86_64", python_version="3.11", gpu="8.6", driver=driver).driver_cuda == cuda
