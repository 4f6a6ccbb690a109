"""Lets requests read s3://BUCKET/KEY, so that ranges, resuming and hashes work as they do over HTTP."""

from __future__ import annotations

import functools
import io
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any
from urllib.parse import unquote

import requests
from requests.adapters import BaseAdapter

from wheelyard.index.s3.bucket import NOT_FOUND, Bucket, StatusError


class S3Adapter(BaseAdapter):
    def __init__(self) -> None:
        super().__init__()
        self._bucket = functools.cache(Bucket)

    def send(self, request: requests.PreparedRequest, *_: Any, **__: Any) -> requests.Response:
        response = requests.Response()
        response.request, response.url = request, request.url or ""
        name, _slash, key = response.url.partition("://")[2].partition("/")
        span: dict[str, Any] = {"Range": request.headers["Range"]} if "Range" in request.headers else {}
        try:
            answer = self._bucket(name).call("get_object", Key=unquote(key), handled=(403, NOT_FOUND, 416), **span)
        except StatusError as error:
            response.status_code, response.raw = error.status, io.BytesIO()
        else:
            response.status_code, response.raw = answer["ResponseMetadata"]["HTTPStatusCode"], _Body(answer["Body"])
            response.headers.update(answer["ResponseMetadata"]["HTTPHeaders"])
        response.reason = HTTPStatus(response.status_code).phrase
        return response

    def close(self) -> None:
        self._bucket.cache_clear()


class _Body:
    """Breaks off with the error that requests' callers expect."""

    def __init__(self, body: Any) -> None:
        self._body, self.close = body, body.close

    def stream(self, size: int, **_: object) -> Iterator[bytes]:
        from botocore.exceptions import BotoCoreError

        try:
            yield from self._body.iter_chunks(size)
        except BotoCoreError as error:
            raise requests.ConnectionError(error) from error
