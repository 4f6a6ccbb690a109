"""Publishing to a stand-in for PyPI, through the real twine, sigstore and pypi-attestations."""

import time
from datetime import timedelta

import pytest
import requests
import twine.auth

from support.standin_pypi import API_TOKEN, StandInSigstore, standin_pypi
from support.wheels import make_wheel
from wheelyard import BadInputError, CheckFailedError, Progress, publish_wheels
from wheelyard.index.upload import attestations, pypi

TRUSTED = {"trusted_publishing": True}


@pytest.fixture(autouse=True)
def sigstore(monkeypatch):
    return StandInSigstore(monkeypatch)


@pytest.fixture
def index(tmp_path, monkeypatch):
    with standin_pypi(tmp_path) as index:
        own = {"HOME": str(tmp_path), "PYTHON_KEYRING_BACKEND": "keyring.backends.null.Keyring"}
        for name, value in (index.variables | own | {"TWINE_USERNAME": "", "TWINE_PASSWORD": ""}).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(pypi, "UPLOAD_URLS", [index.url])
        monkeypatch.setattr(twine.utils, "DEFAULT_REPOSITORY", index.url)
        yield index


@pytest.fixture
def wheels(tmp_path):
    return [make_wheel(tmp_path / "wheels", tag=f"py3{minor}-none-any") for minor in range(10, 15)]


def warnings_for(index, wheels, **options):
    class Listener(Progress):
        def message(self, job, text):
            said.append(text)

    said = []
    publish_wheels(wheels, index.url, dry_run=True, progress=Listener(), **options)
    assert not index.tokens
    return said


@pytest.mark.parametrize("options", [TRUSTED, {}])
def test_a_release_that_outlasts_its_token_gets_another(index, wheels, monkeypatch, options):
    now, passed = time.time, []
    monkeypatch.setattr(time, "time", lambda: now() + sum(passed))
    index.after_upload = lambda token: passed.append(6 * 60)
    publish_wheels(wheels, index.url, **options)
    # At 0 and 6 minutes, at 12 and 18, and at 24.
    assert [[*index.tokens].index(file.token) for file in index.files.values()] == [0, 0, 1, 1, 2]


def test_an_api_token_is_used_unless_trusted_publishing_is_asked_for(index, wheels, monkeypatch):
    monkeypatch.setenv("TWINE_PASSWORD", API_TOKEN)
    publish_wheels(wheels[:1], index.url)
    publish_wheels(wheels[:2], index.url, **TRUSTED)
    assert [file.token for file in index.files.values()] == [API_TOKEN, *index.tokens]


def test_each_new_file_is_sent_with_its_attestation(index, wheels, sigstore, monkeypatch):
    monkeypatch.setattr(attestations, "FILES_PER_CERTIFICATE", 3)
    publish_wheels(wheels[:1], index.url, **TRUSTED)
    publish_wheels(wheels, index.url, attest=True, dry_run=True, **TRUSTED)
    publish_wheels(wheels, index.url, attest=True, **TRUSTED)
    assert [len(file.attestations) for file in index.files.values()] == [0, 1, 1, 1, 1]
    assert (len(sigstore.entries), len(sigstore.certificates)) == (4, 2)


def test_nothing_is_sent_unless_all_is_signed(index, wheels, sigstore):
    def fail_on_the_last(proposed, create=sigstore.create_entry):
        if len(sigstore.entries) == len(wheels) - 1:
            raise requests.ConnectionError("the log is down")
        return create(proposed)

    sigstore.create_entry = fail_on_the_last
    with pytest.raises(CheckFailedError, match=r"Nothing was published.*the log is down"):
        publish_wheels(wheels, index.url, attest=True, **TRUSTED)
    assert not index.files


@pytest.mark.parametrize("message", ["no corresponding publisher", "insufficient OIDC token permissions", "no CI job"])
def test_without_a_token_nothing_is_signed(index, wheels, sigstore, monkeypatch, message):
    index.knows_publisher = False
    if "permissions" in message:
        monkeypatch.delenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN")
    elif "CI" in message:
        # The real one would go on to ask this machine's cloud.
        monkeypatch.setattr(twine.auth, "detect_credential", lambda audience: None)
    with pytest.raises(CheckFailedError, match=message):
        publish_wheels(wheels, index.url, attest=True, **TRUSTED)
    assert not sigstore.entries


def test_a_token_that_the_index_repeats_is_hidden(index, wheels):
    index.after_upload = lambda token: index.tokens.update({token: 0})
    with pytest.raises(CheckFailedError, match=r"(?s)information: \*\*\*.*Live: 1 of 5.*trusted publisher"):
        publish_wheels(wheels, index.url, **TRUSTED)


def test_flags_that_cannot_work_are_refused(index, wheels, tmp_path):
    for place, options, message in [
        (index.url, {"attest": True}, "Add --trusted-publishing"),
        (tmp_path / "folder", TRUSTED, "is a folder"),
        (index.url.replace("https", "http"), TRUSTED, "needs an https URL"),
        (index.url.replace("//", "//me:secret@"), TRUSTED, "contradict"),
    ]:
        with pytest.raises(BadInputError, match=message):
            publish_wheels(wheels[:1], place, **options)


def test_too_many_new_names_draw_a_warning(index, tmp_path, monkeypatch):
    wheels = [make_wheel(tmp_path / "wheels", name=f"part{number}") for number in range(21)]
    assert "no pending publisher" in warnings_for(index, wheels[:1], **TRUSTED)[0]
    monkeypatch.setenv("TWINE_PASSWORD", API_TOKEN)
    assert "21 of the projects are new" in warnings_for(index, wheels)[0]
    index.add("part0", "part0-0.9.tar.gz")
    assert warnings_for(index, wheels) == []


@pytest.mark.parametrize(("version", "hours", "is_closed"), [("1.0.0", 1, True), ("1.0", -1, False), ("0.9", 1, False)])
def test_a_release_closes_after_two_weeks(index, wheels, version, hours, is_closed):
    index.add("demo", f"demo-{version}.tar.gz", age=timedelta(days=14, hours=hours))
    index.add("demo", "demo-1.0-py2-none-any.whl")
    assert ["14 days ago" in each for each in warnings_for(index, wheels[:1])] == [True] * is_closed


@pytest.mark.parametrize(("mebibytes", "refused"), [(63, False), (64, True)])
def test_a_large_wheel_of_zeros_draws_a_warning(index, tmp_path, mebibytes, refused):
    index.add("demo", "demo-0.9.tar.gz")
    wheel = make_wheel(tmp_path, {"demo/zeros": bytes(mebibytes * 2**20)})
    assert ["compression ratio" in each for each in warnings_for(index, [wheel])] == [True] * refused


def test_only_pypi_draws_its_warnings(index, tmp_path, monkeypatch):
    index.add("demo", "demo-0.9.tar.gz")
    wheel = make_wheel(tmp_path, version="1.0+cu12")
    monkeypatch.setattr(pypi, "_MAX_FILE_SIZE", wheel.stat().st_size - 1)
    local, large = warnings_for(index, [wheel])
    assert ("local versions" in local, "100 MiB" in large) == (True, True)
    monkeypatch.setattr(pypi, "UPLOAD_URLS", [])
    assert warnings_for(index, [wheel]) == []
