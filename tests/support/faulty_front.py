"""A stand-in for the proxy in front of real index servers. It makes the faults that they cannot be made to have."""

import re
import socket
import struct
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        answer = self.forward()
        self.answer(answer.status_code, self.server.edit_page(answer.content), answer.headers.get("Content-Type"))

    def do_POST(self):
        self.server.uploads += 1
        self.server.faults.get(self.server.uploads, Handler.relay)(self)

    def read_body(self):
        if not hasattr(self, "body"):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.server.names += map(bytes.decode, re.findall(rb'name="content"; filename="(.*?)"', self.body))
        return self.body

    def forward(self):
        for prefix, url in self.server.routes.items():
            if self.path.startswith(prefix):
                headers = {name: value for name, value in self.headers.items() if name != "Host"}
                rest = self.path.removeprefix(prefix)
                return requests.request(self.command, url + rest, data=self.read_body(), headers=headers)
        missing = requests.Response()
        missing.status_code = 404
        return missing

    def relay(self):
        answer = self.forward()
        self.answer(answer.status_code, answer.content)

    def answer(self, status, body=b"", content_type=None, reason=None, **headers):
        self.read_body()
        self.send_response(status, reason)
        self.send_header("Content-Type", content_type or "text/html")
        self.send_header("Content-Length", str(len(body or b"")))
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body or b"")

    def reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.rfile.close()
        self.connection.close()

    def log_message(self, *_):
        pass


@contextmanager
def faulty_front(routes):
    """`routes` maps a path's start to a server's URL. Set `faults[n]` to a function that handles upload n, from 1."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as front:
        front.routes, front.faults, front.uploads, front.names = routes, {}, 0, []
        front.edit_page = lambda page: page
        front.url = f"http://127.0.0.1:{front.server_port}/"
        threading.Thread(target=front.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield front
        finally:
            front.shutdown()
