"""Whatever a private index answers, its projects come from it, or there is an error."""

import random
import shutil
import threading
from collections import Counter

import pytest

from support.file_server import file_server
from support.wheels import make_wheel
from support.wrong_answers import LOGIN, WRONG_ANSWERS
from wheelyard import BadInputError, CheckFailedError, Progress, WheelyardError, publish_wheels
from wheelyard.index.client import Index, Proof

# app and core are private. The public index has later versions of both, and lib, which lies between them.
RIGHT = ["app-1.0", "core-1.0", "lib-1.0"]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("indexes")
    for name, version, requires in [("app", "1.0", ["lib"]), ("core", "0.9", []), ("core", "1.0", [])]:
        make_wheel(folder / "loose", name=name, version=version, requires=requires)
    for name, version, requires in [("app", "9", ["lib"]), ("core", "9", []), ("lib", "1.0", ["core"])]:
        make_wheel(folder / "rivals", name=name, version=version, requires=requires)
    publish_wheels([folder / "rivals"], folder / "public")
    publish_wheels([folder / "loose"], folder / "static")
    (shutil.copytree(folder / "static", folder / "simple") / "wheelyard-index.json").unlink()
    (folder / "simple/catalog.json").unlink()
    return folder


@pytest.fixture
def private(made, public):
    public.mirror(made / "public")
    with file_server() as server:
        yield server


@pytest.fixture
def taken(bundle, private):
    def run(index=f"{private.url}/simple", wanted="app", **options):
        return ["-".join(each.path.name.split("-")[:2]) for each in bundle(wanted, index=index, **options).wheels]

    return run


def outcome(taken, *arguments):
    try:
        return taken(*arguments)
    except WheelyardError:
        return "error"


class Heard(Progress):
    def __init__(self):
        self.said = []

    def message(self, job, text):
        self.said.append(text)


@pytest.mark.parametrize("kind", ["static", "simple"])
def test_each_wrong_answer_at_each_request(made, public, private, kind):
    def versions():
        index = Index(f"{private.url}/simple", proof=Proof.FULL, public=f"{public.url}/simple")
        files = [file for name in ("lib", "core") for file in index.files(name)]
        return [file.url.removeprefix(private.url) for file in files]

    private.mirror(made / kind)
    right = [f"/files/core/core-{version}-py3-none-any.whl" for version in ("0.9", "1.0")]
    assert versions() == right
    wrong = {}
    for path in sorted({path for path, _ in private.requests}):
        for name, answer in WRONG_ANSWERS.items():
            # urllib3 pauses between its tries at a connection.
            if name != "reset":
                private.fault = lambda handler, at=path, give=answer: handler.path == at and give(handler, public.url)
                if (got := outcome(versions)) not in (right, "error"):
                    wrong[path, name] = got
    assert wrong == {}


@pytest.mark.parametrize("kind", ["static", "simple"])
def test_wrong_answers_at_random(made, public, private, taken, tmp_path, kind):
    private.mirror(made / kind)
    # Most kinds end a run at once, so those that pass for "no such project" get half of the throws.
    names = [*WRONG_ANSWERS, *["404", "404", "empty", "to the public index"] * 8]
    outcomes, lock = {}, threading.Lock()
    for seed in range(40):
        counts = Counter()

        def fault(handler, seed=seed, counts=counts):
            with lock:
                counts[handler.path] += 1
                # By the path and its count, so that the order of threads does not matter.
                dice = random.Random(f"{seed} {handler.path} {counts[handler.path]}")
            return dice.random() < 0.3 and WRONG_ANSWERS[dice.choice(names)](handler, public.url)

        private.fault = fault
        shutil.rmtree(tmp_path / "cache", ignore_errors=True)
        outcomes[seed] = outcome(taken)
    assert {seed: got for seed, got in outcomes.items() if got not in (RIGHT, "error")} == {}
    assert RIGHT in outcomes.values() and "error" in outcomes.values()


@pytest.mark.parametrize("name", ["404", "429", "502", "empty", "login page", "broken off", "half, with no length"])
@pytest.mark.parametrize(("kind", "path"), [("static", "/projects/core.json"), ("simple", "/simple/core/")])
def test_a_passing_fault_is_retried(made, public, private, taken, kind, path, name):
    private.mirror(made / kind)
    faults = [WRONG_ANSWERS[name]]
    private.fault = lambda handler: handler.path == path and faults and faults.pop()(handler, public.url)
    assert (taken(), faults) == (RIGHT, [])


@pytest.mark.parametrize("kind", ["static", "simple"])
def test_one_wrong_answer_at_every_request(made, public, private, taken, kind):
    private.mirror(made / kind)
    for name in WRONG_ANSWERS.keys() - {"reset", "wrong type", "to another host"}:
        private.fault = lambda handler, name=name: WRONG_ANSWERS[name](handler, public.url)
        assert (name, outcome(taken)) == (name, "error")


def test_a_move_is_followed_on_one_host_and_named_beyond_it(made, private, taken):
    private.mirror(made / "simple")
    home = private.url
    private.fault = lambda h: h.path.startswith("/old/") and h.answer(301, Location=home + h.path.removeprefix("/old"))
    assert taken(f"{private.url}/old/simple") == RIGHT
    home = private.url.replace("127.0.0.1", "localhost")
    with pytest.raises(BadInputError, match=f"has moved to {home}/simple/"):
        taken(f"{private.url}/old/simple")


@pytest.mark.parametrize("front", [b"", LOGIN, b'<a href="team/">team/</a>', b'<a href="app-1.0.whl">app-1.0.whl</a>'])
def test_a_site_that_is_no_index(private, taken, front):
    private.files |= {"/": front, "/team/": b'<a href="simple/">simple/</a>'}
    with pytest.raises(BadInputError, match="no index at"):
        taken(private.url)


@pytest.mark.parametrize("name", ["empty", "login page"])
def test_an_index_that_hides_its_list_is_believed_with_a_warning(made, public, private, taken, name):
    private.mirror(made / "simple")
    private.fault = lambda handler: handler.path == "/simple/" and WRONG_ANSWERS[name](handler, public.url)
    assert taken(progress=(heard := Heard())) == RIGHT
    assert ["has no list of projects" in text for text in heard.said] == [True]


def test_a_project_that_only_another_gpus_index_has(made, private, taken):
    private.mirror(made / "simple")
    private.files |= {f"/{arch}{path}": data for path, data in private.files.items() for arch in ("sm75", "sm90")}
    assert taken(private.url + "/{arch}/", gpu="7.5") == RIGHT
    del private.files["/sm75/simple/core/"]
    private.files["/sm75/simple/"] = b'<a href="app/">app</a>'
    with pytest.raises(CheckFailedError, match="has core for sm90"):
        taken(private.url + "/{arch}/", gpu="7.5")


@pytest.mark.parametrize("name", ["404", "empty", "login page"])
def test_uvs_first_index_is_held_to_its_list(made, public, private, taken, monkeypatch, name):
    private.mirror(made / "simple")
    monkeypatch.setenv("UV_INDEX", f"{private.url}/simple")
    assert taken(None) == RIGHT
    private.fault = lambda handler: handler.path == "/simple/core/" and WRONG_ANSWERS[name](handler, public.url)
    assert outcome(taken, None) == "error"


@pytest.mark.parametrize("status", [400, 403, 404])
def test_uvs_first_index_needs_no_list(made, private, taken, monkeypatch, status):
    private.mirror(made / "simple")
    monkeypatch.setenv("UV_INDEX", f"{private.url}/simple")
    private.fault = lambda handler: handler.path == "/simple/" and handler.answer(status)
    assert taken(None, progress=(heard := Heard())) == RIGHT
    assert ["has no list of projects" in text for text in heard.said] == [True]


@pytest.mark.parametrize(
    ("kind", "pattern", "new_name"),
    [
        ("static", "projects/core.json", ".gone"),
        ("simple", "simple/core", "../.gone"),
        ("simple", "simple/core/index.html", ".gone"),
        ("simple", "simple/core", "Core"),
        ("loose", "core-1.0-*", "core-1.0.whl"),
        ("loose", "core-1.0-*", "deeper/core-1.0-py3-none-any.whl"),
    ],
)
def test_a_folder_that_lost_a_project(made, taken, tmp_path, kind, pattern, new_name):
    folder = shutil.copytree(made / kind, tmp_path / "index", ignore=shutil.ignore_patterns("core-0.9-*"))
    assert taken(folder) == RIGHT
    (path,) = folder.glob(pattern)
    (path.parent / new_name).parent.mkdir(exist_ok=True)
    path.rename(path.parent / new_name)
    with pytest.raises(CheckFailedError, match="core"):
        taken(folder)


def test_a_folder_that_is_missing_or_has_no_packages(taken, tmp_path):
    with pytest.raises(BadInputError, match="is not a folder"):
        taken(tmp_path / "mount")
    (tmp_path / "mount/lost+found").mkdir(parents=True)
    with pytest.raises(BadInputError, match="holds no wheel"):
        taken(tmp_path / "mount")


@pytest.mark.parametrize(
    "path", ["/wheelyard-index.json", "/projects/core.json", "/files/core/core-1.0-py3-none-any.whl"]
)
@pytest.mark.parametrize(
    ("after", "waits"), [(None, 5), ("soon", 5), ("3600", 0), ("Fri, 01 Jan 2100 00:00:00 GMT", 0)]
)
def test_a_rate_limit_is_said_and_bounded(made, private, taken, path, after, waits):
    private.mirror(made / "static")
    private.fault = lambda handler: handler.path == path and handler.answer(429, **{"Retry-After": after})
    with pytest.raises(CheckFailedError, match=f"{path} limits the rate"):
        taken(wanted="core", progress=(heard := Heard()))
    assert ["waiting" in text for text in heard.said] == [True] * waits


@pytest.mark.parametrize(
    "url",
    [
        "http://me:hush/word@{}/x",
        "http://me:hush#word@{}/x",
        "http://me:hush?word@{}/x",
        "http://me:hush/a word@{}/x",
        "http://me:[hush]word@{}/x",
        "http://me:hush@word@{}/x",
        "http://me:hush@127.0.0.1:1/a word@{}/x",
        "http://{}/x?token=hush",
        "http:/me:hush@{}/x",
        "htp://me:hush@{}/x",
        "me:hush@{}/x",
    ],
)
def test_no_error_holds_the_password(private, taken, url):
    with pytest.raises(WheelyardError) as caught:
        taken(url.format(private.url.removeprefix("http://")))
    assert not [part for part in ("hush", "word@") if part in str(caught.value)]
