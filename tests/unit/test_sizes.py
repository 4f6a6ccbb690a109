import pytest

from wheelyard.errors import BadInputError
from wheelyard.sizes import format_size, parse_size


def test_decimal_and_binary_units():
    assert list(map(parse_size, ["12", "100MB", " 100 mib ", "1.5G"])) == [12, 10**8, 100 * 2**20, 15 * 10**8]


@pytest.mark.parametrize("text", ["", "MB", "-1", "1,5GB", "10 parsecs"])
def test_not_a_size(text):
    with pytest.raises(BadInputError, match="like 100MB"):
        parse_size(text)


def test_format():
    assert list(map(format_size, [999, 1000, 9_458_687, 2 * 10**9])) == ["999 B", "1.0 kB", "9.5 MB", "2.0 GB"]
