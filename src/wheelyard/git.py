"""Asking git about a work tree, and giving a copy of the tree a git folder of its own."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from wheelyard.errors import CheckFailedError

# git's hooks run with these set. They would lead every question, and every change, to the hook's repository.
REPOSITORY_VARIABLES = frozenset(
    {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"}
)

_STATE = ("HEAD", "*_HEAD", "index", "sharedindex.*", "refs", "packed-refs", "reftable", "shallow", "info", "logs")
# git reads these only from a repository's own file, and not from one that it includes.
_FORMAT_SETTINGS = re.compile(r"core\.repositoryformatversion|extensions\.(objectformat|refstorage|partialclone)")
# What shapes git's answers. The other settings may hold a token, and must not go into a container.
_HARMLESS_SETTINGS = re.compile(
    r"core\.(filemode|symlinks|ignorecase|precomposeunicode|autocrlf|eol|abbrev|sparse\w+)"
    r"|(branch|remote|submodule)\.(.+\.)?(remote|merge|url|fetch|active|ignore)"
)
_STATE_QUESTIONS = (
    ("rev-parse", "HEAD", "--abbrev-ref", "HEAD", "--is-shallow-repository"),
    ("for-each-ref", "refs/tags", "refs/heads", "refs/remotes"),
    ("remote", "--verbose"),
    ("ls-files", "-z"),
    ("status", "--porcelain", "--untracked-files=no"),
)


class GitError(CheckFailedError):
    """git is missing, or refuses."""


@dataclass(frozen=True, kw_only=True)
class Repository:
    top: Path
    git_folder: Path
    # The same, but for a linked work tree, which has its own HEAD and index and shares the rest.
    common_folder: Path

    @classmethod
    def around(cls, folder: Path) -> Repository:
        places = run_git(folder, "rev-parse", "--show-toplevel", "--git-dir", "--git-common-dir").splitlines()
        top, git_folder, common_folder = ((folder / place).resolve() for place in places)
        return cls(top=top, git_folder=git_folder, common_folder=common_folder)

    def files(self, *options: str) -> set[Path]:
        """Those that `git ls-files` lists: by default, the tracked ones."""
        return {self.top / name for name in run_git(self.top, "ls-files", "-z", *options).split("\0") if name}

    def state(self) -> list[str]:
        """What a build may ask. Before the first commit, some questions have no answer."""
        return [run_git(self.top, *question, check=False) for question in _STATE_QUESTIONS]

    def copy_to(self, top: Path, *, rewritten: Collection[Path], self_contained: bool) -> None:
        """Make a work tree of `top`, which has a copy of this one's files. What a build does to it stays there.

        Unless `self_contained`, it reads the history in place. `rewritten` files differ in the copy, unseen by git.
        """
        own = common = top / ".git"
        _copy_state(self.git_folder, own)
        if self.common_folder != self.git_folder:
            _copy_state(self.common_folder, common := own / "common")
            (own / "commondir").write_bytes(b"common\n")
        (common / "config").write_bytes(os.fsencode("".join(self._settings(self_contained))))
        self._share_objects(common / "objects", self_contained)
        # A filter, like Git LFS's or git-crypt's, needs a program and a state that the copy may lack.
        unseen = self.files() - (self.files("--", ":(attr:!filter)") - {*rewritten})
        if unseen:
            changed = run_git(self.top, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=no")
            unseen -= {self.top / line[3:] for line in changed.split("\0") if line[1:2].strip()}
            names = "".join(f"{path.relative_to(self.top).as_posix()}\0" for path in unseen)
            run_git(top, "update-index", "--assume-unchanged", "-z", "--stdin", given=names)
        # `git diff-index` takes a file with a new inode for a changed one.
        run_git(top, "update-index", "-q", "--unmerged", "--refresh", check=False)

    def _settings(self, self_contained: bool) -> Iterator[str]:
        if not self_contained:
            # git takes no `core.worktree` from an included file.
            yield f"[include]\npath = {_quoted((self.common_folder / 'config').as_posix())}\n"
        yield "[core]\nbare = false\nfsmonitor = false\n"
        for setting in run_git(self.top, "config", "--list", "-z").split("\0"):
            key, has_value, value = setting.partition("\n")
            is_harmless = _HARMLESS_SETTINGS.fullmatch(key) and (self_contained or key.startswith("core."))
            if is_harmless or _FORMAT_SETTINGS.fullmatch(key):
                section, *subsection, name = key.split(".")
                heading = f"{section} {_quoted('.'.join(subsection))}" if subsection else section
                without_login = re.sub(r"(?<=://).*@", "", value) if has_value else "true"
                yield f"[{heading}]\n{name} = {_quoted(without_login)}\n"

    def _share_objects(self, objects: Path, self_contained: bool) -> None:
        (objects / "info").mkdir(parents=True)
        if not self_contained:
            (objects / "info/alternates").write_bytes(os.fsencode((self.common_folder / "objects").as_posix()) + b"\n")
            return
        counts = run_git(self.top, "-c", "core.quotePath=false", "count-objects", "-v")
        for store in (self.common_folder / "objects", *re.findall(r"(?m)^alternate: (.*)", counts)):
            _copy_tree(Path(store), objects, "info")


def run_git(folder: Path, *arguments: str, given: str = "", check: bool = True) -> str:
    if not shutil.which("git"):
        raise GitError("git is not installed.", "Install it.")
    env = {name: value for name, value in os.environ.items() if name not in REPOSITORY_VARIABLES}
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    done = subprocess.run(command, input=os.fsencode(given), env=env, capture_output=True, check=False)
    if done.returncode and check:
        raise GitError(f"`git {arguments[0]}` fails in {folder}: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout)


def _copy_state(git_folder: Path, destination: Path) -> None:
    destination.mkdir()
    for path in (path for pattern in _STATE for path in git_folder.glob(pattern)):
        if path.is_dir():
            _copy_tree(path, destination / path.name)
        else:
            shutil.copyfile(path, destination / path.name)


def _copy_tree(folder: Path, destination: Path, *leave_out: str) -> None:
    """Without the files' modes: on Windows, a read-only copy could not be removed."""
    destination.mkdir(exist_ok=True)
    for path in folder.iterdir():
        if path.name in leave_out or path.suffix == ".lock":
            continue
        if path.is_dir():
            _copy_tree(path, destination / path.name)
        else:
            shutil.copyfile(path, destination / path.name)


def _quoted(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
