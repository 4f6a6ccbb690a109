import json
import re

import pytest

from wheelyard.index.client.urls import shown
from wheelyard.passwords import hide_logins, hide_logins_in_file, hide_logins_in_json

ODD = ["pw", "ab/cd", "12/cd", "a#b", "a?b=c", "a@b", "a@b/c", "a b", "a b/c d", "[a]", "a:b", "a\\b", 'a"b', "é", ""]


@pytest.mark.parametrize("password", ODD)
@pytest.mark.parametrize("start", ["http://", "git+https://", "htps://", "https:/"])
def test_the_whole_login_is_hidden(start, password):
    text, hidden = (f"see {start}{login}@host:80/x, http://other:80/" for login in (f"me:{password}", "****"))
    assert hide_logins(text) == hidden
    assert json.loads(hide_logins_in_json(json.dumps({text: [text, "a@b"]}))) == {hidden: [hidden, "a@b"]}


@pytest.mark.parametrize(
    "text",
    [
        "git+https://host/repo.git@v1",
        "http://host:8080/simple/ is kept by me@example.org",
        "http://[::1]:8080/ is kept by me@example.org",
        "lib @ file:///C:/a/b@c.whl",
        "pkg:conan/zlib@1.3",
    ],
)
def test_other_text_stays(text):
    assert hide_logins(text) == text


@pytest.mark.parametrize(
    ("url", "hidden"),
    [
        ("https://DOMAIN/me:secret@host/x", "https://****@host/x"),
        ("https://host/x.whl?private_token=secret&a=1", "https://host/x.whl?private_token=****&a=1"),
    ],
)
def test_other_places_of_a_secret(url, hidden, tmp_path):
    assert hide_logins(url) == hidden
    (log := tmp_path / "log").write_text(f"{url}\n")
    hide_logins_in_file(log, 0)
    assert re.sub(r"\*+", "****", log.read_text()) == f"{hidden}\n"


def test_an_indexs_token_may_have_a_slash():
    assert shown("https://sec/ret@host/simple") == "https://****@host/simple"
