import io
import tarfile

import pytest

from wheelyard.errors import BadInputError
from wheelyard.project.sources import sdist


def file(name, **fields):
    member = tarfile.TarInfo(name)
    for key, value in {"size": 4, **fields}.items():
        setattr(member, key, value)
    return member


def link(name, to, kind=tarfile.SYMTYPE):
    return file(name, type=kind, linkname=to, size=0)


@pytest.fixture
def unpack(tmp_path):
    def unpack(*members, keep=None):
        path = tmp_path / "p.tar.gz"
        with tarfile.open(path, "w:gz") as archive:
            for member in members:
                archive.addfile(member, io.BytesIO(b"text"))
        path.write_bytes(path.read_bytes()[:keep])
        (tmp_path / "out").mkdir()
        return sdist.unpack_sdist(path, tmp_path / "out")

    return unpack


def test_files_links_and_modes(unpack):
    folder = unpack(file("._p"), file("p/a", mode=0o4777), link("p/soft", "a"), link("p/hard", "p/a", tarfile.LNKTYPE))
    assert {path.name: path.read_text() for path in folder.iterdir()} == dict.fromkeys(["a", "soft", "hard"], "text")
    assert (folder / "a").stat().st_mode & 0o7777 == 0o755


@pytest.mark.parametrize(
    "members",
    [
        [file("../escaped")],
        [file("p/../../escaped")],
        [link("p/up", "../..")],
        [link("p/up", "../.."), link("p/up/escaped", "x")],
        [link("p/here", "."), link("p/up", "here/../..")],
    ],
)
def test_nothing_leads_out(unpack, tmp_path, members):
    with pytest.raises(BadInputError, match="leads out of the archive"):
        unpack(*members)
    assert {path.name for path in tmp_path.iterdir()} == {"p.tar.gz", "out"}


def test_absolute_name(unpack, tmp_path):
    with pytest.raises(BadInputError, match="leads out of the archive"):
        unpack(file(str(tmp_path / "escaped")))
    assert not (tmp_path / "escaped").exists()


@pytest.mark.parametrize(
    "members",
    [
        [link("p/hard", "p/absent", tarfile.LNKTYPE)],
        [link("p/loop", "loop"), link("p/loop/a", "b")],
        [file("p/a", mtime=10**30)],
        [file("p/a"), file("p/a/b")],
    ],
)
def test_malformed_archive(unpack, members):
    with pytest.raises(BadInputError, match="Cannot unpack"):
        unpack(*members)


def test_truncated_archive(unpack):
    with pytest.raises(BadInputError, match="download it again"):
        unpack(file("p/a"), keep=40)


@pytest.mark.parametrize(("limit", "value"), [("MAX_MEMBERS", 1), ("MAX_UNPACKED_SIZE", 7)])
@pytest.mark.parametrize("second", [file("p/b"), link("p/b", "p/a", tarfile.LNKTYPE)])
def test_limits(unpack, monkeypatch, limit, value, second):
    monkeypatch.setattr(sdist, limit, value)
    with pytest.raises(BadInputError, match="too large"):
        unpack(file("p/a"), second)


@pytest.mark.parametrize("form", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
def test_the_limit_of_members_is_exact_and_met_before_any_is_written(tmp_path, monkeypatch, form):
    with tarfile.open(path := tmp_path / "p.tar.gz", "w:gz", format=form) as archive:
        for number in range(3):
            archive.addfile(file(f"p/{'long' * 40}{number}", size=513), io.BytesIO(b"x" * 513))
    (out := tmp_path / "out").mkdir()
    monkeypatch.setattr(sdist, "MAX_MEMBERS", 2)
    with pytest.raises(BadInputError, match="too large"):
        sdist.unpack_sdist(path, out)
    assert list(out.iterdir()) == []
    monkeypatch.setattr(sdist, "MAX_MEMBERS", 3)
    assert len(list(sdist.unpack_sdist(path, out).iterdir())) == 3
