import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.fatbins import KINDS, container, entry
from support.wheels import patch_bytes
from wheelyard.binary import fatbin

NAMES = ("sm_75", "sm_90a", "sm_100f", "compute_80", "lto_86", "unknown_80")
# Each container has a gap before it, and its entries' names and sizes.
LAYOUTS = st.lists(
    st.tuples(
        st.sampled_from([0, 8, 4096]), st.lists(st.tuples(st.sampled_from(NAMES), st.integers(0, 99)), max_size=4)
    ),
    max_size=4,
)
SOUND = container("sm_80", "compute_80", size=8) + bytes(8) + container("unknown_80", "lto_90", size=8)


def read(data, start=0):
    return fatbin.read_containers(lambda offset, size: data[offset : offset + size], start, len(data))


@settings(derandomize=True, database=None, deadline=None)
@given(LAYOUTS)
def test_what_is_assembled_is_read_back(layout):
    data = b"before.." + b"".join(bytes(gap) + container(*(entry(*each) for each in plan)) for gap, plan in layout)
    for found, (_, plan) in zip(read(data, 8), layout, strict=True):
        assert data[found.offset : found.end] == container(*(data[each.offset : each.end] for each in found.entries))
        for each, (name, size) in zip(found.entries, plan, strict=True):
            kind, arch = name.split("_")
            assert data[each.offset : each.end] == entry(name, size)
            assert (each.kind, f"{each.sm}{each.suffix}") == (KINDS[kind], "0" if kind == "unknown" else arch)


@settings(derandomize=True, database=None, deadline=None, max_examples=500)
@given(
    st.lists(st.tuples(st.integers(0, len(SOUND) - 1), st.binary(min_size=1, max_size=8)), max_size=3),
    st.sampled_from([0, 0, 0, 1, 8, 70, 200]),
)
def test_corruption_gives_the_parsers_own_error_or_a_result_that_covers_every_byte(patches, cut):
    data = SOUND[: len(SOUND) - cut]
    for offset, new in patches:
        data = patch_bytes(data, offset, new)
    try:
        containers = read(data)
    except fatbin.CorruptGpuCodeError as error:
        assert "Corrupt GPU code at byte" in error.cause
        return
    position = 0
    for found in containers:
        assert position <= found.offset < found.end <= len(data)
        assert not any(data[position : found.offset])
        if found.entries is not None:
            starts = [*(each.offset for each in found.entries), found.end]
            assert starts == [found.offset + 16, *(each.end for each in found.entries)]
        position = found.end
    assert not any(data[position:])


@pytest.mark.parametrize(("count", "data"), [(3, SOUND), (4, container() * 5)])
def test_the_limit_on_entries(monkeypatch, count, data):
    monkeypatch.setattr(fatbin, "MAX_ENTRIES", count)
    with pytest.raises(fatbin.CorruptGpuCodeError, match=f"more than {count} entries"):
        read(data)
