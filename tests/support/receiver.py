"""An HTTP server on loopback that keeps what it is sent."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.received = []
        self.broken = set()  # The paths that answer 500.
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def take(self):
        taken, self.received = self.received, []
        return taken


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if works := self.path not in self.server.broken:
            self.server.received.append(json.loads(body) if body else self.path)
        self.send_response(200 if works else 500)
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_GET = do_POST

    def log_message(self, *_):
        pass
