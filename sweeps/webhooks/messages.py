"""A webhook's message and the endpoint's answer. Both are JSON, as a remote pass requires."""

import json
from datetime import datetime
from typing import Any, TypedDict

from sweeps.formats.history import Events
from sweeps.models import Endpoint, Webhook


class Message(TypedDict):
    url: str
    secrets: list[str]  # The current one first. Each adds a signature.
    id: str
    body: str


class Answer(TypedDict):
    status: int  # 0 if the endpoint did not answer.
    words: str  # The outcome, for people.
    retry_after: float


def body(webhook: Webhook) -> dict[str, Any]:
    event = Events().exported(webhook.event, webhook.workspace.slug)
    return {"type": event["kind"], "timestamp": event["at"], "data": event}


def to(endpoint: Endpoint, message_id: str, content: dict[str, Any], now: datetime) -> Message:
    """Raises `KeyLost` if the endpoint's credentials cannot be read."""
    url = endpoint.url.reveal()
    secrets = [endpoint.secret.reveal(), *endpoint.overlapping_secrets(now)]
    return Message(url=url, secrets=secrets, id=message_id, body=json.dumps(content))


def was_accepted(answer: Answer) -> bool:
    return 200 <= answer["status"] < 300
