"""Sign and post one message. Even an error is returned as an `Answer`."""

import re
from contextlib import closing, suppress
from urllib.parse import unquote, urlsplit

import httpx
from django.utils import timezone
from standardwebhooks import Webhook as Signer

from sweeps.http.transport import Reply, Transport, Unreachable
from sweeps.outcomes import Unavailable
from sweeps.problems import Problem
from sweeps.text.escaping import storable
from sweeps.webhooks import targets
from sweeps.webhooks.messages import Answer, Message

TIMEOUT = 15
MOST_ADDRESSES = 4
SHORTEST_SECRET = 6


def post(message: Message) -> Answer:
    try:
        reply = _send_signed(message)
    except (Problem, Unavailable, httpx.InvalidURL, UnicodeError) as error:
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
    return post_guarded("The endpoint", message["url"], headers, message["body"], TIMEOUT)


def post_guarded(name: str, url: str, headers: dict[str, str], body: str, timeout: float) -> Reply:
    """Post to the first of the host's checked addresses that accepts a connection."""
    target = httpx.URL(url)
    headers = {"Host": target.netloc.decode(), **headers}

    def send(address: str) -> Reply:
        # Use a new connection, since a reused one may have been verified for another host name.
        with closing(Transport(name, url, timeout, pinned=True)) as transport:
            pinned = str(target.copy_with(host=address))
            return transport.send("POST", pinned, headers, body, success_has_body=False)

    *first, last = targets.addresses(target.raw_host.decode())[:MOST_ADDRESSES]
    for address in first:
        with suppress(Unreachable):
            return send(address)
    return send(last)
