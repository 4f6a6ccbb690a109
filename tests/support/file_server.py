"""A loopback server of files in memory, which can ask for a password, ignore ranges, or break off."""

import base64
import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class FileServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.redirects, self.statuses = {}, {}, {}
        # Each one's path and headers.
        self.requests = []
        # How many bytes each of the next answers sends before it breaks off.
        self.breaks = []
        self.login, self.ranges = None, True
        # Given each request's handler. If it returns a true value, it has answered.
        self.fault = lambda handler: False

    def publish(self, wheel, attributes=""):
        """List a wheel in the simple index at /simple/."""
        data, page = wheel.read_bytes(), f"/simple/{wheel.name.partition('-')[0].replace('_', '-')}/"
        link = f'<a href="/files/{wheel.name}#sha256={hashlib.sha256(data).hexdigest()}" {attributes}>{wheel.name}</a>'
        self.files |= {f"/files/{wheel.name}": data, page: self.files.get(page, b"") + link.encode()}
        self.files["/simple/"] = self.files.get("/simple/", b"") + f'<a href="{page}">{page[8:-1]}</a>'.encode()

    def mirror(self, folder):
        """Serve a folder's files, as a static host does."""
        for path in filter(Path.is_file, folder.rglob("*")):
            self.files[f"/{path.relative_to(folder).as_posix()}".removesuffix("index.html")] = path.read_bytes()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append((self.path, self.headers))
        if server.fault(self):
            return None
        if server.login and self.headers["Authorization"] != f"Basic {base64.b64encode(server.login).decode()}":
            return self.answer(401)
        if self.path in server.redirects:
            return self.answer(302, Location=server.redirects[self.path])
        if self.path not in server.files:
            return self.answer(server.statuses.get(self.path, 404))
        data = server.files[self.path]
        if not (server.ranges and self.headers["Range"]):
            return self.answer(200, data)
        first, last = self.headers["Range"].removeprefix("bytes=").split("-")
        first, last = int(first), min(int(last or len(data)), len(data) - 1)
        if first > last:
            return self.answer(416)
        return self.answer(206, data[first : last + 1], **{"Content-Range": f"bytes {first}-{last}/{len(data)}"})

    def do_HEAD(self):
        self.answer(405)

    def answer(self, status, data=b"", **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "text/html", "Content-Length": len(data), **headers}.items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data[: self.server.breaks.pop(0)] if self.server.breaks else data)
        return True

    def log_message(self, *_):
        pass


@contextmanager
def file_server(tls=None):
    with FileServer() as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
            server.url = server.url.replace("http", "https")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
