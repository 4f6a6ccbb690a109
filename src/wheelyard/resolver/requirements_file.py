"""pip's requirements files. pip has no public reader of them."""

from __future__ import annotations

import argparse
import hashlib
import json
import os
import re
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NoReturn

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from wheelyard.errors import BadInputError
from wheelyard.files import read_text
from wheelyard.index.client.connection import Connection
from wheelyard.index.client.transport import Transport, local_path
from wheelyard.index.client.urls import is_url, without_login
from wheelyard.passwords import without_secrets
from wheelyard.resolver.listed import Hash, Listed, Locked, beside, file_at, file_name_in, hashes_of, name_of
from wheelyard.resolver.requirements import is_pinned

Connect = Callable[[str], Connection]

_COMMENT = re.compile(r"(?:^|\s)#.*")
_VARIABLE = re.compile(r"\$\{([A-Z0-9_]+)\}")
_FIRST_OPTION = re.compile(r"(?:^|\s)(?=--?[A-Za-z])")
_BARE_FILE = re.compile(
    r"""
    (?![\w.-]+ \s* (?:\[.*\])? \s* @)                 # not NAME @ URL
    (?P<place> .+? \.(?:whl|tar\.gz|zip) (?:\#\S*)? )
    (?P<rest> \[.* | \s*;.* )?                        # extras and a marker
    """,
    re.VERBOSE,
)
_ALGORITHMS = ("sha256", "sha384", "sha512")
_NO_FOLDERS = (
    "Build its wheel, put that in --index, and require it by name. "
    "`uv export --no-emit-project` leaves out such a line."
)


class _Options(argparse.ArgumentParser):
    def __init__(self) -> None:
        super().__init__(add_help=False)
        for flags in (
            "-r --requirement",
            "-c --constraint",
            "-e --editable",
            "-i --index-url --pypi-url",
            "--extra-index-url",
            "-f --find-links",
            "--trusted-host",
            "--hash",
            "--no-binary",
            "--only-binary",
            "--use-feature",
            "-C --config-settings",
        ):
            self.add_argument(*flags.split(), action="append", default=[])
        for flag in ("--no-index", "--pre", "--require-hashes", "--prefer-binary"):
            self.add_argument(flag, action="store_true")

    def error(self, message: str) -> NoReturn:
        raise ValueError(message)


def text_at(place: str, connect: Connect) -> str:
    if not is_url(place):
        return read_text(local_path(place) or Path(place).expanduser())
    if (data := Transport(place, connection=connect(place)).read(without_login(place))) is None:
        raise BadInputError(f"{name_of(place)} does not exist.", "Check its URL.")
    return data.decode(json.detect_encoding(data), errors="replace")


def read_requirements_file(
    place: str, connect: Connect, *, as_constraints: bool = False, text: str | None = None
) -> Listed:
    """With the files that it includes. `text` is its content, if that has been read.

    With `as_constraints`, only versions count, and no hashes.
    """
    reader = _Reader(connect, with_hashes=not as_constraints)
    reader.read(place, text_at(place, connect) if text is None else text, as_constraints=as_constraints)
    listed = reader.listed
    if reader.wants_hashes and not as_constraints:
        hashed = {canonicalize_name(each.name) for each, locked in listed.locked if locked.hashes}
        for where, each in reader.unhashed:
            if canonicalize_name(each.name) not in hashed:
                raise BadInputError(
                    f"{where}: {each.name} has no hash, and the file asks for hashes.",
                    "Give every requirement its hashes, as `uv pip compile --generate-hashes` does.",
                )
        listed.closed = name_of(place)
    return listed


class _Reader:
    def __init__(self, connect: Connect, *, with_hashes: bool) -> None:
        self._with_hashes = with_hashes
        self.listed, self.wants_hashes = Listed(), False
        self.unhashed: list[tuple[str, Requirement]] = []
        self._connect, self._parser = connect, _Options()
        self._seen: set[tuple[str, bool]] = set()

    def read(self, place: str, text: str, *, as_constraints: bool) -> None:
        for number, line in _lines(text):
            where = f"{name_of(place)}, line {number}"
            wanted, *rest = _FIRST_OPTION.split(line, maxsplit=1)
            try:
                options = self._parser.parse_args(_words("".join(rest)))
            except ValueError as error:
                raise BadInputError(
                    f"{where}: {without_secrets(str(error))}.", "Use only the options of pip's requirements files."
                ) from None
            if wanted.strip():
                hashes = frozenset(_hash(each, where) for each in options.hash if self._with_hashes)
                self._add(wanted.strip(), hashes, place, where, as_constraints=as_constraints)
            elif options.hash and self._with_hashes:
                raise BadInputError(f"{where}: --hash has no requirement.", "End the line before it with a backslash.")
            elif options.editable and not as_constraints:
                raise BadInputError(f"{where}: -e {name_of(options.editable[0])} is a source tree.", _NO_FOLDERS)
            self._apply(options, place, where)
            for others, constrains in ((options.requirement, as_constraints), (options.constraint, True)):
                for other in (beside(place, each) for each in others):
                    if (other, constrains) not in self._seen:
                        self._seen.add((other, constrains))
                        self.read(other, self._included(other, where), as_constraints=constrains)

    def _included(self, place: str, where: str) -> str:
        try:
            return text_at(place, self._connect)
        except BadInputError as error:
            raise BadInputError(f"{where}: {error.cause}", error.mend) from error

    def _apply(self, options: argparse.Namespace, place: str, where: str) -> None:
        own = self.listed.options
        own.default = beside(place, options.index_url[-1]) if options.index_url else own.default
        own.extra += (beside(place, each) for each in options.extra_index_url)
        own.links += (_existing(place, each) for each in options.find_links)
        own.trusted_hosts += map(str.lower, options.trusted_host)
        own.no_index |= options.no_index
        own.prereleases |= options.pre
        self.wants_hashes |= options.require_hashes
        for flag in ("no_binary", "config_settings"):
            if getattr(options, flag):
                self.listed.notes.append(f"{where}: --{flag.replace('_', '-')} is not honoured.")

    def _add(self, text: str, hashes: frozenset[Hash], place: str, where: str, *, as_constraints: bool) -> None:
        requirement = _requirement(text, where, "constraint" if as_constraints else "requirement")
        project = canonicalize_name(requirement.name)
        file = file_at(project, _existing(place, requirement.url), {}) if requirement.url else None
        if file:
            requirement.url, requirement.specifier = None, Requirement(f"{project}=={file.version}").specifier
        elif hashes and not is_pinned(requirement.specifier):
            raise BadInputError(f"{where}: {requirement.name} has a hash, and no version.", "Pin it with ==.")
        if file or hashes:
            files = (file,) if file else ()
            locked = Locked(
                source=name_of(place), specifier=requirement.specifier, hashes=hashes or hashes_of(files), files=files
            )
            self.listed.locked.append((requirement, locked))
        self.wants_hashes |= bool(hashes)
        self.listed.names.add(project)
        (self.listed.constraints if as_constraints else self.listed.requirements).append(requirement)
        self.unhashed += [] if hashes or as_constraints else [(where, requirement)]


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Joined, without comments, and with ${VARIABLES} filled in. Each has the number of its first line."""
    pieces: list[str] = []
    for number, line in enumerate([*text.splitlines(), ""], 1):
        # An editor may leave spaces after the backslash, and a file that was joined to another brings its mark.
        bare = _COMMENT.sub("", line.lstrip("\ufeff")).rstrip()
        pieces.append(bare.removesuffix("\\"))
        if not bare.endswith("\\"):
            if whole := "".join(pieces).replace("\xa0", " ").strip():
                yield number + 1 - len(pieces), _VARIABLE.sub(lambda name: os.environ.get(name[1], name[0]), whole)
            pieces = []


def _words(text: str) -> list[str]:
    """As a shell splits them, but a backslash belongs to a Windows path."""
    return shlex.split(text.replace("\\", "\\\\")) if re.search("[\"']", text) else text.split()


def _existing(place: str, other: str) -> str:
    """pip reads these paths from the working folder, or else from the file's."""
    near = beside(place, other)
    return str(Path(other).resolve()) if "://" not in near and not Path(near).exists() else near


def _hash(text: str, where: str) -> Hash:
    algorithm, _, value = text.lower().partition(":")
    if algorithm not in _ALGORITHMS or not re.fullmatch(f"[0-9a-f]{{{2 * hashlib.new(algorithm).digest_size}}}", value):
        raise BadInputError(f"{where}: {text!r} is not a hash.", "Write it whole, as sha256:HEX, sha384 or sha512.")
    return algorithm, value


def _requirement(text: str, where: str, kind: str) -> Requirement:
    try:
        if not (bare := _BARE_FILE.fullmatch(text)):
            return Requirement(text)
        name = file_name_in(bare["place"])
        project = name.partition("-")[0] if name.endswith(".whl") else name.rpartition("-")[0]
        requirement = Requirement(project + (bare["rest"] or ""))
    except InvalidRequirement:
        is_tree = text.startswith((".", "/")) or re.match(r"[\w+]+://", text)
        mend = _NO_FOLDERS if is_tree else "Write one on each line, like numpy==2.1 or numpy>=2."
        raise BadInputError(f"{where}: {without_secrets(text)[:200]!r} is not a {kind}.", mend) from None
    requirement.url = bare["place"]
    return requirement
