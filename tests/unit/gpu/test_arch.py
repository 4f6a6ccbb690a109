import json
import tomllib
from itertools import permutations

import pytest

from wheelyard.errors import BadInputError
from wheelyard.gpu.arch import Arch, GpuSet, dotted, parse_arch, parse_gpu_sets
from wheelyard.gpu.compatibility import KNOWN_GPUS


@pytest.mark.parametrize("form", ["{dotted}", "{sm}", "sm_{sm}", "SM{sm}", "sm-{sm}", "Sm_{dotted}", " {sm}-real "])
def test_every_known_gpu_parses_in_every_spelling(form):
    assert [parse_arch(form.format(sm=sm, dotted=dotted(sm))) for sm in KNOWN_GPUS] == list(map(Arch, KNOWN_GPUS))


@pytest.mark.parametrize(
    ("text", "arch"),
    [
        ("8.0+PTX", Arch(80, ptx=True)),
        ("86-virtual", Arch(86, machine_code=False, ptx=True)),
        ("compute_86", Arch(86, machine_code=False, ptx=True)),
        ("9.0a", Arch(90, "a")),
        ("SM_100F", Arch(100, "f")),
        ("90a-real", Arch(90, "a")),
        ("12.0a+ptx", Arch(120, "a", ptx=True)),
        ("13.0", Arch(130)),
    ],
)
def test_suffixes_and_modes_are_kept(text, arch):
    assert parse_arch(text) == arch


def test_a_list_may_mix_separators():
    expected = (GpuSet((80,), with_ptx=True), GpuSet((90,)), GpuSet((100,)), GpuSet((120,)))
    assert parse_gpu_sets(["8.0+PTX;9.0a 10.0f,12.0"]) == expected
    assert parse_gpu_sets(["8.0,\t9.0 ;", "sm_100\n120", "80-virtual"]) == expected


@pytest.mark.parametrize(
    "word", ["ampere", "8", "8.", "8.6.1", "8.60", "086", "86b", "8.6+", "-86", "sm_", "8.5", "12"]
)
def test_unknown_text_is_named_and_never_dropped(word):
    with pytest.raises(BadInputError) as raised:
        parse_gpu_sets([f"8.0,{word},9.0"])
    assert repr(word) in raised.value.cause
    assert "8.6" in raised.value.mend


@pytest.mark.parametrize("text", ["", " , ", "8.6/", "/8.6", "-sm86", "8.0-9.0"])
def test_an_empty_or_broken_list_is_an_error(text):
    with pytest.raises(BadInputError, match="GPU architecture"):
        parse_gpu_sets([text])


def test_unquoted_numbers_are_read_rightly():
    numbers = tomllib.loads("list = [8.6, 9.0, 10.0, 12.0, 75, 121]")["list"]
    assert [each.gpus for each in parse_gpu_sets(numbers)] == [(86,), (90,), (100,), (120,), (75,), (121,)]


@pytest.mark.parametrize("number", [9, 10, 12, 8.65, True, None])
def test_a_number_that_is_no_capability_is_an_error(number):
    with pytest.raises(BadInputError, match=str(number)):
        parse_gpu_sets(json.loads(json.dumps([number])))


def test_a_major_version_alone_gets_a_suggestion():
    with pytest.raises(BadInputError, match=r"Did you mean 12\.0"):
        parse_gpu_sets([12])


def test_the_order_of_a_machines_cards_changes_nothing():
    sets = {parse_gpu_sets([" / ".join(cards)]) for cards in permutations(["7.5", "sm_120", "86", "8.6"])}
    assert sets == {(GpuSet((75, 86, 120)),)}


def test_what_is_printed_reads_back():
    plain, with_ptx = GpuSet((75, 120)), GpuSet((75, 120), with_ptx=True)
    assert parse_gpu_sets([plain.label]) == parse_gpu_sets([plain]) == (plain,)
    assert parse_gpu_sets([with_ptx]) == (with_ptx,)
