"""The shop's webhook endpoint."""

import json

from tests.support.servers.receiver import Receiver


class Inbox(Receiver):
    def __init__(self):
        super().__init__()
        self.answer = self._answer
        self.to_refuse = 0
        self.tried = set()

    def _answer(self, body):
        event = json.loads(body)["data"]["id"]
        refuses = self.to_refuse > 0 and event not in self.tried
        self.to_refuse -= refuses
        self.tried.add(event)
        return 500 if refuses else 200, {}

    def handle_error(self, request, client_address):
        """A sender that is killed in mid-sentence is no news."""
