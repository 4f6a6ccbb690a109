"""The job's copy of the sources: what it holds, and what git says in it."""

import os
import shutil
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from support.projects import git, write_files
from wheelyard.project.sources.copying import copy_sources
from wheelyard.project.sources.listing import list_sources
from wheelyard.workspace import open_workspace

LOOK_GENERATED = [
    "web/node_modules/chart.js",
    "env/pyvenv.cfg",
    "env/activate",
    "cache/CACHEDIR.TAG",
    "tree/CMakeCache.txt",
    "build/bdist.linux/x",
    "__pycache__/x.pyc",
    ".tox/x",
    "row.partial",
    "wheels/x.whl",
    "x.whl.report.json",
]
QUESTIONS = (
    "diff-index HEAD",
    "describe --tags --dirty --long",
    "status --porcelain --branch",
    "log --format=%H%D",
    "diff",
    "ls-files --stage --recurse-submodules",
    "rev-parse --show-prefix --is-shallow-repository --abbrev-ref HEAD",
    "submodule status --recursive",
    "submodule foreach --recursive git describe --always --dirty",
)


@pytest.fixture
def copy():
    with ExitStack() as stack:

        def copy(project, *, for_container=False, **options):
            workspace, tree = stack.enter_context(open_workspace("tests")), list_sources(project, **options)
            made = copy_sources(workspace, tree, for_container=for_container)
            paths = (path.relative_to(made.folder) for path in made.folder.rglob("*") if path.is_file())
            files = {str(path) for path in paths if ".git" not in path.parts}
            return SimpleNamespace(folder=made.folder, sha256=made.sha256, files=files, notes=" ".join(tree.notes))

        yield copy


def test_generated_folders_stay_behind_and_are_named(tmp_path, copy):
    kept = {"setup.py", "src/build/tool.c", "node_modules/a.js", "row.partial", ".hg/dirstate"}
    kept |= {"in-place/CMakeCache.txt", "in-place/CMakeLists.txt", "pkg/__init__.py", "pkg/templates/env/pyvenv.cfg"}
    generated = {"env/pyvenv.cfg", "b/CMakeCache.txt", "build/bdist.linux/x", "src/__pycache__/x", "out/wheels/x.whl"}
    generated |= {"out/wheels/.gitignore", "pkg/native/b/CMakeCache.txt", "pkg/native/b/CMakeFiles/x"}
    generated |= {".venv/pyvenv.cfg", "pkg/.mypy_cache/CACHEDIR.TAG"}
    made = copy(write_files(tmp_path, dict.fromkeys(kept | generated, "")), output=tmp_path / "out/wheels")
    assert made.files == kept
    assert ": b, build, env, pkg/native/b (" in made.notes


@pytest.mark.parametrize("stale", ["lib.linux-x86_64-cpython-311/m.so", "temp.linux-x86_64-cpython-311/m.o"])
def test_what_an_in_place_build_of_setuptools_left_stays_behind(tmp_path, copy, stale):
    assert copy(write_files(tmp_path, {"m.c": "", f"build/{stale}": ""})).files == {"m.c"}


@pytest.mark.parametrize("output", [".", "src"])
def test_an_output_folder_that_holds_sources_loses_only_its_wheels(tmp_path, copy, output):
    write_files(tmp_path, {"src/pkg/__init__.py": "", f"{output}/x.whl": "", f"{output}/x.whl.report.json": ""})
    assert copy(tmp_path, output=tmp_path / output).files == {"src/pkg/__init__.py"}


def test_a_link_to_a_folder_beside_the_project_brings_its_ignored_files(tmp_path, copy):
    write_files(tmp_path, {"assets/README": "", "python/setup.py": "", ".gitignore": "*.bin"})
    (tmp_path / "python/assets").symlink_to("../assets")
    git(tmp_path, "init", "add .")
    write_files(tmp_path, {"assets/model.bin": "model", "other.bin": ""})
    folder = copy(tmp_path / "python").folder
    assert (folder / "assets/model.bin").read_text() == "model"
    assert not (folder / "../other.bin").exists()


def test_an_empty_folder_comes_too_unless_it_is_for_the_output(tmp_path, copy):
    for name in ("plugins", "out/wheels"):
        (tmp_path / name).mkdir(parents=True)
    assert [path.name for path in copy(tmp_path, output=tmp_path / "out/wheels").folder.iterdir()] == ["plugins"]


@pytest.mark.parametrize("is_sdist", [False, True], ids=["git", "sdist"])
def test_what_git_tracks_or_an_sdist_holds_is_always_there(tmp_path, copy, is_sdist):
    write_files(tmp_path, dict.fromkeys(LOOK_GENERATED, ""))
    if not is_sdist:
        git(tmp_path, "init", "add --force .")
    made = copy(tmp_path, is_sdist=is_sdist, output=tmp_path / "wheels")
    assert (made.files, made.notes) == (set(LOOK_GENERATED), "")


def test_a_build_tree_keeps_only_its_tracked_files(tmp_path, copy):
    git(write_files(tmp_path, {"build/script.sh": ""}), "init", "add .")
    write_files(tmp_path, {"build/CMakeCache.txt": "", "build/stale.o": ""})
    assert copy(tmp_path).files == {"build/script.sh"}


def test_digest_follows_content_and_not_place(tmp_path, copy):
    texts = {"a": "1", "b": "1", "c": "2"}
    a, b, c = (copy(write_files(tmp_path / name, {"x.c": text})).sha256 for name, text in texts.items())
    assert a == b != c


def test_writing_through_a_link_stays_in_the_copy(tmp_path, copy):
    write_files(tmp_path, {"real": "old"})
    (tmp_path / "link").symlink_to(tmp_path / "real")
    folder = copy(tmp_path).folder
    (folder / "link").write_text("new")
    assert ((tmp_path / "real").read_text(), (folder / "real").read_text()) == ("old", "new")


def test_a_link_into_a_folder_that_stays_behind_still_leads_there(tmp_path, copy):
    write_files(tmp_path, {"b/CMakeCache.txt": "", "b/made.h": "made"})
    (tmp_path / "made.h").symlink_to("b/made.h")
    assert (copy(tmp_path).folder / "made.h").read_text() == "made"


def test_files_around_the_project_come_too_unless_git_ignores_them(tmp_path, copy):
    git(write_files(tmp_path, {"CMakeLists.txt": "", "python/setup.py": "", ".gitignore": "*.log"}), "init", "add .")
    write_files(tmp_path, {"new.c": "", "ignored.log": "", "env/pyvenv.cfg": "", "python/own.log": ""})
    write_files(tmp_path, {"web/new.js": "", "web/ignored.log": ""})
    made = copy(tmp_path / "python")
    assert made.files == {"setup.py", "own.log"}
    assert {path.name for path in made.folder.parent.glob("[!.]*")} == {"CMakeLists.txt", "new.c", "python", "web"}
    assert [path.name for path in (made.folder / "../web").iterdir()] == ["new.js"]


def test_a_repository_that_git_cannot_read_is_copied_as_it_is_with_a_word(tmp_path, copy):
    made = copy(write_files(tmp_path, {".git": "gitdir: /nowhere\n"}))
    assert (made.folder / ".git").read_text() == "gitdir: /nowhere\n"
    assert "not a git repository" in made.notes


def test_pyproject_loses_its_byte_order_mark(tmp_path, copy):
    write_files(tmp_path, {"pyproject.toml": "\ufeff[project]\n"})
    assert (copy(tmp_path).folder / "pyproject.toml").read_bytes() == b"[project]\n"


@pytest.fixture
def origin(tmp_path):
    """A clean tag, with a submodule, and every kind of file that the copy must treat apart."""
    library = write_files(tmp_path / "library", {"node_modules/a.js": "", "pyproject.toml": ""})
    git(library, "init", "add .", "commit -m First", "tag v7")
    folder = write_files(tmp_path / 'the "origin"', {"pyproject.toml": "\ufeff", "v.h": "", "python/setup.py": ""})
    links = {"dot.h": "./v.h", "chain.h": "dot.h", "slash": "python/", "broken": "gone", "out": "../library"}
    for name, text in (links | {"absolute.h": str(folder / "v.h")}).items():
        os.symlink(text, folder / name)  # noqa: PTH211  # As it is spelled.
    git(folder, "init", "add .", "commit -m First", f"submodule add {library}", "commit -m Second", "tag v1")
    return folder


def after(*commands, folder="."):
    def arrange(origin):
        git(origin, *(command.format(origin=f"'{origin.as_uri()}'") for command in commands))
        return (origin / folder).resolve()

    return arrange


def edited(origin):
    write_files(origin, {"pyproject.toml": "#", "v.h": "new", "untracked": "", "library/pyproject.toml": "#"})
    (origin / "python/setup.py").unlink()
    return origin


def filtered(origin):
    """A stand-in for Git LFS and git-crypt: a filter that needs a file in the git folder."""
    write_files(origin, {".gitattributes": "*.big filter=stand-in", "a.big": "content", ".git/key": "pointer"})
    settings = ("config filter.stand-in.clean 'cat .git/key'", "config filter.stand-in.required true")
    return after(*settings, "add .", "commit -m Third")(origin)


TREES = {
    "filtered": filtered,
    "plain": after("status"),
    "edited": edited,
    "packed": after("gc", "update-index --split-index"),
    "subfolder": after("status", folder="python"),
    "submodule": after("status", folder="library"),
    "linked work tree": after("worktree add ../linked", "-C ../linked submodule update --init", folder="../linked"),
    "shallow": after("clone --depth=1 {origin} ../clone", folder="../clone"),
    "borrowed history": after("clone --shared ../library ../clone", folder="../clone"),
}


@pytest.mark.parametrize("for_container", [False, True], ids=["here", "container"])
@pytest.mark.parametrize("tree", TREES)
def test_git_answers_in_the_copy_as_in_the_original(origin, copy, tmp_path, tree, for_container):
    project = TREES[tree](origin)
    expected = [git(project, question) for question in QUESTIONS]
    folder = copy(project, for_container=for_container).folder
    if for_container:
        shutil.rmtree(tmp_path)
    assert [git(folder, question) for question in QUESTIONS] == expected
    assert folder.is_relative_to(git(folder, "rev-parse --show-toplevel").strip())


@pytest.mark.parametrize("tree", ["plain", "submodule", "linked work tree"])
def test_what_a_build_does_with_git_stays_in_the_copy(origin, copy, tmp_path, tree, monkeypatch):
    project = TREES[tree](origin)

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before = contents()
    with monkeypatch.context() as as_in_a_hook:
        as_in_a_hook.setenv("GIT_INDEX_FILE", str(origin / ".git/index"))
        folder = copy(project).folder
    (folder / "generated.c").write_text("")
    git(folder, "submodule update --init", "add .", "commit -m Patched", "tag v9", "config a.b c", "reset --hard HEAD~")
    assert contents() == before


def test_a_container_gets_no_token(origin, copy):
    git(origin, "config http.extraheader secret-token", "remote add origin http://me:secret-token@127.0.0.1/x")
    folder = copy(origin, for_container=True).folder
    assert not any(b"secret-token" in path.read_bytes() for path in folder.rglob("*") if path.is_file())
