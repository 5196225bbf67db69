"""An HTTP server on loopback that keeps what it is sent."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Receiver(ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.address = f"127.0.0.1:{self.server_port}"
        self.received = []
        self.broken = set()  # The paths that answer 500.
        self.requests = []  # The body and headers of each, as they came.
        self.accepted = []  # The path, body and headers of each that was answered with 200.
        self.reply = b""
        self.answer = lambda body: (200, {})
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def take(self):
        taken, self.received = self.received, []
        return taken


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((body, dict(self.headers)))
        status, headers = (500, {}) if self.path in self.server.broken else self.server.answer(body)
        if status == 200:
            self.server.received.append(json.loads(body) if body else self.path)
            self.server.accepted.append((self.path, body, dict(self.headers)))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(self.server.reply)))
        self.end_headers()
        self.wfile.write(self.server.reply)

    do_GET = do_POST

    def log_message(self, *_):
        pass
