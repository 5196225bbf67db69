"""The sandbox's HTTP server: authentication, idempotency keys, faults and control routes.

`GET /payments.csv?workspace=SLUG` gives the payments in the columns of Stripe's export. POST to:

/pay          `workspace`, `order`, `ref`, `amount`, `currency`, and optionally `status` and
              `created`. Repeat it to change a field. /pay-many takes a list of `payments`.
/refund       The same, plus the `payment`'s ref. /bounce fails the refund with a given `ref`.
/faults       A `Fault`: `down` (503), `slow` (acts, then waits), `refuse` (422), `lose_reply`
              (acts, then disconnects) or `answer`.
/recover      Clears all faults, or with `workspace` only those that name it.
/forget-keys  Forgets the idempotency keys.
/webhooks     Answers 200.

The billing account `declines` fails every charge, and `two-step` needs each one confirmed.
"""

import json
import threading
from collections import deque
from dataclasses import asdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from pydantic import ValidationError

from sweepconsole.sandbox.books import Books, Json, Refusal
from sweepconsole.sandbox.export import payments_csv
from sweepconsole.sandbox.faults import Fault

SERVICES = ("ACCOUNTING", "FULFILLMENT", "SUPPLIER")
WRONG_TOKEN, DOWN = "The token is missing or wrong.", "The sandbox was told to be down."


class Sandbox(ThreadingHTTPServer):
    request_queue_size = 128  # Several passes may each have several calls under way.

    def __init__(self, port: int = 0, token: str = "", books: Books | None = None) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.token = token
        self.books = books or Books()
        self.faults: list[Fault] = []
        self.answers: dict[tuple[str, str], str] = {}  # By path and idempotency key.
        self.requests: deque[Json] = deque(maxlen=1000)
        self.lock = threading.RLock()
        self.stopping = threading.Event()

    @property
    def environment(self) -> dict[str, str]:
        """The variables that point the product here."""
        env = {f"{name}_URL": f"{self.url}/{name.lower()}" for name in SERVICES}
        return env | {f"{name}_TOKEN": self.token for name in SERVICES if self.token}

    def start(self) -> None:
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def stop(self) -> None:
        self.stopping.set()
        self.shutdown()
        self.server_close()

    def tell(self, **fault: Any) -> Fault:
        with self.lock:
            self.faults.append(Fault(**fault))
            return self.faults[-1]

    def recover(self, workspace: str | None = None) -> None:
        """Clear every fault, or only those that name this workspace."""
        with self.lock:
            self.faults[:] = [
                each for each in self.faults if workspace not in (None, each.workspace)
            ]

    def forget_keys(self) -> None:
        with self.lock:
            self.answers.clear()

    def act(self, path: str, body: Json, key: str) -> str:
        with self.lock:
            if answer := self.answers.get((path, key)):
                return answer
            answer = json.dumps(self.books.routes()[path](body, key))
            if key and not path.startswith("/supplier"):  # The key already identifies a lease.
                self.answers[path, key] = answer
            return answer

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Log nothing: clients are expected to hang up on slow answers."""


class Handler(BaseHTTPRequestHandler):
    server: Sandbox
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        address = urlsplit(self.path)
        if address.path == "/payments.csv":
            workspace = dict(parse_qsl(address.query)).get("workspace")
            with self.server.lock:
                text = payments_csv(self.server.books, workspace)
            return self.reply(200, text, content_type="text/csv; charset=utf-8")
        if self.path != "/books":
            return self.fail(404, "There are only /books and /payments.csv to GET.")
        with self.server.lock:
            books = asdict(self.server.books) | {
                "requests": list(self.server.requests),
                "faults": [each.model_dump(exclude_defaults=True) for each in self.server.faults],
            }
        return self.reply(200, json.dumps(books, indent=1))

    def do_OPTIONS(self) -> None:
        """A test of the fulfillment service. It uses up no fault."""
        down = (each for each in self.server.faults if each.fault == "down" and each.times != 0)
        if not self.is_authorized:
            return self.fail(401, WRONG_TOKEN)
        if any(self.path.startswith(each.path) for each in down):
            return self.fail(503, DOWN)
        return self.reply(200, "{}")

    @property
    def is_authorized(self) -> bool:
        token = self.server.token
        return not token or self.headers["Authorization"] == f"Bearer {token}"

    def do_POST(self) -> None:
        try:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
            path = self.path.partition("?")[0]
            if "Origin" in self.headers:
                self.fail(403, "Web pages may not use the sandbox.")
            elif path in self.server.books.routes():
                self.serve(path, body)
            else:
                self.steer(path, body)
        except Refusal as refusal:
            self.fail(422, str(refusal))
        except ValidationError as error:
            self.fail(400, "; ".join(f"{each['loc'][0]}: {each['msg']}" for each in error.errors()))
        except KeyError as error:
            self.fail(400, f"The body has no {error}.")
        except (ValueError, TypeError, AttributeError, ArithmeticError) as error:
            self.fail(400, f"The body must be a JSON object as the manual describes: {error}")

    def steer(self, path: str, body: Json) -> None:
        sandbox, answer = self.server, {}
        with sandbox.lock:
            match path:
                case "/faults":
                    sandbox.tell(**body)
                case "/webhooks":
                    pass  # Accept any webhook, and store nothing.
                case "/recover":
                    sandbox.recover(body.get("workspace"))
                case "/forget-keys":
                    sandbox.forget_keys()
                case "/pay":
                    answer = sandbox.books.pay(body)
                case "/refund":
                    answer = sandbox.books.refund_by_hand(body)
                case "/bounce":
                    answer = sandbox.books.bounce(body)
                case "/pay-many":
                    sandbox.books.pay_many(body["payments"])
                case _:
                    return self.fail(404, f"There is no route {path}.")
        return self.reply(200, json.dumps(answer))

    def serve(self, path: str, body: Json) -> None:
        sandbox, key = self.server, self.headers.get("Idempotency-Key", "")
        if not self.is_authorized:
            return self.fail(401, WRONG_TOKEN)
        with sandbox.lock:
            sandbox.requests.append({"path": path, "key": key})
            fault = next((f for f in sandbox.faults if f.take_if_matching(path, body)), None)
        match fault:
            case Fault(fault="down"):
                return self.fail(503, DOWN, fault.retry_after)
            case Fault(fault="refuse"):
                return self.fail(422, fault.body or "The sandbox was told to refuse.")
            case Fault(fault="answer", change=None):
                return self.reply(fault.status, fault.body, fault.retry_after)
        answer = sandbox.act(path, body, key)
        match fault:
            case Fault(fault="lose_reply"):
                self.close_connection = True
                return None
            case Fault(fault="slow"):
                sandbox.stopping.wait(fault.seconds)
            case Fault(change=dict(change)):
                answer = json.dumps((json.loads(answer) or {}) | change)
        return self.reply(200, answer)

    def fail(self, status: int, error: str, retry_after: str | None = None) -> None:
        self.reply(status, json.dumps({"error": error}), retry_after)

    def reply(
        self,
        status: int,
        text: str,
        retry_after: str | None = None,
        content_type: str = "application/json",
    ) -> None:
        body = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        if retry_after:
            self.send_header("Retry-After", retry_after)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing: /books lists the requests."""
