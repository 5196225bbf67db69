"""A shop's client. It sends each write under one key until it is answered, and keeps a ledger."""

import httpx

from tests.chaos.clock import now


class Refused(Exception):
    pass


class Storefront:
    def __init__(self, world):
        self.world = world
        self.writes = []  # Each with the answer that ended its tries.
        self.surprises = []  # Answers that the API's manual does not allow for.

    def send(self, workspace, key, path, body, *, twice=False):
        """With `twice`, the first answer is lost on its way to the shop."""
        sent_at = now()
        replies = [self._answer(workspace, key, path, body) for _ in range(1 + twice)]
        first, last = replies[0], replies[-1]
        if first.is_success and (first.status_code, first.text) != (last.status_code, last.text):
            self.surprises.append(f"{path} had another answer the second time, under {key}")
        entry = {"workspace": workspace, "key": key, "path": path, "body": body}
        self.writes.append(
            entry | {"sent_at": sent_at, "taken": last.is_success, "answer": last.json()}
        )
        if not last.is_success:
            raise Refused(last.json()["code"])
        return last.json()

    def _answer(self, workspace, key, path, body):
        token = self.world.credentials["tokens"][workspace]
        headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": key}
        pause = 0
        while True:
            self.world.clock.sleep(pause)
            pause = min(pause + 0.25, 1)
            try:
                url = f"{self.world.url}/api/v1{path}"
                reply = self.world.http.post(url, json=body, headers=headers)
            except httpx.TransportError:
                continue
            if reply.is_success:
                return reply
            is_problem = reply.headers.get("Content-Type") == "application/problem+json"
            code = reply.json()["code"] if is_problem else None
            if is_problem and reply.is_client_error and code != "in_flight":
                return reply
            if code not in ("in_flight", "unavailable"):
                self.surprises.append(f"{path} answered {reply.status_code} {code}, under {key}")
