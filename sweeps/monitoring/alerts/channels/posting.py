"""Post JSON to a destination. An error holds neither its URL nor its answer, which may quote it."""

import json
from collections.abc import Mapping
from contextlib import closing
from typing import Any

from sweeps.http.transport import Transport
from sweeps.outcomes import Unavailable

TIMEOUT = 10
REFUSES_THE_MESSAGE = (400, 413, 422)  # The destination may well accept others.


def post(url: str, payload: Any, headers: Mapping[str, str], *, is_guarded: bool) -> None:
    """Raise `Unavailable` unless the answer is a success. Redirects are not followed."""
    headers, body = {"Content-Type": "application/json", **headers}, json.dumps(payload)
    try:
        with closing(Transport("It", url, TIMEOUT, guarded=is_guarded)) as transport:
            reply = transport.send("POST", url, headers, body, success_has_body=False)
    except Unavailable as error:
        raise Unavailable(str(error), outage=True) from None
    if not 200 <= reply.status < 300:
        is_down = None if reply.status in REFUSES_THE_MESSAGE else True
        words = f"It answered {reply.status}."
        raise Unavailable(words, retry_after=reply.retry_after, outage=is_down)
