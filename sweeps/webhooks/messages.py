"""What is sent, and what came of it. Both are plain JSON, as a remote pass needs."""

import json
from typing import Any, TypedDict

from sweeps.formats.history import Events
from sweeps.models import Endpoint, Webhook


class Message(TypedDict):
    url: str
    secret: str
    id: str
    body: str


class Answer(TypedDict):
    status: int  # 0 if there was none.
    words: str
    retry_after: float
    seconds: float  # How long it took.


def body(webhook: Webhook) -> dict[str, Any]:
    event = Events().exported(webhook.event, webhook.workspace.slug)
    return {"type": event["kind"], "timestamp": event["at"], "data": event}


def to(endpoint: Endpoint, message_id: str, content: dict[str, Any]) -> Message:
    return Message(
        url=endpoint.url, secret=endpoint.secret, id=message_id, body=json.dumps(content)
    )


def was_taken(answer: Answer) -> bool:
    return 200 <= answer["status"] < 300
