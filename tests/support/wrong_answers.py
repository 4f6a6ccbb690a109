"""Every kind of wrong answer, as faults for `file_server`. Each is given the handler and the public index's URL."""

import socket
import struct

LOGIN = b'<html><title>Sign in</title><body><form action="/login"><a href="/help/">help</a></form></body></html>'


def _status(code, **headers):
    return lambda handler, public: handler.answer(code, **headers)


def _content(data, kind="text/html"):
    return lambda handler, public: handler.answer(200, data, **{"Content-Type": kind})


def _edited(edit, **headers):
    return lambda handler, public: handler.answer(200, edit(handler.server.files.get(handler.path, LOGIN)), **headers)


def _redirect(target):
    return lambda handler, public: handler.answer(301, Location=target(handler, public))


def _reset(handler, public):
    handler.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    handler.rfile.close()
    handler.connection.close()
    return True


def _half(data):
    return data[: len(data) // 2]


WRONG_ANSWERS = {
    **{str(code): _status(code) for code in (204, 302, 304, 400, 401, 403, 404, 408, 410, 416, 429, 500, 502, 503)},
    "429 for an hour": _status(429, **{"Retry-After": 3600}),
    "503 for an hour": _status(503, **{"Retry-After": 3600}),
    "empty": _content(b""),
    "blank page": _content(b"<html><body></body></html>"),
    "login page": _content(LOGIN),
    "other JSON": _content(b'{"ok": true}', "application/json"),
    "broken JSON": _content(b'{"meta": {', "application/vnd.pypi.simple.v1+json"),
    "another project's page": _content(b'<a href="/zed-1-py3-none-any.whl">zed-1-py3-none-any.whl</a>'),
    "wrong type": _edited(bytes, **{"Content-Type": "image/png"}),
    "half, with its length": _edited(_half),
    "half, with no length": _edited(_half, **{"Content-Length": None}),
    "broken off": _edited(_half, **{"Content-Length": 100_000}),
    "reset": _reset,
    "to the public index": _redirect(lambda handler, public: public + handler.path),
    "to another host": _redirect(lambda handler, public: public.replace("127.0.0.1", "localhost") + handler.path),
    "to a missing page": _redirect(lambda handler, public: "/login/"),
    "to itself": _redirect(lambda handler, public: handler.path),
}
