import pytest
from packaging.tags import parse_tag, sys_tags

from wheelyard.platforms.interpreter import RUNNING_PYTHON, Interpreter


def test_the_running_python_takes_what_packaging_says():
    theirs = list(sys_tags())
    platforms = [*dict.fromkeys(tag.platform for tag in theirs if tag.platform != "any")]
    assert RUNNING_PYTHON.tags(platforms) == theirs


@pytest.mark.parametrize(
    ("tag", "with_gil", "free_threaded"),
    [
        ("cp313-cp313", True, False),
        ("cp313-cp313t", False, True),
        ("cp310-abi3", True, False),
        ("cp314-abi3", False, False),
        ("cp312-cp312", False, False),
        ("py2.py3-none", True, True),
    ],
)
def test_which_wheels_it_takes(tag, with_gil, free_threaded):
    tags = parse_tag(f"{tag}-win_amd64")
    assert (Interpreter(13).takes(tags), Interpreter(13, free_threaded=True).takes(tags)) == (with_gil, free_threaded)
