import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from kernelindex.index import http


class Handler(BaseHTTPRequestHandler):
    """A static host under a sub-path, with ETags. `server.faults` maps part of a path to what it does instead."""

    def do_GET(self):
        path = self.path.removeprefix("/kernels/")
        file = self.server.folder / path
        self.body = file.read_bytes() if file.is_file() else None
        self.server.asked.append(path)
        for part, fault in list(self.server.faults.items()):
            if part in path and fault(self):
                return
        etag = f'"{hashlib.md5(self.body or b"").hexdigest()}"'
        if self.body is None:
            self.reply(404)
        elif self.headers["If-None-Match"] == etag:
            self.reply(304)
        else:
            self.reply(200, self.body, {"ETag": etag})

    def reply(self, status, body=b"", headers=None):
        self.server.statuses.append(status)
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
        return True

    def log_message(self, *arguments):
        return


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setattr(http, "_FIRST_PAUSE_SECONDS", 0)
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.asked, server.statuses, server.faults, server.done = [], [], {}, threading.Event()
    server.url = f"http://127.0.0.1:{server.server_port}/kernels"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def serving(registry):
        registry.build()
        server.folder = registry.root / "site"
        return server

    yield serving
    server.done.set()
    server.shutdown()
    server.server_close()
