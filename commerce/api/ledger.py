"""A write with one `Idempotency-Key` takes effect once.

The claim, the change and the stored answer are one transaction. So a crash leaves no claim to wait
out, and a refusal, which changed nothing, leaves the key free.
"""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from typing import TypeVar

from django.db.models import Model
from django.http import HttpResponse
from django.utils import timezone

from commerce.models import RequestKey
from sweeps.toolkit.api import Rejected, Request, Routes, has_hung_up
from sweeps.toolkit.db import try_lock
from sweeps.toolkit.formats import parse_json

M = TypeVar("M", bound=Model)

HEADER = "Idempotency-Key"
KEY = '^([!#-~]{1,200}|"[!#-~]{1,200}")$'


class KeyedRoutes(Routes[M]):
    extra = {
        "parameters": [
            {
                "in": "header",
                "name": HEADER,
                "required": True,
                "description": "New for each change, and the same when you send that again.",
                "schema": {"type": "string", "pattern": KEY},
            }
        ]
    }

    def write(self, request: Request, change: Callable[[], HttpResponse]) -> HttpResponse:
        key, fingerprint = _key(request), _fingerprint(request)
        is_ours = try_lock(f"request {request.workspace.pk} {key}")
        known = RequestKey.objects.filter(workspace=request.workspace, key=key).first()
        if known and known.completed_at:
            return _replay(known, fingerprint)
        if not is_ours or (known and known.expires_at > timezone.now()):
            message = "A request with this key is still running. Send it again in a moment."
            raise Rejected("in_flight", message, Retry_After="1")
        if has_hung_up(request):
            # Its repeat may have overtaken it and been refused, and then that must stay true.
            raise Rejected("unavailable", "The connection was closed. Send the same request again.")

        response = change()
        entry = known or RequestKey(workspace=request.workspace, key=key)
        entry.fingerprint = fingerprint
        entry.completed_at = entry.expires_at = request.context.now
        entry.answer = {"status": response.status_code, "body": response.text}
        entry.save()
        return response


def _key(request: Request) -> str:
    if not (key := request.headers.get(HEADER, "").strip()):
        message = f"Send an {HEADER} header, such as a UUID, so that a retry changes nothing twice."
        raise Rejected("idempotency_key_missing", message)
    if not re.fullmatch(KEY, key):
        message = (
            f"The {HEADER} must be up to 200 ASCII characters, with no spaces or inner quotes."
        )
        raise Rejected("malformed", message)
    return key.strip('"')


def _fingerprint(request: Request) -> str:
    """Spacing and the order of fields do not count, as a retry may be serialized anew."""
    body = None
    with suppress(ValueError):  # An operation that takes no body has not read it.
        body = parse_json(request.body.decode("utf-8-sig"))
    said = json.dumps([request.path_info, body or {}], sort_keys=True, default=str)
    return sha256(said.encode()).hexdigest()


def _replay(known: RequestKey, fingerprint: str) -> HttpResponse:
    if known.fingerprint != fingerprint or not {"status", "body"} <= known.answer.keys():
        message = f"This {HEADER} was used for another request. Use a new one."
        raise Rejected("idempotency_key_reused", message)
    return HttpResponse(
        known.answer["body"],
        "application/json",
        status=known.answer["status"],
        headers={"Idempotent-Replayed": "true"},
    )
