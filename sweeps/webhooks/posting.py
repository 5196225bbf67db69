"""Sign and post one message. Even an error is returned as an `Answer`."""

import re
from contextlib import closing
from urllib.parse import unquote, urlsplit

import httpx
from django.utils import timezone
from standardwebhooks import Webhook as Signer

from sweeps.http.transport import Reply, Transport
from sweeps.outcomes import Unavailable
from sweeps.text.escaping import storable
from sweeps.webhooks.messages import Answer, Message

TIMEOUT = 15
SHORTEST_SECRET = 6


def post(message: Message) -> Answer:
    try:
        reply = _send_signed(message)
    except (Unavailable, httpx.InvalidURL, UnicodeError) as error:
        return Answer(status=0, words=storable(str(error)), retry_after=0)
    text = _without_address(reply.start[:2000].decode(errors="replace"), message["url"])
    if 300 <= reply.status < 400:
        text = "Redirects are not followed."
    words = f"The endpoint answered {reply.status}. {'' if text.startswith('<') else text}"
    wait = reply.retry_after.total_seconds() if reply.retry_after else 0
    return Answer(
        status=reply.status,
        words=storable(words.strip()),
        retry_after=max(wait, 0),
    )


def _without_address(text: str, url: str) -> str:
    """Error pages often repeat the URL's path, which may be secret. Any member sees this text."""
    parts = re.split(r"[/?&=;]", "?".join(urlsplit(url)[2:4]))
    for part in sorted({*parts, *map(unquote, parts)}, key=len, reverse=True):
        text = text.replace(part, "…") if len(part) >= SHORTEST_SECRET else text
    return " ".join(text.split())[:200]


def _send_signed(message: Message) -> Reply:
    now = timezone.now()
    signed = (Signer(each).sign(message["id"], now, message["body"]) for each in message["secrets"])
    headers = {
        "Content-Type": "application/json",
        "webhook-id": message["id"],
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(signed),
    }
    url, body = message["url"], message["body"]
    with closing(Transport("The endpoint", url, TIMEOUT, guarded=True)) as transport:
        return transport.send("POST", url, headers, body, success_has_body=False)
