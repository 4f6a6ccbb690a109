import io
import re
import struct

import pytest
from elftools.elf.elffile import ELFFile

from support.fatbins import container, gpu_library
from support.splits import LIBRARY, MAGIC, USUAL, cached_library, contents, gpu_wheel
from support.wheels import library, patch_bytes
from wheelyard import BadInputError, CheckFailedError, split_wheels
from wheelyard.binary.fatbin import container_header
from wheelyard.gpu import prune
from wheelyard.gpu.pieces import Copy, Zeros
from wheelyard.wheel import members


def refusal(wheel, error=BadInputError, **options):
    """The error, once it is shown that the input is untouched and nothing was written."""
    original = wheel.read_bytes()
    with pytest.raises(error) as raised:
        split_wheels([wheel], wheel.parent / "out", **options)
    assert (wheel.read_bytes(), contents(wheel.parent / "out")) == (original, [])
    return raised.value


def damaged(folder, offset, new):
    """`offset` is from the container's start."""
    sound = cached_library(container(*USUAL))
    return gpu_wheel(folder, files={LIBRARY: patch_bytes(sound, sound.index(MAGIC) + offset, new)})


def test_a_truncated_zip(tmp_path):
    wheel = gpu_wheel(tmp_path)
    wheel.write_bytes(wheel.read_bytes()[:-100])
    assert wheel.name in str(refusal(wheel))


@pytest.mark.parametrize(
    ("offset", "new", "fault"),
    [
        (0, b"junk", "not the start of a container"),
        (8, struct.pack("<Q", 2**63), "more than its section has"),
        (20, bytes(12), r"claims 0 \+ 0 bytes"),
        (24, struct.pack("<Q", 2**40), "do not fit its container"),
    ],
)
def test_a_corrupt_container(tmp_path, offset, new, fault):
    assert re.search(f"{LIBRARY}.*{fault}", str(refusal(damaged(tmp_path, offset, new))))


@pytest.mark.parametrize("field", [24, 32], ids=["offset", "size"])
def test_a_section_outside_the_file(tmp_path, field):
    sound = cached_library(container(*USUAL))
    elf = ELFFile(io.BytesIO(sound))
    at = elf["e_shoff"] + 64 * elf.get_section_index(".nv_fatbin") + field
    wheel = gpu_wheel(tmp_path, files={LIBRARY: patch_bytes(sound, at, struct.pack("<Q", 2**40))})
    assert re.search(rf"{LIBRARY}.*\.nv_fatbin", str(refusal(wheel)))


def test_a_zip_bomb(tmp_path, monkeypatch):
    monkeypatch.setattr(members, "RATIO_APPLIES_FROM", 10**6)
    assert re.search("zip bomb.*demo/zeros", str(refusal(gpu_wheel(tmp_path, files={"demo/zeros": bytes(10**7)}))))


def test_a_member_that_is_not_what_record_says(tmp_path):
    error = refusal(gpu_wheel(tmp_path, after_record={"demo/__init__.py": "changed"}))
    assert re.search(r"demo/__init__\.py.*RECORD", error.cause)


def test_a_fault_in_a_member_comes_with_its_mend(tmp_path):
    assert refusal(damaged(tmp_path / "a", 0, b"junk")).mend
    assert refusal(gpu_wheel(tmp_path / "b", after_record={"demo/__init__.py": "changed"})).mend


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (library, "has no CUDA code"),
        (lambda: gpu_library(container(*USUAL), section=".cask"), f"outside the standard sections.*{LIBRARY}"),
        (lambda: gpu_library(container("compute_80")), "no machine code.*\n.*--arch"),
        (lambda: gpu_library(patch_bytes(container(*USUAL), 4, b"\2")), f"{LIBRARY}.* does not know"),
    ],
)
def test_nothing_to_split(tmp_path, make, message):
    assert re.search(message, str(refusal(gpu_wheel(tmp_path, files={LIBRARY: make()}))))


@pytest.mark.parametrize(
    ("sabotage", "message"),
    [
        (lambda real, whole, kept: real(whole, [whole.entries[0], kept[-1]]), "lost sm_86, which GPU 8.6 uses"),
        (lambda real, whole, kept: real(whole, kept[:1]), "lost an entry of an unknown kind"),
        (
            lambda real, whole, kept: [*real(whole, kept)[:-1], Copy(kept[-1].offset, kept[-1].end - 64), Zeros(64)],
            "has an entry that is not the input's",
        ),
    ],
)
def test_the_read_back_catches_a_wrong_pruning(tmp_path, monkeypatch, sabotage, message):
    def real(_, entries):
        return [container_header(sum(each.size for each in entries)), *(Copy(e.offset, e.end) for e in entries)]

    def wrong(library, whole, wanted):
        return sabotage(real, whole, library.kept_entries(whole, wanted))

    monkeypatch.setattr(prune, "pruned_container", wrong)
    wheel = gpu_wheel(tmp_path, ("sm_80", "sm_86", "sm_90", "unknown_80"))
    assert re.search(f"{LIBRARY}.*{message}", str(refusal(wheel, CheckFailedError, architectures=["8.6"])))


def test_an_output_that_cannot_take_its_name_leaves_none_of_the_others(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/sm90").write_text("A file is in the way.")
    with pytest.raises((BadInputError, CheckFailedError), match="sm90"):
        split_wheels([gpu_wheel(tmp_path)], tmp_path / "out")
    assert contents(tmp_path / "out") == ["sm90"]


def test_a_failure_while_naming_the_outputs_takes_back_those_already_named(tmp_path):
    (tmp_path / "out/sm90").mkdir(parents=True)
    wheel = gpu_wheel(tmp_path)
    (split,) = split_wheels([wheel], tmp_path / "trial", architectures=["9.0"]).wheels
    (tmp_path / "out/sm90" / f"{split.path.name}.report.json").mkdir()
    with pytest.raises(CheckFailedError, match="Cannot write"):
        split_wheels([wheel], tmp_path / "out")
    assert [path for path in (tmp_path / "out").rglob("*") if path.is_file()] == []
