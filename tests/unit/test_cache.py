import pytest

from wheelyard.cache import Cache
from wheelyard.errors import MissingPrerequisiteError


def test_failed_fill_leaves_nothing_and_a_whole_entry_is_kept(tmp_path):
    def fail(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    cache = Cache(root=tmp_path)
    with pytest.raises(KeyboardInterrupt):
        cache.entry("tools/a", fail)
    assert list((tmp_path / "tools").iterdir()) == []
    cache.entry("tools/a", lambda folder: (folder / "whole").touch())
    assert [path.name for path in cache.entry("tools/a", fail).iterdir()] == ["whole"]


def test_unwritable_cache_names_the_variable(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(MissingPrerequisiteError, match="WHEELYARD_CACHE_DIR"):
        Cache(root=tmp_path / "file").folder("work")


@pytest.mark.parametrize(("text", "offline"), [("1", True), ("true", True), ("0", False), ("No", False), ("", False)])
def test_offline_spellings(monkeypatch, text, offline):
    monkeypatch.setenv("WHEELYARD_OFFLINE", text)
    assert Cache.from_environment().offline is offline
