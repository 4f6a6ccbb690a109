"""Reaching a bucket as the AWS command line would, and turning boto3's errors into ones with a mend."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import Any

from wheelyard.errors import BadInputError, CheckFailedError, MissingPrerequisiteError
from wheelyard.passwords import hide_logins

CONNECTIONS = 8
NOT_FOUND = 404
# A condition did not hold, or another request on the key came between.
CONFLICTS = (409, 412)

# No letters that would mean something else in a URL, or in its key once that is decoded.
_URL = re.compile(r"s3://([a-z0-9][\w.-]*)((?:/(?!\.\.?(?:/|$))[^/\\?#%@\x00-\x1f]+)*)/*", re.IGNORECASE)
_LOGIN = "Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"


def is_s3(location: str) -> bool:
    return location.lstrip().lower().startswith("s3:")


def split_url(url: str) -> tuple[str, str]:
    """The bucket and the prefix, which has no slash at either end. A URL that is refused may hold a secret."""
    found = _URL.fullmatch(url.strip())
    if not found:
        raise BadInputError(
            "The index's URL is not of the form s3://BUCKET/PREFIX, with none of ? # % @ \\ // or .. in it.",
            "Give a login in AWS_PROFILE or AWS_ACCESS_KEY_ID, and another store's address in AWS_ENDPOINT_URL.",
        )
    return found[1], found[2].strip("/")


class StatusError(Exception):
    """An answer that the caller said it would handle."""

    def __init__(self, status: int) -> None:
        self.status = status


class Bucket:
    def __init__(self, name: str) -> None:
        if not find_spec("boto3"):
            raise MissingPrerequisiteError(
                "An s3:// index needs wheelyard's s3 extra.", 'In wheelyard\'s checkout, run: pip install ".[s3]"'
            )
        import boto3
        from botocore.config import Config

        self.name = name
        # Many stores that are not Amazon's cannot read the checksum that boto3 would append to every body.
        config = Config(
            retries={"mode": "standard"},
            connect_timeout=10,
            max_pool_connections=CONNECTIONS + 1,
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        try:
            with self.explaining(""):
                self._client = boto3.Session().client("s3", config=config)
        except ValueError as error:
            raise BadInputError("The address that is set for S3 is no URL.", "Mend AWS_ENDPOINT_URL.") from error

    def call(self, operation: str, *, handled: Collection[int] = (), **arguments: Any) -> Any:
        """Raises StatusError for a status in `handled`."""
        with self.explaining(arguments.get("Key") or arguments.get("Prefix", ""), handled):
            return getattr(self._client, operation)(Bucket=self.name, **arguments)

    def get(self, key: str) -> tuple[bytes, str] | None:
        """The content and its ETag."""
        with suppress(StatusError), self.explaining(key):
            answer = self.call("get_object", Key=key, handled=[NOT_FOUND])
            return answer["Body"].read(), answer["ETag"]
        return None

    def put(self, key: str, data: bytes, over: str | None, **headers: str) -> str | None:
        """Writes only if the key's ETag is `over`, or for None if there is no such key. Returns the new ETag if so."""
        with suppress(StatusError):
            answer = self.call(
                "put_object", Key=key, Body=data, handled=[NOT_FOUND, *CONFLICTS], **condition(over), **headers
            )
            return str(answer["ETag"])
        # boto3 sends a request again if its answer was lost, and the second then meets the first.
        now = self.get(key)
        return now[1] if now and now[0] == data else None

    @contextmanager
    def explaining(self, key: str, handled: Collection[int] = ()) -> Iterator[None]:
        from botocore import exceptions

        url = f"s3://{self.name}/{key}"
        try:
            yield
        except exceptions.ClientError as error:
            status, code = error.response["ResponseMetadata"]["HTTPStatusCode"], error.response["Error"].get("Code")
            if code == "NoSuchBucket":
                raise BadInputError(
                    f"There is no bucket {self.name}.", "Create it, or check its name and AWS_ENDPOINT_URL."
                ) from error
            # A wrong login must not pass for a key that may not be listed.
            if status in handled and (status != 403 or code == "AccessDenied"):
                raise StatusError(status) from error
            mend = "Check the store, then run it again."
            if status in (401, 403):
                mend = f"{_LOGIN}, for a login with s3:ListBucket and s3:GetObject there; to write, also s3:PutObject "
                mend += "and s3:DeleteObject."
            raise CheckFailedError(f"{url}: {error}", mend) from error
        except (exceptions.NoCredentialsError, exceptions.PartialCredentialsError) as error:
            raise MissingPrerequisiteError(
                f"There is no login for {url}: {error}.", f"{_LOGIN}. Read a public bucket at its https:// URL."
            ) from error
        except exceptions.BotoCoreError as error:
            raise CheckFailedError(
                f"Cannot use {url}: {hide_logins(str(error))}",
                "Check AWS_ENDPOINT_URL, AWS_PROFILE and the network, then run it again.",
            ) from error


def condition(etag: str | None) -> dict[str, Any]:
    return {"IfMatch": etag} if etag else {"IfNoneMatch": "*"}
