import http.client
import socket
from contextlib import closing
from urllib.parse import urljoin

import pytest

from support.folder_index import item_of, serving
from support.machine import wheelyard
from support.wheels import make_wheel
from wheelyard.index.static.add import add_to_folder

JSON, HTML = "application/vnd.pypi.simple.v1+json", "application/vnd.pypi.simple.v1+html"
WHEEL = "/files/demo/demo-1.0-py3-none-any.whl"


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    add_to_folder(folder / "index", [item_of(make_wheel(folder))])
    (folder / "outside.txt").write_text("private")
    (folder / "index/link.txt").symlink_to(folder / "outside.txt")
    (folder / "index/.hidden").write_text("private")
    return folder / "index"


@pytest.fixture(scope="module")
def ask(index):
    def request(path, method="GET", **headers):
        with closing(http.client.HTTPConnection(url.removeprefix("http://"))) as connection:
            connection.request(method, path, headers=headers)
            answer = connection.getresponse()
            return answer.status, answer.headers, answer.read()

    with serving(index) as url:
        assert url.startswith("http://127.0.0.1:")
        yield request


@pytest.mark.parametrize(
    ("accept", "kind", "page"),
    [
        (f"{JSON}, {HTML}; q=0.1, text/html; q=0.01", JSON, "index.json"),
        (JSON.replace("v1", "latest"), JSON, "index.json"),
        (f"{JSON}; q=0.1, {HTML}", HTML, "index.html"),
        ("*/*", "text/html", "index.html"),
        (None, "text/html", "index.html"),
    ],
)
def test_a_client_gets_the_kind_of_page_that_it_prefers(index, ask, accept, kind, page):
    status, headers, body = ask("/simple/demo/", **({"Accept": accept} if accept else {}))
    assert (status, headers.get_content_type(), headers["Vary"]) == (200, kind, "Accept")
    assert body == (index / "simple/demo" / page).read_bytes()


def test_a_file_comes_whole_or_in_ranges(index, ask):
    data = (index / WHEEL[1:]).read_bytes()
    assert ask(WHEEL)[::2] == (200, data)
    assert ask(WHEEL, Range="bytes=-22")[::2] == (206, data[-22:])
    assert ask(WHEEL, Range="bytes=99999-")[0] == 416
    assert ask(WHEEL, "HEAD")[1]["Accept-Ranges"] == "bytes"


def test_other_requests_get_the_fitting_status(ask):
    status, headers, _ = ask("/simple/demo")
    assert status == 301
    assert urljoin("https://proxy/a/simple/demo", headers["Location"]) == "https://proxy/a/simple/demo/"
    assert ask("/simple/demo/", Accept="image/png")[0] == 406
    assert ask("/", "POST")[0] == 405
    assert ask("/")[0] == 200


@pytest.mark.parametrize(
    "path", ["/../outside.txt", "/%2e%2e/outside.txt", "/link.txt", "/.hidden", "/files/", "/simple/x/", "/a%00"]
)
def test_nothing_outside_the_index_is_served(ask, path):
    assert ask(path)[0] == 404


def test_a_busy_port_and_a_wrong_folder_are_explained(index):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = wheelyard("serve", index, "--port", taken.getsockname()[1], status=1)
    assert "another program is using it" in busy.stderr
    assert "wheelyard-index.json" in wheelyard("serve", index.parent, status=2).stderr
