"""pypiserver, behind a stand-in for CodeArtifact's lack of a root page."""

from support.faulty_front import faulty_front
from support.servers import TWINE_LOGIN, pypiserver
from support.wheels import make_wheel
from wheelyard import publish_wheels


def test_a_new_project_is_published_and_read_back(tmp_path, monkeypatch):
    for name, value in {**TWINE_LOGIN, "HOME": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)
    wheel = make_wheel(tmp_path / "wheels")
    with pypiserver(tmp_path) as server:
        routes = {"/upload/": server.url, "/simple/demo/": f"{server.url}simple/demo/"}
        with faulty_front(routes) as front:
            runs = [publish_wheels([wheel], f"{front.url}upload/", simple_url=f"{front.url}simple/") for _ in range(2)]
        assert ([file.new for (file,) in runs], server.file_names()) == ([True, False], [wheel.name])
