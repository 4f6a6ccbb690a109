"""Who may read a served index: the users of an htpasswd file."""

from __future__ import annotations

import hmac
import secrets
import threading
from contextlib import suppress
from pathlib import Path

from passlib.context import CryptContext

from wheelyard.errors import BadInputError
from wheelyard.files import read_text

# Not plain text, which any mistyped hash would pass for, nor DES, which reads only 8 letters.
_HASHES = CryptContext(["bcrypt", "sha512_crypt", "sha256_crypt", "apr_md5_crypt", "md5_crypt", "ldap_sha1"])
_BCRYPT_READS = 72
_MEND = "Write each user's line with `htpasswd -B FILE USER`, or as USER:HASH with a hash from `openssl passwd -6`."


class Logins:
    """The file is read again whenever it changes."""

    def __init__(self, path: Path) -> None:
        self._path, self._key = path, secrets.token_bytes(32)
        self._reading, self._hashing = threading.Lock(), threading.Lock()
        self._stamp: object = None
        self._users: dict[str, str] = {}
        # A password's hash is slow on purpose, and an installer sends the password with every request.
        self._passed: dict[str, bytes] = {}
        self._current()

    def allow(self, user: str, password: bytes) -> bool:
        """Raises BadInputError while the file cannot be read."""
        users = self._current()
        # An unknown user takes as long as a known one.
        hashed, seal = users.get(user) or next(iter(users.values())), hmac.digest(self._key, password, "sha256")
        if user in users and hmac.compare_digest(self._passed.get(hashed, b""), seal):
            return True
        # One at a time, so that wrong passwords cannot take every core from the downloads.
        with self._hashing:
            if user in users and hmac.compare_digest(self._passed.get(hashed, b""), seal):
                return True
            if not _matches(password, hashed) or user not in users:
                return False
            self._passed[hashed] = seal
        return True

    def _current(self) -> dict[str, str]:
        with self._reading:
            stamp = None
            with suppress(OSError):
                status = self._path.stat()
                stamp = status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size
            if stamp is None or stamp != self._stamp:
                self._users, self._stamp = _read_users(self._path), stamp
            return self._users


def _matches(password: bytes, hashed: str) -> bool:
    # passlib refuses a password that is very long or has a NUL.
    with suppress(ValueError):
        return bool(_HASHES.verify(password[:_BCRYPT_READS] if hashed.startswith("$2") else password, hashed))
    return False


def _read_users(path: Path) -> dict[str, str]:
    users: dict[str, str] = {}
    for number, line in enumerate(map(str.strip, read_text(path).splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        # A third field is a comment.
        user, hashed = (field.strip() for field in [*line.split(":"), ""][:2])
        if not user or not _is_hash(hashed):
            raise BadInputError(f"{path}, line {number}: this is not a user's name and a password's hash.", _MEND)
        if users.setdefault(user, hashed) != hashed:
            raise BadInputError(f"{path}, line {number}: {user} has a password already.", "Keep one of the two lines.")
    if not users:
        raise BadInputError(f"{path} names no user.", _MEND)
    return users


def _is_hash(text: str) -> bool:
    with suppress(ValueError):
        return bool(_HASHES.identify(text, resolve=True, required=True).from_string(text).checksum)
    return False
