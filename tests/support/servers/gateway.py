"""A payment gateway on loopback that keeps its own books, and a remote pass that uses it."""

import json
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from sweeps import Call, Refused, Unavailable


class Gateway(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.charges = []  # The ref of each charge really made.
        self.requests = []  # (method, key, ref)
        self.answers = {}  # By idempotency key.
        self.down = False
        self.retry_after = None
        self.broken_for = set()
        self.refuses = set()
        self.loses_replies = False
        self.charged = threading.Event()
        self.may_reply = threading.Event()
        self.may_reply.set()

    @property
    def posted_keys(self):
        return [key for method, key, _ in self.requests if method == "POST"]

    def handle_error(self, request, client_address):
        """Tests kill clients in the middle of a request."""


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        gateway, key = self.server, self.path[1:]
        ref = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["ref"]
        gateway.requests.append(("POST", key, ref))
        if gateway.down or ref in gateway.broken_for:
            return self.reply(503)
        if ref in gateway.refuses:
            return self.reply(402)
        if key not in gateway.answers:
            gateway.charges.append(ref)
            gateway.answers[key] = {"charge": len(gateway.charges)}
        gateway.charged.set()
        gateway.may_reply.wait(60)
        return None if gateway.loses_replies else self.reply(200, gateway.answers[key])

    def do_GET(self):
        gateway, key = self.server, self.path[1:]
        gateway.requests.append(("GET", key, None))
        self.reply(503 if gateway.down else 200, gateway.answers.get(key))

    def reply(self, status, body=None):
        self.send_response(status)
        if self.server.retry_after:
            self.send_header("Retry-After", str(self.server.retry_after))
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


def send(url, key, body=None):
    request = Request(f"{url}/{key}", body and json.dumps(body).encode())
    try:
        with build_opener(ProxyHandler({})).open(request, timeout=60) as response:
            return json.load(response)
    except HTTPError as error:
        if error.code == 402:
            raise Refused("The card was declined.") from error
        wait = timedelta(seconds=int(error.headers.get("Retry-After", 0)))
        raise Unavailable(f"The gateway answered {error.code}.", retry_after=wait) from error
    except OSError as error:
        raise Unavailable("The gateway did not answer.") from error


def charging(url, *, can_look_up=False):
    class charge_tickets:
        """Charge each ticket once."""

        def prepare(self, ticket, context):
            return Call("charge", {"ref": ticket.ref})

        def call(self, call):
            return send(url, call.key, call.request)

        def settle(self, ticket, call, answer, context):
            ticket.state = "paid"
            ticket.touched += 1
            ticket.save()

    if can_look_up:
        charge_tickets.look_up = lambda self, call: send(url, call.key)
    return charge_tickets
