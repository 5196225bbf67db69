"""A loopback server for answers that a well-behaved HTTP server would never give."""

import threading
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}"


class Scripted(ThreadingTCPServer):
    """Calls `script` with the `Peer` of each connection."""

    daemon_threads = True

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), Peer)
        self.script = script
        self.port = self.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.connections = 0
        self.requests = []  # The lines before each body.
        self.stopping = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.stopping.set()
        self.shutdown()
        self.server_close()


class Peer(StreamRequestHandler):
    def handle(self):
        self.server.connections += 1
        with suppress(OSError):
            self.server.script(self)

    def read_request(self):
        """False once the client has hung up."""
        lines = list(iter(lambda: self.rfile.readline().decode().strip(), ""))
        if lines:
            self.server.requests.append(lines)
            headers = dict(line.lower().split(": ", 1) for line in lines[1:])
            self.rfile.read(int(headers.get("content-length", 0)))
        return bool(lines)

    def send(self, data):
        self.connection.sendall(data)

    def start_tls(self, context):
        self.connection = context.wrap_socket(self.connection, server_side=True)
        self.rfile = self.connection.makefile("rb")

    def pause(self, seconds):
        """False once the server is stopping."""
        return not self.server.stopping.wait(seconds)


def answer_ok(peer):
    while peer.read_request():
        peer.send(OK)
