"""The cheapest way to make many calls at once: threads, each with one kept connection."""

import json
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from http.client import HTTPConnection
from typing import Any


class BareCaller(ThreadPoolExecutor):
    def __init__(self, url: str, at_once: int) -> None:
        super().__init__(at_once)
        self.address = url.removeprefix("http://")
        self.local = threading.local()

    def post(self, path: str, body: object, key: str = "") -> Future[Any]:
        return self.submit(self._post, path, body, key)

    def _post(self, path: str, body: object, key: str) -> Any:
        if not hasattr(self.local, "connection"):
            self.local.connection = HTTPConnection(self.address)
        headers = {"Idempotency-Key": key} if key else {}
        self.local.connection.request("POST", path, json.dumps(body).encode(), headers)
        return json.loads(self.local.connection.getresponse().read())
