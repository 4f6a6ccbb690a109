"""Yanked files of the private index are passed over, unless their version is pinned."""

import venv

import pytest

from support.file_server import file_server
from support.splits import gpu_wheel
from wheelyard import CheckFailedError, install_packages, split_wheels


@pytest.fixture
def private(public):
    with file_server() as server:
        yield server


@pytest.fixture(params=["bundle", "install"])
def take(request, bundle, private, tmp_path):
    """The first three parts of each chosen file's name, and whether one is said to be yanked."""

    def run(requirement, gpu="none"):
        if request.param == "bundle":
            done = bundle(requirement, index=private.url, gpu=gpu)
        else:
            venv.create(tmp_path / "env", symlinks=True)
            done = install_packages([requirement], private.url, into=tmp_path / "env", gpu=gpu)
        names = sorted("-".join(name.split("-")[:3]) for choice in done.choices for name in choice.files)
        return names, any("because its version is pinned" in note for note in done.notes)

    return run


def test_a_release(publish, private, take):
    publish("app", "1.0", "lib", to=private), publish("lib", "1.0", to=private)
    publish("lib", "2.0", to=private, attributes="data-yanked")
    assert take("app") == (["app-1.0-py3", "lib-1.0-py3"], False)
    assert take("lib==2.0") == (["lib-2.0-py3"], True)
    with pytest.raises(CheckFailedError, match="it is yanked"):
        take("lib>1")


def test_one_split_gives_way_to_an_older_release_and_a_pin_still_gets_the_right_gpus(private, take, tmp_path):
    for version in ("1.0", "2.0"):
        fat = gpu_wheel(tmp_path / "fat", ["sm_75", "sm_86"], version=version)
        for each in split_wheels([fat], tmp_path / version).wheels:
            private.publish(each.path, "data-yanked" if "2.0-1sm75" in each.path.name else "")
    assert take("demo", "7.5") == (["demo-1.0-1sm75"], False)
    assert take("demo", "8.6") == (["demo-2.0-1sm86"], False)
    assert take("demo==2.0", "7.5") == (["demo-2.0-1sm75"], True)
