"""Post JSON to a destination. An error holds neither its URL nor its answer, which may quote it."""

import json
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Any

import httpx

from sweeps.http.transport import Reply, Transport, Unreachable
from sweeps.outcomes import Unavailable
from sweeps.problems import Problem
from sweeps.webhooks import targets

TIMEOUT = 10
MOST_ADDRESSES = 4
REFUSES_THE_MESSAGE = (400, 413, 422)  # The destination may well accept others.


def post(url: str, payload: Any, headers: Mapping[str, str], *, is_guarded: bool) -> None:
    """Raise `Unavailable` unless the answer is a success. Redirects are not followed."""
    target = httpx.URL(url)
    headers = {"Host": target.netloc.decode(), "Content-Type": "application/json", **headers}

    def send(address: httpx.URL) -> Reply:
        with closing(Transport("It", url, TIMEOUT, pinned=is_guarded)) as transport:
            body = json.dumps(payload)
            return transport.send("POST", str(address), headers, body, success_has_body=False)

    def send_to_a_checked_address() -> Reply:
        *others, last = targets.addresses(target.raw_host.decode())[:MOST_ADDRESSES]
        for address in others:
            with suppress(Unreachable):
                return send(target.copy_with(host=address))
        return send(target.copy_with(host=last))

    try:
        reply = send_to_a_checked_address() if is_guarded else send(target)
    except (Problem, Unavailable) as error:
        raise Unavailable(str(error), outage=True) from None
    if not 200 <= reply.status < 300:
        is_down = None if reply.status in REFUSES_THE_MESSAGE else True
        words = f"It answered {reply.status}."
        raise Unavailable(words, retry_after=reply.retry_after, outage=is_down)
